"""Character classes as nodes. One such as `[\\w-]` has hundreds of ranges, so equal classes share a node."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache

from structgen.constraints.ir.nodes import NOTHING, Chars, Literal, Node
from structgen.constraints.ir.ranges import Ranges, complement, merge, normalise

MAX_RANGES = 500_000

# A class with no escapes or operators means the same in every dialect.
PLAIN_CLASS = re.compile(r"\[\^?+(?:(?!&&|--|~~)[^\\\[\]]){1,100}\]")
_SPAN = re.compile(r"(.)(?:-(.))?", re.DOTALL)


@dataclass(slots=True)
class Classes:
    """The different classes of one pattern, or of all the patterns of a grammar, and how many ranges they have."""

    nodes: dict[Hashable, Node] = field(default_factory=dict)
    ranges: int = 0


@lru_cache(maxsize=1024)
def plain_class(spelling: str) -> Node | None:
    """The node of a `PLAIN_CLASS`, or None if a range is reversed."""
    negated = spelling[1] == "^"
    spans = [(ord(low), ord(high or low)) for low, high in _SPAN.findall(spelling[1 + negated : -1])]
    if any(high < low for low, high in spans):
        return None
    return any_of(complement(merge(spans)) if negated else normalise(spans))


def any_of(ranges: Ranges) -> Node:
    if len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
        return Literal(chr(ranges[0][0]))
    return Chars(ranges) if ranges else NOTHING
