"""Sets of characters, as sorted, disjoint, inclusive ranges of code points."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from operator import itemgetter
from typing import TypeAlias

Ranges: TypeAlias = tuple[tuple[int, int], ...]

# Surrogates have no UTF-8 form, so no set of characters holds them.
SCALARS: Ranges = ((0, 0xD7FF), (0xE000, 0x10FFFF))

_LOW, _HIGH = itemgetter(0), itemgetter(1)


def merge(ranges: Iterable[tuple[int, int]]) -> Ranges:
    """Sort `ranges`, and join those that overlap or touch."""
    merged: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        elif low <= high:
            merged.append((low, high))
    return tuple(merged)


def normalise(ranges: Iterable[tuple[int, int]]) -> Ranges:
    """Merge `ranges`, and drop whatever is no Unicode scalar value."""
    return intersect(merge(ranges), SCALARS)


def of(characters: str) -> Ranges:
    return normalise((code, code) for code in map(ord, characters))


def intersect(left: Ranges, right: Ranges) -> Ranges:
    """The cost follows the shorter of the two, since a set such as `\\w` has hundreds of ranges."""
    if left == right:
        return left
    few, many = (left, right) if len(left) <= len(right) else (right, left)
    shared: list[tuple[int, int]] = []
    for low, high in few:
        if inside := list(many[bisect_left(many, low, key=_HIGH) : bisect_right(many, high, key=_LOW)]):
            if inside[0][0] < low:
                inside[0] = low, inside[0][1]
            if inside[-1][1] > high:
                inside[-1] = inside[-1][0], high
            shared += inside
    return tuple(shared)


def complement(ranges: Ranges) -> Ranges:
    starts = [0, *(high + 1 for _, high in ranges)]
    ends = [*(low - 1 for low, _ in ranges), 0x10FFFF]
    return normalise(zip(starts, ends, strict=True))


def subtract(left: Ranges, right: Ranges) -> Ranges:
    return intersect(left, complement(right))


def contains(ranges: Ranges, code: int) -> bool:
    index = bisect_right(ranges, code, key=_LOW)
    return index > 0 and code <= ranges[index - 1][1]
