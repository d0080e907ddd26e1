"""Turns a pattern's assertions into ordinary nodes, working from its end back to its start.

A lookahead is an intersection with all that follows it, or a difference. That fails inside a loop, where what follows
is not yet known, and for a lookbehind other than `^`. Such patterns are left to `simulate`.
"""

from __future__ import annotations

from typing import TypeAlias

from structgen.ir.nodes import (
    ANY_CHAR,
    ANY_TEXT,
    EMPTY,
    NOTHING,
    Choice,
    Difference,
    Intersection,
    Literal,
    Node,
    Repeat,
    Sequence,
    children,
    choice,
    repeat,
    sequence,
)
from structgen.syntax.regex.looks import END, START, Look
from structgen.syntax.regex.simulation import simulate

# All that can follow a place in the pattern: if it is at the start of the text, and if it is later.
Rest: TypeAlias = tuple[Node, Node]


class _NeedsAutomatonError(Exception):
    pass


def resolve(tree: Node, *, search: bool) -> Node:
    """The texts that `tree` matches whole, or with `search`, anywhere. The result holds no `Look`."""
    resolver = _Resolver()
    if search:
        tree = resolver.trim(tree)
    ending = ANY_TEXT if search else EMPTY
    try:
        first, later = resolver.rest(tree, (ending, ending))
    except _NeedsAutomatonError:
        return simulate(Sequence((ending, tree, ending)))
    if not search or later is NOTHING:
        return first
    if first is later:
        return first if first is ANY_TEXT else Sequence((ANY_TEXT, first))
    return choice((first, Sequence((ANY_CHAR, ANY_TEXT, later))))


class _Resolver:
    def __init__(self) -> None:
        self._asserts: dict[Node, bool] = {}
        self._nullable: dict[Node, bool] = {EMPTY: True, ANY_TEXT: True, NOTHING: False}

    def rest(self, node: Node, after: Rest) -> Rest:
        """All that can follow the place before `node`, given all that can follow it."""
        if isinstance(node, Look):
            return self._look(node, after)
        if not self.asserts(node):
            return self._plain([node], after)
        match node:
            case Sequence(items):
                run: list[Node] = []
                for item in reversed(items):
                    if self.asserts(item):
                        after, run = self.rest(item, self._plain(run[::-1], after)), []
                    else:
                        run.append(item)
                return self._plain(run[::-1], after)
            case Choice(options):
                return _either([self.rest(option, after) for option in options])
            case Repeat(item, 0, 1):
                return _either([self.rest(item, after), after])
        raise _NeedsAutomatonError

    def _look(self, look: Look, after: Rest) -> Rest:
        if look is START:
            return after[0], NOTHING
        if look.behind:
            raise _NeedsAutomatonError
        ahead = (EMPTY, EMPTY) if look is END else self.rest(look.body, (ANY_TEXT, ANY_TEXT))
        combine = self._without if look.negated and look is not END else self._both
        first = combine(after[0], ahead[0])
        return first, first if after[0] is after[1] and ahead[0] is ahead[1] else combine(after[1], ahead[1])

    def _plain(self, items: list[Node], after: Rest) -> Rest:
        if not items:
            return after
        first, later = after
        if first is later:
            joined = self._before_any_text(items) if later is ANY_TEXT else sequence((*items, later))
            return joined, joined
        node = sequence(items)
        joined = sequence((node, later))
        if not self.nullable(node):
            return joined, joined
        return choice((first, sequence((Difference(node, EMPTY), later)))), joined

    def _before_any_text(self, items: list[Node]) -> Node:
        """`items` and then any text, less what that makes pointless: `ab+c*` is `ab`."""
        while items:
            last = items.pop()
            if isinstance(last, Sequence):
                items += last.items
            elif not self.nullable(last):
                return sequence((*items, _fewest(last), ANY_TEXT))
        return ANY_TEXT

    def trim(self, node: Node) -> Node:
        """`node`, less what is pointless after any text: `a*b+c` is `bc`."""
        items = node.items if isinstance(node, Sequence) else (node,)
        for index, item in enumerate(items):
            if self.asserts(item):
                return sequence(items[index:]) if index else node
            if not self.nullable(item):
                return sequence((_fewest(item), *items[index + 1 :]))
        return EMPTY

    def _both(self, one: Node, other: Node) -> Node:
        if one is NOTHING or other is NOTHING:
            return NOTHING
        if one is ANY_TEXT or other is ANY_TEXT:
            return other if one is ANY_TEXT else one
        if one is EMPTY or other is EMPTY:
            return EMPTY if self.nullable(one) and self.nullable(other) else NOTHING
        return Intersection((one, other))

    def _without(self, keep: Node, drop: Node) -> Node:
        if keep is NOTHING or drop is ANY_TEXT:
            return NOTHING
        if keep is EMPTY:
            return NOTHING if self.nullable(drop) else EMPTY
        return keep if drop is NOTHING else Difference(keep, drop)

    def asserts(self, node: Node) -> bool:
        if isinstance(node, Repeat):
            return self.asserts(node.item)
        if not isinstance(node, (Sequence, Choice)):
            return isinstance(node, Look)
        if node not in self._asserts:
            self._asserts[node] = any(map(self.asserts, node.items if isinstance(node, Sequence) else node.options))
        return self._asserts[node]

    def nullable(self, root: Node) -> bool:
        """Whether `root` matches the empty text. Each assertion deepens the nodes, so this uses no recursion."""
        known = self._nullable
        stack = [root]
        while root not in known:
            node = stack[-1]
            parts = () if isinstance(node, Repeat) and not node.least else children(node)
            if unknown := [part for part in parts if part not in known]:
                stack += unknown
            else:
                known[stack.pop()] = _nullable(node, [known[part] for part in parts])
        return known[root]


def _nullable(node: Node, parts: list[bool]) -> bool:
    match node:
        case Repeat() | Sequence() | Intersection():
            return all(parts)
        case Choice():
            return any(parts)
        case Difference():
            return parts == [True, False]
    return isinstance(node, Literal) and not node.text


def _fewest(node: Node) -> Node:
    return repeat(node.item, node.least, node.least) if isinstance(node, Repeat) else node


def _either(rests: list[Rest]) -> Rest:
    first = choice(rest[0] for rest in rests)
    return first, first if all(rest[0] is rest[1] for rest in rests) else choice(rest[1] for rest in rests)
