"""What is wrong with a text that a person wrote, which may be valid in ways that generation never uses."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from structgen._internal.json_spans import scan
from structgen.constraints.grammar import Grammar, for_writing, program_of
from structgen.constraints.mismatch import Mismatch, find_mismatch
from structgen.documents.encodings import unify_line_ends
from structgen.errors import InvalidOutputError, locate

# All of RFC 8259. The bundled grammar bounds whitespace and digits, as generation needs.
_JSON = r"""
root   ::= space (object | array | string | number | "true" | "false" | "null") space
object ::= "{" (member ("," member)* | space) "}"
member ::= space string space ":" root
array  ::= "[" (root ("," root)* | space) "]"
string ::= "\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
number ::= "-"? ("0" | [1-9] [0-9]*) ("." [0-9]+)? ([eE] [+-]? [0-9]+)?
space  ::= [ \t\r\n]*
"""
_SCALAR = re.compile(r'"(?:[^"\\]|\\.?)*+"?|-?[0-9][-+.eE0-9]*')


class Fault(NamedTuple):
    line: int
    column: int
    excerpt: str
    reason: str
    incomplete: bool = False


@dataclass(frozen=True)
class TextChecker:
    grammar: Grammar
    match_suffices: bool
    """Whether a text that the grammar matches needs no validation."""
    any_spelling: bool
    """Whether JSON that validates is valid even if it does not match, as an IRI or a repeated key may not."""
    is_exact: bool
    """Whether the masks must let the text through as it is, with its own escapes, numerals and line breaks."""

    def file(self, text: str) -> Fault | None:
        if self.is_exact:
            return self.text(text)
        unified = unify_line_ends(text)
        bare = unified.rstrip("\n")
        if self._is_json:
            return self.text(bare)
        faults = []
        for reading in dict.fromkeys([text, text.rstrip("\r\n"), unified, bare]):
            if (fault := self.text(reading)) is None:
                return None
            faults.append(fault)
        if bare and self.text(bare + "\n") is None:
            return None
        return max(faults, key=lambda fault: (fault.line, fault.column, fault.incomplete))

    def text(self, text: str) -> Fault | None:
        mismatch = (
            find_mismatch(program_of(for_writing(self.grammar)), text) if self.is_exact else self.grammar.check(text)
        )
        if (self._is_json and self.any_spelling) if mismatch else not self.match_suffices:
            try:
                self.grammar.parse(text)
            except InvalidOutputError as error:
                return _invalid(text, error, mismatch)
            return None
        return _mismatched(text, mismatch) if mismatch else None

    @cached_property
    def _is_json(self) -> bool:
        return self.grammar.schema is not None


def _mismatched(text: str, mismatch: Mismatch, preface: str = "") -> Fault:
    reason = f"{preface}expected {mismatch.expected}"
    # The caret does not tell a space from a tab, or a letter from its look-alike.
    if (found := text[mismatch.offset : mismatch.offset + 1]) and not "!" <= found <= "~":
        reason += f", but found {found!a}"
    return Fault(mismatch.line, mismatch.column, mismatch.excerpt, reason, mismatch.incomplete)


def _invalid(text: str, error: InvalidOutputError, mismatch: Mismatch | None) -> Fault:
    """Validation knows the reason, and the grammar the very character, if both speak of the same value."""
    if mismatch and (broken := _any_json().check(text)):
        return _mismatched(text, broken if _may_be_spelling(text, mismatch.offset) else mismatch)
    start, end = _span(text, error.path)
    reason = f"at /{'/'.join(map(str, error.path))}: {error.reason}" if error.path else error.reason
    if mismatch and start <= mismatch.offset <= end:
        return _mismatched(text, mismatch, f"{reason}; ")
    return Fault(*locate(text, start), reason)


@cache
def _any_json() -> Grammar:
    return Grammar.from_gbnf(_JSON)


def _may_be_spelling(text: str, offset: int) -> bool:
    """Whether `offset` is in a string or a number that has a plainer spelling, which a grammar may insist on."""
    for token in _SCALAR.finditer(text):
        if token.start() <= offset <= token.end():
            return "\\" in token[0] if token[0][0] == '"' else bool(re.search(r"[.eE]|-0", token[0]))
    return False


def _span(text: str, path: tuple[str | int, ...]) -> tuple[int, int]:
    """Where the value at `path` starts and ends in a JSON text, or else its closest parent that can be found."""
    data = text.encode(errors="surrogatepass")
    if not path or not (root := scan(data)) or (span := root.trail(path)[-1]) is root:
        return len(text) - len(text.lstrip()), len(text.rstrip())
    start, end = (len(data[:offset].decode(errors="surrogatepass")) for offset in (span.start, span.end))
    return start, end
