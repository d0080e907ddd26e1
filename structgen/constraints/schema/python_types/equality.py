"""Whether Pydantic reads different JSON values as different Python values. For a date or a decimal, it need not."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from structgen.constraints.schema.python_types.constraints import Core

# The types that a core schema chooses among.
Leaves: TypeAlias = Callable[[Core], Iterable[Core]]

_NUMBERS = {"int", "float"}
_LISTED = ("literal", "enum")


def keeps_items_apart(core: Core, leaves: Leaves, config: Mapping[str, Any], depth: int = 0) -> bool:
    options = list(leaves(core))
    kinds = [kind for option in options for kind in _kinds(option)]
    # True is 1, also at the same place in two kinds of tuple.
    if depth > 4 or ("bool" in kinds and not _NUMBERS.isdisjoint(kinds)) or kinds.count("tuple") > 1:
        return False
    for option in options:
        parts = _parts(option, may_be_class=not depth)
        if parts is None:
            if not (option["type"] in (*_NUMBERS, *_LISTED, "bool", "none") or _is_plain_text(option, config)):
                return False
        elif not all(keeps_items_apart(part, leaves, option.get("config", config), depth + 1) for part in parts):
            return False
    return True


def keeps_keys_apart(options: Iterable[Core], config: Mapping[str, Any]) -> bool:
    return all(option["type"] in (*_LISTED, "any") or _is_plain_text(option, config) for option in options)


def _kinds(core: Core) -> list[str]:
    if core["type"] not in _LISTED:
        return [core["type"]]
    values = (getattr(value, "value", value) for value in core.get("expected", core.get("members", ())))
    return [type(value).__name__ for value in values if isinstance(value, int | float)]


def _parts(core: Core, may_be_class: bool) -> list[Core] | None:
    """What a tuple or an instance is compared by. `None` for any other value, and for a class with a default."""
    if core["type"] == "tuple":
        return list(core["items_schema"])
    if core["type"] not in ("model", "dataclass") or not may_be_class or "fields" not in core["schema"]:
        return None
    if core["type"] == "dataclass" and not all(field.compare for field in dataclasses.fields(core["cls"])):
        return None
    fields = core["schema"]["fields"]
    parts = [field["schema"] for field in (fields.values() if isinstance(fields, dict) else fields)]
    return None if any(part["type"] == "default" for part in parts) else parts


def _is_plain_text(core: Core, config: Mapping[str, Any]) -> bool:
    changes = ("strip_whitespace", "to_lower", "to_upper")
    return core["type"] == "str" and not any(core.get(name, config.get(f"str_{name}")) for name in changes)
