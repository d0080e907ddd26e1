"""Deterministic automata over the classes of an alphabet: built on demand, multiplied and minimised."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeAlias, TypeVar

from structgen.constraints.ir.automata.alphabet import Alphabet
from structgen.constraints.ir.automata.budget import Budget
from structgen.constraints.ir.nodes import Automaton

Key = TypeVar("Key", bound=Hashable)

# For each next state, the mask of the classes that lead to it.
Edges: TypeAlias = dict[int, int]


class Dfa:
    """An automaton that starts in state 0. States are numbered as they are found, and built in that order.

    `expand` takes whatever stands for a state. It tells whether the state accepts, and gives its edges, as pairs of a
    mask and what stands for the next state. The masks are disjoint.
    """

    def __init__(self, start: Key, expand: Callable[[Key], tuple[bool, Iterable[tuple[int, Key]]]]) -> None:
        self.edges: list[Edges] = []
        self.accepting: list[bool] = []
        self._keys: list[Any] = [start]
        self._numbers: dict[Any, int] = {start: 0}
        self._expand = expand

    def build(self, last: int | None = None) -> bool:
        """Build the states up to `last`, or all of them, and tell whether none is left."""
        keys, numbers, built = self._keys, self._numbers, self.edges
        while len(built) < len(keys) and (last is None or len(built) <= last):
            accepts, moves = self._expand(keys[len(built)])
            edges: Edges = {}
            for mask, key in moves:
                target = numbers.setdefault(key, len(keys))
                if target == len(keys):
                    keys.append(key)
                edges[target] = edges[target] | mask if target in edges else mask
            built.append(edges)
            self.accepting.append(accepts)
        return len(built) == len(keys)

    def to_automaton(self, alphabet: Alphabet) -> Automaton:
        self.build()
        label = alphabet.label
        return Automaton(
            tuple([tuple([(label(mask), target) for target, mask in edges.items()]) for edges in self.edges]),
            frozenset(state for state, accepts in enumerate(self.accepting) if accepts),
        )


def product(left: Dfa, right: Dfa, subtract: bool, budget: Budget) -> Dfa:
    """The texts of `left` that `right` accepts too, or with `subtract`, those that it rejects."""

    def expand(pair: tuple[int, int]) -> tuple[bool, list[tuple[int, tuple[int, int]]]]:
        one, other = pair
        if one >= len(left.edges):
            left.build(one)
        if other >= len(right.edges):
            right.build(other)
        # State -1 is where `right` has already rejected the text.
        others = right.edges[other] if other >= 0 else {}
        moves = []
        for target, mask in left.edges[one].items():
            for other_target, other_mask in others.items():
                if shared := mask & other_mask:
                    moves.append((shared, (target, other_target)))
                    mask ^= shared
            if subtract and mask:
                moves.append((mask, (target, -1)))
        budget.spend(10 + 3 * len(moves) + len(left.edges[one]) * len(others) // 4)
        return left.accepting[one] and (other >= 0 and right.accepting[other]) != subtract, moves

    return Dfa((0, 0), expand)


def minimise(dfa: Dfa, budget: Budget) -> Dfa:
    """The smallest equal automaton, fully built, with no dead ends and with each state's edges in order of class."""
    dfa.build()
    budget.spend(8 * len(dfa.edges) + 2 * sum(map(len, dfa.edges)))
    block_of = _equal_states(dfa, budget)
    sample = {block: state for state, block in enumerate(block_of)}

    def expand(block: int) -> tuple[bool, list[tuple[int, int]]]:
        state = sample[block]
        moves = [(mask, block_of[target]) for target, mask in dfa.edges[state].items() if block_of[target] >= 0]
        if len(moves) > 1:
            moves.sort(key=lambda move: move[0] & -move[0])
        return dfa.accepting[state], moves

    smallest = Dfa(block_of[0], expand)
    smallest.build()
    return smallest


def _equal_states(dfa: Dfa, budget: Budget) -> list[int]:
    """A number for each state, the same where states accept the same texts, and -1 where they accept none.

    This is Hopcroft's algorithm, except that a block splits by all classes at once: by the mask that leads into the
    splitter. The cost follows the number of edges, whatever the size of the alphabet.
    """
    sources: list[list[tuple[int, int]]] = [[] for _ in dfa.edges]
    for state, edges in enumerate(dfa.edges):
        for target, mask in edges.items():
            sources[target].append((state, mask))
    blocks, block_of = _by_distance(dfa.accepting, sources)
    waiting = list(reversed(range(len(blocks))))
    while waiting:
        masks: dict[int, int] = {}
        work = 4
        for target in blocks[waiting.pop()]:
            work += 1 + len(sources[target])
            for state, mask in sources[target]:
                masks[state] = masks[state] | mask if state in masks else mask
        budget.spend(work)
        groups: dict[int, dict[int, list[int]]] = {}
        for state, mask in masks.items():
            if len(blocks[block_of[state]]) > 1:
                groups.setdefault(block_of[state], {}).setdefault(mask, []).append(state)
        for block, by_mask in groups.items():
            for part in _split(blocks, block, list(by_mask.values())):
                for state in part:
                    block_of[state] = len(blocks)
                waiting.append(len(blocks))
                blocks.append(part)
    return block_of


def _split(blocks: list[set[int]], block: int, groups: list[list[int]]) -> list[set[int]]:
    """Cut a block into `groups` and the rest. The largest part stays in its place, and the others are returned."""
    rest = blocks[block]
    if len(groups[0]) == len(rest):
        return []
    parts = [set(group) for group in groups]
    rest.difference_update(*parts)
    largest = max(parts, key=len)
    if len(largest) <= len(rest):
        return parts
    blocks[block] = largest
    return [part for part in (*parts, set(rest)) if part and part is not largest]


def _by_distance(accepting: list[bool], sources: list[list[tuple[int, int]]]) -> tuple[list[set[int]], list[int]]:
    """The states at each distance from an accepting one, and each state's distance, or -1."""
    distances = [0 if accepts else -1 for accepts in accepting]
    layers = []
    layer = {state for state, accepts in enumerate(accepting) if accepts}
    while layer:
        layers.append(layer)
        layer = {state for target in layer for state, _ in sources[target] if distances[state] < 0}
        for state in layer:
            distances[state] = len(layers)
    return layers, distances
