"""Sets of JSON values, as lazy formulas that normalise into unions of shapes.

A shape holds its children as terms, and nothing expands a term until its shapes are wanted, so recursion ends.
Shapes are exact. Whatever narrows the language (key order, closed objects, capped digits) happens later, in `emit`,
because a complement would turn it into a widening.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from structgen.constraints.schema.algebra import WHOLE, Algebra, Shape, Shapes, join, misses, partition, product

_DEEPEST_PEEK = 10


class Cycle(Exception):
    """A term is needed to work out its own shapes."""


class Term:
    """`a & b` and `~a` are cheap, and give the same object each time."""

    __slots__ = ("_busy", "_negation", "_shapes", "algebra")

    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self._shapes: Shapes | None = None
        self._negation: Term | None = None
        self._busy = False
        algebra.terms.append(self)

    def forget(self) -> None:
        """Drop all that was worked out after the term was made, since only that can lead back to it."""
        self._shapes = self._negation = None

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
        own, every = self.shapes, ANY._shapes
        return own if shapes is every else shapes if own is every else product(shapes, own, self.algebra)

    def negate(self) -> Term:
        """The other values, as a formula with the negation moved one level in."""
        raise NotImplementedError

    @property
    def factors(self) -> tuple[Term, ...]:
        return (self,)

    @property
    def is_flat(self) -> bool:
        """Whether its shapes come without expanding any other term."""
        return self._shapes is not None

    def implies(self, other: Term) -> bool:
        """Whether this term is `other` and more, going by its form alone."""
        return self is other or other is ANY or self is NEVER or set(other.factors) <= set(self.factors)

    def is_like(self, other: Term) -> bool:
        """Whether the two are written alike, and so hold the same values."""
        return self is other

    def lies_within(self, other: Term) -> bool:
        """A quick proof that `other` has every value of this term. Unlike `implies`, it looks at their shapes."""
        if self.implies(other):
            return True
        if (theirs := other.peek()) is ANY.shapes:
            return False  # A peek may have given up.
        return all(any(type(one) is type(shape) and one.covers(shape) for one in theirs) for shape in self.peek())

    def excludes(self, other: Term) -> bool:
        """A quick proof that no value is in both."""
        if self is NEVER or other is NEVER or self._negation is other:
            return True
        if self is ANY or other is ANY or self is other or self.algebra.peeks >= _DEEPEST_PEEK:
            return False
        ours, theirs = self.peek(), other.peek()
        self.algebra.peeks += 3
        try:
            return all(misses(shape, theirs, self.algebra) for shape in ours)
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
                    left = product(left, tuple(shape.complement()), self.algebra)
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
        return join([option.narrow(shapes) for option in self.options], self.algebra)

    def negate(self) -> Term:
        return Conjunction(self.algebra, tuple(~option for option in self.options))


class Negation(Term):
    __slots__ = ("_inward", "_term")

    def __init__(self, term: Term) -> None:
        super().__init__(term.algebra)
        self._term = self._negation = term
        self._inward: Term | None = None

    def forget(self) -> None:
        self._shapes = self._negation = self._inward = None

    def narrow(self, shapes: Shapes) -> Shapes:
        # A complement multiplies shapes, so only those that may meet the term go through it.
        clear, doubtful = split_by_overlap(shapes, self._term, self.algebra)
        if not doubtful:
            return shapes
        if self._inward is None:
            self._inward = self._term.negate()
        return join([clear, self._inward.narrow(doubtful)], self.algebra)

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
_COMBINED = (Conjunction, Negation)


def all_of(terms: Iterable[Term]) -> Term:
    result: Term = ANY
    for term in terms:
        result &= term
    return result


def both(ours: Term, theirs: Term) -> Term:
    """`ours & theirs`, but a negation is left out where it takes nothing away, so that equal shapes look equal."""
    if type(theirs) is Negation and ours is not ANY:
        if any(factor.is_like(~theirs) for factor in ours.factors):
            return NEVER
        if ours.excludes(~theirs):
            return ours
    return ours & theirs


def only_negates(term: Term) -> bool:
    return type(term) is Negation or (type(term) is Conjunction and all(map(only_negates, term.factors)))


def is_plainly_empty(term: Term) -> bool:
    """Whether combining terms has plainly left no value. A term as the schema wrote it is not worth a look."""
    return term is NEVER or (isinstance(term, _COMBINED) and not term.peek())


def split_by_overlap(shapes: Shapes, term: Term, algebra: Algebra) -> tuple[Shapes, Shapes]:
    """The shapes that are sure to miss `term`, and the others."""
    return partition(shapes, lambda shape: misses(shape, term.shapes, algebra))
