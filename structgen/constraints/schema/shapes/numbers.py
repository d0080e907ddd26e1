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
    fraction = Fraction(repr(number) if isinstance(number, float) else number)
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
        low = max(filter(None, (self.low, other.low)), default=None)
        high = min(filter(None, (self.high, other.high)), key=lambda b: (b.value, not b.exclusive), default=None)
        multiple = _common_multiple(self.multiple, other.multiple)
        non_multiples = self.non_multiples | other.non_multiples
        if _crossed(low, high) or (multiple and any(multiple % factor == 0 for factor in non_multiples)):
            return []
        few, rest = sorted((self, other), key=lambda shape: math.inf if shape.values is None else len(shape.values))
        if few.values is not None:
            values = {value: number for value, number in few.values.items() if rest.holds(value)}
            return [NumberShape(multiple=multiple, values=values)] if values else []
        excluded = self.excluded | other.excluded
        harder = max(
            self, other, key=lambda shape: max([n.numerator for n in (shape.multiple or 0, *shape.non_multiples)])
        )
        return [NumberShape(low, high, multiple, non_multiples, None, excluded, harder.site or self.site or other.site)]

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


def _crossed(low: Bound | None, high: Bound | None) -> bool:
    if low is None or high is None:
        return False
    return low.value > high.value or (low.value == high.value and (low.exclusive or high.exclusive))


def _common_multiple(one: Exact | None, other: Exact | None) -> Exact | None:
    if one is None or other is None:
        return one or other
    numerator, denominator = math.lcm(one.numerator, other.numerator), math.gcd(one.denominator, other.denominator)
    return numerator if denominator == 1 else Fraction(numerator, denominator)
