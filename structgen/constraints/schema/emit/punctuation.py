"""JSON's fixed words, and its brackets, commas and colons with the white space that a style allows around it."""

from __future__ import annotations

from typing import NamedTuple

from structgen.constraints.ir import (
    EMPTY,
    Alternation,
    Chars,
    Literal,
    Node,
    Repeat,
    Rule,
    Sequence,
    optional,
    ranges,
    sequence,
)
from structgen.constraints.schema.options import Whitespace

CONSTANTS = {True: Literal("true"), False: Literal("false"), None: Literal("null")}
_MOST_INDENT = 40


class Punctuation(NamedTuple):
    open_object: Node
    close_object: Node
    open_array: Node
    close_array: Node
    comma: Node
    colon: Node
    margin: Node = EMPTY
    """What may stand before and after the whole value."""


def _style(inside: Node, before: Node, after_comma: Node, after_colon: Node, margin: Node = EMPTY) -> Punctuation:
    # Each mark is a rule that takes in its white space, so that the kernel reads it as one terminal.
    def mark(name: str, left: Node, text: str, right: Node) -> Node:
        return Rule(name, sequence((left, Literal(text), right)))

    return Punctuation(
        mark("open-object", EMPTY, "{", inside),
        mark("close-object", inside, "}", EMPTY),
        mark("open-array", EMPTY, "[", inside),
        mark("close-array", inside, "]", EMPTY),
        mark("comma", before, ",", after_comma),
        mark("colon", before, ":", after_colon),
        margin,
    )


def _fixed(comma: str, colon: str) -> Punctuation:
    return Punctuation(*map(Literal, ("{", "}", "[", "]", comma, colon)))


_SPACE = Literal(" ")
_NEWLINE = Sequence((Literal("\n"), Repeat(Chars(ranges.of(" \t")), 0, _MOST_INDENT)))
_GAP = Rule("gap", optional(Alternation((_SPACE, _NEWLINE))))
_ANY = Repeat(Rule("space", Chars(ranges.of(" \t\n\r"))))

STYLES: dict[Whitespace, Punctuation] = {
    "compact": _fixed(",", ":"),
    "spaced": _fixed(", ", ": "),
    "flexible": _style(_GAP, EMPTY, _GAP, optional(_SPACE)),
    "any": _style(_ANY, _ANY, _ANY, _ANY, Rule("margin", _ANY)),
}
