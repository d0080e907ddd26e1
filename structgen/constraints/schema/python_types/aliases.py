"""Objects whose fields are read from aliases, which may be paths into nested objects and arrays."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from structgen.constraints.schema.python_types.constraints import Core
from structgen.constraints.schema.python_types.faults import Path
from structgen.constraints.schema.python_types.patterns import Schema


class AliasedField(NamedTuple):
    path: Path
    schema: Schema
    required: bool


def paths_of(name: str, field: Core, config: Mapping[str, Any]) -> list[Path]:
    """Everywhere that Pydantic looks for a field. The first is the one to write: a plain key, if there is any."""
    alias = field.get("validation_alias") if config.get("validate_by_alias", True) else None
    if alias is None:
        return [(name,)]
    choices = [[alias]] if isinstance(alias, str) else alias if isinstance(alias[0], list) else [alias]
    if config.get("validate_by_name") or config.get("populate_by_name"):
        choices = [*choices, [name]]
    return sorted(map(tuple, choices), key=lambda path: len(path) > 1)


def assemble(fields: list[AliasedField]) -> Schema:
    """The value that holds each field at its path."""
    parts = [field.schema for field in fields if not field.path]
    below: dict[Any, list[AliasedField]] = {}
    for field in fields:
        if field.path:
            below.setdefault(field.path[0], []).append(field._replace(path=field.path[1:]))
    if keys := [step for step in below if isinstance(step, str)]:
        required = [key for key in keys if any(field.required for field in below[key])]
        parts.append(
            {"type": "object", "properties": {key: assemble(below[key]) for key in keys}, "required": required}
        )
    if indices := [step for step in below if isinstance(step, int)]:
        length = max(-1, *indices) + 1 - min(0, *indices)
        places = {index % length: assemble(below[index]) for index in indices}
        items = [places.get(index, {}) for index in range(length)]
        parts.append({"type": "array", "prefixItems": items, "minItems": length, "maxItems": length})
    return parts[0] if len(parts) == 1 else {"allOf": parts}
