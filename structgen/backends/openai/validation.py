"""Validates a reply that no mask has held. `Grammar.parse` leaves to the masks what Pydantic would let pass."""

from __future__ import annotations

import json
import math
from collections import Counter
from typing import Any
from weakref import WeakKeyDictionary

from structgen.constraints.grammar import Grammar, origin_of, program_of
from structgen.constraints.schema.origins import TypeOrigin
from structgen.constraints.schema.validation import SchemaValidator
from structgen.errors import InvalidOutputError

_VALIDATORS: WeakKeyDictionary[TypeOrigin, SchemaValidator] = WeakKeyDictionary()


def value_of(text: str, grammar: Grammar) -> Any:
    """Pydantic alone would read `true` as 1 and 0 as a date, and would skip what only a type's schema says."""
    value = grammar.parse(text)
    if (origin := origin_of(grammar)) is None or program_of(grammar).matches(text):
        return value
    try:
        json.loads(text, parse_float=_finite, object_pairs_hook=_distinct)
    except ValueError as error:
        raise InvalidOutputError(str(error), text) from None
    if isinstance(origin, TypeOrigin):
        if origin not in _VALIDATORS:
            _VALIDATORS[origin] = SchemaValidator(_without_formats(origin.schema))
        _VALIDATORS[origin].parse(text)
    return value


def _finite(numeral: str) -> None:
    if math.isinf(float(numeral)):
        raise ValueError("a number is too large")


def _distinct(members: list[tuple[str, Any]]) -> None:
    for key, count in Counter(key for key, _ in members).most_common(1):
        if count > 1:
            raise ValueError(f"the key {key!r} is given twice")


def _without_formats(schema: Any) -> Any:
    """Pydantic has judged those, and means more by some: its date-time needs no zone."""
    if isinstance(schema, dict):
        kept = {name: it for name, it in schema.items() if name != "format" or not isinstance(it, str)}
        return {name: it if name in ("const", "enum") else _without_formats(it) for name, it in kept.items()}
    return [*map(_without_formats, schema)] if isinstance(schema, list) else schema
