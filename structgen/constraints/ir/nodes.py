"""The one grammar form. A grammar is a node, and recursion is a cycle through a `Rule`.

Nodes speak of Unicode scalar values, never of bytes or surrogates. They compare and hash by identity, and may be shared
freely, so a pass over a grammar memoises by node. A node is *regular* if it reaches no cycle, `Members` or `Tokens`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from structgen.constraints.ir.ranges import SCALARS, Ranges


@dataclass(frozen=True, slots=True, eq=False)
class Literal:
    text: str


@dataclass(frozen=True, slots=True, eq=False)
class Chars:
    """Any one character in `ranges`, which are as `ranges.normalise` returns them."""

    ranges: Ranges


@dataclass(frozen=True, slots=True, eq=False)
class Sequence:
    items: tuple[Node, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Alternation:
    options: tuple[Node, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Repeat:
    """`item`, from `least` to `most` times. `None` sets no upper bound."""

    item: Node
    least: int = 0
    most: int | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Intersection:
    """The texts that all of `items` match. There is at least one, and each is regular."""

    items: tuple[Node, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Difference:
    """The texts that `keep` matches and `drop` does not. Both are regular."""

    keep: Node
    drop: Node


@dataclass(frozen=True, slots=True, eq=False)
class Automaton:
    """A finite automaton that starts in state 0. `edges[state]` holds pairs of a label and the next state.

    A label is regular, does not match the empty text, and holds no `Intersection` or `Difference`.
    """

    edges: tuple[tuple[tuple[Node, int], ...], ...]
    accepting: frozenset[int]


@dataclass(frozen=True, slots=True, eq=False)
class Members:
    """A list joined by `separator` that holds each of `members` at most once, and `extra` any number of times.

    It holds the members whose indices are in `required`, and from `least` to `most` entries in all. If `ordered`,
    members keep their order and extras come last. No member or extra matches the empty text.
    """

    members: tuple[Node, ...]
    required: frozenset[int]
    extra: Node
    separator: Node
    ordered: bool
    least: int = 0
    most: int | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Tokens:
    """One whole token: any in `ids`, or the one spelled `text`. If `negated`, any other that does not end generation.

    A token that any such node names no longer matches as text anywhere in the grammar, as in llama.cpp.
    """

    ids: Ranges = ()
    text: str | None = None
    negated: bool = False


@dataclass(slots=True, eq=False)
class Rule:
    """A named node. `body` may be set after the rule is made, to close a cycle, and is then left alone.

    The name is a hint for readers. It may be any text, and need not be unique. A rule with a `binding` may have
    another body on each vocabulary, as `ir.binding` explains.
    """

    name: str
    body: Node = field(default_factory=lambda: NOTHING, repr=False)
    binding: Callable[[Any], Node | None] | None = field(default=None, repr=False, kw_only=True)


Node: TypeAlias = (
    Literal | Chars | Sequence | Alternation | Repeat | Intersection | Difference | Automaton | Members | Tokens | Rule
)

EMPTY = Literal("")
NOTHING: Alternation = Alternation(())
ANY_CHAR = Chars(SCALARS)
ANY_TEXT = Repeat(ANY_CHAR)


def sequence(items: Iterable[Node]) -> Node:
    """A `Sequence`, or something simpler that means the same."""
    kept = tuple(item for item in items if item is not EMPTY)
    if NOTHING in kept:
        return NOTHING
    return Sequence(kept) if len(kept) > 1 else kept[0] if kept else EMPTY


def alternation(options: Iterable[Node]) -> Node:
    """A `Alternation`, or something simpler that means the same."""
    kept = tuple(dict.fromkeys(option for option in options if option is not NOTHING))
    return Alternation(kept) if len(kept) > 1 else kept[0] if kept else NOTHING


def repeat(item: Node, least: int = 0, most: int | None = None) -> Node:
    """A `Repeat`, or something simpler that means the same."""
    if most is not None and most < least:
        return NOTHING
    if item is NOTHING:
        return NOTHING if least else EMPTY
    if item is EMPTY or most == 0:
        return EMPTY
    return item if least == most == 1 else Repeat(item, least, most)


def optional(item: Node) -> Node:
    return repeat(item, 0, 1)


def children(node: Node) -> tuple[Node, ...]:
    match node:
        case Sequence(items) | Alternation(items) | Intersection(items):
            return items
        case Repeat(item) | Rule(_, item):
            return (item,)
        case Difference(keep, drop):
            return keep, drop
        case Automaton(edges):
            return tuple(label for state in edges for label, _ in state)
        case Members(members, _, extra, separator):
            return *members, extra, separator
    return ()


def walk(root: Node) -> Iterator[Node]:
    """Each node that `root` reaches, once, after its children except where a cycle forbids it. Uses no recursion."""
    seen = {root}
    stack = [(root, iter(children(root)))]
    while stack:
        for child in stack[-1][1]:
            if child not in seen:
                seen.add(child)
                stack.append((child, iter(children(child))))
                break
        else:
            yield stack.pop()[0]
