"""The values that stand in a schema: what kind each is, and what an error calls it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import TypeGuard, get_origin

from structgen.constraints.schema.options import MOST_DIGITS

_TOO_LONG = 10**MOST_DIGITS
_JSON_TYPES = {dict, list, str, bool, int, float}


def are_strings(values: Iterable[object]) -> bool:
    try:
        "".join(values)  # type: ignore[arg-type]  # Many times faster than a test of each.
    except TypeError:
        return False
    return True


def is_number(value: object) -> TypeGuard[int | float | Decimal]:
    if isinstance(value, int):
        return not isinstance(value, bool) and abs(value) < _TOO_LONG
    if isinstance(value, Decimal):
        return value.is_finite() and abs(value.adjusted()) + len(value.as_tuple().digits) <= MOST_DIGITS
    return isinstance(value, float) and math.isfinite(value)


def is_python_type(value: object) -> bool:
    return type(value) not in _JSON_TYPES and (isinstance(value, type) or get_origin(value) is not None)


def describe(value: object) -> str:
    if isinstance(value, dict | list | tuple):
        return "an object" if isinstance(value, dict) else "an array"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, int) and not is_number(value):
        return "a longer one"
    shown = repr(value)
    return shown if len(shown) <= 40 else f"{shown[:37]}..."
