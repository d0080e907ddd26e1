"""Finds what followed the last few tokens where they stood before, in the prompt or in the output."""

from __future__ import annotations

import bisect
from typing import NamedTuple

from structgen.masks import Tokenizer

_LONGEST_MATCH = 6
_MOST_TRIES = 16  # matches inside words that one search passes over


class Copy(NamedTuple):
    """`token` came next where the last `length` tokens stood before. Its `kind` is what its text began with."""

    token: int
    length: int
    kind: str


class Text:
    """A sequence's tokens. Matches are found in their bytes, since a copy may be cut otherwise and change case."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokens: list[int] = []
        self._tokenizer = tokenizer
        self._ends = [0]
        self._bytes = bytearray()

    def follow(self, tokens: list[int]) -> None:
        if tokens[: len(self.tokens)] != self.tokens:
            self.cut(0)
        self.add(tokens[len(self.tokens) :])

    def add(self, tokens: list[int]) -> None:
        pieces = self._tokenizer.pieces
        for token in tokens:
            self._bytes += pieces[token].lower() or b"\0"
            self._ends.append(len(self._bytes))
        self.tokens += tokens

    def cut(self, length: int) -> None:
        del self.tokens[length:], self._ends[length + 1 :], self._bytes[self._ends[length] :]

    def copy(self, start: int, end: int) -> Copy | None:
        """What follows the longest match between tokens `start` and `end`, and the last of those that are as long."""
        text, ends = self._bytes, self._ends
        last, after, matched = ends[end] - 1, 0, 0
        for length in range(1, min(_LONGEST_MATCH, len(self.tokens)) + 1):
            if (found := self._find(ends[-1 - length], ends[start], after or last)) < 0:
                break
            after, matched = found + len(text) - ends[-1 - length], length
        if not matched:
            return None
        index = bisect.bisect(ends, after) - 1
        token, pieces = self.tokens[index], self._tokenizer.pieces
        rest = pieces[token][after - ends[index] :]
        if ends[index] != after:
            token = next(iter(self._tokenizer.encode_continuation(rest)), token)
        return Copy(token, matched, kind_of(rest))

    def _find(self, tail: int, low: int, high: int) -> int:
        """Where the bytes from `tail` on last stood before. The start of a word matches only that of another."""
        text, wanted = self._bytes, self._bytes[tail:]
        starts_word = wanted[:1].isalpha() and not text[tail - 1 : tail].isalpha()
        for _ in range(_MOST_TRIES):
            found = text.rfind(wanted, low, max(0, high))
            if found <= 0 or not starts_word or not text[found - 1 : found].isalpha():
                return found
            high = found + len(wanted) - 1
        return -1


def kind_of(piece: bytes) -> str:
    """How a piece begins, which tells whether it goes on with a word, a name, a sentence or none of them."""
    space, first = piece[:1] == b" ", piece.lstrip(b" ")[:1]
    is_letter = first.isalpha() or first > b"\x7f"
    kind = "A" if first.isupper() else "a" if is_letter else "0" if first.isdigit() else "." if piece else ""
    return " " * space + kind
