"""The small language that formats are described in. One description gives a grammar, a pattern and a text.

`$name` and `$id` stand for a call's name and id, and `(...)` for an optional part. White space that holds a newline is
how the format is written, but any short run of white space, or none, is taken in its place. The rest is literal.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator

from structgen.constraints.ir import ANY_TEXT, Chars, Literal, Node, Repeat, Tokens, optional, ranges, sequence
from structgen.errors import OptionError
from structgen.masks.tokenizer import any_of

_LEXEME = re.compile(r"(\$name|\$id|\([^()]*\)|[ \t]*\n[ \t\n]*)")
_LONGEST_GAP = 16

GAP = Repeat(Chars(ranges.of(" \t\n")), 0, _LONGEST_GAP)
_ID = Repeat(Chars(((48, 57), (65, 90), (97, 122))), 1, 9)
_IN_A_NAME = r"\w.:/-"
_PATTERNS = {"$name": f"(?P<name>[{_IN_A_NAME}]++)(?=[^{_IN_A_NAME}])", "$id": "[0-9A-Za-z]{1,9}"}


def node(markup: str, controls: Collection[str] = (), name: str = "") -> Node:
    """The grammar of `markup`. `controls` are the markers that are control tokens, which never match as text."""

    def part(lexeme: str) -> Node:
        if lexeme.startswith("("):
            return optional(node(lexeme[1:-1], controls, name))
        if lexeme in _PATTERNS:
            return Literal(name) if lexeme == "$name" else _ID
        return GAP if "\n" in lexeme else exactly(lexeme, controls)

    return sequence(map(part, _lexemes(markup)))


def exactly(text: str, controls: Collection[str]) -> Node:
    """The grammar of `text` as it stands."""
    parts = re.split(f"({any_of(controls)})", text) if controls else [text]
    return sequence(Tokens(text=part) if index % 2 else Literal(part) for index, part in enumerate(parts) if part)


def containing(part: Node) -> Node:
    return sequence((ANY_TEXT, part, ANY_TEXT))


def pattern(markup: str) -> str:
    """A regex for the texts of `node(markup)`, with the group `name`."""

    def part(lexeme: str) -> str:
        if lexeme.startswith("("):
            return f"(?:{pattern(lexeme[1:-1])})?"
        return r"[ \t\n]*" if "\n" in lexeme else _PATTERNS.get(lexeme) or re.escape(lexeme)

    return "".join(map(part, _lexemes(markup)))


def written(markup: str, trust: Callable[[str], str], name: str = "", call_id: str = "0") -> str:
    """The usual text of `markup`, without its optional parts. All but the name and the id goes through `trust`."""
    given = {"$name": name, "$id": call_id}
    kept = (lexeme for lexeme in _lexemes(markup) if not lexeme.startswith("("))
    return "".join(given[lexeme] if lexeme in given else trust(lexeme) for lexeme in kept)


def may_run_on(markup: str) -> bool:
    """Whether a text of `markup` can begin with a character that names have."""
    for lexeme in _lexemes(markup):
        if re.match(rf"\(?(\$id|[{_IN_A_NAME}])", lexeme):
            return True
        if not lexeme.startswith("(") and "\n" not in lexeme:
            break
    return False


def ends_in_an_option(markup: str) -> bool:
    return markup.rstrip(" \t\n").endswith(")")


def _lexemes(markup: str) -> Iterator[str]:
    for index, lexeme in enumerate(_LEXEME.split(markup)):
        if not index % 2 and not set(lexeme).isdisjoint("()"):
            raise OptionError(f"the parentheses in {markup!r} must come in pairs, and cannot nest")
        if lexeme:
            yield lexeme
