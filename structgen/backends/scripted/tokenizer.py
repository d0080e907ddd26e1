"""A tokenizer that needs no file."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from structgen.masks import Tokenizer

_CONTROLS = ["<|im_end|>", "<|im_start|>"]
_WORD = re.compile(rb" ?[A-Za-z]{1,8}|[0-9]{1,3}| ?[!-/:-@\[-`{-~]{1,3}|.", re.DOTALL)


class WordTokenizer(Tokenizer):
    """A token for each byte, and for each word of `texts`, so that those have about as many as for a real model.

    Each of `tags` is a token too, as those of a reasoning block are in a model that was trained on it.
    """

    def __init__(self, texts: Iterable[str], tags: Collection[str]) -> None:
        words = (word for text in texts for word in _WORD.findall(text.encode(errors="ignore")))
        self.pieces = [b"" for _ in _CONTROLS] + [*dict.fromkeys([*(bytes([byte]) for byte in range(256)), *words])]
        self.special = self.markers = {name: token for token, name in enumerate(_CONTROLS)}
        self.markers |= {tag: token for token, tag in enumerate(tags, len(self.pieces))}
        self.pieces += map(str.encode, tags)
        self.eos, self.end_tokens = 0, frozenset({0})

    def spelling(self, token: int) -> str:
        return _CONTROLS[token] if token < len(_CONTROLS) else self.pieces[token].decode(errors="replace")

    def encode(self, parts: Iterable[str | int]) -> list[int]:
        runs = ([part] if isinstance(part, int) else self.encode_continuation(part.encode()) for part in parts)
        return [token for run in runs for token in run]

    def encode_continuation(self, data: bytes) -> list[int]:
        ids, first_byte = self.ids, len(_CONTROLS)
        runs = ([ids[word]] if word in ids else [first_byte + byte for byte in word] for word in _WORD.findall(data))
        return [token for run in runs for token in run]
