"""One value from those of a document's chunks.

Any value beats null, and then the most confident wins. A list holds every chunk's items in order, less those that the
chunk before gave too. If that is invalid, the most confident chunk's record takes as much of it as leaves it valid.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean

from structgen.extraction.values import Leaf, Tree, dumps, leaves, overlap

_UNWANTED = 1e-4


def merge(trees: Sequence[Tree], is_valid: Callable[[Tree], bool]) -> Tree:
    """`trees` are valid, and in the order of the text. So is the result."""
    return _approach(max(trees, key=_weight), _join(dict(enumerate(trees))), is_valid)


def joined(lists: Sequence[list[Tree]], *, is_set: bool) -> list[Tree]:
    """The items of each chunk's list. If it `is_set`, a later mention is left out, even one cut to its first words."""
    items = _concatenated(dict(enumerate(lists)))
    if not is_set or len(lists) == 1:
        return unique(items) if is_set else items
    kept, beginnings = [], set[str]()
    for item in items:
        if (words := dumps(item).casefold().strip('"')) not in beginnings:
            kept.append(item)
            beginnings |= {words, *(words[:at].rstrip(",") for at, character in enumerate(words) if character == " ")}
    return kept


def unique(items: list[Tree]) -> list[Tree]:
    first: dict[str, Tree] = {}
    for item in items:
        first.setdefault(dumps(item), item)
    return list(first.values())


def supported(tree: Tree, is_valid: Callable[[Tree], bool]) -> Tree:
    """As far as it stays valid, `tree` without its repeated items, and with null for what the masks forced on it."""

    def pruned(part: Tree) -> Tree:
        if isinstance(part, list):
            return [pruned(item) for item in part if not all(leaf.is_borrowed for _, leaf in leaves(item))] or part
        if isinstance(part, dict):
            return {key: pruned(child) for key, child in part.items()}
        return Leaf("null", part.confidence) if part.span and part.confidence < _UNWANTED else part

    return tree if (goal := pruned(tree)) == tree else _approach(tree, goal, is_valid)


def _join(versions: dict[int, Tree]) -> Tree:
    """`versions` holds one value for each chunk that has it, by the chunk's number."""
    best = max(versions.values(), key=_weight)
    if isinstance(best, dict):
        objects = {number: tree for number, tree in versions.items() if isinstance(tree, dict)}
        keys = dict.fromkeys(key for tree in objects.values() for key in tree)
        return {key: _join({number: tree[key] for number, tree in objects.items() if key in tree}) for key in keys}
    if isinstance(best, list):
        return _concatenated({number: tree for number, tree in versions.items() if isinstance(tree, list)}) or best
    if best.is_absent:  # A value is as likely to be missing as the least sure chunk finds it.
        return min(filter(_is_absent, versions.values()), key=_weight)
    return best


def _concatenated(lists: dict[int, list[Tree]]) -> list[Tree]:
    """Only neighbouring chunks overlap, so only they can give one item twice."""
    items: list[Tree] = []
    indices: dict[int, list[int]] = {}
    for number, version in lists.items():
        unmatched, indices[number] = indices.get(number - 1, []), []
        for item in version:
            if any(leaf.is_borrowed for _, leaf in leaves(item)):
                continue
            index = next((index for index in unmatched if _is_same(items[index], item)), len(items))
            if index == len(items):
                items.append(item)
            else:
                unmatched.remove(index)
                items[index] = max(items[index], item, key=_extent)
            indices[number].append(index)
    return items


def _is_same(one: Tree, other: Tree) -> bool:
    """Whether two chunks' items are one. A copy that a chunk's edge cut short still overlaps the whole one."""
    ours, theirs = dict(leaves(one)), dict(leaves(other))
    pairs = [(leaf, theirs[pointer]) for pointer, leaf in ours.items() if pointer in theirs]
    if not any(a.span and b.span for a, b in pairs):
        return dumps(one) == dumps(other)
    meet = [bool(a.span and b.span and overlap(a.span, b.span)) for a, b in pairs]
    agree = [a.json == b.json or a.is_absent or b.is_absent for a, b in pairs]
    return any(meet) and all(map(operator.or_, meet, agree))


def _is_absent(tree: Tree) -> bool:
    return isinstance(tree, Leaf) and tree.is_absent


def _weight(tree: Tree) -> tuple[bool, bool, float]:
    found = [leaf for _, leaf in leaves(tree)]
    is_own = not all(leaf.is_borrowed for leaf in found)
    return is_own, not _is_absent(tree), fmean([leaf.confidence for leaf in found] or [0])


def _extent(tree: Tree) -> tuple[int, int, tuple[bool, bool, float]]:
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
