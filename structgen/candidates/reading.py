"""What the parsers return."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Literal

Kind = Literal["number", "date", "time", "datetime", "duration", "currency", "email", "url", "phone"]
Span = tuple[int, int]
Parsed = Decimal | date | time | datetime | timedelta | str

LIKELIER = 0.7


@dataclass(frozen=True)
class Reading:
    """One reading of `text[start:end]`. The weights of the readings of one span add up to 1."""

    span: Span
    value: Parsed
    weight: float = 1.0


def readings(span: Span, values: Iterable[Parsed]) -> list[Reading]:
    """A candidate for each distinct value. The first is the likeliest, and the others share the rest of the weight."""
    distinct = list(dict.fromkeys(values))
    if len(distinct) < 2:
        return [Reading(span, value) for value in distinct]
    rest = round(1 - LIKELIER, 9) / (len(distinct) - 1)
    return [Reading(span, distinct[0], LIKELIER), *(Reading(span, value, rest) for value in distinct[1:])]
