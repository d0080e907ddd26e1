"""Assertions. Every anchor is written as a lookaround, so later stages know only one kind."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from structgen.constraints.ir.nodes import ANY_CHAR, Alternation, Chars, Literal, Node, Repeat, Rule, Sequence
from structgen.constraints.ir.ranges import Ranges, complement


@dataclass(slots=True, eq=False)
class Look(Rule):
    """Matches the empty text where `body` matches ahead or `behind`, or if `negated`, where it does not.

    It stands among ordinary nodes while a pattern is read, and never leaves this package.
    """

    behind: bool = False
    negated: bool = False


START = Look("start", ANY_CHAR, behind=True, negated=True)
END = Look("end", ANY_CHAR, negated=True)
END_OR_LAST_NEWLINE = Look("end", Sequence((Repeat(Literal("\n"), 0, 1), END)))


@cache
def line_edge(breaks: Ranges, *, behind: bool) -> Node:
    return Look("line", Chars(complement(breaks)), behind, negated=True)


@cache
def word_boundary(present: Ranges, absent: Ranges, *, negated: bool) -> Node:
    r"""`\b`, or `\B`. A side is in a word if its character is in `present`, and outside if it is not in `absent`."""
    inside_before, inside_after = (Look("word", Chars(present), behind) for behind in (True, False))
    outside_before, outside_after = (Look("gap", Chars(absent), behind, negated=True) for behind in (True, False))
    if negated:
        return Alternation((Sequence((inside_before, inside_after)), Sequence((outside_before, outside_after))))
    return Alternation((Sequence((inside_before, outside_after)), Sequence((outside_before, inside_after))))


# Before Python 3.14, `\B` fails in the empty text.
NOT_IN_EMPTY_TEXT = Look("text", Sequence((START, END)), negated=True)
