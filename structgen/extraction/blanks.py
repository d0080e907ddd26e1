"""The places in a schema that only a value from the text can fill, and how such a value is written there."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import pydantic_core

from structgen.candidates import Kind
from structgen.candidates.reading import Parsed
from structgen.constraints.ir import Node
from structgen.constraints.kernel import Program
from structgen.constraints.schema.emit.strings import emit_string
from structgen.constraints.schema.shapes import NumberShape, StringShape
from structgen.extraction.words import name_words

_ASSUMED_ZONE = 0.5
# A string with a pattern is of one of these kinds if its name says so and the pattern takes the sample.
_SAMPLES: dict[Kind, Parsed] = {"currency": "GBP", "time": time(14, 5), "date": date(2026, 3, 23)}


class Spelling(NamedTuple):
    """A value as JSON. Its `weight` is below 1 if the schema made it say more than the text does."""

    json: str
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Blank:
    """A value that is a span of the text, or the parsed form of one if it has a `kind`.

    `shape` holds its constraints, and `node` is their grammar.
    """

    shape: StringShape | NumberShape
    node: Node
    kind: Kind | None

    @cached_property
    def is_strict(self) -> bool:
        """Whether a pattern or a format keeps ordinary words out."""
        return isinstance(self.shape, StringShape) and _is_strict(self.shape)

    @property
    def is_plain(self) -> bool:
        return not self.kind and self.shape._replace(site=None) == StringShape()

    def among(self, texts: Node) -> Node:
        """The JSON strings that fit here and hold one of `texts`, as `json.dumps` escapes them."""
        assert isinstance(self.shape, StringShape)
        return emit_string(self.shape, "span", texts)

    def spell(self, value: Parsed) -> list[Spelling]:
        """The ways to write `value` that meet the constraints, with the closest to the text first."""
        if isinstance(self.shape, NumberShape):
            return [Spelling(text) for text in dict.fromkeys(numerals(value)) if self._program.matches(text)]
        fitting = (it for it in dict.fromkeys(_strings(value)) if self.shape.surely_holds(it.json))
        return [Spelling(json.dumps(text, ensure_ascii=False), weight) for text, weight in fitting]

    @cached_property
    def _program(self) -> Program:
        return Program(self.node)


def implied_kind(shape: StringShape, name: str) -> Kind | None:
    """The kind of a string that has no format, where its constraints leave no doubt."""
    if shape.values is not None:
        from babel.numbers import is_currency  # It is slow to import.

        is_named = "currency" in name_words(name) or len(shape.values) > 2
        return "currency" if len(shape.values) > 1 and is_named and all(map(is_currency, shape.values)) else None
    for kind, sample in _SAMPLES.items():
        if (
            _is_strict(shape)
            and kind in name_words(name)
            and any(shape.surely_holds(it.json) for it in _strings(sample))
        ):
            return kind
    return None


def _is_strict(shape: StringShape) -> bool:
    return not all(any(map(language.may_hold, ("any words", "Any Words"))) for language in shape.languages)


def numerals(value: Parsed) -> Iterator[str]:
    """As the text has it, without the zeros that end a fraction, and as a float would be."""
    assert isinstance(value, Decimal)
    yield (text := f"{value if value else abs(value):f}")
    yield (short := re.sub(r"\.0*$|(\.\d*?)0+$", r"\1", text))
    yield short if "." in short else f"{short}.0"


def _strings(value: Parsed) -> Iterator[Spelling]:
    match value:
        case str():
            yield Spelling(value)
            yield Spelling(re.sub(r"^\w+://[^/?#]+$", r"\g<0>/", value))  # as Pydantic ends a bare host
        case Decimal():
            yield from map(Spelling, numerals(value))
        case timedelta():
            yield Spelling(pydantic_core.to_jsonable_python(value))
            minutes, seconds = divmod(int(value.total_seconds()), 60)
            yield Spelling(f"PT{minutes // 60}H{minutes % 60}M{seconds}S")  # RFC 3339 skips no unit.
        case datetime() | time():
            yield Spelling(value.isoformat())
            yield Spelling(pydantic_core.to_jsonable_python(value))
            if isinstance(value, time) and not value.second:
                yield Spelling(value.replace(tzinfo=None).isoformat("minutes"))
            if value.tzinfo:
                yield Spelling(value.replace(tzinfo=None).isoformat())
            else:
                yield Spelling(value.replace(tzinfo=UTC).isoformat(), _ASSUMED_ZONE)
        case date():
            yield Spelling(value.isoformat())
