r"""A regex allows the texts that this interpreter's `re.fullmatch` accepts, so `\d` takes every script's digits.

All of `re`'s syntax and flags work, with lookarounds of any width, except backreferences, conditional groups, atomic
groups and possessive repeats. Counts are never expanded, so a large one costs nothing. An anchor or a lookaround inside
a loop, or a lookbehind of several characters, needs an automaton, which can raise `LimitError`.
"""

from __future__ import annotations

import re
import sys

from structgen.constraints.ir import ranges
from structgen.constraints.ir.nodes import ANY_CHAR, Chars, Node, Sequence
from structgen.constraints.ir.ranges import Ranges
from structgen.constraints.syntax.regex import looks, unicode
from structgen.constraints.syntax.regex.classes import Classes
from structgen.constraints.syntax.regex.parser import ASCII, DOTALL, IGNORECASE, MULTILINE, UNICODE, VERBOSE, Parser
from structgen.errors import OptionError

_NEWLINE = ranges.of("\n")
_DOT = Chars(ranges.complement(_NEWLINE))
_HEX_DIGITS = {"x": 2, "u": 4, "U": 8}


class PythonParser(Parser):
    def __init__(self, text: str, flags: int = 0, classes: Classes | None = None) -> None:
        if unknown := int(flags) & ~(ASCII | DOTALL | IGNORECASE | MULTILINE | UNICODE | VERBOSE):
            raise OptionError(f"the regex flag {re.RegexFlag(unknown)!r} is not supported")
        super().__init__(text, int(flags), classes)
        self._names: set[str] = set()

    def anchor(self, spelling: str) -> Node:
        if spelling in "^$" and self.flags & MULTILINE:
            return looks.line_edge(_NEWLINE, behind=spelling == "^")
        if spelling in "bB":
            word = unicode.shorthand("w", bool(self.flags & ASCII))
            boundary = looks.word_boundary(word, word, negated=spelling == "B")
            if spelling == "B" and sys.version_info < (3, 14):
                return Sequence((looks.NOT_IN_EMPTY_TEXT, boundary))
            return boundary
        return looks.START if spelling in "^A" else looks.END_OR_LAST_NEWLINE if spelling == "$" else looks.END

    def dot(self) -> Node:
        return ANY_CHAR if self.flags & DOTALL else _DOT

    def escape(self, letter: str, start: int, in_class: bool) -> int:
        if letter in _HEX_DIGITS:
            code = self.take_hex(_HEX_DIGITS[letter])
            if code is None or code > sys.maxunicode:
                raise self.error(rf"\{letter} needs a code point of {_HEX_DIGITS[letter]} hex digits", start)
            return code
        if letter == "N":
            return self.take_named_character(start)
        if letter in "0123456789":
            return self.take_octal(start, in_class)
        if letter.isascii() and letter.isalpha():
            raise self.error(rf"Python's regexes have no escape \{letter}{' in a class' * in_class}", start)
        return ord(letter)

    def characters(self, spans: list[tuple[int, int]], sets: list[str], negated: bool) -> Ranges:
        ascii_only = bool(self.flags & ASCII)
        if len(sets) == 1 and not spans:
            held = unicode.shorthand(sets[0], ascii_only)
        else:
            held = ranges.normalise(
                spans + [span for name in set(sets) for span in unicode.shorthand(name, ascii_only)]
            )
        if self.flags & IGNORECASE and spans:
            held = unicode.ignore_case(held, unicode.spell(spans, sets), ascii_only)
        return ranges.complement(held) if negated else held

    def check_flags(self, start: int, first: bool) -> None:
        if not first:
            raise self.error("flags for the whole pattern can only be turned on, at its start. Use (?i:...)", start)

    def check_name(self, name: str, start: int) -> None:
        if not self.text.startswith("(?P", start) or not name.isidentifier():
            raise self.error("a named group is written (?P<name>...), with an identifier for its name", start)
        if name in self._names:
            raise self.error(f"there is already a group named {name}", start)
        self._names.add(name)

    def check_set_in_range(self, start: int) -> None:
        raise self.error(f"the range {self.text[start : self.at]} needs one character at each end", start)
