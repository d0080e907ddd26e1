"""The unions whose branches exclude each other: `if` and `oneOf`."""

from __future__ import annotations

from collections.abc import Hashable

from structgen.schema.algebra import Algebra, Shapes, join
from structgen.schema.terms import Term, Union, sift


class Conditional(Union):
    __slots__ = ("_condition", "_otherwise")

    def __init__(self, algebra: Algebra, condition: Term, then: Term, otherwise: Term) -> None:
        super().__init__(algebra, [condition & then, ~condition & otherwise])
        self._condition, self._otherwise = condition, otherwise

    def narrow(self, shapes: Shapes) -> Shapes:
        failing, doubtful = sift(shapes, self._condition, self.algebra)
        return join([self._otherwise.narrow(failing), doubtful and super().narrow(doubtful)], self.algebra)


class ExactlyOne(Union):
    __slots__ = ()

    def narrow(self, shapes: Shapes) -> Shapes:
        parts = []
        for option, rivals in zip(self.options, self._rivals(), strict=True):
            part = option.narrow(shapes)
            for rival in rivals:
                part = part and (~self.options[rival]).narrow(part)
            parts.append(part)
        return join(parts, self.algebra)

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
