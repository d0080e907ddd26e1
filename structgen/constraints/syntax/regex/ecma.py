r"""A `pattern` in a schema or a `Field` searches: `b` allows `"abc"`, and `^b$` allows only `"b"`.

The dialect is ECMA-262 with the `u` flag, as lenient as its Annex B, and has `\p{...}`. POSIX classes and set
operations in a class are not supported. In a class, escape a literal `[` or `-`, which Pydantic may read otherwise.

A schema may be checked by JavaScript, by Python's `re` or by Pydantic's Rust engine. Where they differ, masks take the
narrow meaning, which all of them accept. Under a negation they rule out the wide one, which covers them all. So `\d`
and `\w` are ASCII, neither `\w` nor `\W` allows `é`, and `.` leaves out `\r`. Write `\p{L}` for the letters of every
script, and `[\s\S]` for any character.
"""

from __future__ import annotations

import re
import sys
from functools import cache

from structgen.constraints.ir import ranges
from structgen.constraints.ir.nodes import ANY_CHAR, Chars, Node, Sequence
from structgen.constraints.ir.ranges import SCALARS, Ranges
from structgen.constraints.syntax.regex import looks, unicode
from structgen.constraints.syntax.regex.parser import ASCII, DOTALL, IGNORECASE, MULTILINE, Parser

MAX_PROPERTIES = 20  # Each takes tens of milliseconds to list.

# Which meaning is wanted changes what a class holds, as a flag of `re` does, so it is kept among those.
_WIDE = 1 << 16

# Each pair is indexed by whether the wide meaning is wanted.
_LINE_BREAKS = ranges.of("\n"), ranges.of("\n\r\u2028\u2029")
_DOTS = Chars(ranges.complement(_LINE_BREAKS[True])), Chars(ranges.complement(_LINE_BREAKS[False]))

_SPACE = ranges.merge((*ranges.of(" \t\n\v\f\r\xa0\u1680\u2028\u2029\u202f\u205f\u3000"), (0x2000, 0x200A)))
_DISPUTED_SPACE = ranges.of("\x1c\x1d\x1e\x1f\x85\ufeff")

# Engines follow different versions of Unicode, so beyond ASCII the wide `\w` leaves out only blocks that are sure to
# hold no letter, digit or mark: punctuation, currencies, arrows, operators, shapes and emoji.
_NEVER_WORD = (
    *((0x80, 0xA9), (0xAB, 0xB1), (0xB4, 0xB4), (0xB6, 0xB8), (0xBB, 0xBB), (0xBF, 0xBF), (0xD7, 0xD7), (0xF7, 0xF7)),
    *((0x1680, 0x1680), (0x2000, 0x200B), (0x200E, 0x203E), (0x2041, 0x2053), (0x2055, 0x206F), (0x20A0, 0x20CF)),
    *((0x2122, 0x2122), (0x2190, 0x245F), (0x2500, 0x2775), (0x2794, 0x2BFF), (0x3000, 0x3004), (0x3008, 0x3020)),
    *((0xFF01, 0xFF0F), (0xFF1A, 0xFF20), (0x1F1E6, 0x1FAFF)),
)
# Each version of Unicode adds digits here.
_NEW_SCRIPTS = (0x10000, 0x1EFFF)

# Only Python takes the Turkish dotted and dotless letters for cases of i.
_TURKISH_I = ((0x130, 0x131),)

_BRACED_HEX = re.compile(r"\{([0-9a-fA-F]{1,8})\}")
_LOW_SURROGATE = re.compile(r"\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_CONTROL_LETTER = re.compile(r"[A-Za-z]")
_PROPERTY = re.compile(r"\{([\w =.-]+)\}|([CLMNPSZ])", re.ASCII)
_POSIX_CLASS = re.compile(r"\[:\^?[a-z]{4,6}:\]")
_REST_OF_CLASS = re.compile(r"\](?:\\.|[^\\\[\]])*\]")


class SchemaParser(Parser):
    def __init__(self, text: str, wide: bool) -> None:
        super().__init__(text, _WIDE * wide)
        # Whether the pattern so far has a construct whose two meanings differ.
        self.disputed = False
        self._properties: set[str] = set()

    @property
    def wide(self) -> bool:
        return bool(self.flags & _WIDE)

    def look_flags(self, negated: bool) -> int:
        return self.flags ^ _WIDE if negated else self.flags

    def anchor(self, spelling: str) -> Node:
        if spelling in "Zz":
            return looks.END
        if spelling == "A" or (spelling == "^" and not self.flags & MULTILINE):
            return looks.START
        self.disputed = True
        if spelling in "bB":
            present, absent = self._set("w", self.wide), self._set("w", not self.wide)
            boundary = looks.word_boundary(present, absent, negated=spelling == "B")
            return Sequence((looks.NOT_IN_EMPTY_TEXT, boundary)) if spelling == "B" and not self.wide else boundary
        if self.flags & MULTILINE:
            return looks.line_edge(_LINE_BREAKS[self.wide], behind=spelling == "^")
        return looks.END_OR_LAST_NEWLINE if self.wide else looks.END

    def dot(self) -> Node:
        if self.flags & DOTALL:
            return ANY_CHAR
        self.disputed = True
        return _DOTS[self.wide]

    def escape(self, letter: str, start: int, in_class: bool) -> int | str:
        if letter in "xuU":
            code = self._code_point(letter)
            if code is not None and code > sys.maxunicode:
                raise self.error("Unicode ends at 10FFFF", start)
            return ord(letter) if code is None else code
        if letter in "pP":
            found = self.take(_PROPERTY)
            name = (found[1] or found[2]) if found else ""
            self._properties.add(name)
            if len(self._properties) > MAX_PROPERTIES:
                raise self.error(f"a pattern can use at most {MAX_PROPERTIES} different Unicode properties", start)
            if not name or unicode.having_property(name) is None:
                raise self.error(rf"\{letter} needs a known Unicode property, as in \{letter}{{Letter}}", start)
            return letter + name
        if letter == "N" and self.text.startswith("{", self.at):
            return self.take_named_character(start)
        if letter in "0123456789":
            return self.take_octal(start, in_class)
        if letter == "k" and self.text.startswith("<", self.at) and not in_class:
            raise self.error("backreferences are not supported", start)
        if letter == "c":
            if not (found := self.take(_CONTROL_LETTER)):
                raise self.error(r"\c needs a letter after it", start)
            return ord(found[0]) % 32
        return ord(letter)

    def _code_point(self, letter: str) -> int | None:
        if found := self.take(_BRACED_HEX):
            return int(found[1], 16)
        code = self.take_hex({"x": 2, "u": 4, "U": 8}[letter])
        if code is not None and 0xD800 <= code <= 0xDBFF and (found := self.take(_LOW_SURROGATE)):
            return 0x10000 + (code - 0xD800) * 0x400 + int(found[1], 16) - 0xDC00
        return code

    def characters(self, spans: list[tuple[int, int]], sets: list[str], negated: bool) -> Ranges:
        wide = self.wide != negated
        if len(sets) == 1 and not spans:
            held = self._set(sets[0], wide)
        elif len(sets) > 1 and any(name[0].swapcase() + name[1:] in sets for name in set(sets)):
            held = SCALARS  # Whatever `\s` means, `[\s\S]` is everything.
        else:
            held = ranges.normalise(spans)
            if self.flags & IGNORECASE:
                held = self._ignore_case(held, wide)
            if sets:
                held = ranges.merge(held + tuple(span for name in set(sets) for span in self._set(name, wide)))
        return ranges.complement(held) if negated else held

    def _set(self, name: str, wide: bool) -> Ranges:
        if name[0] not in "pP":
            self.disputed = True
            # Only Python has the flag, so its meaning is the only one.
            return unicode.shorthand(name, True) if self.flags & ASCII else _shorthand(name, wide)
        held = unicode.having_property(name[1:]) or ()
        if self.flags & IGNORECASE:
            # Engines differ on whether cases are folded before a property is negated, or after.
            self.disputed = True
            if wide or name[0] == "P":
                folded = self._ignore_case(ranges.complement(held) if wide and name[0] == "P" else held, True)
                return folded if wide else ranges.complement(folded)
        return held if name[0] == "p" else ranges.complement(held)

    def _ignore_case(self, held: Ranges, wide: bool) -> Ranges:
        python = unicode.ignore_case(held, unicode.spell(held), bool(self.flags & ASCII)) if held else ()
        if self.flags & ASCII or not ranges.intersect(python, _TURKISH_I):
            return python
        self.disputed = True
        if wide:
            return python
        others = ranges.subtract(held, _TURKISH_I)
        folded = unicode.ignore_case(others, unicode.spell(others), False) if others else ()
        return ranges.merge(held + ranges.subtract(folded, _TURKISH_I))

    def check_class_member(self, first: bool) -> None:
        # Pydantic would read a named class, and the others its letters, which no author means.
        if _POSIX_CLASS.match(self.text, self.at):
            raise self.error("POSIX classes are not supported. Write a range, such as A-Z", self.at)
        # Pydantic would read an operator, and the others characters, so that each allows what the other refuses.
        if (pair := self.text[self.at : self.at + 2]) in ("&&", "~~") or (pair == "--" and not first):
            raise self.error(f"set operations are not supported. For the character, write one {pair[0]}", self.at)

    def closes_empty_class(self) -> bool:
        # ECMA-262 has `[]` and `[^]`. Where that would leave a stray `]`, as in `[^]x]`, the other engines' way holds.
        return not _REST_OF_CLASS.match(self.text, self.at)

    def check_name(self, name: str, start: int) -> None:
        if not name.replace("$", "_").isidentifier():
            raise self.error("a group's name must be an identifier", start)


@cache
def _shorthand(letter: str, wide: bool) -> Ranges:
    if letter.isupper():
        return ranges.complement(_shorthand(letter.lower(), not wide))
    if letter == "s":
        return ranges.merge(_SPACE + _DISPUTED_SPACE) if wide else _SPACE
    if not wide:
        return unicode.shorthand(letter, True)
    if letter == "d":
        return ranges.merge((*unicode.shorthand("d", False), _NEW_SCRIPTS))
    return unicode.shorthand("w", True) + ranges.complement(ranges.merge(((0, 0x7F), *_NEVER_WORD)))
