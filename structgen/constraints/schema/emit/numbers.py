"""Numbers as JSON text. A numeral meets its bounds as a decimal, and still does once it is rounded to a float."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from structgen.constraints import ir
from structgen.constraints.ir import Node, alternation, optional, ranges, repeat, sequence
from structgen.constraints.schema.emit.digits import DIGIT, POINT, ZERO, decimals, multiples, naturals, power_of_ten
from structgen.constraints.schema.shapes.numbers import Bound, Exact, Number, NumberShape, decimal, exact, places

MOST_LISTED = 4096
# With this many digits before an exponent of two, a number is still a finite float.
_FINITE_DIGITS = 200
# Python refuses to read an integer much longer than this.
_INTEGER_DIGITS = 4000
# A decimal of this many digits survives the trip through a float.
_FAITHFUL_DIGITS = 15
_LARGEST_EXPONENT = 307
_POINT_ZERO = ir.Literal(".0")
_MINUS, _E, _ZEROS = ir.Literal("-"), ir.Chars(ranges.of("eE")), ir.Repeat(ZERO, 0, 1)


def emit_number(shape: NumberShape, max_digits: int | None, name: str, takes_point_zero: bool = False) -> Node:
    if shape.values is not None:
        return alternation([spell(number, shape, takes_point_zero) for number in shape.values.values()])
    if not (shape.low or shape.high or shape.non_multiples or shape.excluded) and shape.multiple in (None, 1):
        return _with_point_zero(_unbounded(shape.multiple == 1, max_digits), shape)
    points = [
        Bound(point, True) for point in sorted(shape.excluded) if shape._replace(excluded=frozenset()).holds(point)
    ]
    spans = pairwise([shape.low, *points, shape.high])
    parts = [_span(low, high, shape.multiple, shape.non_multiples, max_digits) for low, high in spans]
    if None not in parts:
        return ir.Rule(name, _with_point_zero(alternation(filter(None, parts)), shape))
    if (listed := members(shape)) is not None:
        return ir.Rule(name, alternation([spell(number, shape) for number in listed.values()]))
    assert shape.site, "only a multipleOf can be too large"
    shape.site.give_up("this multipleOf has too many remainders for masks to track")
    looser = shape._replace(multiple=1 if _is_whole(shape.multiple) else None, non_multiples=frozenset())
    return emit_number(looser, max_digits, name)


def _with_point_zero(integers: Node, shape: NumberShape) -> Node:
    if not (shape.may_be_float and _is_whole(shape.multiple)):
        return integers
    if shape.low and shape.high and max(-shape.low.value, shape.high.value) < 10**_FAITHFUL_DIGITS:
        return sequence((integers, optional(_POINT_ZERO)))
    faithful = sequence((optional(_MINUS), repeat(DIGIT, 1, _FAITHFUL_DIGITS)))
    return alternation((integers, sequence((ir.Intersection((integers, faithful)), _POINT_ZERO))))


def members(shape: NumberShape) -> dict[Exact, Number] | None:
    """The numbers of a shape, if it has few."""
    if shape.values is not None or not (shape.low and shape.high):
        return shape.values
    if shape.low.value == shape.high.value:
        candidates = [shape.low.value]
    elif shape.multiple and shape.high.value - shape.low.value < shape.multiple * MOST_LISTED:
        steps = range(-(-shape.low.value // shape.multiple), shape.high.value // shape.multiple + 1)
        candidates = [step * shape.multiple for step in steps]
    else:
        return None
    return {value: decimal(value) for value in candidates if shape.holds(value)}


def spell(number: Number, shape: NumberShape, takes_point_zero: bool = False) -> Node:
    value = exact(number)
    if takes_point_zero and value.denominator == 1 and not _is_whole(shape.multiple) and _is_a_float(value):
        return alternation((spell(number, shape), ir.Literal(f"{value}.0")))
    if value.denominator != 1:
        return ir.Literal(repr(number) if isinstance(number, float) else format(number, "f"))
    if not isinstance(number, float):
        return ir.Literal(str(value))
    if int(number) != value:  # As a float, it equals another integer than the one that was written.
        return ir.Literal(repr(number))
    return alternation((ir.NOTHING if _is_whole(shape.multiple) else ir.Literal(repr(number)), ir.Literal(str(value))))


def _is_a_float(value: Exact) -> bool:
    """Whether it stays the same when it is read as a float, as a numeral with a point is."""
    return -sys.float_info.max <= value <= sys.float_info.max and float(value) == value


def _is_whole(multiple: Exact | None) -> bool:
    return multiple is not None and multiple.denominator == 1


@lru_cache(maxsize=32)
def _unbounded(whole: bool, max_digits: int | None) -> Node:
    natural = naturals(0, 10 ** min(max_digits or _INTEGER_DIGITS, _INTEGER_DIGITS if whole else _FINITE_DIGITS) - 1)
    if whole:
        return ir.Rule("integer", sequence((optional(_MINUS), natural)))
    fraction = optional(sequence((POINT, repeat(DIGIT, 1, max_digits))))
    small = sequence((_E, optional(ir.Chars(ranges.of("+-"))), _ZEROS, repeat(DIGIT, 1, 2)))
    large = sequence((_E, optional(ir.Chars(ranges.of("+-"))), naturals(100, _LARGEST_EXPONENT)))
    magnitude = alternation(
        (sequence((natural, fraction, optional(small))), sequence((naturals(1, 9), fraction, large)))
    )
    return ir.Rule("number", sequence((optional(_MINUS), magnitude)))


@lru_cache(maxsize=512)
def _span(
    low: Bound | None, high: Bound | None, multiple: Exact | None, non_multiples: frozenset[Exact], cap: int | None
) -> Node | None:
    whole = _is_whole(multiple)
    plain = multiple is None and not non_multiples
    wanted = [multiples(multiple)] if multiple and multiple != 1 else []
    unwanted = [multiples(factor) for factor in sorted(non_multiples)]
    if None in wanted + unwanted:
        return None
    # The cap gives way where it would leave no room beyond a bound.
    bounds = [bound for bound in (low, high) if bound]
    farthest = max([0, *(math.ceil(max(bound.value, -bound.value)) + bound.exclusive for bound in bounds)])
    length = max(
        cap or (_INTEGER_DIGITS if multiple == 1 and not unwanted else _FINITE_DIGITS),
        len(str(farthest + math.ceil(multiple or 1) - 1)),
    )
    needed = [places(bound.value) + bound.exclusive for bound in bounds] + [places(n) + 1 for n in non_multiples]
    grid = max([cap or 20, places(multiple or 1), *needed])

    def magnitudes(least: Bound, most: Bound | None) -> Node:
        node = naturals(int(_inward(least, 0, +1)), int(_inward(most, 0, -1)) if most else 10**length - 1)
        if not whole:
            fractional = _with_point(least, most, min(length, _FINITE_DIGITS), grid, grid if cap else None)
            if not plain:
                faithful = ir.Repeat(ir.Chars(ranges.of(".0123456789")), 1, _FAITHFUL_DIGITS + 1)
                fractional = ir.Intersection((fractional, faithful))
            node = alternation((node, fractional, *(_with_exponent(least, most, grid, cap) if plain else ())))
        if wanted:
            node = ir.Intersection((node, *filter(None, wanted)))
        return ir.Difference(node, alternation(filter(None, unwanted))) if unwanted else node

    def negated(bound: Bound | None) -> Bound | None:
        return bound and bound._replace(value=-bound.value)

    positive = magnitudes(max(low or Bound(0), Bound(0)), high) if high is None or high.value >= 0 else ir.NOTHING
    if low is not None and low.value >= 0:
        return positive
    negative = magnitudes(max(negated(high) or Bound(0), Bound(0, exclusive=whole)), negated(low))
    return alternation((positive, sequence((_MINUS, negative))))


def _inward(bound: Bound, count: int, direction: int) -> Exact:
    """The nearest number with `count` places that meets `bound`. `direction` is +1 for a lower one, else -1."""
    value: Exact = bound.value
    if bound.rounded and not -(2**53) <= value <= 2**53:
        value = max(value, int(float(value))) if direction > 0 else min(value, int(float(value)))
    scaled = direction * value * 10**count
    steps = direction * (math.floor(scaled) + 1 if bound.exclusive else math.ceil(scaled))
    return Fraction(steps, 10**count) if count else steps


def _as_float(bound: Bound, direction: int) -> Exact:
    """The nearest decimal such that it, and all beyond it, still meet `bound` once they are rounded to floats."""
    if bound.value > sys.float_info.max:
        return exact(sys.float_info.max) if direction < 0 else bound.value
    nearest = float(bound.value)
    target = nearest if bound.rounded else bound.value
    if direction * (Fraction(nearest) - Fraction(target)) < 0 or (
        bound.exclusive and (nearest == target or exact(nearest) == bound.value)
    ):
        nearest = min(math.nextafter(nearest, direction * math.inf), sys.float_info.max)
    return max(bound.value, exact(nearest)) if direction > 0 else min(bound.value, exact(nearest))


def _with_point(least: Bound, most: Bound | None, length: int, grid: int, room: int | None) -> Node:
    low = _inward(Bound(_as_float(least, +1)), grid, +1)
    if most is not None:
        return decimals(low, _inward(Bound(_as_float(most, -1)), grid, -1), room)
    first = math.ceil(low)
    fraction = sequence((POINT, repeat(DIGIT, 1, room)))
    near = decimals(low, first - power_of_ten(-grid), room)
    return alternation((near, sequence((naturals(first, 10**length - 1), fraction))))


def _with_exponent(least: Bound, most: Bound | None, grid: int, cap: int | None) -> Iterator[Node]:
    """Scientific notation, with one digit from 1 to 9 before the point."""
    low = max(_as_float(least, +1), power_of_ten(-_LARGEST_EXPONENT))
    high = power_of_ten(_LARGEST_EXPONENT + 1) if most is None else _as_float(most, -1)
    if low > high:
        return
    first, last = Decimal(decimal(low)).adjusted(), Decimal(decimal(high)).adjusted()
    count = min(cap or 17, grid)

    def decade(exponent: int) -> Node:
        scale = power_of_ten(-exponent)
        start = _inward(Bound(max(low * scale, 1)), count, +1)
        end = _inward(min(Bound(high * scale), Bound(10, True), key=lambda b: (b.value, not b.exclusive)), count, -1)
        return sequence((decimals(start, end, count, point=False), _exponents(exponent, exponent)))

    whole_from = first + (low != power_of_ten(first))
    mantissa = sequence((naturals(1, 9), optional(sequence((POINT, repeat(DIGIT, 1, cap))))))
    yield sequence((mantissa, _exponents(whole_from, min(last - 1, _LARGEST_EXPONENT))))
    yield from (
        decade(exponent) for exponent in sorted({first, last} - {whole_from} | {last}) if exponent <= _LARGEST_EXPONENT
    )


def _exponents(low: int, high: int) -> Node:
    negative = sequence((_MINUS, _ZEROS, naturals(max(1, -high), -low)))
    positive = sequence((optional(ir.Literal("+")), _ZEROS, naturals(max(0, low), high)))
    return sequence((_E, alternation((negative, positive))))
