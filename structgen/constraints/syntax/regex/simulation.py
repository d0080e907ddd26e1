"""Builds the automaton of a pattern with assertions in any place, by following all ways through it at once.

A thread is a state of the pattern's NFA, with conditions on the text still to come. A lookahead becomes a condition:
threads of its own, of which one must accept, or none. For each lookbehind, a search runs beside the pattern from the
start of the text, so its answer is ready wherever it is asked.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Set
from typing import TypeAlias

from structgen.constraints.ir.automata.alphabet import Alphabet, disjoin
from structgen.constraints.ir.automata.budget import Budget
from structgen.constraints.ir.automata.dfa import Dfa, minimise
from structgen.constraints.ir.automata.nfa import END, SINK, Nfa
from structgen.constraints.ir.nodes import ANY_TEXT, NOTHING, Node, Sequence, walk
from structgen.constraints.syntax.regex.looks import Look

# Whether the condition is negated, and its threads.
Condition: TypeAlias = tuple[bool, frozenset["Thread"]]
Thread: TypeAlias = tuple[int, frozenset[Condition]]
# The threads of the pattern, in order if there are lazy repeats, and those of each lookbehind's search.
State: TypeAlias = tuple[frozenset[Thread] | tuple[Thread, ...], tuple[frozenset[Thread], ...]]

_FREE: frozenset[Condition] = frozenset()
_SURE: Thread = (SINK, _FREE)


def simulate(tree: Node, budget: Budget, lazy: Set[Node] = frozenset()) -> Node:
    """The texts that `tree` matches. Given its `lazy` repeats, only those where the preferred match is the whole."""
    simulation = _Simulation(tree, budget, lazy)
    dfa = minimise(Dfa(simulation.start(), simulation.expand), budget)
    return dfa.to_automaton(simulation.nfa.alphabet) if any(dfa.accepting) else NOTHING


class _Simulation:
    def __init__(self, tree: Node, budget: Budget, lazy: Set[Node]) -> None:
        nodes = list(walk(tree))
        self.budget = budget
        self.nfa = Nfa(Alphabet(nodes, self.budget), self.budget, lazy)
        self._tree = tree
        # Inner ones come first, since an outer one may ask for their answers.
        self._lookbehinds = [node for node in nodes if isinstance(node, Look) and node.behind]
        # For the current place in the text, the threads that decide each assertion, and each condition's next threads.
        self._answers: dict[Node, frozenset[Thread]] = {}
        self._advanced: dict[frozenset[Thread], frozenset[Thread]] = {}

    def start(self) -> State:
        searches = []
        for look in self._lookbehinds:
            search = self.nfa.state(Sequence((ANY_TEXT, look.body)), END)
            searches.append(self._answer(look, self._close([(search, _FREE)])))
        return self._settle(self._close([(self.nfa.state(self._tree, END), _FREE)]), searches)

    def expand(self, state: State) -> tuple[bool, list[tuple[int, State]]]:
        threads, searches = state
        masks: dict[int, list[None]] = {}
        groups = [threads, *searches]
        seen: set[Condition] = set()
        for group in groups:
            self.budget.spend(4 * len(group))
            for place, conditions in group:
                masks.update((mask, []) for mask, _ in self.nfa.expand(place)[1])
                groups += [inner for _, inner in conditions - seen]
                seen |= conditions
        edges = [(mask, self._step(state, mask)) for mask, _ in disjoin(masks, self.budget)]
        return self._accepts(threads), [(mask, target) for mask, target in edges if target[0]]

    def _step(self, state: State, mask: int) -> State:
        self._answers, self._advanced = {}, {}
        searches = [
            self._answer(look, self._advance(search, mask))
            for look, search in zip(self._lookbehinds, state[1], strict=True)
        ]
        return self._settle(self._advance(state[0], mask), searches)

    def _answer(self, look: Look, search: list[Thread]) -> frozenset[Thread]:
        # The search for an empty body is `ANY_TEXT` alone, which is the sink.
        self._answers[look] = frozenset((SINK, conditions) for place, conditions in search if place in (END, SINK))
        return self._prune(search)

    def _settle(self, threads: list[Thread], searches: list[frozenset[Thread]]) -> State:
        if not self.nfa.lazy:
            return self._prune(threads), tuple(searches)
        # A backtracking matcher stops at the first thread that ends, so those behind it count only if that one fails.
        kept: list[Thread] = []
        failures: list[Condition] = []
        for place, conditions in threads:
            if (required := self._require(conditions, failures)) is not None:
                kept.append((place, required))
                if place == END:
                    failures.append((True, frozenset({(SINK, conditions)})))
        return tuple(kept), tuple(searches)

    def _prune(self, threads: list[Thread]) -> frozenset[Thread]:
        if _SURE in threads:
            return frozenset({_SURE})
        free = {place for place, conditions in threads if not conditions}
        bound = [thread for thread in threads if thread[0] not in free]
        return frozenset(bound + [(place, _FREE) for place in self.nfa.strongest(free)])

    def _advance(self, threads: Iterable[Thread], mask: int) -> list[Thread]:
        """What becomes of `threads` on a character of `mask`."""
        seeds = []
        self.budget.spend(20)
        for place, conditions in threads:
            self.budget.spend(2)
            for label, target in self.nfa.expand(place)[1]:
                if label & mask:
                    advanced = []
                    for negated, inner in conditions:
                        if inner not in self._advanced:
                            self._advanced[inner] = self._prune(self._advance(inner, mask))
                        advanced.append((negated, self._advanced[inner]))
                    if (required := self._require(_FREE, advanced)) is not None:
                        seeds.append((target, required))
        return self._close(seeds)

    def _close(self, seeds: list[Thread]) -> list[Thread]:
        """The threads that read or accept, among those that `seeds` reach without reading, in order of preference."""
        threads = []
        stack, seen = seeds[::-1], set()
        while stack:
            thread = stack.pop()
            if thread in seen:
                continue
            seen.add(thread)
            self.budget.spend(8)
            place, conditions = thread
            node, then, _ = self.nfa.places[place]
            if isinstance(node, Look):
                if node not in self._answers:
                    self._answers[node] = self._prune(self._close([(self.nfa.state(node.body, SINK), _FREE)]))
                if (required := self._require(conditions, [(node.negated, self._answers[node])])) is not None:
                    stack.append((then, required))
                continue
            jumps, moves = self.nfa.expand(place)
            if moves or place == END:
                threads.append(thread)
            stack += [(target, conditions) for target in reversed(jumps)]
        return threads

    def _require(self, conditions: frozenset[Condition], more: list[Condition]) -> frozenset[Condition] | None:
        """`conditions` and those of `more` that are still open, or None if one has already failed."""
        self.budget.spend(2 + 2 * len(more) + len(conditions) // 4)
        undecided = []
        for negated, threads in more:
            if threads and _SURE not in threads:
                undecided.append((negated, threads))
            elif bool(threads) == negated:
                return None
        return conditions.union(undecided) if undecided else conditions

    def _accepts(self, threads: Collection[Thread]) -> bool:
        self.budget.spend(4 + len(threads))
        for place, conditions in threads:
            if place in (END, SINK) and all(self._accepts(inner) != negated for negated, inner in conditions):
                return True
        return False
