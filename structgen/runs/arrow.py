"""Outcomes as Arrow columns. Their types come from the schema alone, so that every batch has the same ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, TypeVar

import pyarrow as pa

from structgen._internal import exact_json
from structgen.runs.fields import item_of, members_of, shapes_of
from structgen.runs.layout import VALUE, Layout
from structgen.runs.outcomes import Outcome

T = TypeVar("T")

_NOTES = {"_error": pa.string(), "_confidence": pa.float64(), "_version": pa.int64()}
_RETYPED = "a validator or a default gave a field another type than the schema's"
_DEEPEST = 6  # An object counts twice, since references can multiply a small schema.

Column = tuple[pa.DataType, Callable[[Any], Any]]  # A type, and what turns a JSON value that is not null into it.
_AS_JSON: Column = pa.string(), lambda value: encodable(exact_json.dumps(value))
_SCALARS: dict[str, Column] = {
    "string": (pa.string(), lambda value: encodable(exact_json.as_text(value))),
    "integer": (pa.int64(), lambda value: _int64(Decimal(_as(exact_json.Number, value).spelling))),
    "number": (pa.float64(), lambda value: float(_as(exact_json.Number, value).spelling)),
    "boolean": (pa.bool_(), lambda value: _as(bool, value)),
}


def added_columns(layout: Layout, outcomes: Sequence[Outcome]) -> dict[str, pa.Array]:
    schema = layout.schema
    fields = layout.fields or {VALUE: schema}
    columns = {layout.field_columns[name]: _column(field, schema, _DEEPEST) for name, field in fields.items()}
    for name, column in layout.note_columns.items():
        if name != "_source":
            columns[column] = (_NOTES[name], encodable) if name in _NOTES else _AS_JSON

    def row(outcome: Outcome) -> dict[str, Any]:
        """A value that its column cannot hold is null, and the row's error quotes it."""
        cells, faults = layout.added(exact_json.loads(outcome.json or "null"), outcome, None), []
        for name, column in columns.items():
            try:
                cells[name] = _convert(column, cells[name])
            except (OverflowError, TypeError) as error:
                faults.append(f"{error}: {name} is {encodable(exact_json.dumps(cells[name]))}")
                cells[name] = None
        error_column = layout.note_columns["_error"]
        return cells | {error_column: "; ".join(filter(None, [cells[error_column], *faults])) or None}

    rows = [row(layout.checked(outcome)) for outcome in outcomes]
    return {name: pa.array([row[name] for row in rows], kind) for name, (kind, _) in columns.items()}


def encodable(value: Any) -> Any:
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _column(schema: Any, root: Any, depth: int) -> Column:
    """A value of several possible types, or one that nests without end, is held as JSON text."""
    match list(shapes_of(schema, root).items()):
        case [(name, _)] if name in _SCALARS:
            return _SCALARS[name]
        case [("array", shape)] if depth > 0 and "prefixItems" not in shape:
            item = _column(item_of(shape), root, depth - 1)
            return pa.list_(item[0]), lambda value: [_convert(item, each) for each in _as(list, value)]
        case [("object", shape)] if depth > 0 and (fields := members_of(shape, root)):
            members = {name: _column(field, root, depth - 2) for name, field in fields.items()}
            kind = pa.struct([(name, member[0]) for name, member in members.items()])
            return kind, lambda value: {name: _convert(it, _as(dict, value).get(name)) for name, it in members.items()}
    return _AS_JSON


def _convert(column: Column, value: Any) -> Any:
    return None if value is None else column[1](value)


def _as(kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError(_RETYPED)
    return value


def _int64(number: Decimal) -> int:
    if not -(2**63) <= number < 2**63:
        raise OverflowError("a number does not fit in 64 bits")
    if number % 1:
        raise TypeError(_RETYPED)
    return int(number)
