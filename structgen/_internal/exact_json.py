"""JSON that is written back as it was read: no number passes through a float."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Number:
    spelling: str


def loads(text: str) -> Any:
    return _DECODER.decode(text)


def dumps(value: Any, comma: str = ", ", colon: str = ": ") -> str:
    match value:
        case Number(spelling):
            return spelling
        case dict():
            members = [f"{dumps(key)}{colon}{dumps(item, comma, colon)}" for key, item in value.items()]
            return "{" + comma.join(members) + "}"
        case list() | tuple():
            return "[" + comma.join([dumps(item, comma, colon) for item in value]) + "]"
    return _ENCODER.encode(value)


def as_text(value: Any) -> str:
    """A string as it is, null as nothing, and anything else as JSON."""
    return value if isinstance(value, str) else "" if value is None else dumps(value)


def leaves_of(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict | list) and value:
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves_of(item, (*path, str(step)))
    else:
        yield path, value


def is_deeper(value: dict[str, Any] | list[Any], levels: int) -> bool:
    """Whether JSON data has more than this many objects and arrays inside each other."""
    level: list[Any] = [value]
    for _ in range(levels):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        if not (level := [part for parts in inner for part in parts if isinstance(part, dict | list)]):
            return False
    return True


def _constant(name: str) -> str | None:
    """Python writes `Infinity`, and `NaN` for a missing number. Neither is JSON."""
    return None if name == "NaN" else name


_DECODER = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=_constant, strict=False)
_ENCODER = json.JSONEncoder(ensure_ascii=False)
