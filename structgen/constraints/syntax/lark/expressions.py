"""The operators that rules and terminals share."""

from __future__ import annotations

from structgen.constraints.ir.nodes import Node, alternation, optional, repeat, sequence
from structgen.constraints.syntax.lark.definitions import LarkFile, Syntax, tokens
from structgen.constraints.syntax.notation import OPERATORS
from structgen.constraints.syntax.regex.parser import MAX_COUNT


def combine(source: LarkFile, tree: Syntax, parts: list[Node]) -> Node:
    """The node of a choice, a sequence, a `[...]` or a repeat, given the nodes of its parts."""
    match tree.data:
        case "choice":
            return alternation(parts)
        case "maybe":
            return optional(parts[0])
        case "repeat":
            return repeat(parts[0], *_counts(source, tree))
    return sequence(parts)


def _counts(source: LarkFile, tree: Syntax) -> tuple[int, int | None]:
    numbers = tokens(tree)
    if numbers[0] in OPERATORS:
        return OPERATORS[numbers[0]]
    for number in numbers:
        if len(number) > 20 or not 0 <= int(number) <= MAX_COUNT:
            raise source.error(f"a count must be from 0 to {MAX_COUNT:,}", number)
    least, most = int(numbers[0]), int(numbers[-1])
    if most < least:
        raise source.error(f"the counts are reversed: {least} is more than {most}", numbers[0])
    return least, most
