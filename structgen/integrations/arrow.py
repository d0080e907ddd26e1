"""Outcomes as Arrow columns. Their types come from the schema alone, so that every batch has the same ones."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

from structgen.tables.layout import VALUE, Layout, fields_of, resolve
from structgen.tables.outcomes import Outcome

_SCALARS = {"string": pa.string(), "integer": pa.int64(), "number": pa.float64(), "boolean": pa.bool_()}
_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_NOTES = {"_error": pa.string(), "_confidence": pa.float64(), "_version": pa.int64()}
_DEEPEST = 6

Column = tuple[pa.DataType, Callable[[Any], Any]]  # A type, and what turns a JSON value that is not null into it.
_AS_JSON: Column = pa.string(), lambda value: json.dumps(value, ensure_ascii=False)


def added_columns(layout: Layout, schema: Any, outcomes: Sequence[Outcome]) -> dict[str, pa.Array]:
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
    if not isinstance(schema, dict) or not depth:
        return _AS_JSON
    if "$ref" in schema:
        return _column(resolve(schema["$ref"], root), root, depth - 1)
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        filled = [branch for branch in branches if branch != {"type": "null"}]
        return _column(filled[0], root, depth) if len(filled) == 1 and "type" not in schema else _AS_JSON
    listed = [schema["const"]] if "const" in schema else schema.get("enum", [])
    declared = schema.get("type", [_NAMES.get(type(value)) for value in listed])
    match list(set([declared] if isinstance(declared, str) else declared) - {"null"}):
        case [name] if name in _SCALARS:
            return _SCALARS[name], {"integer": _int64, "number": float}.get(name, _encodable)
        case ["array"] if "prefixItems" not in schema:
            item = _column(schema.get("items"), root, depth - 1)
            return pa.list_(item[0]), lambda value: [_convert(item, each) for each in value]
        case ["object"] if fields := fields_of(schema | {"type": "object"}):
            members = {name: _column(field, root, depth - 1) for name, field in fields.items()}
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
