"""The syntax that both dialects share, read by recursive descent. Subclasses say what escapes and anchors mean."""

from __future__ import annotations

import re
import unicodedata
from abc import ABC, abstractmethod

from structgen.constraints.ir.nodes import EMPTY, Literal, Node, Repeat, alternation, repeat, sequence, walk
from structgen.constraints.ir.ranges import Ranges
from structgen.constraints.syntax.notation import OPERATORS
from structgen.constraints.syntax.regex.classes import MAX_RANGES, PLAIN_CLASS, Classes, any_of, plain_class
from structgen.constraints.syntax.regex.looks import END, END_OR_LAST_NEWLINE, START, Look
from structgen.errors import GrammarSyntaxError

MAX_DEPTH = 64
MAX_COUNT = 2**32 - 2  # The same as in `re`.

# Plain integers, because arithmetic on `re.RegexFlag` is slow.
ASCII, IGNORECASE, MULTILINE, DOTALL, UNICODE, VERBOSE = map(int, (re.A, re.I, re.M, re.S, re.U, re.X))
FLAGS = {"a": ASCII, "i": IGNORECASE, "m": MULTILINE, "s": DOTALL, "u": UNICODE, "x": VERBOSE}

CONTROLS = {"a": 7, "f": 12, "n": 10, "r": 13, "t": 9, "v": 11}

_LOOKS = {"=": (False, False), "!": (False, True), "<=": (True, False), "<!": (True, True)}
_UNSUPPORTED_GROUPS = {"P=": "backreferences", "(": "conditional groups", ">": "atomic groups"}

# A run of ordinary characters, less the last if a quantifier or a comment may follow.
_PLAIN = re.compile(r"[^\\.^$|()\[*+?{\ud800-\udfff]+(?![*+?{]|\(\?#)")
_COUNTS = re.compile(r"\{(?!\})([0-9]*)(?:(,)([0-9]*))?\}")
_BLANK = re.compile(r"[ \t\n\r\v\f]+|#(?:\\.|[^\\\n])*", re.DOTALL)
_COMMENT = re.compile(r"\(\?#(?:\\.|[^\\)])*\)", re.DOTALL)
_GROUP_KIND = re.compile(r"\?(<[=!]|P[=<]|[:=!<(>#]|)")
_INLINE_FLAGS = re.compile(r"([aimsux]*)(?:-([imsx]+))?([:)])")
_OCTAL = re.compile(r"[0-7]{1,3}")
_CHARACTER_NAME = re.compile(r"\{([ -|~]+)\}")
_HEX = re.compile(r"[0-9a-fA-F]+")


class Parser(ABC):
    """Reads one pattern into nodes, with a `Look` for each assertion."""

    def __init__(self, text: str, flags: int = 0, classes: Classes | None = None) -> None:
        self.text = text
        self.at = 0
        self.flags = flags
        # Laziness changes which match is found, not whether there is one, so the nodes do not record it.
        self.lazy: set[Node] = set()
        # What lookbehinds and anchors ask of the text behind them, beyond whether there is any.
        self.behind: list[Node] = []
        self._classes = classes or Classes()
        self._depth = 0

    @abstractmethod
    def anchor(self, spelling: str) -> Node:
        r"""What `^`, `$`, or the letter of `\A`, `\Z`, `\z`, `\b` or `\B` asserts."""

    @abstractmethod
    def dot(self) -> Node: ...

    @abstractmethod
    def escape(self, letter: str, start: int, in_class: bool) -> int | str:
        """Read the rest of an escape. Gives a code point, or the spelling of a set without its backslash."""

    @abstractmethod
    def characters(self, spans: list[tuple[int, int]], sets: list[str], negated: bool) -> Ranges:
        """The characters of a class, under the current flags."""

    @abstractmethod
    def check_name(self, name: str, start: int) -> None: ...

    def check_flags(self, start: int, first: bool) -> None:  # noqa: B027
        """Refuse a group such as `(?i)` where the dialect does. It is `first` if nothing comes before it.

        Otherwise flags may change anywhere, and hold to the end of their group.
        """

    def check_set_in_range(self, start: int) -> None:  # noqa: B027
        r"""Refuse `[\w-.]` if the dialect does. Otherwise its dash is a character, as in ECMA-262's Annex B."""

    def check_class_member(self, first: bool) -> None:  # noqa: B027
        """Refuse what starts here, inside a class, if the dialect does. It is `first` if no member comes before it."""

    def closes_empty_class(self) -> bool:
        """Whether the `]` here, which is first in its class, ends it."""
        return False

    def look_flags(self, negated: bool) -> int:
        """The flags inside a lookaround."""
        return self.flags

    def parse(self) -> Node:
        node = self._alternatives()
        if self.at < len(self.text):
            raise self.error("this ) closes no group", self.at)
        return node

    def error(self, reason: str, offset: int) -> GrammarSyntaxError:
        return GrammarSyntaxError(reason, self.text, offset)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def take_hex(self, digits: int) -> int | None:
        if self.at + digits > len(self.text) or not _HEX.fullmatch(self.text, self.at, self.at + digits):
            return None
        self.at += digits
        return int(self.text[self.at - digits : self.at], 16)

    def take_octal(self, start: int, in_class: bool) -> int:
        """Read an escape that begins with a digit."""
        self.at = start + 1
        found = self.take(_OCTAL)
        if not in_class and not (found and (found[0][0] == "0" or len(found[0]) == 3)):
            raise self.error("backreferences are not supported", start)
        if not found or int(found[0], 8) > 0o377:
            raise self.error(r"an octal escape must be from \0 to \377", start)
        return int(found[0], 8)

    def take_named_character(self, start: int) -> int:
        found = self.take(_CHARACTER_NAME)
        try:
            return ord(unicodedata.lookup(found[1] if found else ""))
        except (KeyError, TypeError):  # The second is for the name of a sequence of characters.
            raise self.error(r"\N needs the name of a Unicode character, in braces", start) from None

    def _alternatives(self) -> Node:
        options = [self._sequence()]
        while self.text.startswith("|", self.at):
            self.at += 1
            options.append(self._sequence(first=False))
        return alternation(options) if len(options) > 1 else options[0]

    def _sequence(self, first: bool = True) -> Node:
        text = self.text
        items: list[Node] = []
        fault = "there is nothing here to repeat"  # What would be wrong with a quantifier at this point.
        while (start := self.at) < len(text) and (char := text[start]) not in "|)":
            if self.flags & VERBOSE and self.take(_BLANK):
                continue
            if char in "*+?{" and (counts := self._counts(char)):
                if fault:
                    raise self.error(fault, start)
                items[-1] = self._repeat(items[-1], *counts)
                fault = "a repeat of a repeat needs a group around the first"
            elif char == "(":
                if (group := self._group(first and not items and not self._depth)) is not None:
                    items.append(group)
                    fault = ""
            elif char in "^$" or (char == "\\" and text.startswith(("A", "Z", "z", "b", "B"), start + 1)):
                self.at += 2 if char == "\\" else 1
                items.append(self._note_lookbehinds(self.anchor(text[self.at - 1])))
                fault = "an anchor cannot be repeated"
            else:
                items.append(self._atom(char))
                fault = ""
        return items[0] if len(items) == 1 else sequence(_join_literals(items))

    def _note_lookbehinds(self, anchor: Node) -> Node:
        if anchor not in (START, END, END_OR_LAST_NEWLINE):
            self.behind += [node.body for node in walk(anchor) if isinstance(node, Look) and node.behind]
        return anchor

    def _counts(self, char: str) -> tuple[int, int | None] | None:
        start = self.at
        if char != "{":
            self.at += 1
            return OPERATORS[char]
        if not (found := self.take(_COUNTS)):
            return None
        low, comma, high = found.groups("")
        if len(low) > 20 or len(high) > 20 or max(int(low or 0), int(high or 0)) > MAX_COUNT:
            raise self.error(f"a count can be at most {MAX_COUNT:,}", start)
        least = int(low or 0)
        most = int(high) if high else None if comma else least
        if most is not None and most < least:
            raise self.error(f"the counts in {found[0]} are reversed", start)
        return least, most

    def _repeat(self, item: Node, least: int, most: int | None) -> Node:
        node = repeat(item, least, most)
        if self.text.startswith("+", self.at):
            raise self.error("possessive repeats are not supported", self.at)
        if self.text.startswith("?", self.at):
            self.at += 1
            if isinstance(node, Repeat) and least != most:
                self.lazy.add(node)
        return node

    def _atom(self, char: str) -> Node:
        if char == "[":
            found = None if self.flags & IGNORECASE else PLAIN_CLASS.match(self.text, self.at)
            if found and (node := plain_class(found[0])):
                self.at = found.end()
                return node
            return self._class()
        if char == ".":
            self.at += 1
            return self.dot()
        if not self.flags & (IGNORECASE | VERBOSE) and (found := self.take(_PLAIN)):
            return Literal(found[0])
        start = self.at
        member = self._member(in_class=False)
        if isinstance(member, str):
            return self._class_node(start, [], [member])
        if self.flags & IGNORECASE or 0xD800 <= member <= 0xDFFF:
            return self._class_node(start, [(member, member)], [])
        return Literal(chr(member))

    def _member(self, in_class: bool) -> int | str:
        start = self.at
        if self.text[start] != "\\":
            self.at += 1
            return ord(self.text[start])
        if start + 1 == len(self.text):
            raise self.error("the pattern ends in a lone backslash", start)
        self.at += 2
        letter = self.text[start + 1]
        if letter in "dDsSwW":
            return letter
        return 8 if letter == "b" else CONTROLS.get(letter) or self.escape(letter, start, in_class)

    def _class(self) -> Node:
        text, opening = self.text, self.at
        negated = text.startswith("^", opening + 1)
        self.at = first = opening + 1 + negated
        spans: list[tuple[int, int]] = []
        sets: list[str] = []
        while (start := self.at) < len(text):
            if text[start] == "]" and (start > first or self.closes_empty_class()):
                self.at += 1
                return self._class_node(opening, spans, sets, negated)
            self.check_class_member(start == first)
            members = [low := self._member(True)]
            if text.startswith("-", self.at) and text[self.at + 1 : self.at + 2] not in "]":
                if isinstance(low, str):
                    self.check_class_member(first=False)
                self.at += 1
                high = self._member(True)
                if isinstance(low, int) and isinstance(high, int):
                    if high < low:
                        raise self.error(f"the range {text[start : self.at]} is reversed", start)
                    spans.append((low, high))
                    continue
                self.check_set_in_range(start)
                members += ord("-"), high
            for member in members:
                if isinstance(member, str):
                    sets.append(member)
                else:
                    spans.append((member, member))
        raise self.error("this [ is never closed", opening)

    def _class_node(self, start: int, spans: list[tuple[int, int]], sets: list[str], negated: bool = False) -> Node:
        known, key = self._classes, (self.text[start : self.at], self.flags)
        if key not in known.nodes:
            held = self.characters(spans, sets, negated)
            known.nodes[key] = any_of(held)
            known.ranges += len(held)
            if known.ranges > MAX_RANGES:
                raise self.error(f"the different classes can hold at most {MAX_RANGES:,} ranges in all", start)
        return known.nodes[key]

    def _group(self, first: bool) -> Node | None:
        """Read from a `(`. A comment or a change of flags gives no node."""
        start = self.at
        if self.take(_COMMENT):
            return None
        self.at += 1
        kind = found[1] if (found := self.take(_GROUP_KIND)) else ":"
        if kind in _LOOKS:
            behind, negated = _LOOKS[kind]
            body = self._group_body(start, self.look_flags(negated))
            self.behind += [body] * behind
            return Look("look", body, behind, negated)
        if kind in _UNSUPPORTED_GROUPS:
            raise self.error(f"{_UNSUPPORTED_GROUPS[kind]} are not supported", start)
        if kind == "#":
            raise self.error("this comment is never closed", start)
        if kind == "":
            return self._flags_group(start, first)
        if kind != ":":
            end = self.text.find(">", self.at)
            if end < 0:
                raise self.error("this group's name needs a closing >", self.at)
            self.check_name(self.text[self.at : end], start)
            self.at = end + 1
        return self._group_body(start, self.flags)

    def _flags_group(self, start: int, first: bool) -> Node | None:
        found = self.take(_INLINE_FLAGS)
        if not found or found[0] == ")":
            raise self.error("unknown kind of group. Its flags can be a, i, m, s, u and x", start)
        on, off = (sum(FLAGS[letter] for letter in set(letters or "")) for letters in found.group(1, 2))
        if on & off or (on & ASCII and on & UNICODE):
            raise self.error("these flags contradict each other", start)
        flags = (self.flags | on) & ~off & ~(ASCII if on & UNICODE else 0)
        if found[3] == ":":
            return self._group_body(start, flags)
        self.check_flags(start, first and not off)
        self.flags = flags
        return None

    def _group_body(self, start: int, flags: int) -> Node:
        if self._depth == MAX_DEPTH:
            raise self.error(f"groups can be nested at most {MAX_DEPTH} deep", start)
        outer, self.flags = self.flags, flags
        self._depth += 1
        node = self._alternatives()
        if self.at == len(self.text):
            raise self.error("this ( is never closed", start)
        self.at += 1
        self._depth -= 1
        self.flags = outer
        return node


def _join_literals(items: list[Node]) -> list[Node]:
    joined: list[Node] = []
    run: list[str] = []
    for item in items:
        if isinstance(item, Literal) and item is not EMPTY:
            run.append(item.text)
            continue
        if run:
            joined.append(Literal("".join(run)))
            run = []
        joined.append(item)
    return [*joined, Literal("".join(run))] if run else joined
