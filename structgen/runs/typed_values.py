"""What a Python type's validators and defaults made of a value, as JSON under the schema's own keys.

Pydantic's serializers would not do. They rename, hide and mask fields, and spell a `Decimal` as a string.
"""

from __future__ import annotations

import copy
import dataclasses
import math
from collections import deque
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, PydanticUserError, RootModel, TypeAdapter
from pydantic_core import to_jsonable_python

from structgen._internal import exact_json
from structgen.constraints.grammar import Grammar, annotation_of
from structgen.runs.fields import fields_of


@lru_cache(maxsize=8)
def speller_of(grammar: Grammar) -> Speller | None:
    """`None` for a JSON Schema, which changes no value."""
    return None if (annotation := annotation_of(grammar)) is None else Speller(annotation)


class Speller:
    """`schema` adds the fields that no model is asked for, such as computed ones. Those at its top are `unlisted`."""

    def __init__(self, annotation: Any) -> None:
        adapter = annotation if isinstance(annotation, TypeAdapter) else TypeAdapter(annotation)
        asked = adapter.json_schema()
        names, keys = _key_lists(adapter.json_schema(by_alias=False)), _key_lists(asked)
        self._aliases = [dict(zip(*pair, strict=False)) for pair in zip(names, keys, strict=False)]
        self.schema = _with_computed_fields(asked, adapter)
        fields = _field_names(annotation) if isinstance(annotation, type) else []
        listed = self._aliases_of(fields, None)
        for name in (name for name in fields if name not in listed and "properties" in self.schema):
            self.schema["properties"].setdefault(name, True)
        asked_fields = fields_of(asked) or ()
        self.unlisted = [name for name in fields_of(self.schema) or () if name not in asked_fields]

    def json(self, value: object, written: str) -> str:
        """What has not changed keeps the spelling that it has in `written`."""
        return exact_json.dumps(self._plain(value, exact_json.loads(written)))

    def _plain(self, value: Any, written: Any) -> Any:
        match value:
            case None | bool():
                return value
            case Enum():
                return self._plain(value.value, written)
            case int() | float() | Decimal():
                return _number(value, written)
            case RootModel():
                return self._plain(value.root, written)
            case Mapping():
                return self._members(dict(zip(_leaf(dict.fromkeys(value)), value.values(), strict=False)), written)
            case _ if names := _field_names(type(value)):
                members = {name: _attribute(value, name) for name in names}
                return self._members(members | (getattr(value, "model_extra", None) or {}), written)
            case Set():
                items = [self._plain(item, None) for item in value]
                order = {exact_json.dumps(item): at for at, item in reversed(list(enumerate(_items(written))))}
                return sorted(items, key=lambda item: (order.get(text := exact_json.dumps(item), len(order)), text))
            case list() | tuple() | deque() | Iterator():
                before = dict(enumerate(_items(written)))
                return [self._plain(item, before.get(index)) for index, item in enumerate(value)]
            case _ if hasattr(value, "get_secret_value"):
                return self._plain(value.get_secret_value(), written)
        return _leaf(value)

    def _members(self, members: dict[str, Any], written: Any) -> dict[str, Any]:
        before = written if isinstance(written, dict) else {}
        aliases = self._aliases_of(list(members), before)
        return {(key := aliases.get(name, name)): self._plain(it, before.get(key)) for name, it in members.items()}

    def _aliases_of(self, names: list[str], written: dict[str, Any] | None) -> dict[str, str]:
        """The schema's key for each name, from the object in it that has the most of them. A dict names no class."""
        if written and written.keys() >= set(names):
            return {}
        fitting = (aliases for aliases in self._aliases if set(aliases.values()) >= set(written or ()))
        return min(fitting, key=lambda aliases: len(aliases.keys() ^ set(names)), default={})


def _with_computed_fields(asked: dict[str, Any], adapter: TypeAdapter[Any]) -> dict[str, Any]:
    schema = copy.deepcopy(asked)
    with suppress(PydanticUserError):  # A computed field may have a type without a schema.
        given = adapter.json_schema(mode="serialization", by_alias=False)
        definitions = schema["$defs"] = given.get("$defs", {}) | schema.get("$defs", {})
        for ours, theirs in [
            (schema, given),
            *((definitions[name], it) for name, it in given.get("$defs", {}).items()),
        ]:
            for name, field in theirs.get("properties", {}).items():
                if field.get("readOnly") and "properties" in ours:
                    ours["properties"].setdefault(name, field)
    return schema


def _attribute(value: object, name: str) -> Any:
    try:
        return getattr(value, name)
    except Exception:  # A computed field is the user's code, and may need a value that the text did not give.
        return None


def _key_lists(schema: Any) -> list[list[str]]:
    """The keys of each object that a schema describes."""
    found, parts = [], [schema]
    for part in parts:  # It grows.
        if isinstance(part, dict):
            found += [list(part["properties"])] if part.get("type") == "object" and "properties" in part else []
            parts += [inner for key, inner in part.items() if key not in ("default", "examples")]
        elif isinstance(part, list):
            parts += part
    return found


def _field_names(kind: type) -> list[str]:
    if issubclass(kind, BaseModel) and not issubclass(kind, RootModel):
        return [*kind.model_fields, *kind.model_computed_fields]
    return [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []


def _items(written: Any) -> list[Any]:
    return written if isinstance(written, list) else []


def _number(value: float | Decimal, written: Any) -> Any:
    if isinstance(written, exact_json.Number) and isinstance(value, float) and value == float(written.spelling):
        return written
    is_finite = value.is_finite() if isinstance(value, Decimal) else isinstance(value, int) or math.isfinite(value)
    return exact_json.Number(str(value)) if is_finite else str(value)


def _leaf(value: Any) -> Any:
    return to_jsonable_python(value, fallback=str)
