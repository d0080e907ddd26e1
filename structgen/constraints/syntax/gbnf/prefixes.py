"""Left-factoring. llama.cpp reads a prefix once for each alternative that has it, so nested ones multiply its work."""

from __future__ import annotations

from collections import defaultdict

from structgen.constraints.ir.nodes import Alternation, Literal, Node, Sequence, alternation, sequence

# A list of words reads better whole, so only one longer than this is cut between its letters.
_MAX_WHOLE_WORDS = 64


def factor(node: Alternation) -> Node:
    """`node` with its options joined wherever they start alike, or `node` itself if none do."""
    by_letter = len(node.options) > _MAX_WHOLE_WORDS
    groups: defaultdict[Node | str, list[Node]] = defaultdict(list)
    for option in node.options:
        head = _opened(option)[0]
        groups[head if not isinstance(head, Literal) else head.text[:1] if by_letter else head.text].append(option)
    if len(groups) == len(node.options):
        return node
    return alternation(_joined(group) if len(group) > 1 else group[0] for group in groups.values())


def _opened(option: Node) -> list[Node]:
    """The items of `option`, of which the first is no sequence."""
    backwards = [option]
    while isinstance(first := backwards[-1], Sequence):
        backwards[-1:] = reversed(first.items)
    return backwards[::-1]


def _shared_start(texts: list[str]) -> str:
    first, last = min(texts), max(texts)
    return next((first[:index] for index, char in enumerate(first) if char != last[index]), first)


def _joined(options: list[Node]) -> Node:
    rows = [_opened(option) for option in options]
    texts = [row[0].text for row in rows if isinstance(row[0], Literal)]
    if len(set(texts)) > 1:
        prefix = _shared_start(texts)
        rests = [
            [Literal(text[len(prefix) :])] * (text != prefix) + row[1:] for text, row in zip(texts, rows, strict=True)
        ]
        return sequence([Literal(prefix), alternation(map(sequence, rests))])
    shared = 1
    while all(shared < len(row) and row[shared] is rows[0][shared] for row in rows):
        shared += 1
    return sequence([*rows[0][:shared], alternation(sequence(row[shared:]) for row in rows)])
