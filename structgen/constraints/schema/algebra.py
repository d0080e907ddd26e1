"""Unions of shapes, and the budget that combining them spends."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeAlias, TypeVar

if TYPE_CHECKING:
    from structgen.constraints.schema.reading import Site
    from structgen.constraints.schema.terms import Term

T = TypeVar("T")

MOST_SHAPES = 1024
MOST_STEPS = 150_000


class Shape(Protocol):
    """The values of one JSON type that meet a few simple conditions."""

    def intersect(self, other: Self) -> Sequence[Self]:
        """Shapes whose union is the intersection. Those that are plainly empty are left out."""

    def complement(self) -> Sequence[Self]:
        """Shapes whose union is every other value of the same type."""

    def excludes(self, other: Self) -> bool:
        """A quick proof that no value has both shapes. False means only that none was found."""

    def covers(self, other: Self) -> bool:
        """A quick proof that every value of `other` has this shape."""

    def tag(self, key: str | None) -> Iterable[Hashable] | None:
        """The few values that this shape's values, or their property `key`, are drawn from, if there are few."""


Shapes: TypeAlias = tuple[Any, ...]

# For each kind of shape, the one that holds every value. `shapes/` fills it in.
WHOLE: dict[type[Any], Any] = {}


class OverBudget(Exception):
    """Normalising takes too many steps, or gives too many shapes. `culprit` is the innermost keyword at work."""

    culprit: Site | None = None

    def blaming(self, site: Site) -> Self:
        self.culprit = self.culprit or site
        return self


class Algebra:
    """What the terms of one compilation share: a budget, and one term for each conjunction."""

    def __init__(self) -> None:
        self.steps = 0
        self.peeks = 0
        self.conjunctions: dict[frozenset[Term], Term] = {}
        self.terms: list[Term] = []

    def release(self) -> None:
        """Ends the use of all terms. They refer to each other in cycles, which only the collector could free."""
        for term in self.terms:
            term.forget()
        self.terms.clear()
        self.conjunctions.clear()

    def spend(self, steps: int, shapes: int = 0) -> None:
        self.steps += steps
        if self.steps > MOST_STEPS or shapes > MOST_SHAPES:
            raise OverBudget


def merged(ours: tuple[T, ...], theirs: tuple[T, ...]) -> tuple[T, ...]:
    """The conditions of two shapes, each once."""
    return tuple(dict.fromkeys(ours + theirs)) if ours and theirs else ours or theirs


def partition(shapes: Shapes, test: Callable[[Shape], bool]) -> tuple[Shapes, Shapes]:
    """The shapes that pass `test`, and the others."""
    passed: list[Shape] = []
    failed: list[Shape] = []
    for shape in shapes:
        (passed if test(shape) else failed).append(shape)
    return tuple(passed), tuple(failed) if passed else shapes


def misses(shape: Shape, others: Shapes, algebra: Algebra) -> bool:
    """A quick proof that `shape` shares no value with `others`."""
    algebra.spend(1 + len(others) * (2 + len(getattr(shape, "required", ()))) // 4)
    kind = type(shape)
    return all(shape.excludes(other) for other in others if type(other) is kind)


def restrict(shapes: Shapes, condition: Any) -> Shapes:
    """Apply a condition to the shapes of its type, and leave the others."""
    kind = type(condition)
    left: Shapes = ()
    for shape in shapes:
        if type(shape) is not kind:
            left += (shape,)
        elif shape is WHOLE[kind]:
            left += (condition,)
        else:
            left += tuple(shape.intersect(condition))
    return left


def product(left: Shapes, right: Shapes, algebra: Algebra) -> Shapes:
    """The intersection of two unions."""
    found: list[Shape] = []
    for ours in left:
        kind = type(ours)
        whole = WHOLE[kind]
        for theirs in right:
            if type(theirs) is not kind:
                continue
            if ours is whole or theirs is whole or ours is theirs:
                found.append(theirs if ours is whole else ours)
            else:
                algebra.spend(2 + (_width(ours) + _width(theirs)) // 8, len(found) - len(right))
                found += ours.intersect(theirs)
    return join([tuple(found)], algebra) if len(left) < len(found) > len(right) else tuple(found)


def _width(shape: Shape) -> int:
    return len(getattr(shape, "properties", ())) + 2 * len(getattr(shape, "values", None) or ())


def join(parts: Sequence[Shapes], algebra: Algebra) -> Shapes:
    """The union of `parts`, less the shapes that others are quickly seen to cover."""
    shapes = list({id(shape): shape for part in parts for shape in part}.values())
    # A union as wide as the schema wrote it is no blow-up.
    algebra.spend(1 + len(shapes) // 4, len(shapes) - len(parts))
    if not 1 < len(shapes) <= 64:
        return tuple(shapes)
    algebra.spend(len(shapes) ** 2 // 16)
    if len(set(map(type, shapes))) == len(shapes):
        return tuple(shapes)
    kept: list[Shape] = []
    for shape in shapes:
        kind = type(shape)
        if not any(type(other) is kind and other.covers(shape) for other in kept):
            kept = [other for other in kept if type(other) is not kind or not shape.covers(other)]
            kept.append(shape)
    return tuple(kept)
