r"""A GBNF grammar is a list of rules, `name ::= expression`. It matches whole texts, and never skips whitespace.

| Form | Matches |
|---|---|
| `"text"` | that text |
| `[a-z_]`, `[^"\n]`, `.` | one character in the class, outside it, or of any kind |
| `name` | a rule |
| `a b`, `a | b`, `(a)` | a sequence, alternatives, a group |
| `x*`, `x+`, `x?`, `x{3}`, `x{3,}`, `x{3,5}` | repeats |
| `<[42]>`, `<[1,5-9]>`, `<think>` | one whole token, by its id or its spelling |
| `!<[42]>`, `!<think>` | any one other token that does not end generation |

`#` starts a comment. The escapes are `\t \r \n \\ \" \[ \] \-`, and `\xHH`, `\uHHHH` and `\UHHHHHHHH` for a code point.
A token that a grammar names no longer matches as text anywhere in it. Such a grammar needs a vocabulary, so `matches`,
`check` and `sample` cannot use it.

Whatever llama.cpp loads means the same here, except that a maximum count above 2,000 is a real bound, only valid UTF-8
matches, and a reversed range or a grammar that matches nothing is an error. Left recursion, `_` in names and rules over
several lines work too.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from structgen.constraints import ir
from structgen.constraints.ir import ranges
from structgen.constraints.ir.analysis import productive
from structgen.constraints.ir.nodes import Node, alternation, repeat, sequence, walk
from structgen.constraints.syntax.notation import MAX_NESTING, OPERATORS, grammar_text, suggest
from structgen.errors import GrammarSyntaxError, locate

MAX_COUNT_DIGITS = 20
MAX_LEAST = 4_000_000_000
MAX_TOKEN_ID = 2**32 - 1
# Finding the line of a warning reads the whole text before it.
MAX_WARNINGS = 10

_REPEATS = {"OPERATOR", "LBRACE"}
_IN_REPEATS = {*_REPEATS, "COUNT", "COMMA", "RBRACE"}
_ESCAPES = {"t": "\t", "r": "\r", "n": "\n", "\\": "\\", '"': '"', "[": "[", "]": "]", "-": "-"}
_HEX_DIGITS = {"x": 2, "u": 4, "U": 8}
_CHARACTER = re.compile(r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)|\r\n|.", re.DOTALL)
_TOKEN_IDS = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10}))?")
_LINE_OF_A_RULE = re.compile(r"\n[ \t]*[A-Za-z0-9_-]+[ \t]*::=")
_STRAY = {
    '"': "this literal is never closed",
    "[": "this character class is never closed",
    "<": "this token is never closed",
    "'": "literals take double quotes",
    "!": "! must be followed by a token, such as !<[42]>",
    "=": "a rule is defined with ::=",
    ":": "a rule is defined with ::=",
}
# What the parser wanted, by the first terminal here that it could have taken.
_WANTED = {
    "NAME": "a literal, a character class, a rule name or a group",
    "COUNT": "a count, as in {2}, {2,} or {0,5}",
    "RBRACE": "a closing }",
    "HEAD": "a rule's name and ::=",
}


def read_gbnf(text: str, start: str = "root") -> Node:
    """The grammar in `text`, from the rule named `start`. Raises `GrammarSyntaxError`."""
    return _Reader(grammar_text("GBNF", text, start)).read(start)


@cache
def _parser() -> Lark:
    return Lark(files(__package__).joinpath("gbnf.lark").read_text(encoding="utf-8"), parser="lalr")


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.rules: dict[str, ir.Rule] = {}
        self.warned = 0

    def read(self, start: str) -> Node:
        definitions: dict[str, tuple[Token, Tree[Token]]] = {}
        for tree in self.parse().children:
            assert isinstance(tree, Tree)
            head, body = tree.children
            assert isinstance(head, Token)
            assert isinstance(body, Tree)
            if head in definitions:
                self.warn(f"the rule {head} is defined again, which replaces its earlier definition", head)
            definitions[str(head)] = head, body
        self.rules = {name: ir.Rule(name) for name in definitions}
        if start not in self.rules:
            raise self.error(f"there is no rule named {start} to start from{suggest(start, self.rules)}", 0)
        for name, (_, body) in definitions.items():
            self.rules[name].body = self.expression(body)

        root = self.rules[start]
        if root not in productive(root):
            reason = (
                f"the rule {start} matches nothing: each way through it recurses forever or needs no valid character"
            )
            raise self.error(reason, definitions[start][0])
        self.keep_unused_tokens(root)
        return root

    def parse(self) -> Tree[Token]:
        parser = _parser().parse_interactive(self.text)
        groups: list[Token] = []
        operators = 0
        runaway: Token | None = None
        try:
            for token in parser.iter_parse():
                if token.type == "LPAR":
                    groups.append(token)
                elif token.type == "RPAR":
                    if not groups:
                        raise self.error("this ) closes no group", token)
                    groups.pop()
                elif token.type == "LITERAL" and not runaway and _LINE_OF_A_RULE.search(token):
                    runaway = token
                operators = operators + (token.type in _REPEATS) if token.type in _IN_REPEATS else 0
                if max(len(groups), operators) > MAX_NESTING:
                    raise self.error(f"groups and repeats can be nested at most {MAX_NESTING:,} deep", token)
            tree: Tree[Token] = parser.feed_token(Token("$END", "", len(self.text)))
        except (UnexpectedCharacters, UnexpectedToken) as error:
            # A literal may span lines, so a missing quote shows only later, as some other fault.
            if runaway:
                raise self.error("this literal is not closed before the next rule", runaway) from None
            raise self.explain(error, groups) from None
        return tree

    def explain(self, error: UnexpectedCharacters | UnexpectedToken, groups: list[Token]) -> GrammarSyntaxError:
        if isinstance(error, UnexpectedCharacters):
            return self.error(_STRAY.get(error.char, f"unexpected {error.char!r}"), error.pos_in_stream or 0)
        if groups and error.token.type in ("HEAD", "$END"):
            return self.error("this group is never closed", groups[-1])
        wanted = next((words for name, words in _WANTED.items() if name in error.expected), _WANTED["NAME"])
        return self.error(f"expected {wanted}", error.token)

    def expression(self, body: Tree[Token]) -> Node:
        built: dict[int, Node] = {}

        def node(part: Token | Tree[Token]) -> Node:
            return self.terminal(part) if isinstance(part, Token) else built[id(part)]

        for tree in body.iter_subtrees():
            match tree.data:
                case "choice":
                    built[id(tree)] = alternation(map(node, tree.children))
                case "sequence":
                    built[id(tree)] = sequence(map(node, tree.children))
                case "repeat":
                    item, counts = tree.children
                    built[id(tree)] = repeat(node(item), *self.counts(counts))
        return built[id(body)]

    def counts(self, counts: Token | Tree[Token]) -> tuple[int, int | None]:
        if isinstance(counts, Token):
            return OPERATORS[counts]
        tokens = [token for token in counts.children if isinstance(token, Token)]
        numbers = [token.lstrip("0") or "0" for token in tokens if token.type == "COUNT"]
        if max(map(len, numbers)) > MAX_COUNT_DIGITS:
            raise self.error(f"a count may have at most {MAX_COUNT_DIGITS} digits", tokens[0])
        least, most = int(numbers[0]), int(numbers[-1])
        if most < least:
            raise self.error(f"the counts are reversed: {least} is more than {most}", tokens[0])
        if least > MAX_LEAST:
            raise self.error(f"a least count may be at most {MAX_LEAST:,}", tokens[0])
        return least, None if tokens[-2] == "," else most

    def terminal(self, token: Token) -> Node:
        match token.type:
            case "LITERAL":
                return self.literal(token)
            case "CLASS":
                return self.character_class(token)
            case "TOKEN":
                return self.tokens(token)
            case "DOT":
                return ir.ANY_CHAR
        if token not in self.rules:
            raise self.error(f"the rule {token} is not defined{suggest(token, self.rules)}", token)
        return self.rules[token]

    def literal(self, token: Token) -> Node:
        codes = [code for code, _ in self.characters(token, 1)]
        if not all(ranges.contains(ranges.SCALARS, code) for code in set(codes)):
            self.warn(
                r"no text matches this literal: surrogates do not pair up, so write \U0001F600 or the like", token
            )
            return ir.NOTHING
        return ir.Literal("".join(map(chr, codes))) if codes else ir.EMPTY

    def character_class(self, token: Token) -> Node:
        negated = token.startswith("[^")
        characters = list(self.characters(token, 2 if negated else 1))
        if not characters:
            return ir.EMPTY  # As in llama.cpp, negated or not.
        spans = []
        index = 0
        while index < len(characters):
            low, offset = characters[index]
            is_range = index + 2 < len(characters) and self.text[characters[index + 1][1]] == "-"
            high = characters[index + 2][0] if is_range else low
            if high < low:
                raise self.error(f"this range is reversed: U+{low:04X} comes after U+{high:04X}", offset)
            spans.append((low, high))
            index += 3 if is_range else 1
        chosen = ranges.complement(ranges.normalise(spans)) if negated else ranges.normalise(spans)
        return ir.Chars(chosen) if chosen else ir.NOTHING

    def characters(self, token: Token, skip: int) -> Iterator[tuple[int, int]]:
        """The code point and the offset of each character between the delimiters of `token`."""
        start = _offset(token)
        for found in _CHARACTER.finditer(self.text, start + skip, start + len(token) - 1):
            spelling, offset = found[0], found.start()
            if spelling[0] != "\\":
                yield ord(spelling[-1]), offset  # CRLF reads as the line feed that it was before the file was saved.
            elif len(spelling) > 2:
                yield int(spelling[2:], 16), offset
            elif spelling[1] in _ESCAPES:
                yield ord(_ESCAPES[spelling[1]]), offset
            elif spelling[1] in _HEX_DIGITS:
                raise self.error(f"{spelling} takes {_HEX_DIGITS[spelling[1]]} hex digits", offset)
            else:
                known = " ".join(f"\\{letter}" for letter in (*_HEX_DIGITS, *_ESCAPES))
                raise self.error(f"unknown escape {spelling}; GBNF has only {known}", offset)

    def tokens(self, token: Token) -> Node:
        negated = token.startswith("!")
        spelling = token.removeprefix("!")
        if not spelling.startswith("<["):
            return ir.Tokens(text=spelling, negated=negated)
        spans = []
        for part in spelling[2:-2].split(","):
            if not spelling.endswith("]>") or not (found := _TOKEN_IDS.fullmatch(part)):
                raise self.error("expected token ids, as in <[42]> or <[1,5-9]>", token)
            low, high = int(found[1]), int(found[2] or found[1])
            if high < low:
                raise self.error(f"the range of token ids {part} is reversed", token)
            if high > MAX_TOKEN_ID:
                raise self.error(f"a token id may be at most {MAX_TOKEN_ID}", token)
            spans.append((low, high))
        return ir.Tokens(ranges.merge(spans), negated=negated)

    def keep_unused_tokens(self, root: ir.Rule) -> None:
        """Hang them on a dead branch: in llama.cpp even an unused rule stops its tokens from matching as text."""
        used = set(walk(root))
        unused = ir.Alternation(tuple(rule for rule in self.rules.values() if rule not in used))
        if tokens := [node for node in walk(unused) if isinstance(node, ir.Tokens) and node not in used]:
            root.body = ir.Alternation((root.body, ir.Sequence((ir.NOTHING, *tokens))))

    def error(self, reason: str, place: Token | int) -> GrammarSyntaxError:
        return GrammarSyntaxError(reason, self.text, _offset(place) if isinstance(place, Token) else place)

    def warn(self, reason: str, place: Token) -> None:
        self.warned += 1
        if self.warned <= MAX_WARNINGS:
            line, column, excerpt = locate(self.text, _offset(place))
            warnings.warn(f"line {line}, column {column}: {reason}\n{excerpt}", SyntaxWarning, stacklevel=2)


def _offset(token: Token) -> int:
    assert token.start_pos is not None
    return token.start_pos
