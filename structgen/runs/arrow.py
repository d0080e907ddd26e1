"""Outcomes as Arrow columns. Their types come from the schema alone, so that every batch has the same ones."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from structgen.runs.fields import item_of, members_of, shapes_of
from structgen.runs.layout import VALUE, Layout
from structgen.runs.outcomes import Outcome

_SCALARS = {"string": pa.string(), "integer": pa.int64(), "number": pa.float64(), "boolean": pa.bool_()}
_NOTES = {"_error": pa.string(), "_confidence": pa.float64(), "_version": pa.int64()}
_DEEPEST = 6  # An object counts twice, since references can multiply a small schema.

Column = tuple[pa.DataType, Callable[[Any], Any]]  # A type, and what turns a JSON value that is not null into it.
_AS_JSON: Column = pa.string(), lambda value: json.dumps(value, ensure_ascii=False)


def added_columns(layout: Layout, outcomes: Sequence[Outcome]) -> dict[str, pa.Array]:
    schema = layout.schema
    fields = layout.fields or {VALUE: schema}
    columns = {layout.field_columns[name]: _column(field, schema, _DEEPEST) for name, field in fields.items()}
    for name, column in layout.note_columns.items():
        if name != "_source":
            columns[column] = (_NOTES[name], _encodable) if name in _NOTES else _AS_JSON

    def row(outcome: Outcome) -> dict[str, Any]:
        cells = layout.added(json.loads(outcome.json or "null"), outcome, None)
        try:
            return {name: _convert(column, cells[name]) for name, column in columns.items()}
        except OverflowError:
            return row(Outcome(error=f"a number does not fit in 64 bits: {outcome.json}"))

    rows = [row(layout.checked(outcome)) for outcome in outcomes]
    return {name: pa.array([row[name] for row in rows], kind) for name, (kind, _) in columns.items()}


def _column(schema: Any, root: Any, depth: int) -> Column:
    """A value of several possible types, or one that nests without end, is held as JSON text."""
    match list(shapes_of(schema, root).items()):
        case [(name, _)] if name in _SCALARS:
            return _SCALARS[name], {"integer": _int64, "number": float}.get(name, _encodable)
        case [("array", shape)] if depth > 0 and "prefixItems" not in shape:
            item = _column(item_of(shape), root, depth - 1)
            return pa.list_(item[0]), lambda value: [_convert(item, each) for each in value]
        case [("object", shape)] if depth > 0 and (fields := members_of(shape, root)):
            members = {name: _column(field, root, depth - 2) for name, field in fields.items()}
            kind = pa.struct([(name, member[0]) for name, member in members.items()])
            return kind, lambda value: {name: _convert(member, value.get(name)) for name, member in members.items()}
    return _AS_JSON


def _convert(column: Column, value: Any) -> Any:
    return None if value is None else column[1](value)


def _int64(value: float) -> int:
    if not -(2**63) <= value < 2**63:
        raise OverflowError
    return int(value)


def _encodable(value: Any) -> Any:
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
