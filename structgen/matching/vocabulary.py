"""A model's tokens, indexed for masking."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from structgen.errors import OptionError
from structgen.kernel import _native
from structgen.runtime import Tokenizer

CACHE_BYTES = 128 << 20


class Vocabulary(_native.Vocabulary):
    """The bytes of each token, with the caches that all grammars on them share. Make one for a model, and keep it.

    A piece is `b""` for a token that never matches as text. `special` maps control tokens' spellings to their ids, for
    grammars that name them. `encode` cuts a text as the model's tokenizer would, for `Matcher.forced_tokens`; without
    it the longest piece is taken each time. The caches start afresh whenever they pass `cache_bytes`.
    """

    def __init__(
        self,
        pieces: Sequence[bytes],
        end_tokens: Iterable[int],
        *,
        special: Mapping[str, int] | None = None,
        encode: Callable[[bytes], list[int]] | None = None,
        cache_bytes: int = CACHE_BYTES,
    ) -> None:
        self.end_tokens = frozenset(end_tokens)
        if stray := [token for token in self.end_tokens if not 0 <= token < len(pieces)]:
            raise OptionError(f"End token {stray[0]} is not in a vocabulary of {len(pieces)} tokens.")
        if cache_bytes < 0:
            raise OptionError(f"cache_bytes must not be negative, but is {cache_bytes}.")
        texts = list(pieces)
        for token in self.end_tokens:
            texts[token] = b""
        self.pieces: Sequence[bytes] = tuple(texts)
        self.encode = encode
        super().__init__(texts, sorted(self.end_tokens), dict(special or {}), cache_bytes)

    @classmethod
    def from_gguf(cls, path: str | os.PathLike[str], *, cache_bytes: int = CACHE_BYTES) -> Vocabulary:
        """Read a model file, or a vocabulary-only one. No weights are loaded."""
        return cls.from_tokenizer(Tokenizer.from_gguf(path), cache_bytes=cache_bytes)

    @classmethod
    def from_tokenizer(cls, tokenizer: Tokenizer, *, cache_bytes: int = CACHE_BYTES) -> Vocabulary:
        return cls(
            tokenizer.pieces,
            tokenizer.end_tokens,
            special=tokenizer.special,
            encode=tokenizer.encode_continuation,
            cache_bytes=cache_bytes,
        )

    def __len__(self) -> int:
        return len(self.pieces)

    def new_bitmask(self) -> NDArray[np.int32]:
        """A row of the size that `Matcher.fill_bitmask` needs."""
        return np.zeros((len(self) + 31) // 32, dtype=np.int32)
