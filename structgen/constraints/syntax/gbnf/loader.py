"""What llama.cpp does on loading a grammar: it follows every way from a rule to its first character."""

from __future__ import annotations

from typing import NamedTuple

from structgen.constraints.ir.analysis import leading, nullable
from structgen.constraints.ir.nodes import Node, Repeat
from structgen.constraints.ir.recursion import Recursion, memoised
from structgen.constraints.syntax.gbnf.layout import needs_group
from structgen.errors import ExportError

# It keeps a stack for each way, as high as the way is deep, and compares each new stack with all the others.
MAX_PATHS = 100_000
MAX_DEPTH = 5_000

# It refuses a way through more than 256 rules, but stops counting at this spelling of the empty text.
FENCE = "(())"
# This leaves room for the groups of one more rule, and for the rules that its own left-factoring adds.
_FENCE_DEPTH = 128


class _Ways(NamedTuple):
    paths: int
    depth: int
    depth_to_fence: int


def fenced_rules(root: Node, names: dict[Node, str]) -> set[Node]:
    """The rules that must start with `FENCE`. Raises `ExportError` if llama.cpp would never finish loading."""
    nullables = nullable(root)
    fenced: set[Node] = set()

    def explore(node: Node) -> Recursion[Node, _Ways]:
        firsts = leading(node, nullables)
        paths = depth = depth_to_fence = 0
        for first, ways in zip(firsts, (yield firsts), strict=True):
            rules = (first in names or needs_group(node, first)) + (isinstance(node, Repeat) and node.least == 0)
            paths += ways.paths
            depth = max(depth, ways.depth + rules)
            depth_to_fence = max(depth_to_fence, ways.depth_to_fence + rules)
        if node in names:
            _check(names[node], paths, depth)
            if depth_to_fence > _FENCE_DEPTH:
                fenced.add(node)
        return _Ways(paths or 1, depth, 0 if node in fenced else depth_to_fence)

    measure = memoised(explore)
    for node in names:
        measure(node)
    return fenced


def _check(rule: str, paths: int, depth: int) -> None:
    if depth > MAX_DEPTH:
        cause = f"more than {MAX_DEPTH:,} rules and groups open before its first character"
    elif paths > MAX_PATHS:
        cause = f"there are more than {MAX_PATHS:,} ways to reach its first character"
    else:
        return
    raise ExportError(f"the rule {rule} cannot be written as GBNF that llama.cpp loads: {cause}")
