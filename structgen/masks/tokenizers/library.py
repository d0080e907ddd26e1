"""What every library's tokenizer needs around it to keep the promises of `Tokenizer`."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable
from functools import cached_property

from structgen.masks.tokenizer import Tokenizer

# An added token of this shape gives a prompt its structure, even if its makers did not mark it as a control token.
MARKUP = re.compile(r"[<\[].+[>\]]", re.DOTALL)
_STRAY_BYTES = re.compile("([\udc80-\udcff]+)")
_WHITESPACE = " \t\n\v\f\r"


class LibraryTokenizer(Tokenizer):
    """A library may normalise a text, put a space before it, or merge its way to a marker. Each is undone here.

    Some tokens swallow the white space on their left or right. The `_unknown` ones stand for text that has no token.
    """

    _strip_left: Collection[int] = ()
    _strip_right: Collection[int] = ()
    _unknown: Collection[int] = ()

    @abstractmethod
    def _cut(self, text: str, is_first: bool) -> list[int]:
        """The library's tokens for a prompt's text between control tokens. Only a BOS is before one that `is_first`."""

    @abstractmethod
    def _continue(self, data: bytes) -> list[int]:
        """The library's tokens for whole characters in the middle of a text."""

    def encode(self, parts: Iterable[str | int]) -> list[int]:
        items = list(parts)
        tokens: list[int] = []
        for before, item, after in zip([None, *items], items, [*items[1:], None], strict=False):
            if isinstance(item, int):
                tokens.append(item)
                continue
            text = item.lstrip(_WHITESPACE) if before in self._strip_right else item
            text = text.rstrip(_WHITESPACE) if after in self._strip_left else text
            tokens += self._without_markers(self._cut(text, tokens in ([], [self.bos])))
        return tokens

    def encode_continuation(self, data: bytes) -> list[int]:
        tokens: list[int] = []
        for index, run in enumerate(_STRAY_BYTES.split(data.decode(errors="surrogateescape"))):
            wanted = run.encode(errors="surrogateescape")
            found = [] if index % 2 else self._continue(wanted)
            if self.decode(found) != wanted or not all(self.pieces[token] for token in found):
                found = self._longest_matches(wanted)
            tokens += found
            if self.decode(found) != wanted:
                break
        return tokens

    def _without_markers(self, tokens: list[int]) -> list[int]:
        """Ordinary merges can reach a marker, where one doubles as a normal token."""
        if self._marker_ids.isdisjoint(tokens):
            return tokens
        return [part for token in tokens for part in self._as_text(token)]

    def _as_text(self, token: int) -> list[int]:
        if token not in self._marker_ids or token in self._unknown:
            return [token]
        return [part for byte in self.spelling(token).encode() for part in self._longest_matches(bytes([byte]))]

    def _longest_matches(self, data: bytes) -> list[int]:
        tokens, start = [], 0
        while start < len(data):
            ends = range(min(len(data), start + self.longest_piece), start, -1)
            end = next((end for end in ends if data[start:end] in self.ids), None)
            if end is None:
                break
            tokens.append(self.ids[data[start:end]])
            start = end
        return tokens

    @cached_property
    def _marker_ids(self) -> frozenset[int]:
        return frozenset(self.markers.values())
