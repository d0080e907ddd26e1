"""An `Automaton` as right-recursive rules, which llama.cpp follows without growing its stacks."""

from __future__ import annotations

from collections import defaultdict, deque

from structgen.constraints.ir.nodes import EMPTY, NOTHING, Automaton, Node, Rule, alternation, repeat, sequence


def expand_automaton(automaton: Automaton) -> Node:
    edges = _joined_edges(automaton)
    _eliminate_single_exits(edges, automaton.accepting)
    rules = {state: Rule("") for state in edges}
    for state, labels in edges.items():
        exits = [sequence([label, rules[target]]) for target, label in labels.items() if target != state]
        end = EMPTY if state in automaton.accepting else NOTHING
        rules[state].body = sequence([repeat(labels.get(state, NOTHING)), alternation([*exits, end])])
    return rules.get(0, NOTHING)


def _joined_edges(automaton: Automaton) -> dict[int, dict[int, Node]]:
    """For each state, one label for each of its targets."""
    edges = {}
    for state, pairs in enumerate(automaton.edges):
        labels = defaultdict(list)
        for label, target in pairs:
            labels[target].append(label)
        edges[state] = {target: alternation(options) for target, options in labels.items()}
    return edges


def _eliminate_single_exits(edges: dict[int, dict[int, Node]], accepting: frozenset[int]) -> None:
    """Fold each state that leads to only one other into the labels that enter it.

    The states of a JSON escape then become one label, which is the same in every place, and so is written once.
    Working in rounds lets each such label form before its neighbours can absorb parts of it.
    """
    sources: dict[int, dict[int, None]] = {state: {} for state in edges}
    for state, labels in edges.items():
        for target in labels:
            sources[target][state] = None

    def has_single_exit(state: int) -> bool:
        return state != 0 and state not in accepting and len(edges.get(state, ())) == 1 and state not in edges[state]

    queue = deque(filter(has_single_exit, reversed(edges)))
    while queue:
        if not has_single_exit(state := queue.popleft()):
            continue
        [(target, onward)] = edges.pop(state).items()
        del sources[target][state]
        for source in sources.pop(state):
            labels = edges[source]
            labels[target] = alternation([labels.get(target, NOTHING), sequence([labels.pop(state), onward])])
            sources[target][source] = None
            if has_single_exit(source):
                queue.append(source)
