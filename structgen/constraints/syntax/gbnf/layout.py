"""Decide which nodes get a rule of their own, and what each is called."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from structgen.constraints.ir.nodes import Alternation, Chars, Literal, Node, Repeat, Rule, Sequence, Tokens, children
from structgen.constraints.ir.recursion import Recursion, memoised
from structgen.constraints.syntax.gbnf.counts import MAX_COUNT
from structgen.constraints.syntax.gbnf.terminals import spell_class

# A node that is used more than once is written out each time only while it is no wider than this.
_SHARED_WIDTH = 16
# A part of a rule that is wider than this moves to a rule of its own, which also bounds the nesting in every rule.
_PART_WIDTH = 100
_NAME_WIDTH = 10
_MAX_NAME_LENGTH = 60


class _Size(NamedTuple):
    width: int
    # At least as many as the symbols that llama.cpp creates while reading this. It multiplies them by any count around.
    symbols: int


def needs_group(parent: Node, child: Node) -> bool:
    """Whether `child` goes in parentheses, if it has no name."""
    if isinstance(parent, Repeat):
        return isinstance(child, Sequence | Alternation | Repeat)
    return isinstance(parent, Sequence) and isinstance(child, Alternation)


def name_rules(roots: list[Rule]) -> dict[Node, str]:
    """The nodes that are written as rules, in reading order, with their names."""
    owners = _owners(roots)
    separate = _separate(owners)
    names: dict[Node, str] = {}
    taken: set[str] = set()
    numbers: Counter[str] = Counter()

    def claim(node: Node, owner: Rule) -> None:
        name = stem = re.sub("[^A-Za-z0-9]+", "-", owner.name)[:_MAX_NAME_LENGTH].strip("-") or "rule"
        while name in taken:
            numbers[stem] += 1
            name = f"{stem}-{numbers[stem]}"
        taken.add(name)
        names[node] = name

    # Rules that came with a name have the first pick.
    for node, owner in owners.items():
        if node is owner:
            claim(node, owner)
    for node, owner in owners.items():
        if node in separate and node is not owner:
            claim(node, owner)
    return {node: names[node] for node in owners if node in names}


def _owners(roots: list[Rule]) -> dict[Node, Rule]:
    """Every node, in reading order, with the first named rule that holds it."""
    owners: dict[Node, Rule] = {}
    rules = roots[::-1]
    while rules:
        owner = rules.pop()
        stack: list[Node] = [owner]
        mentioned = []
        while stack:
            node = stack.pop()
            if node in owners:
                continue
            if isinstance(node, Rule) and node.name and node is not owner:
                mentioned.append(node)
                continue
            owners[node] = owner
            stack += reversed(children(node))
        rules += reversed(mentioned)
    return owners


def _separate(nodes: dict[Node, Rule]) -> set[Node]:
    uses = Counter(child for node in nodes for child in children(node))
    separate: set[Node] = {node for node in nodes if isinstance(node, Rule)}
    reference = _Size(_NAME_WIDTH, 1)

    def size(node: Node) -> Recursion[Node, _Size]:
        match node:
            case Rule():
                return reference
            case Literal(text):
                return _Size(len(text) + 2, 0)
            case Chars(ranges):
                return _Size(len(spell_class(ranges)), 0)
            case Tokens(ids, text):
                return _Size(len(text or "") + 4 * len(ids), 0)
        times = (node.most or node.least or 1) if isinstance(node, Repeat) else 1
        steps = (1 if node.most is None else node.most - node.least) if isinstance(node, Repeat) else 0
        width, symbols = 2, steps
        for child, inner in zip(children(node), (yield children(node)), strict=True):
            grouped = needs_group(node, child)
            too_wide = inner.width > (_SHARED_WIDTH if uses[child] > 1 else _PART_WIDTH)
            if too_wide or (grouped and isinstance(node, Repeat) and (inner.symbols + 1) * times > MAX_COUNT):
                separate.add(child)
                inner = reference
            width += inner.width + 1
            symbols += inner.symbols + grouped
        return _Size(width, symbols)

    measure = memoised(size)
    for node in nodes:
        if isinstance(node, Rule) and measure(node.body).width > _SHARED_WIDTH and uses[node.body] > 1:
            separate.add(node.body)
    return separate
