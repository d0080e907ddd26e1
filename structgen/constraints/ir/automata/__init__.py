"""Regular nodes as minimal deterministic automata."""

from __future__ import annotations

from structgen.constraints import ir
from structgen.constraints.ir.automata.alphabet import Alphabet
from structgen.constraints.ir.automata.budget import Budget
from structgen.constraints.ir.automata.dfa import Dfa, minimise, product
from structgen.constraints.ir.automata.nfa import Nfa
from structgen.constraints.ir.nodes import Node, children, walk
from structgen.errors import GrammarError

# An operand with more states than this is built only as far as the other operands reach into it.
_SMALL_OPERAND = 1000


def determinise(node: Node) -> ir.Automaton:
    """The minimal DFA of a regular node. Every label is a `Chars`, and every state leads to an accepting one.

    An empty language gives one state with no edges. Equal languages give equal tables. Past `budget.MAX_STEPS`, which
    is about a second of work, this raises `LimitError`.
    """
    budget = Budget()
    nodes = list(walk(node))
    embedded = _embedded_nodes(nodes)
    while isinstance(node, ir.Rule):
        node = node.body
    nfa = Nfa(Alphabet(nodes, budget), budget)
    for part in nodes:
        if isinstance(part, ir.Intersection | ir.Difference) and (part in embedded or part is node):
            nfa.solved[part] = _solve(part, nfa, budget)
    dfa = nfa.solved.get(node) or minimise(nfa.subsets(node), budget)
    return dfa.to_automaton(nfa.alphabet)


def _embedded_nodes(nodes: list[Node]) -> set[Node]:
    """Those of `nodes` that `_solve` does not merge into their parent. `nodes` are in `walk`'s order."""
    seen: set[Node] = set()
    embedded: set[Node] = set()
    for node in nodes:
        parts = children(node)
        if isinstance(node, ir.Members | ir.Distinct | ir.Tokens) or not seen.issuperset(parts):
            raise GrammarError("a grammar with recursion, members or token terminals has no finite automaton")
        seen.add(node)
        if not isinstance(node, ir.Intersection):
            embedded.update((node.drop,) if isinstance(node, ir.Difference) else parts)
    return embedded


def _operands(root: Node) -> list[tuple[Node, bool]]:
    """The operands of nested intersections and differences, each with whether it is subtracted."""
    operands = []
    stack, seen = [root], set()
    while stack:
        node = stack.pop()
        if node in seen:
            continue
        seen.add(node)
        match node:
            case ir.Intersection(items):
                stack.extend(items)
            case ir.Difference(keep, drop):
                stack.append(keep)
                operands.append((drop, True))
            case _:
                operands.append((node, False))
    return operands


def _solve(node: Node, nfa: Nfa, budget: Budget) -> Dfa:
    small: list[tuple[Dfa, bool]] = []
    large: list[tuple[Dfa, bool]] = []
    for operand, subtracted in _operands(node):
        dfa = nfa.solved.get(operand) or nfa.subsets(operand)
        if dfa.build(_SMALL_OPERAND):
            small.append((minimise(dfa, budget), subtracted))
        else:
            large.append((dfa, subtracted))
    operands = sorted(small, key=lambda operand: len(operand[0].edges)) + large
    first = next(index for index, (_, subtracted) in enumerate(operands) if not subtracted)
    result, _ = operands.pop(first)
    for dfa, subtracted in operands:
        result = minimise(product(result, dfa, subtracted, budget), budget)
    return result if operands else minimise(result, budget)
