"""The one grammar form. A grammar is a node, and recursion is a cycle through a `Rule`.

Nodes speak of Unicode scalar values, never of bytes or surrogates. They compare and hash by identity, and may be shared
freely, so a pass over a grammar memoises by node. A node is *regular* if it reaches no cycle, `Members`, `Distinct` or
`Tokens`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar, dataclass_transform

from structgen.constraints.ir.ranges import SCALARS, Ranges

T = TypeVar("T")


@dataclass_transform(eq_default=False, frozen_default=True)
def _node(cls: type[T]) -> type[T]:
    """A dataclass that only the type checker freezes. One that is frozen at run time takes twice as long to make."""
    return dataclass(slots=True, eq=False)(cls)


@_node
class Literal:
    text: str


@_node
class Chars:
    """Any one character in `ranges`, which are as `ranges.normalise` returns them."""

    ranges: Ranges


@_node
class Sequence:
    items: tuple[Node, ...]


@_node
class Alternation:
    options: tuple[Node, ...]


@_node
class Repeat:
    """`item`, from `least` to `most` times. `None` sets no upper bound."""

    item: Node
    least: int = 0
    most: int | None = None


@_node
class Intersection:
    """The texts that all of `items` match. There is at least one, and each is regular."""

    items: tuple[Node, ...]


@_node
class Difference:
    """The texts that `keep` matches and `drop` does not. Both are regular."""

    keep: Node
    drop: Node


@_node
class Automaton:
    """A finite automaton that starts in state 0. `edges[state]` holds pairs of a label and the next state.

    A label is regular, does not match the empty text, and holds no `Intersection` or `Difference`.
    """

    edges: tuple[tuple[tuple[Node, int], ...], ...]
    accepting: frozenset[int]


@_node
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


@_node
class Distinct:
    """A bracket or a comma of a JSON list whose entries must differ. `mark` is regular, and may take in white space.

    An array has one for each bracket and comma, and an object for its opening brace. No object within either repeats a
    key. All readings of a text must agree on where its JSON strings are. `pointer` locates the keyword that asks for
    this, if validation will insist on it. If `is_strict`, an export may not leave it out.
    """

    mark: Node
    pointer: str = ""
    is_strict: bool = False


@_node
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
    Literal
    | Chars
    | Sequence
    | Alternation
    | Repeat
    | Intersection
    | Difference
    | Automaton
    | Members
    | Distinct
    | Tokens
    | Rule
)

EMPTY = Literal("")
NOTHING: Alternation = Alternation(())
ANY_CHAR = Chars(SCALARS)
ANY_TEXT = Repeat(ANY_CHAR)


def sequence(items: Iterable[Node]) -> Node:
    """A `Sequence`, or something simpler that means the same."""
    kept = tuple(items)
    if EMPTY in kept:
        kept = tuple([item for item in kept if item is not EMPTY])
    if NOTHING in kept:
        return NOTHING
    return Sequence(kept) if len(kept) > 1 else kept[0] if kept else EMPTY


def alternation(options: Iterable[Node]) -> Node:
    """A `Alternation`, or something simpler that means the same."""
    distinct = dict.fromkeys(options)
    distinct.pop(NOTHING, None)
    kept = tuple(distinct)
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
        case Literal() | Chars():
            return ()
        case Sequence() | Intersection():
            return node.items
        case Alternation():
            return node.options
        case Repeat():
            return (node.item,)
        case Rule():
            return (node.body,)
        case Distinct():
            return (node.mark,)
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
