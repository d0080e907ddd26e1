"""Sets of numbers. An integer is a multiple of 1."""

from __future__ import annotations

import math
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from structgen.constraints.schema.reading import Site

Number: TypeAlias = int | float | Decimal
Exact: TypeAlias = int | Fraction


def exact(number: Number) -> Exact:
    """The decimal that was written, so that 0.1 is a tenth."""
    if isinstance(number, int):
        return number
    fraction = Fraction(Decimal(repr(number)) if isinstance(number, float) else number)
    return fraction.numerator if fraction.denominator == 1 else fraction


class Bound(NamedTuple):
    value: Exact
    exclusive: bool = False
    rounded: bool = False
    """Whether it was a float, which validators compare at its binary value instead of as it was written."""

    @classmethod
    def of(cls, number: Number, exclusive: bool) -> Bound:
        return cls(exact(number), exclusive, isinstance(number, float))

    def flipped(self) -> Bound:
        return Bound(self.value, not self.exclusive, self.rounded)


class NumberShape(NamedTuple):
    low: Bound | None = None
    high: Bound | None = None
    multiple: Exact | None = None
    non_multiples: frozenset[Exact] = frozenset()
    values: dict[Exact, Number] | None = None
    """The only members, if there are few, each with its spelling. They meet every other condition."""
    excluded: frozenset[Exact] = frozenset()
    may_be_float: bool = False
    """Whether only `multipleOf` asks for whole numbers, and no `type` does. Every validator then takes `2.0`."""
    site: Site | None = None
    """A `multipleOf` behind this shape."""

    def holds(self, value: Exact) -> bool:
        point = Bound(value)
        return not (
            _crossed(self.low, point)
            or _crossed(point, self.high)
            or (self.multiple is not None and value % self.multiple != 0)
            or any(value % factor == 0 for factor in self.non_multiples)
            or (self.values is not None and value not in self.values)
            or value in self.excluded
        )

    def intersect(self, other: NumberShape) -> list[NumberShape]:
        low = max(self.low, other.low) if self.low and other.low else self.low or other.low
        high = min(self.high, other.high, key=_reach) if self.high and other.high else self.high or other.high
        multiple = _common_multiple(self.multiple, other.multiple)
        non_multiples = self.non_multiples | other.non_multiples
        if _crossed(low, high) or (multiple and non_multiples and any(multiple % n == 0 for n in non_multiples)):
            return []
        if self.values is not None or other.values is not None:
            few, rest = sorted((self, other), key=lambda shape: math.inf if shape.values is None else len(shape.values))
            values = {value: number for value, number in (few.values or {}).items() if rest.holds(value)}
            return [NumberShape(multiple=multiple, values=values)] if values else []
        site = max(self, other, key=_hardest_factor).site if self.site and other.site else self.site or other.site
        may_be_float = bool(multiple) and not (self._is_integer or other._is_integer)
        excluded = self.excluded | other.excluded
        return [NumberShape(low, high, multiple, non_multiples, None, excluded, may_be_float, site)]

    @property
    def _is_integer(self) -> bool:
        return self.multiple is not None and not self.may_be_float

    def complement(self) -> list[NumberShape]:
        if self.values is not None:
            return [NumberShape(excluded=frozenset(self.values))]
        others = [NumberShape(multiple=factor, site=self.site) for factor in sorted(self.non_multiples)]
        if self.low:
            others.append(NumberShape(high=self.low.flipped()))
        if self.high:
            others.append(NumberShape(low=self.high.flipped()))
        if self.multiple:
            others.append(NumberShape(non_multiples=frozenset({self.multiple}), site=self.site))
        if self.excluded:
            others.append(NumberShape(values={value: decimal(value) for value in sorted(self.excluded)}))
        return others

    def excludes(self, other: NumberShape) -> bool:
        # In draft 4, `2.0` is a multiple of 2 that is no integer.
        if (self.may_be_float and 1 in other.non_multiples) or (other.may_be_float and 1 in self.non_multiples):
            return False
        return not self.intersect(other)

    def covers(self, other: NumberShape) -> bool:
        if other.values is not None:
            return all(map(self.holds, other.values))
        return [shape[:-1] for shape in other.intersect(self)] == [other[:-1]]

    def tag(self, key: str | None) -> dict[Exact, Number] | None:
        return self.values


def places(value: Exact) -> int:
    """How many digits `value` has after the point."""
    count, denominator = 0, value.denominator
    while denominator > 1:
        count, denominator = count + 1, denominator // math.gcd(denominator, 10)
    return count


def decimal(value: Exact) -> int | Decimal:
    count = places(value)
    return Decimal(f"{value * 10**count}e-{count}") if count else int(value)


def _reach(high: Bound) -> tuple[Exact, bool]:
    return high.value, not high.exclusive


def _hardest_factor(shape: NumberShape) -> int:
    return max(factor.numerator for factor in (shape.multiple or 0, *shape.non_multiples))


def _crossed(low: Bound | None, high: Bound | None) -> bool:
    if low is None or high is None:
        return False
    return low.value > high.value or (low.value == high.value and (low.exclusive or high.exclusive))


def _common_multiple(one: Exact | None, other: Exact | None) -> Exact | None:
    if one is None or other is None:
        return one or other
    numerator, denominator = math.lcm(one.numerator, other.numerator), math.gcd(one.denominator, other.denominator)
    return numerator if denominator == 1 else Fraction(numerator, denominator)
