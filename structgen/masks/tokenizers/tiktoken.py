"""A tiktoken encoding."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from structgen.errors import OptionError
from structgen.masks.tokenizers.endings import end_tokens_of
from structgen.masks.tokenizers.library import LibraryTokenizer


class TiktokenTokenizer(LibraryTokenizer):
    def __init__(self, encoding: Any, end_tokens: object = None) -> None:
        if not hasattr(encoding, "decode_single_token_bytes"):
            raise OptionError(f"encoding must be a tiktoken.Encoding, not {type(encoding).__name__}")
        self._encoding = encoding
        self.special = self.markers = {name: encoding.encode_single_token(name) for name in encoding.special_tokens_set}
        self.end_tokens = end_tokens_of(end_tokens, self.special, encoding.n_vocab)
        self.pieces = [self._bytes(token) for token in range(encoding.n_vocab)]
        for token in (*self.special.values(), *self.end_tokens):
            self.pieces[token] = b""

    def spelling(self, token: int) -> str:
        return self._bytes(token).decode(errors="replace")

    def _bytes(self, token: int) -> bytes:
        with suppress(KeyError):  # The ids have gaps.
            return bytes(self._encoding.decode_single_token_bytes(token))
        return b""

    def _cut(self, text: str, is_first: bool) -> list[int]:
        return list(self._encoding.encode_ordinary(text))

    def _continue(self, data: bytes) -> list[int]:
        return self._cut(data.decode(), False)
