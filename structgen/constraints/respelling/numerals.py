"""JSON's numerals, as the masks spell the numbers that they stand for."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from structgen.constraints.kernel import Scan
from structgen.constraints.respelling.cursor import TextCursor
from structgen.constraints.schema.options import MOST_DIGITS

WHOLE = re.compile(r"(-?)(0|[1-9][0-9]*)(?:\.([0-9]+))?(?:[eE]([+-]?)([0-9]+))?")
# The longest start of a numeral, which may be all of one.
START = re.compile(r"-?(?:(?:0|[1-9][0-9]*)(?:\.(?![0-9])|(?:\.[0-9]+)?(?:[eE][+-]?[0-9]*)?))?")
_IN_NUMERALS = b"+-.0123456789Ee"
# Python's decimals hold no exponent much longer than this.
_EXPONENT_DIGITS = 17
# No float is this many places from 1.
_FLOAT_PLACES = 330


class Numeral(NamedTuple):
    """A number that is 0.`digits` times ten to the power of `point`. The digits neither begin nor end with a zero."""

    sign: str
    digits: str
    point: int

    @classmethod
    def read(cls, text: str) -> Numeral | None:
        """`None` unless `text` is a numeral that Python reads, and whose plain spelling is of a bounded length."""
        if not (match := WHOLE.fullmatch(text)):
            return None
        sign, whole, fraction, exponent_sign, exponent = match.groups("")
        if len(exponent := exponent.lstrip("0")) > _EXPONENT_DIGITS or math.isinf(float(text)):
            return None
        if not (digits := (whole + fraction).lstrip("0")):
            return cls("", "", 1)
        point = len(digits) - len(fraction) + int(f"{exponent_sign}0{exponent}")
        return cls(sign, digits.rstrip("0"), point) if point > -MOST_DIGITS else None

    def spellings(self) -> Iterator[str]:
        """Those that masks use. The first is the one that most schemas take, which keeps most branches open."""
        sign, digits, point = self
        yield sign + _with_point(digits, point)
        if digits:
            yield f"{sign}{_with_point(digits, 1)}e{point - 1:+03}"  # As Python writes a float.


def respelled(written: str, cursor: TextCursor, max_digits: int | None) -> str | None:
    """A spelling of the same number that the masks take as a whole value, if there is one."""
    numeral = Numeral.read(written)
    for spelling in numeral.spellings() if numeral else ():
        if (whole := _as_a_value(spelling, cursor)) and _keeps_the_cap(written, whole, max_digits):
            return whole
    return None


def beyond(scan: Scan) -> Scan:
    """What can follow a number that has ended."""
    return scan._replace(expected=scan.expected.translate(None, _IN_NUMERALS))


def continuations(start: str, cursor: TextCursor, max_digits: int | None) -> Iterator[tuple[str, str]]:
    """The ways in which the `start` of a numeral can become a number that the masks allow.

    Each is the next character, and how the masks' spelling of that number begins.
    """
    if len(start) > MOST_DIGITS or not any(cursor.allows(bytes([byte])) for byte in _IN_NUMERALS):
        return
    mantissa, e, exponent = start.lower().partition("e")
    for char in "0123456789+-.eE":
        if START.fullmatch(start + char):
            if e or char in "eE":
                found = _with_an_exponent(mantissa, (exponent + char).strip("eE"), cursor, max_digits)
            else:
                found = _with_more_digits(start + char, cursor, max_digits)
            if found:
                yield char, found


def _as_a_value(spelling: str, cursor: TextCursor) -> str | None:
    """`spelling`, if a value can end with it. A `Decimal` in a schema may need the zeros that it has at its end."""
    while (scan := cursor.scan(spelling.encode())).offset == len(spelling):
        if scan.complete or beyond(scan).expected:
            return spelling
        if "." not in spelling or "e" in spelling or len(spelling) > MOST_DIGITS:
            break
        spelling += "0"
    return None


def _with_an_exponent(mantissa: str, start: str, cursor: TextCursor, max_digits: int | None) -> str | None:
    # The exponents that matter are those that bring the first digit within a float's range.
    if (numeral := Numeral.read(mantissa)) is None:
        return None
    for point in sorted(range(-_FLOAT_PLACES, _FLOAT_PLACES), key=abs):
        exponent = point - numeral.point
        has_sign = not start or not exponent or start.startswith("-") == (exponent < 0)
        fits = has_sign and str(abs(exponent)).startswith(start.lstrip("+-").lstrip("0"))
        if fits and (spelling := respelled(f"{mantissa}e{exponent}", cursor, max_digits)):
            return spelling
    return None


def _with_more_digits(start: str, cursor: TextCursor, max_digits: int | None) -> str | None:
    """An exponent can still put the point anywhere, so only the sign and the first digits are settled."""
    sign, digits = "-" * start.startswith("-"), start.replace(".", "").lstrip("-0")
    points = range(len(digits), -_FLOAT_PLACES, -1)
    for spelling in [_with_point(digits, point) for point in points] if digits else "0123456789":
        if cursor.allows((sign + spelling).encode()) and _keeps_the_cap(start, spelling, max_digits):
            return sign + spelling
    return _with_an_exponent(start + "0" * start.endswith("."), "", cursor, max_digits)


def _with_point(digits: str, point: int) -> str:
    if point <= 0:
        return f"0.{'0' * -point}{digits}"
    return f"{digits[:point]}.{digits[point:]}" if point < len(digits) else digits.ljust(point, "0")


def _keeps_the_cap(written: str, spelling: str, max_digits: int | None) -> bool:
    """A run of digits may pass the cap only as far as the masks' own spelling does."""
    return max_digits is None or _longest_run(written) <= max(max_digits, _longest_run(spelling))


def _longest_run(numeral: str) -> int:
    return max(map(len, numeral.lower().partition("e")[0].lstrip("-").split(".")))
