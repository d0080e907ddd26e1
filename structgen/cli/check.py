"""`structgen check`: whether texts satisfy a constraint, and where they stop doing so."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Annotated

import typer

from structgen.cli.constraint import ConstraintFlags, bundled_names
from structgen.cli.declaring import option, with_flags
from structgen.cli.exits import Status, complain
from structgen.cli.faults import Fault, TextChecker
from structgen.cli.text_files import STANDARD_INPUT, display_name, expanded, read_whole, show
from structgen.documents.encodings import unify_line_ends
from structgen.errors import InputError, OptionError

# The options under which a schema's grammar holds nearly every valid JSON text, and not only those worth generating.
_ANY_SPELLING = {"whitespace": "any", "property_order": "any", "additional_properties": True, "max_digits": None}
_BY_SEVERITY = [Status.DONE, Status.PARTIAL, Status.WRONG, Status.ERROR]


@with_flags(_ANY_SPELLING | {"max_digits": 0, "strict": False})
def check(
    *,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="CONSTRAINT FILE",
            help="The constraint, unless an option names it, and then the files. Default: standard input.",
            autocompletion=bundled_names,
        ),
    ] = None,
    texts: Annotated[list[str] | None, option("Check this. May be repeated.", "--text", metavar="TEXT")] = None,
    lines: Annotated[bool, option("Check each line on its own, as in JSON Lines.", "--lines")] = False,
    exact: Annotated[
        bool, option("Accept only what generation could write, in its layout and order of keys.", "--exact")
    ] = False,
    constraint: ConstraintFlags,
) -> None:
    """Say whether texts satisfy a constraint, and where they stop doing so. Exits with 1 if a text is wrong, and with 3
    if one is only incomplete: right as far as it goes.

    Against a schema, any JSON that validates passes, whatever its layout and order of keys.

    Examples:
      structgen check semver --text 1.2.3
      structgen sample invoice | structgen check invoice --lines
    """
    files = list(arguments or ())
    document = constraint.read(files.pop(0) if files and not constraint.is_named else None)
    files = expanded(files) or ([] if texts else [STANDARD_INPUT])
    if STANDARD_INPUT in files and document.name == display_name(STANDARD_INPUT):
        raise OptionError("Standard input cannot hold both the constraint and the text.")
    grammar = document.compile(strict=False, **({} if exact else _ANY_SPELLING))
    narrowed = any(document.settings.get(name, widest) != widest for name, widest in _ANY_SPELLING.items())
    match_suffices = document.syntax != "type" and not grammar.unenforced
    checker = TextChecker(grammar, match_suffices, any_spelling=not (exact or narrowed), is_exact=exact)
    with document.naming_errors():
        statuses = [_report("--text", [checker.text(text)]) for text in texts or ()]
        statuses += [_check_file(checker, path, lines) for path in files]
    raise typer.Exit(_worst(statuses))


def _check_file(checker: TextChecker, path: str, by_lines: bool) -> Status:
    try:
        text = read_whole(path)
    except InputError as error:
        return complain(error)
    return _report(display_name(path), _line_faults(checker, text) if by_lines else [checker.file(text)])


def _line_faults(checker: TextChecker, text: str) -> Iterator[Fault]:
    for index, line in enumerate(unify_line_ends(text).split("\n")):
        if line.strip() and (fault := checker.text(line)):
            yield fault._replace(line=index + 1)


def _report(name: str, results: Iterable[Fault | None]) -> Status:
    statuses = []
    for fault in filter(None, results):
        status, verdict = (Status.PARTIAL, "incomplete") if fault.incomplete else (Status.WRONG, "wrong")
        statuses.append(status)
        show(f"{name}:{fault.line}:{fault.column}: {verdict}: {fault.reason}\n{fault.excerpt}")
    if not statuses:
        show(f"{name}: valid")
    return _worst(statuses)


def _worst(statuses: list[Status]) -> Status:
    return max(statuses, key=_BY_SEVERITY.index, default=Status.DONE)
