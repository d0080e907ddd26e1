"""One value as a person typed it."""

from __future__ import annotations

from structgen._internal import exact_json
from structgen.constraints.grammar import Grammar
from structgen.errors import InputError, json_pointer
from structgen.extraction.examples.conversion import Converter, Typed, Unfilled
from structgen.extraction.examples.expected import Expected, expected_of


def typed_label(grammar: Grammar, pointer: str, typed: str, *, text: str = "", locale: str | None = None) -> str:
    """The JSON of the value at `pointer`, read from `typed` as a spreadsheet's cell is. Nothing at all means absent.

    `text` is the document, which may settle `03/04/2026`. Raises `InputError` if the value does not fit its field.
    """
    converter = Converter(_expected_at(expected_of(grammar), pointer), locale)
    draft = converter.draft(Typed(typed) if typed.strip() else Unfilled.empty)
    converter.settle(draft, text)
    for steps, reason, _ in draft.faults:
        raise InputError(f"{json_pointer(steps)}: " if steps else "", f"{reason}.")
    for key in converter.strays:
        raise InputError(f"There is no field {key!r} here.")
    if draft.value is Unfilled.unlabelled:
        raise InputError("This field needs a value.")
    return exact_json.dumps(draft.value)


def _expected_at(expected: Expected, pointer: str) -> Expected:
    first, *steps = pointer.split("/")
    for step in steps:
        key = step.replace("~1", "/").replace("~0", "~")
        if not first and expected.arrays and (key == "-" or (key.isdecimal() and len(key) < 10)):
            expected = expected.item(10**9 if key == "-" else int(key))
        elif not first and (key in expected.fields or expected.is_open):
            expected = expected.member(key)
        else:
            break
    else:
        if not first:
            return expected
    raise InputError(f"The schema has no field at {pointer!r}.")
