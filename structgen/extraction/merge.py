"""One value from those of a document's chunks. docs/extraction.md states the rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from statistics import fmean

from structgen.extraction.values import Leaf, Tree, dumps, leaves, overlap


def merge(trees: Sequence[Tree], is_valid: Callable[[Tree], bool]) -> Tree:
    """`trees` are valid, and in the order of the text. So is the result."""
    return _approach(max(trees, key=_weight), reduce(_join, trees), is_valid)


def _join(earlier: Tree, later: Tree) -> Tree:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {key: _join(earlier[key], tree) if key in earlier else tree for key, tree in later.items()}
    if isinstance(earlier, list) and isinstance(later, list):
        items, unmatched = earlier.copy(), list(range(len(earlier)))
        for item in later:
            twin = next((index for index in unmatched if _is_same(earlier[index], item)), None)
            if twin is None:
                items.append(item)
            else:
                unmatched.remove(twin)
                items[twin] = max(earlier[twin], item, key=_extent)
        return items
    if _is_absent(earlier) and _is_absent(later):
        return min(earlier, later, key=_weight)  # A value is as likely to be missing as the least sure chunk finds it.
    return max(earlier, later, key=_weight)


def _is_same(one: Tree, other: Tree) -> bool:
    """Whether two chunks' items are one. A copy that a chunk's edge cut short still overlaps the whole one."""
    if isinstance(one, Leaf) and isinstance(other, Leaf) and one.json == other.json:
        return True
    ours, theirs = dict(leaves(one)), dict(leaves(other))
    pairs = [(leaf, theirs[pointer]) for pointer, leaf in ours.items() if pointer in theirs]
    places = [overlap(a.span, b.span) for a, b in pairs if a.span and b.span]
    values = [a.json == b.json for a, b in pairs if not ((a.span and b.span) or a.is_absent or b.is_absent)]
    return all(places + values) if places else dumps(one) == dumps(other)


def _is_absent(tree: Tree) -> bool:
    return isinstance(tree, Leaf) and tree.is_absent


def _weight(tree: Tree) -> tuple[bool, float]:
    return not _is_absent(tree), fmean([leaf.confidence for _, leaf in leaves(tree)] or [0])


def _extent(tree: Tree) -> tuple[int, int, tuple[bool, float]]:
    given = [leaf for _, leaf in leaves(tree) if not leaf.is_absent]
    return len(given), sum(leaf.span[1] - leaf.span[0] for leaf in given if leaf.span), _weight(tree)


def _approach(tree: Tree, goal: Tree, is_valid: Callable[[Tree], bool]) -> Tree:
    """As much of `goal` as a valid `tree` can take, a field or an item at a time, and stay valid."""
    if is_valid(goal):
        return goal
    if isinstance(tree, dict) and isinstance(goal, dict):
        fields = tree.copy()
        for key, wanted in goal.items():
            fits = partial(lambda key, child: is_valid(fields | {key: child}), key)
            if key in fields:
                fields[key] = _approach(fields[key], wanted, fits)
            elif fits(wanted):
                fields[key] = wanted
        return fields
    if isinstance(goal, list) and (isinstance(tree, list) or _is_absent(tree)):
        ranked = sorted(range(len(goal)), key=lambda index: _weight(goal[index]), reverse=True)
        kept: list[int] = []
        for index in ranked:
            if is_valid([goal[other] for other in sorted([*kept, index])]):
                kept.append(index)
        return [goal[index] for index in sorted(kept)] or tree
    return tree
