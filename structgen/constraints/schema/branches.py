"""The unions whose branches exclude each other: `if`, dependencies and `oneOf`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence

from structgen.constraints.schema.algebra import Algebra, Shape, Shapes, join, partition
from structgen.constraints.schema.shapes import ObjectShape
from structgen.constraints.schema.terms import Term, Union, split_by_overlap

_FEW = 8


class Conditional(Union):
    __slots__ = ("_condition", "_otherwise")

    def __init__(self, algebra: Algebra, condition: Term, then: Term, otherwise: Term) -> None:
        super().__init__(algebra, [condition & then, ~condition & otherwise])
        self._condition, self._otherwise = condition, otherwise

    def narrow(self, shapes: Shapes) -> Shapes:
        failing, doubtful = split_by_overlap(shapes, self._condition, self.algebra)
        return join([self._otherwise.narrow(failing), doubtful and super().narrow(doubtful)], self.algebra)


class Dependency(Union):
    """Either `key` is `absent`, or it is `present` and the `consequence` holds."""

    __slots__ = ("_consequence", "_key")

    def __init__(self, algebra: Algebra, key: str, absent: Term, present: Term, consequence: Term) -> None:
        super().__init__(algebra, [absent, present & consequence])
        self._key, self._consequence = key, consequence

    def narrow(self, shapes: Shapes) -> Shapes:
        # To split a shape that meets the consequence anyway would double the shapes for nothing.
        settled, others = partition(shapes, self._is_settled)
        return join([settled, others and super().narrow(others)], self.algebra)

    def _is_settled(self, shape: Shape) -> bool:
        if not isinstance(shape, ObjectShape) or self._key not in (listed := shape.listed):
            return False
        if not self._consequence.is_flat:
            return False
        self.algebra.spend(1 + len(listed) // 8)
        wanted = (one for one in self._consequence.shapes if isinstance(one, ObjectShape))
        return any(one.listed.keys() <= listed.keys() and one.holds(shape, Term.lies_within) for one in wanted)


class ExactlyOne(Union):
    __slots__ = ()

    def narrow(self, shapes: Shapes) -> Shapes:
        parts = []
        for option, overlaps in zip(self.options, self._overlaps(), strict=True):
            part = option.narrow(shapes)
            for other in overlaps:
                part = part and self._without(part, self.options[other])
            parts.append(part)
        return join(parts, self.algebra)

    def _without(self, shapes: Shapes, rival: Term) -> Shapes:
        return (~rival).narrow(shapes)

    def negate(self) -> Term:
        pairs = [
            self.options[index] & self.options[other]
            for index, overlaps in enumerate(self._overlaps())
            for other in overlaps
            if other > index and not self.options[index].excludes(self.options[other])
        ]
        return Union(self.algebra, [super().negate(), *pairs])

    def _overlaps(self) -> list[list[int]]:
        """For each option, the others that may share a value with it. Indices spare a wide union most of its pairs."""
        everyone = range(len(self.options))
        candidates: Iterable[Collection[int]] = [everyone] * len(everyone)
        if len(everyone) > _FEW:
            options = [option.shapes for option in self.options]
            candidates = (min(pair, key=len) for pair in zip(_by_tag(options), _by_key(options), strict=True))
        overlaps = []
        for index, near in enumerate(candidates):
            self.algebra.spend(len(near) // 8)
            overlaps.append([other for other in sorted(near) if other != index])
        return overlaps


class Discriminated(ExactlyOne):
    """A `oneOf` whose branches keep apart by a key with a few values, even where the schema lets them leave it out.

    Without that key, an object must fail each other branch in some other way, and those ways multiply. `keys`
    collects the ones that are used.
    """

    __slots__ = ("_keys",)

    def __init__(self, algebra: Algebra, options: Sequence[Term], keys: set[str]) -> None:
        super().__init__(algebra, options)
        self._keys = keys

    def _without(self, shapes: Shapes, rival: Term) -> Shapes:
        clear, doubtful = split_by_overlap(shapes, rival, self.algebra)
        told, others = [], []
        for shape in doubtful:
            if isinstance(shape, ObjectShape) and (key := _discriminator(shape, rival)) is not None:
                told.append(shape._replace(discriminators=shape.discriminators | {key}))
                self._keys.add(key)
            else:
                others.append(shape)
        return (*clear, *told, *super()._without(tuple(others), rival))


def _discriminator(shape: ObjectShape, rival: Term) -> str | None:
    theirs = [other for other in rival.shapes if isinstance(other, ObjectShape)]
    for key in (*sorted(shape.discriminators), *shape.properties):
        if shape.has_few_labels(key) and all(shape.properties[key].excludes(other.value(key)) for other in theirs):
            return key
    return None


def _by_tag(options: list[Shapes]) -> Iterator[Collection[int]]:
    """For each option, those that its constants or its discriminator do not rule out."""
    tags = _tags(options)
    holders = _holders(tags)
    for tag in tags:
        yield range(len(options)) if tag is None else {i for value in (None, *tag) for i in holders[value]}


def _by_key(options: list[Shapes]) -> Iterator[Collection[int]]:
    """For each option, those that may hold the rarest key that it requires. A closed object holds only its own."""
    objects = [[shape for shape in shapes if isinstance(shape, ObjectShape)] for shapes in options]
    holders = _holders(
        {key for shape in shapes for key in shape.properties} if all(shape.is_closed for shape in shapes) else None
        for shapes in objects
    )
    for shapes, own in zip(options, objects, strict=True):
        if len(own) < len(shapes) or not all(shape.required for shape in own):
            yield range(len(options))
        else:
            rarest = (min((holders[key] for key in sorted(shape.required)), key=len) for shape in own)
            yield set(holders[None]).union(*rarest)


def _holders(holdings: Iterable[Iterable[Hashable] | None]) -> defaultdict[Hashable, list[int]]:
    """For each value, the options that hold it. Those that may hold any are under `None`."""
    holders: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, values in enumerate(holdings):
        for value in (None,) if values is None else values:
            holders[value].append(index)
    return holders


def _tags(options: list[Shapes]) -> list[set[Hashable] | None]:
    """For each option, values such that options with none in common share no value. None where it has no such set."""
    objects = (shape for shapes in options for shape in shapes if isinstance(shape, ObjectShape))
    first = next((shape for shape in objects if shape.required), None)
    keys: list[str | None] = [key for key in first.properties if first.tag(key) is not None] if first else []
    candidates = [[_tag(shapes, key) for shapes in options] for key in keys[:4] or [None]]
    return max(candidates, key=lambda tags: len({value for tag in tags for value in tag or ()}))


def _tag(shapes: Shapes, key: str | None) -> set[Hashable] | None:
    tags = [(type(shape), shape.tag(key)) for shape in shapes]
    # A shape with no tag may meet any other of its type, and the caller cannot tell which those are.
    return None if any(tag is None for _, tag in tags) else {(kind, value) for kind, tag in tags for value in tag}
