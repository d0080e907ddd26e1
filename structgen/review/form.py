"""A record as the rows of a form: one for each value, list and object that the schema expects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from structgen._internal import exact_json
from structgen.errors import json_pointer
from structgen.extraction.examples.corrections import Correction
from structgen.extraction.examples.expected import Expected
from structgen.extraction.result import Alternative
from structgen.runs.pointers import MISSING, is_within, parent_of

_DEEPEST_BLANK = 8  # A schema may require an object within itself.


@dataclass(frozen=True)
class FormRow:
    """A `list` holds plain values, each an `item`. A `table` holds objects. `value` may be `MISSING`."""

    pointer: str
    name: str
    depth: int
    kind: Literal["value", "list", "item", "table", "object"]
    value: Any
    expected: Expected
    is_in_list: bool = False

    @property
    def is_absent(self) -> bool:
        return self.value is MISSING or self.value is None or self.value == []

    @property
    def unit(self) -> str | None:
        """The pointer that is checked when this row is. `None` for a row that only heads others."""
        if self.kind == "item":
            return parent_of(self.pointer)
        return self.pointer if self.kind in ("value", "list") or self.is_absent else None

    def confidence(self, record: Correction) -> float | None:
        if self.kind == "list":
            found = (it for pointer, it in record.confidences.items() if is_within(pointer, self.pointer))
            return min(found, default=None)
        return record.confidences.get(self.pointer)

    def candidates(self, record: Correction) -> list[Alternative]:
        """For a list or a table, the items that it may lack. Labels that the model gave no score come last."""
        is_list = self.kind in ("list", "table")
        expected = self.expected.item(0) if is_list else self.expected
        labels = [*expected.choices, *(it for it in (True, False) if any(it is other for other in expected.constants))]
        others = [*record.alternatives.get(self.pointer, ()), *(Alternative(exact_json.dumps(it), 0) for it in labels)]
        present = ([] if self.is_absent else self.value) if is_list else [None if self.is_absent else self.value]
        taken = set(map(exact_json.dumps, present))
        found = {}
        for other in others:
            if (json := exact_json.dumps(exact_json.loads(other.json))) not in taken and json not in found:
                found[json] = other
        return list(found.values())


def rows_of(value: Any, expected: Expected) -> list[FormRow]:
    rows = list(_rows(value, expected, "", "value", 0, is_in_list=False))
    return rows[1:] if rows[0].kind == "object" and rows[1:] else rows


def blank(expected: Expected, depth: int = 0) -> dict[str, Any]:
    """An object with nothing in it yet. It lacks the keys that need a value."""
    members: dict[str, Any] = {}
    for key in expected.fields:
        member = expected.member(key)
        if member.is_nullable:
            members[key] = None
        elif member.is_required and member.arrays:
            members[key] = []
        elif member.is_required and member.fields and depth < _DEEPEST_BLANK:
            members[key] = blank(member, depth + 1)
    return members


def in_order(value: Any, expected: Expected) -> Any:
    """With each object's keys in the order of the schema."""
    if isinstance(value, dict) and expected.fields:
        return {key: in_order(value[key], expected.member(key)) for key in expected.fields | value if key in value}
    if isinstance(value, list) and expected.arrays:
        return [in_order(item, expected.item(index)) for index, item in enumerate(value)]
    return value


def _rows(value: Any, expected: Expected, pointer: str, name: str, depth: int, is_in_list: bool) -> Iterator[FormRow]:
    is_absent = (value is None or value is MISSING) and not (expected.strings or expected.numbers)
    if expected.fields and (is_absent or isinstance(value, dict)):
        yield FormRow(pointer, name, depth, "object", value, expected, is_in_list)
        for key in () if is_absent else expected.fields | value:
            member, place = value.get(key, MISSING), pointer + json_pointer([key])
            yield from _rows(member, expected.member(key), place, key, depth + bool(pointer), False)
    elif expected.arrays and (is_absent or isinstance(value, list)):
        items = [] if is_absent else value
        is_table = expected.item(0).fields and all(isinstance(item, dict) for item in items)
        yield FormRow(pointer, name, depth, "table" if is_table else "list", value, expected, is_in_list)
        for index, item in enumerate(items):
            place, inner = f"{pointer}/{index}", expected.item(index)
            if is_table:
                yield from _rows(item, inner, place, str(index + 1), depth + 1, True)
            else:
                yield FormRow(place, str(index + 1), depth + 1, "item", item, inner, True)
    else:
        yield FormRow(pointer, name, depth, "value", value, expected, is_in_list)
