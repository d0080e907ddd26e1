"""`structgen completion`: scripts for shells. They hold every name, so pressing Tab never waits for Python."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperArgument

from structgen.cli.app import COMMANDS, create_app
from structgen.cli.help import flags_of, metavar_of, shown_parameters
from structgen.cli.text_files import show


def completion(
    shell: Annotated[Literal["bash", "zsh", "fish"], typer.Argument(metavar="SHELL", help="bash, zsh or fish.")],
) -> None:
    """Print a script that completes commands, options and their values. Write it again after an upgrade.

    Examples:
      structgen completion bash > ~/.structgen.bash  # and source it in ~/.bashrc
      structgen completion zsh > ~/.structgen.zsh    # likewise, after compinit
      structgen completion fish > ~/.config/fish/completions/structgen.fish
    """
    root: Any = typer.main.get_command(create_app())
    context = root.make_context("structgen", [], resilient_parsing=True)
    commands = {"": _Command(_describe(root, context).options, _Values(tuple(COMMANDS)))}
    commands |= {name: _describe(command, context) for name, command in root.commands.items()}
    show("\n".join(_WRITERS[shell](commands)))


@dataclass(frozen=True)
class _Values:
    words: tuple[str, ...] = ()
    paths: Literal["files", "folders", ""] = ""


@dataclass(frozen=True)
class _Option:
    flags: list[str]
    help: str
    values: _Values | None


@dataclass(frozen=True)
class _Command:
    """The one named "" is `structgen` itself."""

    options: list[_Option]
    arguments: _Values


def _describe(command: Any, context: Any) -> _Command:
    options, arguments = [], _Values()
    for parameter in shown_parameters(command, context):
        if isinstance(parameter, TyperArgument):
            arguments = _values(parameter, context)
        else:
            values = None if parameter.is_flag else _values(parameter, context)
            options.append(_Option(sorted(flags_of(parameter)), re.split(r"\.( |$)", parameter.help)[0], values))
    return _Command(options, arguments)


def _values(parameter: Any, context: Any) -> _Values:
    words = tuple(item.value for item in parameter.shell_complete(context, "") if item.value)
    if re.search("FILE|INPUT|MODEL|CONSTRAINT", metavar := metavar_of(parameter)):
        return _Values(words, "files")
    return _Values(words, "folders" if metavar == "FOLDER" else "")


def _bash(commands: dict[str, _Command]) -> Iterator[str]:
    def case(patterns: list[str], values: _Values) -> str:
        paths = {"files": "-f", "folders": "-d", "": ""}[values.paths]
        return f"        {'|'.join(patterns)}) words={shlex.quote(' '.join(values.words))} paths={paths} ;;"

    yield "_structgen() {"
    yield "    local command=${COMP_WORDS[1]} before=${COMP_WORDS[COMP_CWORD-1]} words paths"
    yield "    ((COMP_CWORD == 1)) && command="
    yield "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD-2]}"  # bash cuts --flag=value into three words.
    yield '    case "$command $before /$2" in'
    for name, command in commands.items():
        for option in command.options:
            if option.values:
                yield case([f'"{name} {flag} "*' for flag in option.flags], option.values)
        yield case([f'"{name} "*" /-"*'], _Values(tuple(flag for it in command.options for flag in it.flags)))
        yield case([f'"{name} "*'], command.arguments)
    yield "    esac"
    yield '    COMPREPLY=($(compgen -W "$words" -- "$2"))'
    yield "    if [[ $paths ]]; then"
    yield "        compopt -o filenames 2>/dev/null"  # The bash of macOS lacks it.
    yield '        while IFS= read -r words; do COMPREPLY+=("$words"); done < <(compgen $paths -- "$2")'
    yield "    fi"
    yield "}"
    yield "complete -F _structgen structgen"


def _zsh(commands: dict[str, _Command]) -> Iterator[str]:
    def action(values: _Values) -> str:
        steps = [f"compadd {' '.join(values.words)}"] if values.words else []
        steps += {"files": ["_files"], "folders": ["_files -/"], "": []}[values.paths]
        return f":value:{{{'; '.join(steps)}}}" if steps else ":value:()"

    yield "#compdef structgen"
    yield "_structgen() {"
    yield "    local command="
    yield "    if ((CURRENT > 2)); then command=$words[2]; shift words; ((CURRENT--)); fi"
    yield "    case $command in"
    for name, command in commands.items():
        yield f"        '{name}') _arguments \\"
        for option in command.options:
            text = re.sub(r"[][\\]", r"\\\g<0>", option.help)
            for flag in option.flags:
                equals = "=" if option.values and flag.startswith("--") else ""
                specification = f"*{flag}{equals}[{text}]{action(option.values) if option.values else ''}"
                yield f"            {shlex.quote(specification)} \\"
        yield f"            {shlex.quote('*' + action(command.arguments))} ;;"
    yield "    esac"
    yield "}"
    # zsh may load this file from its `fpath`, as the body of the function, or it may be sourced.
    yield 'if [[ $funcstack[1] == _structgen ]]; then _structgen "$@"; else compdef _structgen structgen; fi'


def _fish(commands: dict[str, _Command]) -> Iterator[str]:
    def offers(values: _Values) -> list[str]:
        words = [*values.words, *["(__fish_complete_directories)"] * (values.paths == "folders")]
        return ["-F" if values.paths == "files" else "-f", *(["-a", " ".join(words)] if words else [])]

    def spelled(flag: str) -> list[str]:
        return ["-l" if flag.startswith("--") else "-s" if len(flag) == 2 else "-o", flag.lstrip("-")]

    yield "function __structgen_in"
    yield "    set -l words (commandline -opc)"
    yield '    test "$words[2]" = "$argv"'
    yield "end"
    for name, command in commands.items():
        start = ["complete", "-c", "structgen", "-n", f"__structgen_in {name}"]
        yield shlex.join([*start, *offers(command.arguments)])
        for option in command.options:
            value = ["-r", *offers(option.values)] if option.values else []
            yield shlex.join(
                [*start, *(it for flag in option.flags for it in spelled(flag)), *value, "-d", option.help]
            )


_WRITERS: dict[str, Callable[[dict[str, _Command]], Iterator[str]]] = {"bash": _bash, "zsh": _zsh, "fish": _fish}
