"""Strings, regexes, ranges and named terminals.

A terminal is one regex however many pieces it has: a lazy repeat or an assertion in one piece reaches into the others.
So pieces are joined as they were parsed, and only a terminal that a rule uses is finished.
"""

from __future__ import annotations

import math
import re

from lark import Token

from structgen.constraints import ir
from structgen.constraints.ir import ranges
from structgen.constraints.ir.automata.budget import Budget
from structgen.constraints.ir.nodes import Node, alternation, children, walk
from structgen.constraints.syntax.lark.definitions import Definition, LarkFile, Syntax, names_in, subtrees, tokens
from structgen.constraints.syntax.lark.expressions import combine
from structgen.constraints.syntax.regex.classes import Classes
from structgen.constraints.syntax.regex.looks import Look
from structgen.constraints.syntax.regex.parser import FLAGS
from structgen.constraints.syntax.regex.python import PythonParser
from structgen.constraints.syntax.regex.simulation import simulate
from structgen.errors import GrammarSyntaxError, LimitError

# The automata of a grammar share one budget, which each adds to, so that the work stays in proportion to the text.
STEPS_FOR_A_TERMINAL = 50_000

_ESCAPE = re.compile(r'\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[xuUnftr"\\])')
_ESCAPES = {"n": "\n", "f": "\f", "t": "\t", "r": "\r", '"': '"', "\\": "\\"}


class Terminals:
    def __init__(self) -> None:
        self._pieces: dict[Definition, Node] = {}
        self._classes = Classes()
        self._budget = Budget()
        self._lazy: set[Node] = set()
        self._longest: dict[Node, float] = {ir.EMPTY: 0, ir.NOTHING: 0}
        # The pieces that hold a lazy repeat or an assertion.
        self._unfinished: set[Node] = set()

    def named(self, definition: Definition, source: LarkFile, use: Token) -> Node:
        self._build(definition, source, use)
        piece = self._pieces[definition]
        node = self._finish(piece, source, use)
        return node if node is piece else ir.Rule(str(definition.name), node)

    def anonymous(self, source: LarkFile, tree: Syntax) -> Node:
        return self._finish(self._literal(source, tree), source, tokens(tree)[0])

    def _finish(self, piece: Node, source: LarkFile, use: Token) -> Node:
        if piece not in self._unfinished:
            return piece
        self._budget.left += STEPS_FOR_A_TERMINAL
        try:
            node = simulate(piece, self._budget, self._lazy.intersection(walk(piece)))
        except LimitError:
            raise source.error(
                "with this terminal, the grammar's automata take too many steps to build. "
                "Lower the counts near its lazy repeats, anchors and lookarounds",
                use,
            ) from None
        if node is ir.NOTHING:
            raise source.error("this terminal matches nothing. An assertion sees only its own terminal's text", use)
        return node

    def _build(self, root: Definition, source: LarkFile, use: Token) -> None:
        """Make the piece of `root`, after those of the terminals that it names."""
        stack = [(root, source, use, False)]
        unclosed: set[Definition] = set()
        while stack:
            definition, source, use, ready = stack.pop()
            if ready:
                body = self._choice([self._expression(*body) for body in definition.bodies])
                self._pieces[definition] = self._note(ir.Rule(str(definition.name), body))
            elif definition not in self._pieces:
                if not definition.is_terminal:
                    raise source.error(f"a terminal cannot use the rule {use}", use)
                if definition in unclosed:
                    raise source.error(f"the terminal {use} uses itself, which only a rule can", use)
                if not definition.bodies:
                    raise source.error(f"{use} is only declared, so there is no text for it", use)
                unclosed.add(definition)
                stack.append((definition, source, use, True))
                for owner, tree in definition.bodies:
                    stack += [(owner.find(name), owner, name, False) for name in names_in(tree)]

    def _expression(self, source: LarkFile, body: Syntax) -> Node:
        built: dict[int, Node] = {}
        for tree in body.iter_subtrees():
            parts = [built[id(part)] for part in subtrees(tree)]
            match tree.data:
                case "name":
                    node = self._pieces[source.find(tokens(tree)[0])]
                case "literal" | "range":
                    node = self._literal(source, tree)
                case "alias":
                    raise source.error("only a rule's alternatives can have an alias", tokens(tree)[0])
                case "choice":
                    node = self._choice(parts)
                case _:
                    node = self._note(combine(source, tree, parts))
            built[id(tree)] = node
        return built[id(body)]

    def _choice(self, options: list[Node]) -> Node:
        # Lark tries the longest first. The order shows where a lazy repeat makes the preferred match count.
        return self._note(alternation(sorted(options, key=lambda option: -self._longest[option])))

    def _literal(self, source: LarkFile, tree: Syntax) -> Node:
        token = tokens(tree)[0]
        if tree.data == "range":
            low, high = (_string(source, end) for end in tokens(tree))
            if len(low) != 1 or len(high) != 1 or high < low:
                raise source.error("a range goes from one character up to another", token)
            return self._note(ir.Chars(ranges.normalise([(ord(low), ord(high))])))
        if token.type == "STRING":
            pattern, flags = re.escape(_string(source, token)), "i" * token.endswith("i")
        else:
            pattern, _, flags = token[1:].rpartition("/")
            if "l" in flags:
                raise source.error("the flag l works only on bytes", token)
            if "\n" in pattern and "x" not in flags:
                raise source.error("this regex is not closed on its line, and has no x flag", token)
        parser = PythonParser(pattern, sum(FLAGS[flag] for flag in set(flags)), self._classes)
        try:
            piece = parser.parse()
        except GrammarSyntaxError as error:
            raise source.error(error.reason, token, 1 + error.offset) from None
        self._lazy |= parser.lazy
        for node in walk(piece):
            self._note(node)
        return piece

    def _note(self, node: Node) -> Node:
        """Record what is needed of `node`, whose children are already noted."""
        if node in self._longest:
            return node
        parts = children(node)
        if node in self._lazy or isinstance(node, Look) or not self._unfinished.isdisjoint(parts):
            self._unfinished.add(node)
        self._longest[node] = _longest(node, [self._longest[part] for part in parts])
        return node


def _longest(node: Node, parts: list[float]) -> float:
    match node:
        case Look():
            return 0.0
        case ir.Literal(text):
            return float(len(text))
        case ir.Chars():
            return 1.0
        case ir.Alternation():
            return max(parts)
        case ir.Repeat(_, _, most):
            return parts[0] and parts[0] * (most or math.inf)
    return sum(parts)


def _string(source: LarkFile, token: Token) -> str:
    """The text of a string. As in Lark, an unknown escape keeps its backslash."""

    def unescape(found: re.Match[str]) -> str:
        if found[1] in _ESCAPES:
            return _ESCAPES[found[1]]
        if len(found[1]) == 1 or not ranges.contains(ranges.SCALARS, int(found[1][1:], 16)):
            raise source.error(f"{found[0]} is not the escape of a character", token, 1 + found.start())
        return chr(int(found[1][1:], 16))

    return _ESCAPE.sub(unescape, token.removesuffix("i")[1:-1])
