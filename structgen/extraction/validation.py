"""Where validation refuses the best record, looks for the likeliest that it accepts among the next best values."""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Iterator

from structgen.extraction.values import Leaf, Tree, leaves

_MOST_TRIES = 2000
_LEAST = 1e-6

_Change = tuple[float, int, Leaf | None]  # its cost, the `id` of a leaf or an item, and what takes its place


def first_valid(tree: Tree, is_valid: Callable[[Tree], bool]) -> Tree | None:
    """Tries the sets of changes in the order of their cost. A change takes a runner-up, or drops an item of a list."""
    changes = sorted(_changes(tree), key=lambda change: change[0])
    queue: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    for _ in range(_MOST_TRIES):
        if not queue:
            break
        cost, chosen = heapq.heappop(queue)
        swaps = {changes[index][1]: changes[index][2] for index in chosen}
        if len(swaps) == len(chosen) and is_valid(changed := _apply(tree, swaps)):
            return changed
        # Every set follows from exactly one cheaper set: by adding the next change, or by moving its last one on.
        if (following := chosen[-1] + 1 if chosen else 0) < len(changes):
            heapq.heappush(queue, (cost + changes[following][0], (*chosen, following)))
            if chosen:
                moved = cost + changes[following][0] - changes[chosen[-1]][0]
                heapq.heappush(queue, (moved, (*chosen[:-1], following)))
    return None


def _changes(tree: Tree) -> Iterator[_Change]:
    if isinstance(tree, Leaf):
        yield from ((_cost(tree.confidence, other.confidence), id(tree), other) for other in tree.others)
        return
    for child in tree.values() if isinstance(tree, dict) else tree:
        yield from _changes(child)
        if isinstance(tree, list):
            sure = max(leaf.confidence for _, leaf in leaves(child))
            yield _cost(sure, 1 - sure), id(child), None


def _cost(given_up: float, taken: float) -> float:
    return max(0.0, math.log(max(given_up, _LEAST) / max(taken, _LEAST)))


def _apply(tree: Tree, swaps: dict[int, Leaf | None]) -> Tree:
    if isinstance(tree, dict):
        return {key: _apply(child, swaps) for key, child in tree.items()}
    if isinstance(tree, list):
        return [_apply(item, swaps) for item in tree if swaps.get(id(item), item) is not None] or Leaf("[]", 0.0)
    return swaps.get(id(tree)) or tree
