"""A bound on a text's length, folded into a node's own counts.

`[a-z]+` with at most 500 characters is `[a-z]{1,500}`. As an intersection, its automaton has a state for each length.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from structgen.constraints import ir
from structgen.constraints.ir.nodes import Node, alternation, children, repeat, sequence, walk
from structgen.constraints.ir.recursion import Recursion, memoised

# Far beyond any text, and small enough to add to infinity.
_ENDLESS = 2**64
# A shared node is folded once for each bound that reaches it, and those can multiply with its depth.
_FOLDS_FOR_A_NODE = 4


class _Span(NamedTuple):
    least: int
    most: float  # An exact integer, or infinity.


_Task: TypeAlias = tuple[Node, _Span]


class _NeedsIntersectionError(Exception):
    pass


@lru_cache(maxsize=1024)
def with_length(root: Node, least: int, most: int | None) -> Node | None:
    """The texts of the regular `root` that have from `least` to `most` characters.

    This gives None where counts cannot say so, chiefly where two parts of a sequence vary in length.
    """
    if max(least, most or 0) >= _ENDLESS:
        return None
    spans: dict[Node, _Span] = {}
    for node in walk(root):
        shortest, longest = _span(node, [spans[child] for child in children(node)])
        spans[node] = _Span(min(shortest, _ENDLESS), longest if longest < _ENDLESS else math.inf)
    folds = _FOLDS_FOR_A_NODE * len(spans)

    def fold(task: _Task) -> Recursion[_Task, Node]:
        nonlocal folds
        node, wanted = task
        span = spans[node]
        if wanted.least <= span.least and span.most <= wanted.most:
            return node
        if span.most < wanted.least or wanted.most < span.least:
            return ir.NOTHING
        if (folds := folds - 1) < 0:
            raise _NeedsIntersectionError
        match node:
            case ir.Rule(_, body):
                return (yield [(body, wanted)])[0]
            case ir.Alternation(options):
                return alternation((yield [(option, wanted) for option in options]))
            case ir.Repeat(item, low, high) if spans[item].least == spans[item].most:
                size = spans[item].least
                if wanted.most < math.inf:
                    high = min(int(wanted.most) // size, _ENDLESS if high is None else high)
                return repeat(item, max(low, -(-wanted.least // size)), high)
            case ir.Repeat(item, 0, 1):
                return alternation([*(yield [(item, wanted)]), ir.NOTHING if wanted.least > 0 else ir.EMPTY])
            case ir.Sequence(items):
                varying = [index for index, item in enumerate(items) if spans[item].least != spans[item].most]
                if len(varying) == 1:
                    before, item, after = items[: varying[0]], items[varying[0]], items[varying[0] + 1 :]
                    fixed = span.least - spans[item].least
                    [inner] = yield [(item, _Span(wanted.least - fixed, wanted.most - fixed))]
                    return sequence((*before, inner, *after))
        raise _NeedsIntersectionError

    try:
        return memoised(fold)((root, _Span(least, math.inf if most is None else most)))
    except _NeedsIntersectionError:
        return None


def _span(node: Node, parts: list[_Span]) -> tuple[int, float]:
    """Bounds that the length of each text of `node` lies within, given those of its children."""
    match node:
        case ir.Literal(text):
            return len(text), len(text)
        case ir.Chars():
            return 1, 1
        case ir.Sequence() | ir.Rule():
            return sum(part.least for part in parts), sum(part.most for part in parts)
        case ir.Alternation():
            return min((part.least for part in parts), default=0), max((part.most for part in parts), default=0)
        case ir.Repeat(_, least, most):
            times = math.inf if most is None or most >= _ENDLESS else most
            return least * parts[0].least, times and parts[0].most and times * parts[0].most
        case ir.Intersection() | ir.Difference():
            return parts[0]
    return 0, math.inf
