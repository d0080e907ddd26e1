"""JSON's fixed words, and its brackets, commas and colons with the white space that a style allows around it."""

from __future__ import annotations

from typing import NamedTuple

from structgen.constraints import ir
from structgen.constraints.ir import Node, optional, ranges, sequence
from structgen.constraints.schema.options import Whitespace

CONSTANTS = {True: ir.Literal("true"), False: ir.Literal("false"), None: ir.Literal("null")}
_MOST_INDENT = 40


class Punctuation(NamedTuple):
    open_object: Node
    close_object: Node
    open_array: Node
    close_array: Node
    comma: Node
    colon: Node
    margin: Node = ir.EMPTY
    """What may stand before and after the whole value."""


def _style(inside: Node, before: Node, after_comma: Node, after_colon: Node, margin: Node = ir.EMPTY) -> Punctuation:
    # Each mark is a rule that takes in its white space, so that the kernel reads it as one terminal.
    def mark(name: str, left: Node, text: str, right: Node) -> Node:
        return ir.Rule(name, sequence((left, ir.Literal(text), right)))

    return Punctuation(
        mark("open-object", ir.EMPTY, "{", inside),
        mark("close-object", inside, "}", ir.EMPTY),
        mark("open-array", ir.EMPTY, "[", inside),
        mark("close-array", inside, "]", ir.EMPTY),
        mark("comma", before, ",", after_comma),
        mark("colon", before, ":", after_colon),
        margin,
    )


def spaced_by(gap: Node) -> Punctuation:
    """The style that allows `gap` wherever JSON allows white space within a value."""
    return _style(gap, gap, gap, gap)


def _fixed(comma: str, colon: str) -> Punctuation:
    return Punctuation(*map(ir.Literal, ("{", "}", "[", "]", comma, colon)))


_SPACE = ir.Literal(" ")
_NEWLINE = ir.Sequence((ir.Literal("\n"), ir.Repeat(ir.Chars(ranges.of(" \t")), 0, _MOST_INDENT)))
_GAP = ir.Rule("gap", optional(ir.Alternation((_SPACE, _NEWLINE))))
_ANY = ir.Repeat(ir.Rule("space", ir.Chars(ranges.of(" \t\n\r"))))

STYLES: dict[Whitespace, Punctuation] = {
    "compact": _fixed(",", ":"),
    "spaced": _fixed(", ", ": "),
    "flexible": _style(_GAP, ir.EMPTY, _GAP, optional(_SPACE)),
    "any": _style(_ANY, _ANY, _ANY, _ANY, ir.Rule("margin", _ANY)),
}
