"""One pass over a JSON text, which shows the masks each escape and numeral in their own spelling."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from structgen.constraints.kernel.program import encode
from structgen.constraints.mismatch import Mismatch, mismatch_at, mismatch_within
from structgen.constraints.respelling import escapes, numerals
from structgen.constraints.respelling.cursor import TextCursor

# A numeral takes in all that could pass for more of it, or `1.0.5` would be respelled as `1.5`.
_SCALAR = re.compile(r'"(?:[^"\\]++|\\.?)*+"?|[-0-9][-+.eE0-9]*+', re.DOTALL)
_ESCAPE = re.compile(rf"{escapes.WHOLE.pattern}|\\")
_PLAIN_INTEGER = re.compile("0|-?[1-9][0-9]{0,14}")


class Respelled(NamedTuple):
    """The numeral that stands from `start` to `end`, and the one that the masks read in its place."""

    start: int
    end: int
    spelling: str


class Respeller:
    """Reads `text` up to its `mismatch`, if it has one. Only the `numerals` that start before `until` are respelled.

    The masks allow nothing but JSON, so strings and numerals can be found without parsing as far as the masks go.
    """

    def __init__(self, text: str, cursor: TextCursor, max_digits: int | None, until: int) -> None:
        self._text, self._cursor, self._max_digits, self._until = text, cursor, max_digits, until
        self._offset = 0
        self.numerals: list[Respelled] = []
        self.mismatch = self._read()

    def finished(self) -> tuple[str, list[Respelled]]:
        """The text as far as it was read, with a shortest valid end, and the numerals that were respelled in it."""
        text, found, rest = self._text[: self._offset], list(self.numerals), self._cursor.completion()
        if found and found[-1].start == self._offset:  # Any way to finish that numeral has a point or an exponent.
            whole = numerals.START.match(rest := found[-1].spelling + rest)
            assert whole
            text, rest = text + whole[0] + "e0" * ("e" not in whole[0].lower()), rest[whole.end() :]
            found[-1] = Respelled(self._offset, len(text), whole[0])
        return text + rest, found

    def _read(self) -> Mismatch | None:
        for start, written in self._places():
            take = self._escape if written[0] == "\\" else self._numeral
            if mismatch := self._as_written(start) or take(written):
                return mismatch
        if mismatch := self._as_written(len(self._text)):
            return mismatch
        scan = self._cursor.scan()
        return None if scan.complete else mismatch_at(self._text, self._offset, scan)

    def _places(self) -> Iterator[tuple[int, str]]:
        """The escapes, and the numerals that may have another spelling."""
        for scalar in _SCALAR.finditer(self._text):
            start, end = scalar.span()
            if self._text[start] == '"':
                yield from ((it.start(), it[0]) for it in _ESCAPE.finditer(self._text, start, end))
            elif start < self._until and (end == len(self._text) or not _PLAIN_INTEGER.fullmatch(scalar[0])):
                yield start, scalar[0]

    def _as_written(self, end: int) -> Mismatch | None:
        if not self._cursor.read(self._text[self._offset : end]):
            return mismatch_within(self._text, self._offset, end, self._cursor.scan)
        self._offset = end
        return None

    def _escape(self, written: str) -> Mismatch | None:
        text, start, cursor = self._text, self._offset, self._cursor
        if written == "\\":
            begun = escapes.START.match(text, start)
            assert begun
            if expected := escapes.continuations(begun[0], cursor):
                return mismatch_at(text, begun.end(), cursor.scan()._replace(complete=False, expected=expected))
        elif cursor.read(escapes.shortest(written)):
            self._offset += len(written)
            return None
        is_beyond_ascii = written != "\\" and not encode(escapes.shortest(written)).isascii()
        return mismatch_at(text, start, cursor.scan(), is_beyond_ascii=is_beyond_ascii, is_escape=True)

    def _numeral(self, run: str) -> Mismatch | None:
        text, start, cursor = self._text, self._offset, self._cursor
        begun = numerals.START.match(run)
        assert begun
        written, end = begun[0], start + begun.end()
        if spelling := numerals.respelled(written, cursor, self._max_digits):
            cursor.read(spelling)
            self._offset = end
            self.numerals += [Respelled(start, end, spelling)] * (spelling != written)
            scan, following = numerals.beyond(cursor.scan()), encode(text[end : end + 1])[:1]
            fits = following in scan.expected if following else scan.complete
            return None if fits else mismatch_at(text, end, scan)
        # An exponent could mend almost any number, which is no help where that number is the whole document.
        is_cut = end == len(text) and bool(text[:start].strip())
        is_open = (is_cut or not numerals.WHOLE.fullmatch(written)) and not cursor.allows(written.encode())
        if is_open and (ways := dict(numerals.continuations(written, cursor, self._max_digits))):
            scan = cursor.scan()._replace(complete=False, expected="".join(sorted(ways)).encode())
            if written != "-":  # Every validator takes `-0` as it takes 0.
                cursor.read(spelling := next(iter(ways.values())))
                self.numerals.append(Respelled(start, end, spelling))
            return mismatch_at(text, end, scan)
        return self._as_written(start + len(run))
