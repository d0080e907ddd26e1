"""What structgen needs of a model's tokenizer."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Protocol


class Tokenizer(Protocol):
    """Cuts text into tokens. It is immutable, and safe to share between threads.

    `pieces` holds each token's bytes, or b"" for a token that is never text: control, unknown, unused, padding,
    suppressed and end-of-generation tokens. `special` maps the spellings of control and user-defined tokens to their
    ids. `markers` is the part of it that gives a prompt its structure, without user-defined words and runs of spaces.

    A subclass sets the attributes, and writes the first three methods.
    """

    pieces: list[bytes]
    end_tokens: frozenset[int]
    special: dict[str, int]
    markers: dict[str, int]
    bos: int | None = None
    eos: int | None = None
    adds_bos: bool = False

    def spelling(self, token: int) -> str:
        """The token's name in the vocabulary, such as `<|im_end|>`."""

    def encode(self, parts: Iterable[str | int]) -> list[int]:
        """The tokens of a prompt made of texts and token ids. No text yields a marker, and no BOS is added."""

    def encode_continuation(self, data: bytes) -> list[int]:
        """The tokens that spell exactly `data` in the middle of a text: no BOS, no added space, no control token.

        `data` may start or end inside a character. The tokens stop short of a byte that the vocabulary cannot spell.
        """

    def __len__(self) -> int:
        return len(self.pieces)

    def spelled(self, token: int) -> bytes:
        """The token's bytes, or its name if it is never text."""
        return self.pieces[token] or self.spelling(token).encode()

    def text_of(self, tokens: Iterable[int]) -> str:
        """Tokens as a reader would see them, with control tokens by name and U+FFFD for part of a character."""
        return b"".join(map(self.spelled, tokens)).decode(errors="replace")

    def decode(self, tokens: Iterable[int]) -> bytes:
        return b"".join([self.pieces[token] for token in tokens])

    def split(self, text: str) -> list[str | int]:
        """`text` with each marker's spelling replaced by its id, as `encode` takes it."""
        parts = self._marker_pattern.split(text)
        return [self.markers[part] if index % 2 else part for index, part in enumerate(parts) if part]

    @cached_property
    def longest_piece(self) -> int:
        """The most bytes that one token can stand for."""
        return max([*map(len, self.pieces), *(len(spelling.encode()) for spelling in self.special)], default=0)

    @cached_property
    def ids(self) -> dict[bytes, int]:
        """The token of each piece."""
        return {piece: token for token, piece in enumerate(self.pieces) if piece}

    @cached_property
    def string_closers(self) -> dict[bytes, list[int]]:
        """The tokens that close a JSON string, by the bytes that they hold before the quote."""
        closers: dict[bytes, list[int]] = {}
        for token, piece in enumerate(self.pieces):
            before, quote, after = piece.partition(b'"')
            if quote and not before.endswith(b"\\") and after.lstrip()[:1] in b",:}]":
                closers.setdefault(before, []).append(token)
        return closers

    @cached_property
    def _marker_pattern(self) -> re.Pattern[str]:
        return re.compile(f"({any_of(self.markers)})")


def any_of(spellings: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)"
