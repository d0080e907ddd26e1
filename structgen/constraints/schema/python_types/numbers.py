"""Numbers that Pydantic reads from strings, or through a float."""

from __future__ import annotations

import math
from decimal import Decimal
from fractions import Fraction
from typing import Any

from structgen.constraints.schema.python_types.constraints import Core
from structgen.constraints.schema.python_types.patterns import Schema, any_of, either, join, numerals, string

_KEYWORDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
# The digits on each side of the point in a string, unless the type says, and the most that it may ask for.
_USUAL_DIGITS = 20
_MOST_DIGITS = 80
_MOST_PLACES = 40
# The digits that survive a float.
_FLOAT_DIGITS = 15
_MOST_LISTED = 1000

_UNSIGNED = r"(?:0|[1-9][0-9]{0,19})(?:\.[0-9]{1,20})?"
_SCIENTIFIC = _UNSIGNED + "(?:e[+-][0-9]{2})?"
COMPLEX = f"-?{_SCIENTIFIC}(?:j|[+-]{_SCIENTIFIC}j)?"
_BYTE_SIZE = rf"{_UNSIGNED} ?(?:[KMGTPEkmgtpe]i?)?(?:[Bb]|bit)"


def integer_text(core: Core) -> Schema:
    low, high = _units(core, _USUAL_DIGITS, 0)
    step = core.get("multiple_of") or 1
    if step > 1 and (high - low) // step < _MOST_LISTED:
        return string(either(map(str, range(low + -low % step, high + 1, step))))
    return string(numerals(low, high))


def float_text(core: Core) -> Schema:
    """Each numeral has so few digits that rounding cannot carry it across a bound."""
    return string(either(_numerals(core, whole, _FLOAT_DIGITS - whole) for whole in (1, 5, 10, _FLOAT_DIGITS)))


def float_multiples(core: Core) -> Schema:
    """Where a float is sure to pass `multiple_of`, which Pydantic checks in floats with a tolerance of 1e-9."""
    step = _exact(core["multiple_of"])
    drift = abs(Fraction(float(step)) / step - 1)
    limit = 2**22 if drift else 2**53 // step.denominator
    low, high = _units(core, _MOST_DIGITS, 0)
    if low >= limit or high <= -limit:
        return {}
    # Beyond that, a whole number still comes out exactly if the step's own error is within half a float's last place.
    whole = min(2**53, math.floor(2**50 * step)) if 0 < drift <= Fraction(1, 2**54) else 0
    wholes = [{"type": "integer", "minimum": -whole, "maximum": whole}] if whole > limit else []
    return any_of([{"exclusiveMinimum": -limit, "exclusiveMaximum": limit}, *wholes])


def decimal(core: Core) -> Schema:
    """A string keeps every digit. A number passes through a float, so it may have only as many as that keeps."""
    if not any(core.get(name) is not None for name in ("max_digits", "decimal_places", "multiple_of")):
        return any_of([{"type": "number", **_bounds(core)}, decimal_text(core)])
    return any_of([*(_short_number(core, *layout) for layout in _layouts(core, _FLOAT_DIGITS)), decimal_text(core)])


def decimal_text(core: Core) -> Schema:
    layouts = [(whole, min(places, _MOST_PLACES)) for whole, places in _layouts(core, _MOST_DIGITS)]
    if step := core.get("multiple_of"):
        # Digits alone can show only a step that divides their last place. Pydantic divides with 28 digits.
        fitting = [places for places in range(_FLOAT_DIGITS) if not Fraction(1, 10**places) % _exact(step)]
        layouts = [(min(whole, 12), min(places, fitting[-1])) for whole, places in layouts if fitting]
    return string(either(_numerals(core, *layout) for layout in dict.fromkeys(layouts)))


def fraction(core: Core) -> Schema:
    if _bounds(core):
        return string(_numerals(core, _USUAL_DIGITS, _USUAL_DIGITS))
    ratio = join(_numerals(core, _USUAL_DIGITS, 0), r"(?:/[1-9][0-9]{0,19}|\.[0-9]{1,20})?")
    return any_of([{"type": "number"}, string(ratio)])


def byte_size(count: Core, any_string: Schema) -> Schema:
    """A count of bytes, or where that has no limits of the user's, a string with a unit that the config allows."""
    keywords = limits(count)
    with_unit = [any_string | string(_BYTE_SIZE)] if keywords == {"minimum": 0} else []
    return any_of([{"type": "integer", **keywords}, *with_unit])


def limits(core: Core) -> Schema:
    """The keywords for a type's bounds and step."""
    return _bounds(core) | ({"multipleOf": _json_number(_exact(step))} if (step := core.get("multiple_of")) else {})


def _layouts(core: Core, most: int) -> list[tuple[int, int]]:
    """The ways to share at most `most` digits between the two sides of a decimal's point."""
    digits, places = core.get("max_digits"), core.get("decimal_places")
    if places is None and digits is not None:
        return [(whole, min(digits, most) - whole) for whole in range(min(digits, most) + 1)]
    if places is None:
        step = _exact(core.get("multiple_of") or Fraction(1, 10**_USUAL_DIGITS))
        places = next((n for n in range(_USUAL_DIGITS) if not 10**n % step.denominator), _USUAL_DIGITS)
    whole = _USUAL_DIGITS if digits is None else max(digits - places, 0)
    places = min(places, most if digits is None else digits)
    if whole + places <= most:
        return [(whole, places)]
    return [(min(whole, most - kept), kept) for kept in sorted({min(places, n) for n in (2, most // 2, most - 1)})]


def _short_number(core: Core, whole: int, places: int) -> Schema:
    unit = Fraction(1, 10**places)
    step = _exact(core.get("multiple_of") or unit)
    step = Fraction(step.numerator, math.gcd(step.denominator, unit.denominator))
    low, high = (units * unit / step for units in _units(core, whole, places))
    # With no digit allowed before the point, Pydantic refuses 0.
    spans = [(low, high)] if whole else [(low, min(high, Fraction(-1))), (max(low, Fraction(1)), high)]
    return any_of(
        {
            "type": "number",
            "minimum": _json_number(math.ceil(first) * step),
            "maximum": _json_number(math.floor(last) * step),
            "multipleOf": _json_number(step),
        }
        for first, last in spans
        if math.ceil(first) <= last
    )


def _numerals(core: Core, whole: int, places: int) -> str | None:
    low, high = _units(core, whole, places)
    if whole:
        return numerals(low, high, places)
    zero = rf"0\.0{{1,{places}}}" if places and low <= 0 <= high else None
    return either([numerals(low, min(high, -1), places), zero, numerals(max(low, 1), high, places)])


def _units(core: Core, whole: int, places: int) -> tuple[int, int]:
    """The least and greatest value with so many digits that meets the bounds, in units of the last place."""
    high = 10 ** (whole + places) - 1
    low = -high
    for name, bound in _finite_bounds(core).items():
        units = _exact(bound) * 10**places
        if name in ("ge", "gt"):
            low = max(low, math.ceil(units) if name == "ge" else math.floor(units) + 1)
        else:
            high = min(high, math.floor(units) if name == "le" else math.ceil(units) - 1)
    return low, high


def _finite_bounds(core: Core) -> dict[str, Any]:
    return {name: core[name] for name in _KEYWORDS if core.get(name) not in (None, math.inf, -math.inf)}


def _bounds(core: Core) -> Schema:
    return {_KEYWORDS[name]: _json_number(_exact(bound)) for name, bound in _finite_bounds(core).items()}


def _exact(number: Any) -> Fraction:
    return Fraction(str(number))


def _json_number(number: Fraction) -> int | float | Decimal:
    if number.denominator == 1:
        return number.numerator
    return float(number) if _exact(float(number)) == number else Decimal(number.numerator) / number.denominator
