"""A model's tokenizer, with control over what llama.cpp would otherwise decide from the text itself."""

from __future__ import annotations

import ctypes
import os
import re
from functools import cached_property
from itertools import compress, repeat
from typing import Any

from structgen.backends.llamacpp.library import api, bare_api
from structgen.backends.llamacpp.weights import Weights
from structgen.errors import ModelError
from structgen.masks.tokenizer import any_of
from structgen.masks.tokenizers.library import MARKUP, LibraryTokenizer

_UNKNOWN, _UNUSED, _NORMAL, _CONTROL, _USER_DEFINED, _BYTE, _LSTRIP, _RSTRIP = 1, 2, 4, 8, 16, 32, 128, 256
_PADDING = re.compile(r"\[PAD\d+\]")
# SentencePiece puts a space before a text. This character merges with nothing, so it can take the space and be dropped.
_SHIELD = b"\x02"


class LlamaTokenizer(LibraryTokenizer):
    def __init__(self, model: Any, owner: object) -> None:
        """`model` points to a `llama_model`, which lives as long as `owner`."""
        llama, bare = api(), bare_api()
        self._owner = owner
        self._vocab = llama.llama_model_get_vocab(model)
        vocab, tokens = ctypes.c_void_p(self._vocab), range(llama.llama_vocab_n_tokens(self._vocab))
        bare.llama_vocab_is_eog.restype = ctypes.c_bool
        self.end_tokens = frozenset(compress(tokens, map(bare.llama_vocab_is_eog, repeat(vocab), tokens)))
        self.pieces = _read_pieces(vocab, tokens)
        self.special: dict[str, int] = {}
        self.markers: dict[str, int] = {}
        self._attributes: dict[int, int] = {}
        for token, attributes in enumerate(map(bare.llama_vocab_get_attr, repeat(vocab), tokens)):
            if attributes != _NORMAL and attributes != _BYTE:
                self._classify(token, attributes)
        self._unknown, self._strip_left, self._strip_right = (
            {token for token, attributes in self._attributes.items() if attributes & flag}
            for flag in (_UNKNOWN, _LSTRIP, _RSTRIP)
        )
        for token in (*self.end_tokens, *(token for token in _suppressed(self._vocab) if token in tokens)):
            self.pieces[token] = b""
        self.bos = _optional(llama.llama_vocab_bos(self._vocab))
        self.eos = _optional(llama.llama_vocab_eos(self._vocab))
        self.adds_bos = self.bos is not None and bool(llama.llama_vocab_get_add_bos(self._vocab))

    @classmethod
    def from_gguf(cls, path: str | os.PathLike[str]) -> LlamaTokenizer:
        """Loads the vocabulary alone, from a whole model or from a vocabulary-only file."""
        return cls.from_weights(Weights(path, vocab_only=True))

    @classmethod
    def from_weights(cls, weights: Weights) -> LlamaTokenizer:
        return cls(weights.pointer, weights)

    @classmethod
    def from_llama(cls, llama: Any) -> LlamaTokenizer:
        """The tokenizer of a `llama_cpp.Llama`. It must not encode or spell once that is closed."""
        if not llama.model:  # llama.cpp would crash.
            raise ModelError("the Llama has been closed")
        return cls(llama.model, llama)

    def _classify(self, token: int, attributes: int) -> None:
        spelling = self.spelling(token)
        if attributes & _UNUSED or _PADDING.fullmatch(spelling):
            self.pieces[token] = b""
        elif attributes & (_UNKNOWN | _CONTROL | _USER_DEFINED) and spelling:
            self.special[spelling] = token
            self._attributes[token] = attributes
            if attributes & (_UNKNOWN | _CONTROL):
                self.pieces[token] = b""
            if not self.pieces[token] or MARKUP.fullmatch(spelling):
                self.markers[spelling] = token

    def spelling(self, token: int) -> str:
        if not 0 <= token < len(self.pieces):  # llama.cpp would abort
            raise IndexError(f"token {token} is not in a vocabulary of {len(self.pieces)}")
        text: bytes = api().llama_vocab_get_text(self._vocab, token)
        return text.decode(errors="replace")

    def _cut(self, text: str, is_first: bool) -> list[int]:
        # llama.cpp matches user-defined tokens even when told not to parse special ones, so each is cut in two.
        cuts = [match.start() + 1 for match in self._user_marker_pattern.finditer(text)]
        first, *rest = (text[start:end].encode() for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True))
        tokens = self._tokenize(first)
        for data in rest:
            tokens += self._continue(data)
        return tokens

    def _continue(self, data: bytes) -> list[int]:
        if self._shield_tokens:
            return self._tokenize(_SHIELD + data)[self._shield_tokens :]
        return self._tokenize(data)

    def _tokenize(self, data: bytes) -> list[int]:
        room = len(data) + 4
        while True:
            tokens = (ctypes.c_int32 * room)()
            count = api().llama_tokenize(self._vocab, data, len(data), tokens, room, False, False)
            if count >= 0:
                return tokens[:count]
            room = -count

    @cached_property
    def _shield_tokens(self) -> int:
        adds_space = self.decode(self._tokenize(b"a")).startswith(b" ")
        return len(self._tokenize(_SHIELD)) if adds_space else 0

    @cached_property
    def _user_marker_pattern(self) -> re.Pattern[str]:
        user_defined = (text for text, token in self.markers.items() if self._attributes[token] & _USER_DEFINED)
        return re.compile(f"(?={any_of(user_defined)}|{_PADDING.pattern})")


def _read_pieces(vocab: ctypes.c_void_p, tokens: range) -> list[bytes]:
    room = 1024
    buffer: Any = ctypes.create_string_buffer(room)
    read = bare_api().llama_token_to_piece
    sizes = map(read, repeat(vocab), tokens, repeat(buffer), repeat(room), repeat(0), repeat(0))
    # A negative size marks a piece longer than the buffer. No real vocabulary has one, and it is left out.
    return [buffer[:size] if size > 0 else b"" for size in sizes]


def _suppressed(vocab: Any) -> set[int]:
    """The tokens that the model's makers say it must never write."""
    count = ctypes.c_int32()
    tokens = api().llama_vocab_get_suppress_tokens(vocab, ctypes.byref(count))
    return set(tokens[: count.value]) if tokens else set()


def _optional(token: int) -> int | None:
    return token if token >= 0 else None
