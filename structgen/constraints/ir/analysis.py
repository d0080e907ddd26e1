"""Facts about the nodes of a grammar. None of these functions recurses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator

from structgen.constraints import ir
from structgen.constraints.ir.nodes import Node, children, walk


def nullable(root: Node) -> set[Node]:
    """The nodes that `root` reaches and that match the empty text."""
    return _least_fixed_point(root, is_nullable)


def productive(root: Node) -> set[Node]:
    """The nodes that `root` reaches and that match some text.

    An `Intersection` or a `Difference` counts unless an operand rules it out, since only its automaton can tell.
    """
    return _least_fixed_point(root, _is_productive)


def leading(node: Node, nullables: Container[Node]) -> tuple[Node, ...]:
    """The children that `node` can enter before it has read a character."""
    if isinstance(node, ir.Sequence):
        for index, item in enumerate(node.items):
            if item not in nullables:
                return node.items[: index + 1]
    return children(node)


def cycles(nodes: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> Iterator[list[Node]]:
    """The strongly connected components that hold a cycle, each after those that it reaches (Tarjan's algorithm)."""
    lowest: dict[Node, int] = {}
    placed: set[Node] = set()
    pending: list[Node] = []
    stack: list[tuple[Node, int, Iterator[Node]]] = []

    def enter(node: Node) -> None:
        lowest[node] = len(pending)
        stack.append((node, len(pending), iter(successors(node))))
        pending.append(node)

    for start in nodes:
        if start not in lowest:
            enter(start)
        while stack:
            node, position, remaining = stack[-1]
            unseen = next((successor for successor in remaining if successor not in lowest), None)
            if unseen is not None:
                enter(unseen)
                continue
            stack.pop()
            open_successors = [successor for successor in successors(node) if successor not in placed]
            lowest[node] = min([position, *(lowest[successor] for successor in open_successors)])
            if lowest[node] == position:
                component = pending[position:]
                del pending[position:]
                placed.update(component)
                if open_successors:
                    yield component


def _least_fixed_point(root: Node, holds: Callable[[Node, set[Node]], bool]) -> set[Node]:
    found: set[Node] = set()
    waiting: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in walk(root):
        if not holds(node, found):
            for child in children(node):
                if child not in found:
                    waiting[child].append(node)
            continue
        found.add(node)
        # Only a cycle makes a parent come before its child, and so need a second look.
        again = waiting.pop(node, [])
        while again:
            parent = again.pop()
            if parent not in found and holds(parent, found):
                found.add(parent)
                again += waiting.pop(parent, [])
    return found


def is_nullable(node: Node, found: set[Node]) -> bool:
    """Whether `node` matches the empty text, given that `found` holds those of its children that do."""
    match node:
        case ir.Literal(text):
            return not text
        case ir.Chars() | ir.Tokens():
            return False
        case ir.Difference(keep, drop):
            return keep in found and drop not in found
        case ir.Automaton(_, accepting):
            return 0 in accepting
        case ir.Members():
            return not node.required and node.least == 0
    return _follows_from_children(node, found)


def _is_productive(node: Node, found: set[Node]) -> bool:
    match node:
        case ir.Literal():
            return True
        case ir.Chars(ranges):
            return bool(ranges)
        case ir.Tokens(ids, text, negated):
            return bool(ids) or text is not None or negated
        case ir.Difference(keep, _):
            return keep in found
        case ir.Automaton():
            return _can_accept(node, found)
        case ir.Members():
            return _can_fill(node, found)
    return _follows_from_children(node, found)


def _follows_from_children(
    node: ir.Sequence | ir.Intersection | ir.Alternation | ir.Repeat | ir.Rule | ir.Distinct, found: set[Node]
) -> bool:
    match node:
        case ir.Sequence(items) | ir.Intersection(items):
            return found.issuperset(items)
        case ir.Alternation(options):
            return not found.isdisjoint(options)
        case ir.Repeat(item, least, most):
            return (least == 0 or item in found) and (most is None or least <= most)
        case ir.Rule(_, body) | ir.Distinct(body):
            return body in found


def _can_accept(automaton: ir.Automaton, labels: set[Node]) -> bool:
    reached = {0}
    frontier = [0] if automaton.edges else []
    while frontier and reached.isdisjoint(automaton.accepting):
        targets = {target for state in frontier for label, target in automaton.edges[state] if label in labels}
        frontier = list(targets - reached)
        reached |= targets
    return not reached.isdisjoint(automaton.accepting)


def _can_fill(node: ir.Members, found: set[Node]) -> bool:
    needed = max(node.least, len(node.required))
    return (
        all(node.members[index] in found for index in node.required)
        and (node.most is None or needed <= node.most)
        and (node.extra in found or needed <= sum(member in found for member in node.members))
        and (needed < 2 or node.separator in found)
    )
