"""A grammar that lets an array's items repeat, for a writer that can drop the repeats afterwards.

A model that is refused a repeat does not end the list. It makes the item differ, so `[3, 7, 3]` becomes `[3, 7, 34]`.
"""

from __future__ import annotations

from functools import lru_cache

from structgen.constraints.grammar import Grammar, from_node, program_of, root_of
from structgen.constraints.ir import Distinct, Node
from structgen.constraints.ir.binding import is_bindable
from structgen.constraints.ir.rewrite import rewrite
from structgen.constraints.schema.reading import Unenforced

_KEYWORD = "uniqueItems"


def with_repeats(grammar: Grammar) -> Grammar:
    """`grammar` itself if its masks keep no array's items apart."""
    # A copy would lose the rules by which control tokens spell a structural tag's markers.
    return _loosened(grammar) if program_of(grammar).has_distinct and not is_bindable(root_of(grammar)) else grammar


@lru_cache(maxsize=64)
def _loosened(grammar: Grammar) -> Grammar:
    left: dict[str, Unenforced] = {}

    def unmarked(node: Node, _: str) -> Node:
        if not (isinstance(node, Distinct) and node.pointer.endswith(_KEYWORD)):
            return node
        left[node.pointer] = Unenforced(pointer=node.pointer, keyword=_KEYWORD, reason="repeats are dropped afterwards")
        return node.mark

    root = rewrite(root_of(grammar), unmarked)
    return from_node(root, like=grammar, unenforced=tuple(left.values())) if left else grammar
