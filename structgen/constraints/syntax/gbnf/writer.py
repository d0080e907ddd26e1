"""`to_gbnf` writes text that stock llama.cpp loads, and that allows what a model may write here.

- With `property_order="any"`, more than 8 keys still come in their declared order.
- `uniqueItems` can be exported only over an enum or a range of at most 4,096 values. With `strict=False`, any other is
  left out, as is all that `unenforced` lists, so validate what llama.cpp returns.
- A long `maxLength` beside a `format` or a `pattern` can need rules for each length, and may raise `ExportError`. Bound
  the pattern's own repeats instead.

Whatever the grammar says, llama.cpp never matches U+0000, accepts some malformed UTF-8, and lets a control token match
as its text.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from structgen.constraints import ir
from structgen.constraints.ir.automata import determinise
from structgen.constraints.ir.nodes import Node, alternation, children, walk
from structgen.constraints.ir.rewrite import rewrite, simplify
from structgen.constraints.syntax.gbnf.counts import is_too_large, split_count
from structgen.constraints.syntax.gbnf.layout import name_rules, needs_group
from structgen.constraints.syntax.gbnf.left_recursion import remove_left_recursion
from structgen.constraints.syntax.gbnf.loader import FENCE, fenced_rules
from structgen.constraints.syntax.gbnf.members import MembersExpansion
from structgen.constraints.syntax.gbnf.prefixes import factor
from structgen.constraints.syntax.gbnf.states import expand_automaton
from structgen.constraints.syntax.gbnf.terminals import can_spell, spell_class, spell_literal, spell_tokens
from structgen.constraints.syntax.notation import OPERATORS
from structgen.errors import ExportError, LimitError, Option, UnenforceableError

MAX_STATES = 100_000

_LINE_WIDTH = 120
_OPERATORS = {counts: operator for operator, counts in OPERATORS.items()}

NO_DISTINCT = "GBNF cannot keep these entries from repeating"


class _LostKeyword(UnenforceableError, ExportError):
    """A keyword of a strict schema that masks enforce, and an export would not."""


def write_gbnf(root: Node) -> str:
    """GBNF whose rule `root` matches what `root` does. Raises `ExportError` if llama.cpp could not load it."""
    pruned = simplify(root)
    plain = simplify(rewrite(pruned, partial(_expand, _determinised(pruned))))
    if plain is ir.NOTHING:
        raise ExportError("the grammar matches nothing, which GBNF cannot express")
    plain = remove_left_recursion(plain)
    plain = simplify(rewrite(plain, lambda node, _: factor(node) if isinstance(node, ir.Alternation) else node))
    if any(map(is_too_large, walk(plain))):
        plain = rewrite(plain, _split_counts)

    start = plain if isinstance(plain, ir.Rule) and plain.name == "root" else ir.Rule("root", plain)
    # A token that a grammar names anywhere stops matching as text, so those on dead branches must still be named.
    tokens, kept = _tokens(root), _tokens(start)
    unused = alternation(node for spelling, node in tokens.items() if spelling not in kept)
    names = name_rules([start] if unused is ir.NOTHING else [start, ir.Rule("never-as-text", unused)])
    return _Printer(names, fenced_rules(start, names), list(tokens.values())).grammar()


def left_out(root: Node) -> list[str]:
    """The JSON Pointers of the keywords that masks enforce, and GBNF cannot."""
    return sorted({node.pointer for node in walk(root) if isinstance(node, ir.Distinct) and node.pointer})


@contextmanager
def _blaming(rule: str) -> Iterator[None]:
    try:
        yield
    except LimitError as error:
        raise ExportError(f"the rule {rule} cannot be written as GBNF: {error}") from error


def _determinised(root: Node) -> dict[Node, ir.Automaton]:
    """An automaton for each outermost intersection and difference, and the same one for equal languages.

    They are all built before any is expanded, which takes far longer, so that a refusal comes early.
    """
    automata: dict[Node, ir.Automaton] = {}
    by_table: dict[object, ir.Automaton] = {}
    states = 0
    stack, seen = [(root, "root")], set()
    while stack:
        node, rule = stack.pop()
        if node in seen:
            continue
        seen.add(node)
        if not isinstance(node, ir.Intersection | ir.Difference):
            stack += [(child, node.name or rule if isinstance(node, ir.Rule) else rule) for child in children(node)]
            continue
        with _blaming(rule):
            automaton = determinise(node)
            if (states := states + len(automaton.edges)) > MAX_STATES:
                raise LimitError(f"with it, the grammar's automata have more than {MAX_STATES:,} states")
        automata[node] = by_table.setdefault(_table(automaton), automaton)
    return automata


def _table(dfa: ir.Automaton) -> object:
    rows = (tuple((label.ranges, target) for label, target in row if isinstance(label, ir.Chars)) for row in dfa.edges)
    return tuple(rows), dfa.accepting


def _expand(automata: dict[Node, ir.Automaton], node: Node, rule: str) -> Node:
    """What GBNF has no form for, in terms of what it has."""
    match node:
        case ir.Intersection() | ir.Difference():
            return automata[node]
        case ir.Automaton():
            return expand_automaton(node)
        case ir.Members():
            with _blaming(rule):
                return MembersExpansion(node).expand()
        case ir.Distinct(mark, pointer, is_strict):
            if is_strict:
                way_out = "\nPass ", Option("strict", False), " to leave it to validation."
                raise _LostKeyword(f"{NO_DISTINCT}.", pointer, *way_out)
            return mark
        case ir.Tokens(_, text) if not can_spell(node):
            raise ExportError(f"the rule {rule} cannot be written as GBNF: a token needs ids or <text>, not {text!r}")
    return node


def _split_counts(node: Node, rule: str) -> Node:
    if isinstance(node, ir.Repeat) and is_too_large(node):
        with _blaming(rule):
            return split_count(node)
    return node


def _tokens(root: Node) -> dict[str, ir.Tokens]:
    return {spell_tokens(node): node for node in walk(root) if isinstance(node, ir.Tokens) and can_spell(node)}


class _Printer:
    """Recurses only within one rule, whose nesting the layout bounds."""

    def __init__(self, names: dict[Node, str], fenced: set[Node], tokens: list[ir.Tokens]) -> None:
        self.names = names
        self.fenced = fenced
        self.first_ids = Counter(node.ids[0][0] if node.ids else None for node in tokens)

    def grammar(self) -> str:
        return "".join(self.rule(node, name) for node, name in self.names.items())

    def rule(self, node: Node, name: str) -> str:
        options = self.options(node.body) if isinstance(node, ir.Rule) else self.own_options(node)
        if node in self.fenced:
            options = [f"{FENCE} ({' | '.join(options)})"]
        line = f"{name} ::= {' | '.join(options)}"
        if len(line) > _LINE_WIDTH and len(options) > 1:
            line = f"{name} ::=\n  " + " |\n  ".join(options)
        return line + "\n"

    def options(self, node: Node) -> list[str]:
        return [self.names[node]] if node in self.names else self.own_options(node)

    def own_options(self, node: Node) -> list[str]:
        if isinstance(node, ir.Alternation):
            return [text for option in node.options for text in self.options(option)]
        return [" ".join(self.own_items(node))]

    def items(self, parent: Node, node: Node) -> list[str]:
        if node in self.names:
            return [self.names[node]]
        return [f"({' | '.join(self.own_options(node))})"] if needs_group(parent, node) else self.own_items(node)

    def own_items(self, node: Node) -> list[str]:
        match node:
            case ir.Literal(text):
                return [spell_literal(text)]
            case ir.Chars(ranges):
                return [spell_class(ranges)]
            case ir.Tokens():
                return [self.tokens(node)]
            case ir.Repeat(item, least, most):
                counts = f"{{{least}}}" if least == most else f"{{{least},{most or ''}}}"
                return [self.items(node, item)[0] + _OPERATORS.get((least, most), counts)]
        assert isinstance(node, ir.Sequence)
        joined: list[str] = []
        for text in (text for item in node.items for text in self.items(node, item)):
            # Only a bare literal ends in a quote.
            if joined and joined[-1].endswith('"') and text.endswith('"'):
                joined[-1] = joined[-1][:-1] + text[1:]
            else:
                joined.append(text)
        return joined

    def tokens(self, node: ir.Tokens) -> str:
        # llama.cpp factors a shared first id out of four or more alternatives, even from the middle of a set. It looks
        # through one rule to do so, but not through two.
        is_set = bool(node.ids) and node.ids[0][0] != node.ids[-1][1]
        if is_set and self.first_ids[node.ids[0][0]] + self.first_ids[None] > 1:
            return f"(({spell_tokens(node)}))"
        return spell_tokens(node)
