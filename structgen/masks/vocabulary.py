"""A model's tokens, indexed for masking."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen._internal.arguments import check_number, check_path, shown
from structgen._internal.engines import engine_module
from structgen.constraints.ir.binding import TokenNames
from structgen.constraints.kernel import _native
from structgen.errors import OptionError
from structgen.masks.preparation import prepare
from structgen.masks.tokenizer import Tokenizer
from structgen.masks.tokenizers.cached import CachedTokens, read_tokens
from structgen.masks.tokenizers.hugging_face import HuggingFaceTokenizer, json_format
from structgen.masks.tokenizers.tiktoken import TiktokenTokenizer

_CACHE_BYTES = 24 << 20
_MOST_ROWS = 1 << 20


class Vocabulary(_native.Vocabulary):
    """The bytes of each token, with the caches that all grammars on them share. Make one for a model, and keep it.

    - `pieces`: the bytes that each token adds to a text, such as `b" the"` and not `Ġthe`. A token with `b""` never
      matches as text. A text that needs a byte with no token of its own is never allowed.
    - `end_tokens`: those that end a generation.
    - `special`: control tokens' spellings and ids, for grammars that name them.
    - `encode`: cuts a text as the model's tokenizer would, for `Matcher.forced_tokens`. Without it, the longest piece
      is taken each time.
    - `cache_bytes`: the size at which the caches start afresh, by default 24 MB.

    >>> vocabulary = Vocabulary([b"yes", b"no", b""], end_tokens=[2])
    """

    def __init__(
        self,
        pieces: Iterable[bytes],
        end_tokens: Iterable[int],
        *,
        special: Mapping[str, int] | None = None,
        encode: Callable[[bytes], list[int]] | None = None,
        cache_bytes: int = _CACHE_BYTES,
    ) -> None:
        if not isinstance(pieces, Iterable) or isinstance(pieces, Mapping | str | bytes):
            raise OptionError(f"pieces must list each token's bytes in order of id, but is {type(pieces).__name__}.")
        if not isinstance(end_tokens, Iterable):
            raise OptionError(f"end_tokens must be a list of token ids, not {type(end_tokens).__name__}.")
        special = {} if special is None else special
        if not isinstance(special, Mapping) or not all(map(_is_text, special)):
            raise OptionError("special must map control tokens' spellings, as str, to their ids.")
        if encode is not None and not callable(encode):
            raise OptionError(f"encode must be a function from bytes to token ids, not {type(encode).__name__}.")
        cache_bytes = check_number("cache_bytes", cache_bytes, int, 0, sys.maxsize)
        texts = list(pieces)
        self._end_tokens = frozenset(_token("end_tokens", token, len(texts)) for token in end_tokens)
        for token in self._end_tokens:
            texts[token] = b""
        self._pieces = tuple(texts)
        self._encode = encode
        controls = {spelling: _token("special", token, len(texts)) for spelling, token in special.items()}
        self._names = TokenNames(self._pieces, self._end_tokens, controls)
        self._spellings = {token: spelling.encode() for spelling, token in controls.items()}
        super().__init__(texts, sorted(self._end_tokens), controls, cache_bytes)
        prepare(self, len(texts))

    @staticmethod
    def from_gguf(path: str | os.PathLike[str], *, cache_bytes: int = _CACHE_BYTES) -> Vocabulary:
        """The vocabulary of the model file at `path`, or of a vocabulary-only one. No weights are loaded.

        Its tokens are kept in the cache folder, so the next load is quick. Its tokenizer then waits for the first
        `Matcher.forced_tokens`. The caches in memory start afresh whenever they pass `cache_bytes`.

        >>> vocabulary = Vocabulary.from_gguf(model.path)
        """
        form = engine_module("llamacpp.vocabulary").gguf_format()
        return vocabulary_of(read_tokens(check_path("path", path), form), cache_bytes=cache_bytes)

    @staticmethod
    def from_transformers(
        tokenizer: Any, *, end_tokens: Iterable[int | str] | None = None, cache_bytes: int = _CACHE_BYTES
    ) -> Vocabulary:
        """The vocabulary of a `tokenizer` from transformers, or of a `tokenizers.Tokenizer`.

        `end_tokens` are ids or spellings. By default they are the tokenizer's own, and the control tokens that end a
        turn in the known families, as in llama.cpp. The caches start afresh whenever they pass `cache_bytes`.

        Byte-level BPE and SentencePiece are read, but not WordPiece. Added tokens are text, unless they are marked as
        special or spelled like `<|this|>`. SentencePiece's `▁yes` keeps its space even as an output's first token.

        >>> vocabulary = Vocabulary.from_transformers(tokenizer)
        """
        return vocabulary_of(HuggingFaceTokenizer.of(tokenizer, end_tokens), cache_bytes=cache_bytes)

    @staticmethod
    def from_tokenizer_json(
        path: str | os.PathLike[str], *, end_tokens: Iterable[int | str] | None = None, cache_bytes: int = _CACHE_BYTES
    ) -> Vocabulary:
        """The vocabulary in the `tokenizer.json` at `path`. `end_tokens` and `cache_bytes` are as `from_transformers`'.

        Its tokens are kept in the cache folder, as those of `from_gguf` are.

        >>> from huggingface_hub import hf_hub_download
        >>> path = hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json")
        >>> vocabulary = Vocabulary.from_tokenizer_json(path, end_tokens=["<|im_end|>"])
        """
        return vocabulary_of(read_tokens(check_path("path", path), json_format(end_tokens)), cache_bytes=cache_bytes)

    @staticmethod
    def from_tiktoken(
        encoding: Any, *, end_tokens: Iterable[int | str] | None = None, cache_bytes: int = _CACHE_BYTES
    ) -> Vocabulary:
        """The vocabulary of a tiktoken `encoding`. `end_tokens` and `cache_bytes` are as `from_transformers`'.

        >>> vocabulary = Vocabulary.from_tiktoken(tiktoken.get_encoding("o200k_harmony"))  # doctest: +SKIP
        """
        return vocabulary_of(TiktokenTokenizer(encoding, end_tokens), cache_bytes=cache_bytes)

    @property
    def pieces(self) -> tuple[bytes, ...]:
        """Each token's bytes, by id. They are `b""` for end tokens, and for others that never match as text."""
        return self._pieces

    @property
    def end_tokens(self) -> frozenset[int]:
        """The tokens that end a generation. A mask allows them exactly when the text is complete."""
        return self._end_tokens

    def __len__(self) -> int:
        return len(self._pieces)

    def new_bitmask(self, rows: int | None = None) -> NDArray[np.int32]:
        """A row of the size that `Matcher.fill_bitmask` needs, or that many `rows`, for `fill_bitmasks`.

        >>> row = Vocabulary([b"yes", b"no", b""], end_tokens=[2]).new_bitmask()
        """
        words = (len(self) + 31) // 32
        return np.zeros(words if rows is None else (check_number("rows", rows, int, 0, _MOST_ROWS), words), np.int32)


def vocabulary_of(tokenizer: Tokenizer | CachedTokens, *, cache_bytes: int = _CACHE_BYTES) -> Vocabulary:
    return Vocabulary(
        tokenizer.pieces,
        tokenizer.end_tokens,
        special=tokenizer.special,
        encode=tokenizer.encode_continuation,
        cache_bytes=cache_bytes,
    )


def spelled(vocabulary: Vocabulary, tokens: Iterable[int]) -> bytes:
    """The bytes of `tokens`, with control tokens by name."""
    return b"".join([vocabulary._pieces[token] or vocabulary._spellings.get(token, b"") for token in tokens])


def _is_text(spelling: object) -> bool:
    return isinstance(spelling, str) and spelling == spelling.encode(errors="replace").decode()


def _token(argument: str, token: object, size: int) -> int:
    if not isinstance(token, int | np.integer) or not 0 <= token < size:
        raise OptionError(f"{argument} holds {shown(token)}, which is no token of a vocabulary of {size:,}.")
    return int(token)
