"""Characters that a grammar cannot tell apart form one class. A set of classes is an integer, with a bit for each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import TypeVar

from structgen.constraints.ir.automata.budget import Budget
from structgen.constraints.ir.nodes import ANY_CHAR, Chars, Literal, Node
from structgen.constraints.ir.ranges import SCALARS, Ranges, merge, of

T = TypeVar("T")


class Alphabet:
    """The classes of the characters in `nodes`, in order of their first characters."""

    def __init__(self, nodes: Iterable[Node], budget: Budget) -> None:
        sets: dict[Chars | str, Ranges] = {ANY_CHAR: SCALARS}
        letters: set[str] = set()
        for node in nodes:
            if isinstance(node, Chars):
                sets[node] = node.ranges
            elif isinstance(node, Literal):
                letters.update(node.text)
        sets.update((letter, of(letter)) for letter in letters)
        self._budget = budget
        self._labels: dict[int, Chars] = {}
        self._classes, masks = _partition(list(set(sets.values())), budget)
        self._masks = {key: masks[ranges] for key, ranges in sets.items()}
        self.everything = self._masks[ANY_CHAR]

    def mask(self, characters: Chars | str) -> int:
        """The classes in one of the nodes that the alphabet was made from, or in one character of a literal."""
        return self._masks[characters]

    def label(self, mask: int) -> Chars:
        if mask not in self._labels:
            spans = []
            rest = mask
            while rest:
                bit = rest.bit_length() - 1
                spans += self._classes[bit]
                rest ^= 1 << bit
            self._budget.spend(2 * len(spans))
            self._labels[mask] = Chars(merge(spans))
        return self._labels[mask]


def _partition(sets: list[Ranges], budget: Budget) -> tuple[list[list[tuple[int, int]]], dict[Ranges, int]]:
    """The spans of each class, and the mask of each set."""
    toggles: defaultdict[int, list[int]] = defaultdict(list)
    for index, ranges in enumerate(sets):
        budget.spend(8 * len(ranges))
        for low, high in ranges:
            toggles[low].append(index)
            toggles[high + 1].append(index)
    spans: defaultdict[frozenset[int], list[tuple[int, int]]] = defaultdict(list)
    inside: frozenset[int] = frozenset()
    for low, end in pairwise(sorted(toggles)):
        inside = inside.symmetric_difference(toggles[low])
        budget.spend(len(inside))
        if inside:
            spans[inside].append((low, end - 1))
    # Masks are as long as there are classes, so their total size is quadratic.
    budget.spend(len(spans) ** 2 // 200)
    masks = [0] * len(sets)
    for bit, holders in enumerate(spans):
        for index in holders:
            masks[index] |= 1 << bit
    return list(spans.values()), dict(zip(sets, masks, strict=True))


def disjoin(moves: Mapping[int, list[T]], budget: Budget) -> list[tuple[int, list[T]]]:
    """Cut overlapping masks into disjoint ones, each with the values of every mask that covers it."""
    parts: list[tuple[int, list[T]]] = []
    covered = 0
    for mask, values in moves.items():
        if mask & covered:
            budget.spend(len(parts))
            for index in range(len(parts)):
                other, others = parts[index]
                if shared := other & mask:
                    parts[index] = shared, others + values
                    if shared != other:
                        parts.append((other ^ shared, others))
        if fresh := mask & ~covered:
            parts.append((fresh, values))
            covered |= fresh
    return parts
