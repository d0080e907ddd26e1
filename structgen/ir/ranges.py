"""Sets of characters, as sorted, disjoint, inclusive ranges of code points."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from typing import TypeAlias

Ranges: TypeAlias = tuple[tuple[int, int], ...]

# Surrogates have no UTF-8 form, so no set of characters holds them.
SCALARS: Ranges = ((0, 0xD7FF), (0xE000, 0x10FFFF))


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
    shared = []
    i = j = 0
    while i < len(left) and j < len(right):
        low, high = max(left[i][0], right[j][0]), min(left[i][1], right[j][1])
        if low <= high:
            shared.append((low, high))
        if left[i][1] < right[j][1]:
            i += 1
        else:
            j += 1
    return tuple(shared)


def complement(ranges: Ranges) -> Ranges:
    starts = [0, *(high + 1 for _, high in ranges)]
    ends = [*(low - 1 for low, _ in ranges), 0x10FFFF]
    return normalise(zip(starts, ends, strict=True))


def subtract(left: Ranges, right: Ranges) -> Ranges:
    return intersect(left, complement(right))


def contains(ranges: Ranges, code: int) -> bool:
    index = bisect_right(ranges, code, key=lambda span: span[0])
    return index > 0 and code <= ranges[index - 1][1]
