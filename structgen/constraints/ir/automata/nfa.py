"""A nondeterministic automaton that unfolds from nodes on demand, and the subset construction over it."""

from __future__ import annotations

from collections.abc import Iterable, Set
from operator import le
from typing import TypeAlias

from structgen.constraints import ir
from structgen.constraints.ir.automata.alphabet import Alphabet, disjoin
from structgen.constraints.ir.automata.budget import Budget
from structgen.constraints.ir.automata.dfa import Dfa
from structgen.constraints.ir.nodes import Node

# The two accepting states. END takes no more text, and SINK takes any.
END, SINK = 0, 1

# The states that follow without reading, and those that follow on a mask. A backtracking matcher tries the second
# list and then the first, each in order.
Expansion: TypeAlias = tuple[list[int], list[tuple[int, int]]]


class Nfa:
    """A state is a place: a node, the state that follows it, and how far the node has got.

    The last is an index in a literal or a sequence, a count of repeats, or a state of an automaton.
    """

    def __init__(self, alphabet: Alphabet, budget: Budget, lazy: Set[Node] = frozenset()) -> None:
        self.alphabet = alphabet
        self.budget = budget
        self.lazy = lazy
        self.places: list[tuple[Node, int, int]] = [(ir.EMPTY, END, 0), (ir.ANY_TEXT, END, 0)]
        # The automaton of each intersection and difference, which must be here before a state reaches it.
        self.solved: dict[Node, Dfa] = {}
        self._numbers = {(ir.EMPTY, END, 0): END, (ir.ANY_TEXT, END, 0): SINK, (ir.ANY_TEXT, SINK, 0): SINK}
        self._expansions: dict[int, Expansion] = {END: ([], []), SINK: ([], [(alphabet.everything, SINK)])}
        self._closures: dict[tuple[int, ...], frozenset[int]] = {}
        # States of one family differ only in counts. One whose ranks are all lower accepts all that another does.
        self._families: dict[tuple[Node, int, int], int] = {}
        self._standing: list[tuple[int, tuple[int, ...]]] = [(END, ()), (SINK, ())]

    def state(self, node: Node, then: int, at: int = 0) -> int:
        place = node, then, at
        state = self._numbers.setdefault(place, len(self.places))
        if state == len(self.places):
            self.budget.spend(24)
            self.places.append(place)
            family, ranks = self._standing[then]
            if isinstance(node, ir.Repeat):
                if node.most is None or then == SINK:
                    ranks, at = (*ranks, -at), -1
                elif at >= node.least:
                    ranks, at = (*ranks, at), -1
                self.budget.spend(len(ranks) // 4)
            self._standing.append((self._families.setdefault((node, family, at), state) if ranks else state, ranks))
        return state

    def expand(self, state: int) -> Expansion:
        if state not in self._expansions:
            self._expansions[state] = self._unfold(*self.places[state])
        return self._expansions[state]

    def _unfold(self, node: Node, then: int, at: int) -> Expansion:
        match node:
            case ir.Repeat():
                return self._unfold_repeat(node, then, at)
            case ir.Chars():
                return [], [(self.alphabet.mask(node), then)]
            case ir.Literal("") | ir.Sequence(()):
                return [then], []
            case ir.Literal(text):
                rest = self.state(node, then, at + 1) if at + 1 < len(text) else then
                return [], [(self.alphabet.mask(text[at]), rest)]
            case ir.Sequence(items):
                # The last item has no place in the sequence, so that a closing `ANY_TEXT` is known as the sink.
                if at + 2 == len(items):
                    then = self.state(items[-1], then)
                elif at + 2 < len(items):
                    then = self.state(node, then, at + 1)
                return [self.state(items[at], then)], []
            case ir.Alternation(options):
                return [self.state(option, then) for option in options], []
            case ir.Rule(_, body):
                return [self.state(body, then)], []
            case ir.Automaton(edges, accepting):
                jumps = [self.state(label, self.state(node, then, target)) for label, target in edges[at]]
                return [*jumps, then] if at in accepting else jumps, []
        dfa = self.solved[node]
        moves = [(mask, self.state(node, then, target)) for target, mask in dfa.edges[at].items()]
        return [then] if dfa.accepting[at] else [], moves

    def _unfold_repeat(self, node: ir.Repeat, then: int, count: int) -> Expansion:
        exits = [then] if count >= node.least else []
        # Before a sink, an upper bound rules out no text.
        if node.most is None or (then == SINK and node.least <= node.most):
            after = self.state(node, then, min(count + 1, node.least))
        elif count < node.most:
            after = self.state(node, then, count + 1)
        else:
            return exits, []
        if node in self.lazy:
            return [*exits, self.state(node.item, after)], []
        if isinstance(node.item, ir.Chars):  # Long counts are mostly of these, and this halves their states.
            return exits, [(self.alphabet.mask(node.item), after)]
        return [self.state(node.item, after), *exits], []

    def subsets(self, node: Node) -> Dfa:
        """The deterministic automaton of `node`, not yet built."""

        def expand(states: frozenset[int]) -> tuple[bool, list[tuple[int, frozenset[int]]]]:
            moves: dict[int, list[int]] = {}
            work = 16
            for state in states:
                for mask, target in self._expansions[state][1]:
                    moves.setdefault(mask, []).append(target)
                    work += 1
            self.budget.spend(work)
            edges = [(mask, self._closure(tuple(targets))) for mask, targets in disjoin(moves, self.budget)]
            return END in states or SINK in states, edges

        return Dfa(self._closure((self.state(node, END),)), expand)

    def _closure(self, seeds: tuple[int, ...]) -> frozenset[int]:
        """The states that read or accept, among those that `seeds` reach without reading."""
        self.budget.spend(4 + len(seeds) // 8)
        if seeds not in self._closures:
            seen = set(seeds)
            reached, kept = list(seen), []
            for state in reached:
                jumps, moves = self.expand(state)
                if moves or state == END:
                    kept.append(state)
                for target in jumps:
                    if target not in seen:
                        seen.add(target)
                        reached.append(target)
            self.budget.spend(4 + 2 * len(reached))
            if SINK in seen:
                kept = [SINK]
            self._closures[seeds] = frozenset(self.strongest(kept) if len(kept) > 2 else kept)
        return self._closures[seeds]

    def strongest(self, states: Iterable[int]) -> list[int]:
        """`states`, less those that another covers. This keeps `.*a.{0,99}` at 100 subsets, not 2 ** 100."""
        kept = []
        families: dict[int, list[tuple[tuple[int, ...], int]]] = {}
        for state in states:
            family, ranks = self._standing[state]
            if ranks:
                families.setdefault(family, []).append((ranks, state))
            else:
                kept.append(state)
        self.budget.spend(6 * len(families))
        for members in families.values():
            best: list[tuple[int, ...]] = []
            for ranks, state in sorted(members):
                if best:
                    self.budget.spend(4 * len(best))
                    if any(all(map(le, other, ranks)) for other in best):
                        continue
                best.append(ranks)
                kept.append(state)
        return kept
