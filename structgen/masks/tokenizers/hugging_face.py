"""A tokenizer from transformers, or its `tokenizer.json`."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable
from functools import cached_property, partial
from typing import Any

from structgen.errors import ModelError, OptionError, UnsupportedError
from structgen.masks.tokenizers.cached import TokenizerFormat, package_folder
from structgen.masks.tokenizers.endings import end_tokens_of
from structgen.masks.tokenizers.library import MARKUP, LibraryTokenizer
from structgen.masks.tokenizers.spellings import reader_of, steps_of

_CONTROL = re.compile(r"<\|.+\|>|<｜.+｜>")  # Makers often leave these unmarked.
_MOST_TOKENS = 1 << 22


class HuggingFaceTokenizer(LibraryTokenizer):
    """It works on its own copy of `source`, a `tokenizers.Tokenizer`, which users may go on changing.

    `own_ends` are the end tokens that the tokenizer or the model names. `size` is the width of the model's logits.
    """

    def __init__(
        self, source: Any, end_tokens: object = None, own_ends: Collection[int] = (), size: int | None = None
    ) -> None:
        ids: dict[str, int] = source.get_vocab(with_added_tokens=True)
        if (last := max(ids.values(), default=-1)) >= _MOST_TOKENS:
            raise ModelError(f"this tokenizer has ids up to {last:,}, and the limit is {_MOST_TOKENS:,} tokens")
        description, size = json.loads(source.to_str()), size or last + 1
        read = reader_of(description)
        self._spellings = [""] * size
        for spelling, token in ids.items():
            if token < size:
                self._spellings[token] = spelling
        self.pieces = list(map(read, self._spellings))

        added = description["added_tokens"] = [it for it in description["added_tokens"] if it["id"] < size]
        self.special = {it["content"]: it["id"] for it in added}
        self.end_tokens = end_tokens_of(end_tokens, self.special, size, [token for token in own_ends if token < size])
        model = description["model"]
        self._unknown = {
            it for it in (model.get("unk_id"), ids.get(model.get("unk_token"))) if it is not None and it < size
        }
        self._strip_left, self._strip_right = ({it["id"] for it in added if it[side]} for side in ("lstrip", "rstrip"))
        for token in (*self.end_tokens, *self._unknown):
            self.pieces[token] = b""
        self.markers = {it["content"]: it["id"] for it in added if self._classify(it)}

        for it in added:
            it["special"] = it["content"] in self.markers
        description |= {"truncation": None, "padding": None, "post_processor": None}
        model |= {"dropout": None} if "dropout" in model else {}
        self._description = json.dumps(description)

    @classmethod
    def of(
        cls, tokenizer: Any, end_tokens: object = None, own_ends: Collection[int] = (), size: int | None = None
    ) -> HuggingFaceTokenizer:
        """`tokenizer` is from transformers, or a `tokenizers.Tokenizer`."""
        import tokenizers

        if isinstance(tokenizer, tokenizers.Tokenizer):
            return cls(tokenizer, end_tokens, own_ends, size)
        kind = type(tokenizer).__name__
        if not hasattr(tokenizer, "eos_token_id"):
            raise OptionError(f"tokenizer must be a tokenizer from transformers, as AutoTokenizer gives, not {kind}")
        if not isinstance(source := getattr(tokenizer, "backend_tokenizer", None), tokenizers.Tokenizer):
            raise UnsupportedError(
                f"{kind} is not built on the tokenizers library. Load the model's tokenizer.json with "
                "PreTrainedTokenizerFast, or pass its tiktoken encoding to Vocabulary.from_tiktoken."
            )
        eos, bos = tokenizer.eos_token_id, tokenizer.bos_token_id
        made = cls(source, end_tokens, [*own_ends, *([] if eos is None else [eos])], size)
        made.eos, made.bos = eos, bos
        made.adds_bos = bos is not None and tokenizer.encode("")[:1] == [bos]
        return made

    @classmethod
    def from_file(cls, path: str, end_tokens: object = None) -> HuggingFaceTokenizer:
        import tokenizers

        try:
            with open(path, encoding="utf-8-sig") as file:
                source = tokenizers.Tokenizer.from_str(file.read())
        except Exception as error:  # The library raises nothing narrower.
            raise ModelError(f"cannot read {path} as a tokenizer.json: {error}") from None
        return cls(source, end_tokens)

    def spelling(self, token: int) -> str:
        return self._spellings[token]

    def _classify(self, added: dict[str, Any]) -> bool:
        """Settles an added token's piece, and says whether it is a marker."""
        token, content = added["id"], added["content"]
        if added["special"] or _CONTROL.fullmatch(content) or not self.pieces[token]:
            self.pieces[token] = b""
            return True
        # A byte-level tokenizer finds "café" in a text as it stands, but decodes its é as one byte.
        if self.pieces[token] not in (content.encode(), content.replace("▁", " ").encode()):
            self.pieces[token] = b""
        return bool(MARKUP.fullmatch(content))

    def _cut(self, text: str, is_first: bool) -> list[int]:
        cutter = self._at_start if is_first or not self._marks_only_start else self._in_middle
        return list(cutter.encode(text, add_special_tokens=False).ids)

    def _continue(self, data: bytes) -> list[int]:
        return list(self._in_middle.encode(data.decode(), add_special_tokens=False).ids)

    @cached_property
    def _at_start(self) -> Any:
        return _cutter(self._description)

    @cached_property
    def _in_middle(self) -> Any:
        """The same without the space that SentencePiece, and some byte-level tokenizers, put before a text."""
        description = json.loads(self._description)
        for step in (*steps_of(description["normalizer"]), *steps_of(description["pre_tokenizer"])):
            step |= {key: value for key, value in _NO_SPACE.items() if key in step}
        changed = json.dumps(description)
        return self._at_start if changed == self._description else _cutter(changed)

    @cached_property
    def _marks_only_start(self) -> bool:
        steps = steps_of(json.loads(self._description)["pre_tokenizer"])
        return any(step.get("prepend_scheme") == "first" for step in steps)


def json_format(end_tokens: object) -> TokenizerFormat:
    """How a `tokenizer.json` is read."""
    if isinstance(end_tokens, Iterable) and not isinstance(end_tokens, str | bytes):
        end_tokens = list(end_tokens)  # They are read again when the tokenizer loads.
    package = package_folder("tokenizers")
    libraries = [it for it in package.glob("tokenizers.*") if it.suffix in (".so", ".pyd")] if package else []
    load = partial(HuggingFaceTokenizer.from_file, end_tokens=end_tokens)
    return TokenizerFormat(load, lambda path: path.stat().st_size, libraries, end_tokens)


_NO_SPACE = {"prepend": "", "prepend_scheme": "never", "add_prefix_space": False}


def _cutter(description: str) -> Any:
    import tokenizers

    cutter = tokenizers.Tokenizer.from_str(description)
    cutter.encode_special_tokens = True  # That is, as the text that spells them.
    return cutter
