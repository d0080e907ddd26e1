"""Sets of JSON values, as lazy formulas that normalise into unions of shapes.

A shape holds its children as terms, and nothing expands a term until its shapes are wanted, so recursion ends.
Shapes are exact. Whatever narrows the language (key order, closed objects, capped digits) happens later, in `emit`,
because a complement would turn it into a widening.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Protocol, Self, TypeAlias

MOST_SHAPES = 1024
MOST_STEPS = 150_000
_DEEPEST_PEEK = 10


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

    culprit: Any = None

    def blaming(self, site: object) -> Self:
        self.culprit = self.culprit or site
        return self


class Cycle(Exception):
    """A term is needed to work out its own shapes."""


class Algebra:
    """What the terms of one compilation share: a budget, and one term for each conjunction."""

    def __init__(self) -> None:
        self.steps = 0
        self.peeks = 0
        self.conjunctions: dict[frozenset[Term], Term] = {}

    def spend(self, steps: int, shapes: int = 0) -> None:
        self.steps += steps
        if self.steps > MOST_STEPS or shapes > MOST_SHAPES:
            raise OverBudget


class Term:
    """`a & b` and `~a` are cheap, and give the same object each time."""

    __slots__ = ("_busy", "_negation", "_shapes", "algebra")

    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self._shapes: Shapes | None = None
        self._negation: Term | None = None
        self._busy = False

    @property
    def shapes(self) -> Shapes:
        if self._shapes is None:
            if self._busy:
                raise Cycle
            self._busy = True
            try:
                self._shapes = self.expand()
            finally:
                self._busy = False
        return self._shapes

    def peek(self) -> Shapes:
        """Shapes that hold at least this term's values, for use while other terms are being expanded."""
        if self._shapes is not None:
            return self._shapes
        if self._busy or self.algebra.peeks >= _DEEPEST_PEEK:
            return ANY.shapes
        self.algebra.peeks += 1
        try:
            return self.shapes
        except Cycle:
            return ANY.shapes
        finally:
            self.algebra.peeks -= 1

    def expand(self) -> Shapes:
        return self.narrow(ANY.shapes)

    def narrow(self, shapes: Shapes) -> Shapes:
        """What is left of `shapes` within this term. Subclasses override this, `expand`, or both."""
        return self.shapes if shapes is ANY.shapes else _product(shapes, self.shapes, self.algebra)

    def negate(self) -> Term:
        """The other values, as a formula with the negation moved one level in."""
        raise NotImplementedError

    @property
    def factors(self) -> tuple[Term, ...]:
        return (self,)

    def implies(self, other: Term) -> bool:
        """Whether this term is `other` and more, going by its form alone."""
        return self is other or other is ANY or self is NEVER or set(other.factors) <= set(self.factors)

    def excludes(self, other: Term) -> bool:
        """A quick proof that no value is in both."""
        if self is NEVER or other is NEVER or self._negation is other:
            return True
        if self is ANY or other is ANY or self is other or self.algebra.peeks >= _DEEPEST_PEEK:
            return False
        ours, theirs = self.peek(), other.peek()
        self.algebra.peeks += 3
        try:
            return all(_misses(shape, theirs, self.algebra) for shape in ours)
        finally:
            self.algebra.peeks -= 3

    def __invert__(self) -> Term:
        if self._negation is None:
            self._negation = Negation(self)
        return self._negation

    def __and__(self, other: Term) -> Term:
        if other is ANY or self is NEVER or self is other:
            return self
        if self is ANY or other is NEVER:
            return other
        factors = tuple(dict.fromkeys(self.factors + other.factors))
        key = frozenset(factors)
        if (known := self.algebra.conjunctions.get(key)) is None:
            self.algebra.spend(1 + len(factors) // 2)
            clash = any(factor._negation in key for factor in factors)
            known = self.algebra.conjunctions[key] = NEVER if clash else Conjunction(self.algebra, factors, self)
        return known


class Shaped(Term):
    """A union of shapes that are known already."""

    __slots__ = ()

    def __init__(self, algebra: Algebra, shapes: Shapes) -> None:
        super().__init__(algebra)
        self._shapes = shapes

    def negate(self) -> Term:
        rest: list[Shape] = []
        for kind, whole in WHOLE.items():
            left: Shapes = (whole,)
            for shape in self.shapes:
                if type(shape) is kind:
                    left = _product(left, tuple(shape.complement()), self.algebra)
            rest += left
        return Shaped(self.algebra, tuple(rest))


class Unknown(Shaped):
    """Stands for a keyword that masks cannot enforce. It lets every value through, and so does its negation."""

    __slots__ = ()

    def negate(self) -> Term:
        return self


class Conjunction(Term):
    """`head`, if given, is the term of its first few factors."""

    __slots__ = ("_factors", "_head")

    def __init__(self, algebra: Algebra, factors: tuple[Term, ...], head: Term | None = None) -> None:
        super().__init__(algebra)
        self._factors, self._head = factors, head

    def expand(self) -> Shapes:
        if self._head is None or self._head._shapes is None:
            return self.narrow(ANY.shapes)
        return Conjunction(self.algebra, self._factors[len(set(self._head.factors)) :]).narrow(self._head.shapes)

    @property
    def factors(self) -> tuple[Term, ...]:
        return self._factors

    def narrow(self, shapes: Shapes) -> Shapes:
        for factor in self._factors:
            if not (shapes := factor.narrow(shapes)):
                break
        return shapes

    def negate(self) -> Term:
        return Union(self.algebra, [~factor for factor in self._factors])


class Union(Term):
    __slots__ = ("options",)

    def __init__(self, algebra: Algebra, options: Sequence[Term]) -> None:
        super().__init__(algebra)
        self.options = options

    def narrow(self, shapes: Shapes) -> Shapes:
        return _join([option.narrow(shapes) for option in self.options], self.algebra)

    def negate(self) -> Term:
        return Conjunction(self.algebra, tuple(~option for option in self.options))


class Conditional(Union):
    __slots__ = ("_condition", "_otherwise")

    def __init__(self, algebra: Algebra, condition: Term, then: Term, otherwise: Term) -> None:
        super().__init__(algebra, [condition & then, ~condition & otherwise])
        self._condition, self._otherwise = condition, otherwise

    def narrow(self, shapes: Shapes) -> Shapes:
        failing, doubtful = _sift(shapes, self._condition, self.algebra)
        return _join([self._otherwise.narrow(failing), doubtful and super().narrow(doubtful)], self.algebra)


class ExactlyOne(Union):
    __slots__ = ()

    def narrow(self, shapes: Shapes) -> Shapes:
        parts = []
        for option, rivals in zip(self.options, self._rivals(), strict=True):
            part = option.narrow(shapes)
            for rival in rivals:
                part = part and (~self.options[rival]).narrow(part)
            parts.append(part)
        return _join(parts, self.algebra)

    def negate(self) -> Term:
        pairs = [
            self.options[index] & self.options[rival]
            for index, rivals in enumerate(self._rivals())
            for rival in rivals
            if rival > index and not self.options[index].excludes(self.options[rival])
        ]
        return Union(self.algebra, [super().negate(), *pairs])

    def _rivals(self) -> list[list[int]]:
        """For each option, the others that may share a value with it. Tags spare a wide union the test of each pair."""
        everyone = range(len(self.options))
        tags = _tags([option.shapes for option in self.options]) if len(everyone) > 8 else [None] * len(everyone)
        holders: dict[Hashable, list[int]] = {}
        for index, tag in enumerate(tags):
            for value in (None,) if tag is None else tag:
                holders.setdefault(value, []).append(index)
        rivals = []
        for index, tag in enumerate(tags):
            near = everyone if tag is None else sorted({i for value in (None, *tag) for i in holders.get(value, ())})
            self.algebra.spend(len(near) // 8)
            rivals.append([other for other in near if other != index])
        return rivals


class Negation(Term):
    __slots__ = ("_inward", "_term")

    def __init__(self, term: Term) -> None:
        super().__init__(term.algebra)
        self._term = self._negation = term
        self._inward: Term | None = None

    def narrow(self, shapes: Shapes) -> Shapes:
        # A complement multiplies shapes, so only those that may meet the term go through it.
        clear, doubtful = _sift(shapes, self._term, self.algebra)
        if not doubtful:
            return shapes
        if self._inward is None:
            self._inward = self._term.negate()
        return _join([clear, self._inward.narrow(doubtful)], self.algebra)

    def negate(self) -> Term:
        return self._term


class _Constant(Term):
    """`ANY` or `NEVER`. They belong to no compilation, so they spend nothing and remember nothing."""

    __slots__ = ()

    def expand(self) -> Shapes:
        return tuple(WHOLE.values())

    def narrow(self, shapes: Shapes) -> Shapes:
        return shapes if self is ANY else ()


ANY, NEVER = _Constant(Algebra()), _Constant(Algebra())
ANY._negation, NEVER._negation, NEVER._shapes = NEVER, ANY, ()


def all_of(terms: Iterable[Term]) -> Term:
    result: Term = ANY
    for term in terms:
        result &= term
    return result


def is_hopeless(term: Term) -> bool:
    """Whether combining terms has plainly left no value. A term as the schema wrote it is not worth a look."""
    return term is NEVER or (isinstance(term, Conjunction | Negation) and not term.peek())


def _sift(shapes: Shapes, term: Term, algebra: Algebra) -> tuple[Shapes, Shapes]:
    """The shapes that are sure to miss `term`, and the others."""
    clear: list[Shape] = []
    doubtful: list[Shape] = []
    for shape in shapes:
        (clear if _misses(shape, term.shapes, algebra) else doubtful).append(shape)
    return tuple(clear), tuple(doubtful) if clear else shapes


def _misses(shape: Shape, others: Shapes, algebra: Algebra) -> bool:
    algebra.spend(1 + len(others) * (2 + len(getattr(shape, "required", ()))) // 4)
    kind = type(shape)
    return all(shape.excludes(other) for other in others if type(other) is kind)


def _product(left: Shapes, right: Shapes, algebra: Algebra) -> Shapes:
    if right is ANY.shapes:
        return left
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
    return _join([tuple(found)], algebra) if len(found) > max(len(left), len(right)) else tuple(found)


def _width(shape: Shape) -> int:
    return len(getattr(shape, "properties", ())) + 2 * len(getattr(shape, "values", None) or ())


def _join(parts: Sequence[Shapes], algebra: Algebra) -> Shapes:
    """The union of `parts`, less the shapes that others are quickly seen to cover."""
    shapes = list({id(shape): shape for part in parts for shape in part}.values())
    # A union as wide as the schema wrote it is no blow-up.
    algebra.spend(1 + len(shapes) // 4, len(shapes) - len(parts))
    if not 1 < len(shapes) <= 64:
        return tuple(shapes)
    algebra.spend(len(shapes) ** 2 // 16)
    kept: list[Shape] = []
    for shape in shapes:
        kind = type(shape)
        if not any(type(other) is kind and other.covers(shape) for other in kept):
            kept = [other for other in kept if type(other) is not kind or not shape.covers(other)]
            kept.append(shape)
    return tuple(kept)


def _tags(options: list[Shapes]) -> list[set[Hashable] | None]:
    """For each option, values such that options with none in common share no value. None where it has no such set."""
    first = next((shape for shapes in options for shape in shapes if getattr(shape, "required", None)), None)
    keys = [key for key in first.properties if first.tag(key) is not None] if first else []
    candidates = [[_tag(shapes, key) for shapes in options] for key in keys[:4] or [None]]
    return max(candidates, key=lambda tags: len({value for tag in tags for value in tag or ()}))


def _tag(shapes: Shapes, key: str | None) -> set[Hashable] | None:
    tags = [(type(shape), shape.tag(key)) for shape in shapes]
    # A shape with no tag may meet any other of its type, and the caller cannot tell which those are.
    return None if any(tag is None for _, tag in tags) else {(kind, value) for kind, tag in tags for value in tag}
