"""Counts of any size. llama.cpp refuses a least above 2,000, and silently reads such a most as no bound at all."""

from __future__ import annotations

from structgen.constraints.ir.nodes import Node, Repeat, alternation, repeat, sequence
from structgen.errors import LimitError

MAX_COUNT = 2000
# No text is this long, so a most beyond it is as good as none.
_ENDLESS = 2**64
_BLOCK = 1000


def is_too_large(node: Node) -> bool:
    return isinstance(node, Repeat) and max(node.least, node.most or 0) > MAX_COUNT


def split_count(node: Repeat) -> Node:
    """The same repeat in blocks, whose own count may need splitting again. Each length matches in one way only."""
    item, least, most = node.item, node.least, node.most
    if least > _ENDLESS:
        raise LimitError("it repeats something more than 2**64 times")
    if most is not None and most > _ENDLESS:
        return repeat(item, least)
    block = repeat(item, _BLOCK, _BLOCK)
    if least:
        blocks, rest = divmod(least, _BLOCK)
        more = repeat(item, 0, None if most is None else most - least)
        return sequence([repeat(block, blocks, blocks), repeat(item, rest, rest), more])
    assert most is not None
    blocks, rest = divmod(most, _BLOCK)
    shorter = sequence([repeat(block, 0, blocks - 1), repeat(item, 0, _BLOCK - 1)])
    return alternation([shorter, sequence([repeat(block, blocks, blocks), repeat(item, 0, rest)])])
