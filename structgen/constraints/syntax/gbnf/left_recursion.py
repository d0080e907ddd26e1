"""Remove every way to come back to a rule without reading a character. llama.cpp refuses those, or hangs on them."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from itertools import groupby

from structgen.constraints import ir
from structgen.constraints.ir.analysis import cycles, leading, nullable
from structgen.constraints.ir.nodes import Node, alternation, repeat, sequence, walk
from structgen.constraints.ir.recursion import Recursion, memoised
from structgen.constraints.ir.rewrite import rewrite
from structgen.errors import ExportError

# Rules that are left-recursive through each other take a new rule for each pair of them.
MAX_CYCLE_RULES = 100

# The non-empty texts of a node: for each rule of a cycle that they can start with, what follows it.
# Those that start with none of them are under None.
_Split = dict[ir.Rule | None, Node]


def remove_left_recursion(root: Node) -> Node:
    """The same language, with no left recursion and no repeat of the empty text. This changes the rules of `root`."""
    nullables = nullable(root)
    if found := list(cycles(walk(root), partial(leading, nullables=nullables))):
        emptiness = _Emptiness(nullables)
        transforms = [_LeftCorners(cycle, emptiness) for cycle in found]
        # Taking the empty text out of a node follows its leading children, so it must wait until they hold no cycle.
        for transform in transforms:
            transform.rewrite_rules()
        for transform in transforms:
            transform.write_continuations()
        nullables = nullable(root)
    if not any(isinstance(node, ir.Repeat) and node.item in nullables for node in nullables):
        return root

    nonempty = _Emptiness(nullables).nonempty

    def without_empty_steps(node: Node, _: str) -> Node:
        if isinstance(node, ir.Repeat) and node.item in nullables:
            return node.item if node.most == 1 else repeat(nonempty(node.item), 0, node.most)
        return node

    return rewrite(root, without_empty_steps)


class _Emptiness:
    """Answers for the nodes of a grammar, and for new ones built from them. A new rule counts as never empty."""

    def __init__(self, nullables: set[Node]) -> None:
        self.nullables = nullables
        self.is_nullable = memoised(self._is_nullable)
        self.nonempty = memoised(self._nonempty)

    def _is_nullable(self, node: Node) -> Recursion[Node, bool]:
        match node:
            case ir.Sequence(items):
                return all((yield items))
            case ir.Alternation(options):
                return any((yield options))
            case ir.Repeat(item, least):
                return least == 0 or (yield [item])[0]
        return node is ir.EMPTY or node in self.nullables

    def _nonempty(self, node: Node) -> Recursion[Node, Node]:
        if not self.is_nullable(node):
            return node
        match node:
            case ir.Sequence(items):
                # Halving keeps the result shallow, however many optional items there are.
                left, right = sequence(items[: len(items) // 2]), sequence(items[len(items) // 2 :])
                in_left, in_right = yield left, right
                return alternation([sequence([in_left, right]), in_right])
            case ir.Alternation(options):
                return alternation((yield options))
            case ir.Repeat(item, _, most):
                return repeat((yield [item])[0], 1, most)
            case ir.Rule(name, body):
                return ir.Rule(name and f"{name}-nonempty", (yield [body])[0])
        return ir.NOTHING


class _LeftCorners:
    """The left-corner transform of one cycle: read a base case first, then climb through the rules that it starts.

    For a single rule, `a ::= a tail | base` becomes `a ::= base tail*`.
    """

    def __init__(self, cycle: list[Node], emptiness: _Emptiness) -> None:
        self.cycle = set(cycle)
        self.rules = [node for node in cycle if isinstance(node, ir.Rule)]
        self.emptiness = emptiness
        if len(self.rules) > MAX_CYCLE_RULES:
            raise ExportError(
                f"the rule {self.rules[0].name} cannot be written as GBNF: it is left-recursive through "
                f"{len(self.rules)} rules, and the limit is {MAX_CYCLE_RULES}"
            )
        self.splits: dict[ir.Rule, _Split] = {}
        # What remains of a goal once a corner has been read.
        self.continuations = {(goal, corner): ir.Rule("") for goal in self.rules for corner in self.rules}

    def rewrite_rules(self) -> None:
        split = memoised(self.split)
        self.splits = {rule: split(rule.body) for rule in self.rules}
        for goal in self.rules:
            starts = alternation(
                sequence([parts.get(None, ir.NOTHING), self.continuations[goal, corner]])
                for corner, parts in self.splits.items()
            )
            goal.body = alternation([ir.Rule("", starts), ir.EMPTY if self.emptiness.is_nullable(goal) else ir.NOTHING])

    def write_continuations(self) -> None:
        for corner in self.rules:
            same = self.completed_with(corner)
            steps = {
                rule: alternation(self.emptiness.nonempty(parts[start]) for start in same if start in parts)
                for rule, parts in self.splits.items()
            }
            loop = repeat(steps.pop(corner))
            for goal in self.rules:
                onward = [
                    sequence([step, self.continuations[goal, rule]])
                    for rule, step in steps.items()
                    if step is not ir.NOTHING
                ]
                ends = alternation([*onward, ir.EMPTY if goal in same else ir.NOTHING])
                self.continuations[goal, corner].body = sequence([loop, ends])

    def completed_with(self, corner: ir.Rule) -> list[ir.Rule]:
        """The rules that are complete as soon as `corner` is, since what follows it there may be empty."""
        found = [corner]
        for start in found:
            found += [
                rule
                for rule, parts in self.splits.items()
                if start in parts and rule not in found and self.emptiness.is_nullable(parts[start])
            ]
        return found

    def split(self, node: Node) -> Recursion[Node, _Split]:
        if node not in self.cycle:
            return {None: self.emptiness.nonempty(node)}
        starts: list[tuple[Node, Node]] = []
        match node:
            case ir.Rule():
                return {node: ir.EMPTY}
            case ir.Alternation(options):
                starts = [(option, ir.EMPTY) for option in options]
            case ir.Repeat(item, least, most):
                starts = [(item, repeat(item, max(least - 1, 0), None if most is None else most - 1))]
            case ir.Sequence():
                starts = self.starts_of(node)
        options_after = defaultdict(list)
        for parts, (_, rest) in zip((yield [first for first, _ in starts]), starts, strict=True):
            for corner, part in parts.items():
                options_after[corner].append(sequence([part, rest]))
        return {corner: alternation(options) for corner, options in options_after.items()}

    def starts_of(self, node: ir.Sequence) -> list[tuple[Node, Node]]:
        """Each part that can read the first character, with what follows it. Those rests share their ends."""
        firsts = leading(node, self.emptiness.nullables)
        # Neighbours outside the cycle go together, since one start serves them all.
        parts: list[Node] = []
        for inside, run in groupby(firsts, self.cycle.__contains__):
            neighbours = list(run)
            parts += neighbours if inside else [sequence(neighbours)]
        starts, rest = [], sequence(node.items[len(firsts) :])
        for part in reversed(parts):
            starts.append((part, rest))
            rest = sequence([part, rest])
        return starts[::-1]
