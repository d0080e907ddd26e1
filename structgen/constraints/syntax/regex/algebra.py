"""Intersections and differences of a pattern's parts, as plain nodes wherever a glance at them is enough."""

from __future__ import annotations

from structgen.constraints import ir
from structgen.constraints.ir import ranges
from structgen.constraints.ir.analysis import is_nullable
from structgen.constraints.ir.nodes import Node, children, repeat, sequence
from structgen.constraints.ir.ranges import SCALARS, Ranges

# How far `_first` looks into a node.
_FIRST_DEPTH = 8


class LookaheadAlgebra:
    def __init__(self) -> None:
        self._seen: set[Node] = {ir.EMPTY, ir.ANY_TEXT, ir.NOTHING}
        self._nullable: set[Node] = {ir.EMPTY, ir.ANY_TEXT}

    def both(self, rest: Node, ahead: Node) -> Node:
        if rest is ir.ANY_TEXT:
            return ahead
        holds = self._decide(rest, ahead)
        return ir.Intersection((rest, ahead)) if holds is None else rest if holds else ir.NOTHING

    def without(self, rest: Node, ahead: Node) -> Node:
        holds = self._decide(rest, ahead)
        return ir.Difference(rest, ahead) if holds is None else ir.NOTHING if holds else rest

    def _decide(self, rest: Node, ahead: Node) -> bool | None:
        """True if `ahead` plainly matches every text of `rest`, and False if it plainly matches none."""
        if ahead is ir.ANY_TEXT or ahead is rest:
            return True
        if ahead is ir.NOTHING or rest is ir.NOTHING:
            return False
        if rest is ir.EMPTY:
            return self.nullable(ahead)
        if (first := _first(rest)) is None or (wanted := _first(ahead)) is None:
            return None
        if not (shared := ranges.intersect(first, wanted)):
            return False
        match ahead:
            case ir.Sequence((ir.Chars() | ir.Literal() as head, tail)) if tail is ir.ANY_TEXT and one_character(head):
                return True if shared == first else None
        return None

    def nullable(self, root: Node) -> bool:
        """Whether `root` matches the empty text. Each assertion deepens the nodes, so this uses no recursion."""
        stack = [root]
        while root not in self._seen:
            node = stack[-1]
            parts = () if isinstance(node, ir.Repeat) and not node.least else children(node)
            if unseen := [part for part in parts if part not in self._seen]:
                stack += unseen
                continue
            self._seen.add(stack.pop())
            if is_nullable(node, self._nullable):
                self._nullable.add(node)
        return root in self._nullable


def _first(node: Node) -> Ranges | None:
    """Characters of which one begins each text of `node`, if that is plain to see."""
    for _ in range(_FIRST_DEPTH):
        match node:
            case ir.Chars(held):
                return held
            case ir.Literal(text) if text:
                return ranges.of(text[0])
            case ir.Sequence((inner, *_)) | ir.Intersection((inner, *_)) | ir.Difference(inner):
                node = inner
            case ir.Repeat(inner, least) if least:
                node = inner
            case _:
                break
    return None


def one_character(node: Node) -> Ranges | None:
    if isinstance(node, ir.Literal) and len(node.text) == 1:
        return ranges.of(node.text)
    return node.ranges if isinstance(node, ir.Chars) else None


def fewest(node: Node) -> Node:
    return repeat(node.item, node.least, node.least) if isinstance(node, ir.Repeat) else node


def ending_in(node: Node, last: ir.Chars) -> Node:
    """The texts of `node` whose last character is one of `last`."""
    match node:
        case ir.Literal(text):
            return node if text and ranges.contains(last.ranges, ord(text[-1])) else ir.NOTHING
        case ir.Chars(held):
            shared = ranges.intersect(held, last.ranges)
            return node if shared == held else ir.Chars(shared) if shared else ir.NOTHING
        case ir.Repeat(ir.Chars() | ir.Literal() as item, least, most):
            final = ending_in(item, last)
            if final is item:
                return node if least else repeat(item, 1, most)
            others = node if least == 0 and most is None else repeat(item, max(least - 1, 0), most and most - 1)
            return sequence((others, final))
    if last.ranges == SCALARS:
        return ir.Difference(node, ir.EMPTY)
    return ir.Intersection((node, ir.Sequence((ir.ANY_TEXT, last))))
