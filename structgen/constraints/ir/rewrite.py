"""Copy a grammar with changes, cycles and sharing included, and the one rewrite that every other relies on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from structgen.constraints import ir
from structgen.constraints.ir.analysis import productive
from structgen.constraints.ir.nodes import Node, alternation, children, repeat, sequence
from structgen.constraints.ir.recursion import Recursion, memoised


def rewrite(root: Node, substitute: Callable[[Node, str], Node], finish: Callable[[Node], Node] | None = None) -> Node:
    """A copy of `root` that shares no `Rule` with it.

    On the way down, `substitute` gets each node with the name of the rule that holds it, and returns it or another to
    copy in its place. On the way up, `finish` gets each copy, except a rule that closes a cycle. Such a rule has no
    body yet when its descendants are finished.
    """
    copies: dict[ir.Rule, ir.Rule] = {}
    closes_a_cycle: set[ir.Rule] = set()
    names = ["root"]

    def copy(node: Node) -> Recursion[Node, Node]:
        if isinstance(node, ir.Rule) and node in copies:
            closes_a_cycle.add(node)
            return copies[node]
        if (other := substitute(node, names[-1])) is not node:
            return (yield [other])[0]
        if isinstance(node, ir.Rule):
            rule = copies[node] = ir.Rule(node.name)
            names.append(node.name or names[-1])
            [rule.body] = yield [node.body]
            names.pop()
            return finish(rule) if finish and node not in closes_a_cycle else rule
        if parts := children(node):
            node = with_children(node, (yield parts))
        # A node that has shrunk to one of its children may now be an unfinished rule.
        return finish(node) if finish and not isinstance(node, ir.Rule) else node

    return memoised(copy)(root)


def simplify(root: Node) -> Node:
    """The same language without dead branches, and with one node for all that are built alike.

    A choice no longer holds the empty text, but is optional. A rule without a name stays only if it closes a cycle.
    """
    alive = productive(root)
    interned: dict[tuple[object, ...], Node] = {_structure(ir.EMPTY): ir.EMPTY, _structure(ir.NOTHING): ir.NOTHING}

    def intern(node: Node) -> Node:
        # Rules that still lack their bodies would all look alike.
        return node if isinstance(node, ir.Rule) else interned.setdefault(_structure(node), node)

    def finish(node: Node) -> Node:
        match node:
            case ir.Chars(((low, high),)) if low == high:
                node = ir.Literal(chr(low))
            case ir.Alternation(options):
                kept = intern(alternation(option for option in options if option is not ir.EMPTY))
                node = _merge_repeats(repeat(kept, 0, 1)) if ir.EMPTY in options else kept
            case ir.Repeat():
                node = _merge_repeats(node)
            case ir.Rule(name, body):
                return body if not name or body is ir.EMPTY else interned.setdefault(_structure(node), node)
        return intern(node)

    return rewrite(root, lambda node, _: node if node in alive else ir.NOTHING, finish)


def _merge_repeats(node: Node) -> Node:
    """One repeat for a repeat of a repeat, where the counts that they allow leave no gap."""
    match node:
        case ir.Repeat(ir.Repeat(item, low, high), least, most):
            reach = least * high if high is not None else low * (least + 1) if least else 0
            if least == most or low * (least + 1) <= reach + 1:
                return repeat(item, low * least, None if high is None or most is None else high * most)
    return node


def with_children(node: Node, parts: list[Node]) -> Node:
    match node:
        case ir.Sequence():
            return sequence(parts)
        case ir.Alternation():
            return alternation(parts)
        case ir.Repeat(_, least, most):
            return repeat(parts[0], least, most)
        case ir.Intersection():
            return ir.Intersection(tuple(parts))
        case ir.Difference():
            return ir.Difference(*parts)
        case ir.Automaton(edges, accepting):
            labels = iter(parts)
            rows = tuple(tuple((next(labels), target) for _, target in state) for state in edges)
            return ir.Automaton(rows, accepting)
        case ir.Members():
            return replace(node, members=tuple(parts[:-2]), extra=parts[-2], separator=parts[-1])
        case ir.Distinct():
            return replace(node, mark=parts[0])
    return node


def _structure(node: Node) -> tuple[object, ...]:
    """A key that is equal for nodes of one kind with the same fields and the same children."""
    return type(node), *[getattr(node, name) for name in node.__match_args__]
