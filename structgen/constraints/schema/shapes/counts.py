"""Bounds on a length, which strings, arrays and objects all have. An upper bound of `None` is no bound."""

from __future__ import annotations

from typing import Protocol


class Counted(Protocol):
    @property
    def least(self) -> int: ...
    @property
    def most(self) -> int | None: ...


def lower(one: int | None, other: int | None) -> int | None:
    return other if one is None else one if other is None else min(one, other)


def exceeds(count: int, most: int | None) -> bool:
    return most is not None and count > most


def apart(one: Counted, other: Counted) -> bool:
    return exceeds(one.least, other.most) or exceeds(other.least, one.most)


def within(inner: Counted, outer: Counted) -> bool:
    return inner.least >= outer.least and lower(inner.most, outer.most) == inner.most


def outside(counted: Counted) -> list[tuple[int, int | None]]:
    """The ranges of every other count."""
    below: list[tuple[int, int | None]] = [(0, counted.least - 1)] if counted.least else []
    return below if counted.most is None else [*below, (counted.most + 1, None)]
