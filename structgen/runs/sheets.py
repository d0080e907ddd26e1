"""Rows as a spreadsheet's user wants them: a column for each nested field, and a sheet for each list of objects."""

from __future__ import annotations

import datetime
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeAlias

from structgen._internal import exact_json
from structgen.runs.fields import item_of, members_of, shapes_of
from structgen.runs.layout import VALUE, Layout

Cell: TypeAlias = str | float | bool | datetime.date | None

_DEEPEST = 2  # References can multiply a small schema, so objects below this are left as JSON.
_MOST_DIGITS = 15  # Spreadsheets round a number to this many.
_FIRST_DAY = datetime.date(1900, 3, 1)  # They disagree about the days before.
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")
_DATE = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}")
_FOR_PROGRAMS = ("_confidences", "_spans", "_version", "_boxes")


@dataclass(frozen=True)
class Column:
    """`path` leads from a row to the value. `shapes` are those that its schema allows, if it was extracted."""

    name: str
    path: tuple[str, ...]
    shapes: dict[str, dict[str, Any]] = field(default_factory=dict)
    items: list[Column] = field(default_factory=list)
    is_hidden: bool = False

    @property
    def is_date(self) -> bool:
        return self.shapes.get("string", {}).get("format") == "date"

    def value(self, row: Any) -> Any:
        for key in self.path:
            row = row.get(key) if isinstance(row, dict) else None
        return row

    def cell(self, row: Any) -> Cell:
        """Text stays text, even if it looks like a number, a date or a formula, unless the schema says otherwise."""
        match value := self.value(row):
            case None | bool() | int() | float():
                return value
            case exact_json.Number(spelling):
                return _number(spelling)
            case str() if self.is_date:
                return _date(value)
            case str() if self.shapes.keys() == {"number", "string"}:  # Pydantic's `Decimal`.
                return _number(value)
            case list() if self.items:
                return len(value)
            case list() if self.shapes and all(map(_can_be_joined, value)):
                return "; ".join(map(exact_json.as_text, value))
        return exact_json.as_text(value)


def columns_of(layout: Layout) -> list[Column]:
    """The first sheet's. `_source` leads, since it also ties the rows of other sheets to their records."""
    notes = {name: Column(it, (it,), is_hidden=name in _FOR_PROGRAMS) for name, it in layout.note_columns.items()}
    fields = [
        column
        for name, schema in (layout.fields or {VALUE: layout.schema}).items()
        for column in _spread((layout.field_columns[name],), schema, layout.schema, _DEEPEST, may_list=True)
    ]
    return [notes.pop("_source"), *(Column(name, (name,)) for name in layout.kept), *fields, *notes.values()]


def _spread(path: tuple[str, ...], schema: Any, root: Any, depth: int, *, may_list: bool) -> Iterator[Column]:
    shapes = shapes_of(schema, root)
    if depth and (members := _members(shapes, root)):
        for name, member in members.items():
            yield from _spread((*path, name), member, root, depth - 1, may_list=may_list)
        return
    items = []
    if may_list and shapes.keys() == {"array"} and _members(shapes_of(item := item_of(shapes["array"]), root), root):
        items = list(_spread((), item, root, _DEEPEST, may_list=False))
    yield Column(".".join(path), path, shapes, items)


def _members(shapes: dict[str, dict[str, Any]], root: Any) -> dict[str, Any] | None:
    return members_of(shapes["object"], root) if shapes.keys() == {"object"} else None


def _can_be_joined(item: Any) -> bool:
    return isinstance(item, exact_json.Number) or (isinstance(item, str) and item != "" and ";" not in item)


def _number(spelling: str) -> float | str:
    """One that a spreadsheet would round, such as a long account number, stays text."""
    if _NUMBER.fullmatch(spelling) and len(spelling) < 100:
        number = float(spelling)
        is_normal = number == 0 or abs(number) >= sys.float_info.min
        if is_normal and Decimal(f"{number:.{_MOST_DIGITS}g}") == Decimal(spelling):
            return number
    return spelling


def _date(text: str) -> datetime.date | str:
    with suppress(ValueError):
        if _DATE.fullmatch(text) and (date := datetime.date.fromisoformat(text)) >= _FIRST_DAY:
            return date
    return text
