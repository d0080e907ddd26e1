"""`structgen check`: whether texts satisfy a constraint, and where they stop doing so."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Annotated

import typer

from structgen.cli.constraint import Constraint, takes_constraint
from structgen.cli.faults import Fault, Judge
from structgen.cli.text_files import STANDARD_INPUT, display_name, read_text, show, unify_line_ends
from structgen.errors import InputError, OptionError, StructgenError

# The options under which a schema's grammar holds nearly every valid JSON text, and not only those worth generating.
_ANY_SPELLING = {"whitespace": "any", "property_order": "any", "additional_properties": True, "max_digits": None}


class Status(IntEnum):
    """Exit statuses, from the least grave to the most. 2 is also what typer gives a mistyped option."""

    VALID = 0
    INCOMPLETE = 3
    WRONG = 1
    TROUBLE = 2


@takes_constraint
def check(
    constraint: Constraint,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CONSTRAINT] [FILE]...",
            help="The constraint, unless an option names it, and then the files. The default is standard input.",
            show_default=False,
        ),
    ] = None,
    texts: Annotated[
        list[str] | None, typer.Option("--text", "-t", help="A text to check. May be repeated.", show_default=False)
    ] = None,
    lines: Annotated[bool, typer.Option("--lines", help="Check each line on its own, as in JSON Lines.")] = False,
    exact: Annotated[bool, typer.Option("--exact", help="Accept only what generation could write.")] = False,
) -> None:
    """Check texts. Exits with 0 if all are valid, 1 if one is wrong, 3 if one is only incomplete, and 2 on trouble."""
    files = list(arguments or ())
    try:
        document = constraint.read(files.pop(0) if files and not constraint.is_named else None)
        files = files or ([] if texts else [STANDARD_INPUT])
        if STANDARD_INPUT in files and document.name == display_name(STANDARD_INPUT):
            raise OptionError("Standard input cannot hold both the constraint and the text.")
        grammar = document.compile(strict=False, **({} if exact else _ANY_SPELLING))
        narrowed = any(document.settings.get(name, widest) != widest for name, widest in _ANY_SPELLING.items())
        match_suffices = document.syntax != "type" and not grammar.unenforced
        judge = Judge(grammar, match_suffices, any_spelling=not (exact or narrowed), any_line_ends=not exact)
        with document.naming_errors():
            statuses = [_report("--text", [judge.text(text)]) for text in texts or ()]
            statuses += [_check_file(judge, path, lines) for path in files]
    except StructgenError as error:
        statuses = [_complain(error)]
    raise typer.Exit(_gravest(statuses))


def _check_file(judge: Judge, path: str, by_lines: bool) -> Status:
    try:
        text = read_text(path, keep_line_ends=True)
    except InputError as error:
        return _complain(error)
    return _report(display_name(path), _line_faults(judge, text) if by_lines else [judge.file(text)])


def _line_faults(judge: Judge, text: str) -> Iterator[Fault]:
    for index, line in enumerate(unify_line_ends(text).split("\n")):
        if line.strip() and (fault := judge.text(line)):
            yield fault._replace(line=index + 1)


def _report(name: str, results: Iterable[Fault | None]) -> Status:
    statuses = []
    for fault in filter(None, results):
        statuses.append(Status.INCOMPLETE if fault.incomplete else Status.WRONG)
        show(f"{name}:{fault.line}:{fault.column}: {statuses[-1].name.lower()}: {fault.reason}\n{fault.excerpt}")
    if not statuses:
        show(f"{name}: valid")
    return _gravest(statuses)


def _complain(error: StructgenError) -> Status:
    print(f"error: {error}", file=sys.stderr)
    return Status.TROUBLE


def _gravest(statuses: list[Status]) -> Status:
    return max(statuses, key=list(Status).index, default=Status.VALID)
