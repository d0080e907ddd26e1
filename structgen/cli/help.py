"""The pages of --help, as plain text. In 80 columns, typer's own tables cut long flags short."""

from __future__ import annotations

import shutil
import textwrap
from collections import defaultdict
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

_INDENT = 26
_WIDEST = 100


class PlainCommand(TyperCommand):
    """Its docstring's paragraphs are filled, except those with indented lines, which are printed as written."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(metavar_of(it) for it in self.params if isinstance(it, TyperArgument))]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write(_page(self, ctx, {}))


class PlainGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write(_page(self, ctx, {name: it.short_help or "" for name, it in self.commands.items()}))


def shown_parameters(command: Any, ctx: Any) -> list[Any]:
    return [parameter for parameter in command.get_params(ctx) if not parameter.hidden]


def metavar_of(parameter: Any) -> str:
    return str(parameter.metavar or parameter.name.upper())


def flags_of(option: Any) -> list[str]:
    return [*option.opts, *option.secondary_opts]


def _page(command: TyperCommand | TyperGroup, ctx: Any, commands: dict[str, str]) -> str:
    width = max(60, min(shutil.get_terminal_size().columns, _WIDEST)) - 1
    blocks = [" ".join(["Usage:", ctx.command_path, *command.collect_usage_pieces(ctx)])]
    blocks += [text if "\n " in text else _filled(text, width) for text in (command.help or "").split("\n\n")]
    sections = defaultdict(list)
    for name, summary in commands.items():
        sections["Commands"].append(_row(name, summary, width, indent=14))
    for parameter in shown_parameters(command, ctx):
        is_argument = isinstance(parameter, TyperArgument)
        title = "Arguments" if is_argument else parameter.rich_help_panel or "Options"
        sections[title].append(
            _row(metavar_of(parameter) if is_argument else _term(parameter), _text(parameter), width)
        )
    return "\n\n".join(blocks + ["\n".join([f"{title}:", *rows]) for title, rows in sections.items()])


def _term(option: Any) -> str:
    flags = ", ".join(sorted(flags_of(option), key=lambda flag: flag.startswith("--")))
    return flags if option.is_flag else f"{flags} {metavar_of(option)}"


def _text(parameter: Any) -> str:
    default = parameter.show_default
    return (parameter.help or "") + (f" Default: {default}." if isinstance(default, str) else "")


def _row(term: str, text: str, width: int, indent: int = _INDENT) -> str:
    # textwrap does not break at a no-break space.
    head, body = f"  {term}  ", _filled(text.replace("Default: ", "Default:\xa0"), width, indent).replace("\xa0", " ")
    return head + body[len(head) :] if len(head) <= indent else f"{head.rstrip()}\n{body}"


def _filled(text: str, width: int, indent: int = 0) -> str:
    return textwrap.fill(
        text, width, initial_indent=" " * indent, subsequent_indent=" " * indent, break_on_hyphens=False
    )
