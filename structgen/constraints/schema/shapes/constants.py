"""`true`, `false` and `null`."""

from __future__ import annotations

from typing import NamedTuple

_ALL = frozenset({True, False, None})


class ConstantShape(NamedTuple):
    values: frozenset[bool | None] = _ALL

    def intersect(self, other: ConstantShape) -> list[ConstantShape]:
        return [ConstantShape(values)] if (values := self.values & other.values) else []

    def complement(self) -> list[ConstantShape]:
        return [ConstantShape(values)] if (values := _ALL - self.values) else []

    def excludes(self, other: ConstantShape) -> bool:
        return self.values.isdisjoint(other.values)

    def covers(self, other: ConstantShape) -> bool:
        return self.values >= other.values

    def tag(self, key: str | None) -> frozenset[bool | None]:
        return self.values
