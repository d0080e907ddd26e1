"""The list of commands, and the options that come before one."""

from __future__ import annotations

import importlib
import inspect
import os
import sys
from collections.abc import Container
from typing import Annotated, Any

import typer
from typer.completion import completion_init  # type: ignore[attr-defined]
from typer.core import TyperGroup

from structgen import __version__
from structgen._internal.extras import llama_cpp_version
from structgen.cli.declaring import option
from structgen.cli.exits import Status

# Each is the function of that name, in the module of that name.
COMMANDS = {
    "generate": "Answer a prompt, in the form that a constraint gives.",
    "extract": "Turn files of texts into a table.",
    "review": "Check and correct an output of extract, in a browser.",
    "learn": "Learn from labelled documents, and keep the result.",
    "eval": "Score extraction against labels, and compare.",
    "serve": "Answer clients of OpenAI's API and of llama-server.",
    "compile": "Print a constraint as GBNF, for llama.cpp.",
    "check": "Say whether texts satisfy a constraint, and where they stop.",
    "sample": "Print random texts that a constraint allows.",
    "explain": "Say what becomes of each keyword of a schema.",
    "pull": "Fetch a model, and print the path of its GGUF file.",
    "completion": "Print a script that completes commands in bash, zsh or fish.",
}


def create_app(loaded: Container[str] = COMMANDS) -> typer.Typer:
    """The commands that are not `loaded` are only listed, so that nothing waits for their imports."""
    completion_init()
    app = typer.Typer(
        cls=_Group,
        callback=_structgen,
        help=_help(_structgen),
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,  # In 80 columns, rich's tables cut long flags short.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    for name, summary in COMMANDS.items():
        command = getattr(importlib.import_module(f"structgen.cli.{name}"), name) if name in loaded else _unloaded
        app.command(name, help=_help(command), short_help=summary)(command)
    return app


class _Group(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """typer would end a broken pipe with 1, which means that a text is wrong."""
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits.
            raise typer.Exit(Status.BROKEN_PIPE) from None


def _help(command: object) -> str:
    """Typer fills each paragraph of a docstring, unless it starts with a backspace. Indented lines must stay."""
    return "\n\n".join("\b\n" * ("\n " in text) + text for text in (inspect.getdoc(command) or "").split("\n\n"))


def _unloaded() -> None:
    raise AssertionError("a command ran that was only listed")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"structgen {__version__} ({llama_cpp_version()})")
        raise typer.Exit


def _structgen(
    version: Annotated[
        bool, option("Show the version and exit.", "--version", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Make language models produce exactly the output you ask for.

    Examples:
      structgen generate "Ada Lovelace, ada@example.com" --builtin contact
      structgen extract invoices/ --builtin invoice -o invoices.csv
      structgen generate --help

    Exit status:
      0 done, 1 a text is wrong or a score too low, 2 an error,
      3 done only in part, 130 stopped by Ctrl-C
    """
