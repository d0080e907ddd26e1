"""Numbers as their decimal text says them, so that 0.07 is a multiple of 0.01."""

from __future__ import annotations

import math
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from typing import Any


class JsonDecimal(Decimal):
    """A decimal that looks like JSON in messages."""

    def __repr__(self) -> str:
        return str(self)


def read_number(text: str) -> JsonDecimal:
    try:
        if math.isfinite(float(text)):
            return JsonDecimal(text)
    except InvalidOperation:
        pass
    raise ValueError(f"{text} is beyond the range of a float")


def exactly(value: Any) -> Any:
    """A part of a schema, with each float as the shortest decimal that gives it."""
    match value:
        case float() | Decimal():
            return JsonDecimal(str(value))
        case list() | tuple():
            return [exactly(item) for item in value]
        case dict():
            return {key: exactly(item) for key, item in value.items()}
    return value


def is_multiple(number: int | Decimal, step: int | Decimal) -> bool:
    # Settling small numbers first spares the huge denominator of one like 1e-999999999.
    if Decimal(number).copy_abs() < step:
        return not number
    return not Fraction(number) % Fraction(step)
