"""Turns a pattern's assertions into ordinary nodes, working from its end back to its start.

A lookahead is an intersection with all that follows it, or a difference. A lookbehind of one character, which covers
`^` and `\\b`, makes what follows depend on a *context*: the start of the text, or the kind of the last character.
Longer lookbehinds, and assertions in loops, where what follows is not yet known, are left to `simulate`.
"""

from __future__ import annotations

from functools import cache
from typing import TypeAlias

from structgen.constraints import ir
from structgen.constraints.ir import ranges
from structgen.constraints.ir.automata.budget import Budget
from structgen.constraints.ir.nodes import Node, alternation, sequence
from structgen.constraints.ir.ranges import SCALARS, Ranges
from structgen.constraints.syntax.regex.algebra import LookaheadAlgebra, ending_in, fewest, one_character
from structgen.constraints.syntax.regex.looks import END, START, Look
from structgen.constraints.syntax.regex.simulation import simulate

# All that can follow a place in the pattern: at the start of the text, and then after each kind of character.
Rest: TypeAlias = list[Node]

_MAX_KINDS = 8


class _NeedsAutomatonError(Exception):
    pass


def resolve(tree: Node, behind: list[Node], *, search: bool) -> Node:
    """The texts that `tree` matches whole, or with `search`, anywhere. The result holds no `Look`.

    `behind` holds the body of each lookbehind in `tree`, except that of `START`.
    """
    try:
        resolver = _Resolver(_kinds(behind))
        return resolver.search(tree) if search else resolver.rest(tree, resolver.always(ir.EMPTY))[0]
    except _NeedsAutomatonError:
        return simulate(ir.Sequence((ir.ANY_TEXT, tree, ir.ANY_TEXT)) if search else tree, Budget())


def _kinds(behind: list[Node]) -> list[Ranges]:
    """The sets of characters that the lookbehinds tell apart."""
    kinds = [SCALARS]
    for held in dict.fromkeys(map(one_character, dict.fromkeys(behind))):
        if held is None or len(kinds) > _MAX_KINDS:
            raise _NeedsAutomatonError
        halves = held, ranges.complement(held)
        kinds = [part for kind in kinds for half in halves if (part := ranges.intersect(kind, half))]
    return kinds


class _Resolver:
    def __init__(self, kinds: list[Ranges]) -> None:
        self._kinds = kinds
        self._algebra = LookaheadAlgebra()
        self._asserting: dict[Node, bool] = {}
        self._unions: dict[tuple[int, ...], ir.Chars] = {}
        self._ending_in = cache(ending_in)

    def always(self, node: Node) -> Rest:
        return [node] * (1 + len(self._kinds))

    def search(self, tree: Node) -> Node:
        if isinstance(tree, ir.Sequence) and tree.items[0] is START and tree.items[-1] is END:
            inner = tree.items[1:-1]  # Most patterns are of this form.
            if not any(map(self._asserts, inner)):
                return sequence(inner)
        rest = self.rest(self._trim(tree), self.always(ir.ANY_TEXT))
        if rest[1:].count(ir.NOTHING) == len(self._kinds):
            return rest[0]
        if _is_uniform(rest):
            return ir.ANY_TEXT if rest[0] is ir.ANY_TEXT else sequence((ir.ANY_TEXT, rest[0]))
        return self._plain([ir.ANY_TEXT], rest)[0]

    def rest(self, node: Node, after: Rest) -> Rest:
        """All that can follow the place before `node`, given all that can follow it."""
        if isinstance(node, Look):
            return self._look(node, after)
        if not self._asserts(node):
            return self._plain([node], after)
        match node:
            case ir.Sequence(items):
                end = len(items)
                for index in reversed(range(end)):
                    if self._asserts(items[index]):
                        after = self.rest(items[index], self._plain(list(items[index + 1 : end]), after))
                        end = index
                return self._plain(list(items[:end]), after)
            case ir.Alternation(options):
                return _either([self.rest(option, after) for option in options])
            case ir.Repeat(item, 0, 1):
                return _either([self.rest(item, after), after])
        raise _NeedsAutomatonError

    def _look(self, look: Look, after: Rest) -> Rest:
        if look is START:
            return [after[0], *[ir.NOTHING] * len(self._kinds)]
        if look.behind:
            held = one_character(look.body) or ()
            seen = [False, *(ranges.contains(held, kind[0][0]) for kind in self._kinds)]
            return [node if found != look.negated else ir.NOTHING for node, found in zip(after, seen, strict=True)]
        if look is END:
            return [ir.EMPTY if self._algebra.nullable(node) else ir.NOTHING for node in after]
        pairs = list(zip(after, self.rest(look.body, self.always(ir.ANY_TEXT)), strict=True))
        combine = self._algebra.without if look.negated else self._algebra.both
        combined = {pair: combine(*pair) for pair in set(pairs)}
        return [combined[pair] for pair in pairs]

    def _plain(self, items: list[Node], after: Rest) -> Rest:
        """As `rest`, for a run of `items` with no assertions. It uses up the list."""
        while items and not _is_uniform(after):
            last = items.pop()
            if isinstance(last, ir.Sequence):
                items += last.items
                continue
            read = alternation(
                sequence((self._ending_in(last, self._leading_to(node, after)), node))
                for node in dict.fromkeys(after[1:])
                if node is not ir.NOTHING
            )
            after = _either([self.always(read), after]) if self._algebra.nullable(last) else self.always(read)
        if not items:
            return after
        return self.always(self._before_any_text(items) if after[0] is ir.ANY_TEXT else sequence((*items, after[0])))

    def _leading_to(self, node: Node, after: Rest) -> ir.Chars:
        chosen = tuple(index for index, other in enumerate(after[1:]) if other is node)
        if chosen not in self._unions:
            self._unions[chosen] = ir.Chars(ranges.merge(span for index in chosen for span in self._kinds[index]))
        return self._unions[chosen]

    def _before_any_text(self, items: list[Node]) -> Node:
        """`items` and then any text, less what that makes pointless: `ab+c*` is `ab`."""
        while items:
            last = items.pop()
            if isinstance(last, ir.Sequence):
                items += last.items
            elif not self._algebra.nullable(last):
                return sequence((*items, fewest(last), ir.ANY_TEXT))
        return ir.ANY_TEXT

    def _trim(self, node: Node) -> Node:
        """`node`, less what is pointless after any text: `a*b+c` is `bc`."""
        items = node.items if isinstance(node, ir.Sequence) else (node,)
        for index, item in enumerate(items):
            if self._asserts(item):
                return sequence(items[index:]) if index else node
            if not self._algebra.nullable(item):
                return sequence((fewest(item), *items[index + 1 :]))
        return ir.EMPTY

    def _asserts(self, node: Node) -> bool:
        if isinstance(node, ir.Repeat):
            return self._asserts(node.item)
        if not isinstance(node, (ir.Sequence, ir.Alternation)):
            return isinstance(node, Look)
        if node not in self._asserting:
            parts = node.items if isinstance(node, ir.Sequence) else node.options
            self._asserting[node] = any(map(self._asserts, parts))
        return self._asserting[node]


def _is_uniform(rest: Rest) -> bool:
    return rest.count(rest[0]) == len(rest)


def _either(rests: list[Rest]) -> Rest:
    columns = list(zip(*rests, strict=True))
    joined = {column: alternation(column) for column in set(columns)}
    return [joined[column] for column in columns]
