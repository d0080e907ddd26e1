"""Logits that lead a request to the text which its script wants."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from structgen.decoding.context import Context, Feed
from structgen.decoding.prompts import EncodedPrompt
from structgen.errors import ModelError
from structgen.masks import Tokenizer
from structgen.sampling.samplers import Logits

_PREFERENCE = 1000  # Between one wish and the next. No usual temperature or penalty bridges it.


class Wish(NamedTuple):
    """What the model wants to write: its reasoning, from the block's opener to its closer, and then its answer."""

    thought: str
    answer: str


@dataclass(frozen=True)
class Script:
    """One request's wishes, best first. If it `is_strict`, any other text is an error."""

    prompt: EncodedPrompt
    wishes: list[Wish]
    is_strict: bool

    def rests(self, tokens: list[int], tokenizer: Tokenizer) -> list[bytes]:
        """What remains of each wish that `tokens` have kept to."""
        written = b"".join(map(tokenizer.spelled, tokens[len(self.prompt.prompts[0]) :]))
        texts = [self.prompt.healed + wish.thought + wish.answer for wish in self.wishes]
        block = self.prompt.block
        if block and (self.prompt.block_is_open or written.startswith(block.opener.encode())):
            # The loop closes the block in its own way, and may do so early.
            _, closer, answer = written.partition((block.closer + block.bridge).encode())
            written, texts = (answer, [wish.answer for wish in self.wishes]) if closer else (written, texts)
        rests = [text[len(written) :] for text in map(str.encode, texts) if text.startswith(written)]
        if self.is_strict and not rests:
            raise turned_away(written.decode(errors="replace"))
        return rests


def turned_away(text: str) -> ModelError:
    return ModelError(f"an option, such as a bias or a processor, turned the model from its reply, to {text!r}")


class ScriptedContext(Context):
    """Each feed's tag is its request's `Script`, or `None` if no logits are wanted."""

    batch_size = 4096
    model_digest = "scripted"

    def __init__(self, tokenizer: Tokenizer, size: int, slots: int) -> None:
        self.size, self.slots = size, slots
        self.sequences: list[list[int]] = [[] for _ in range(slots)]
        self._tokenizer = tokenizer
        controls = {name.encode(): token for name, token in tokenizer.markers.items()}
        self._ids = tokenizer.ids | {
            name: token for name, token in controls.items() if token not in tokenizer.end_tokens
        }

    def decode(self, feeds: Sequence[Feed]) -> list[Logits]:
        rows = []
        for feed in feeds:
            tokens = self.sequences[feed.slot]
            tokens += feed.tokens
            for later in reversed(range(feed.outputs)):
                assert isinstance(feed.tag, Script)
                rows.append(self._logits(feed.tag.rests(tokens[: len(tokens) - later], self._tokenizer)))
        return rows

    def truncate(self, slot: int, length: int) -> int:
        del self.sequences[slot][length:]
        return length

    def copy(self, source: int, target: int, length: int) -> None:
        self.sequences[target] = self.sequences[source][:length]

    def _logits(self, rests: list[bytes]) -> Logits:
        """An earlier wish beats a later one, and a longer token a shorter one."""
        row = np.zeros(len(self._tokenizer), dtype=np.float32)
        for rank, rest in enumerate(reversed(rests), 1):
            for length in range(1, min(len(rest), self._tokenizer.longest_piece) + 1):
                if (token := self._ids.get(rest[:length])) is not None:
                    row[token] = rank * _PREFERENCE + length
            if not rest:
                row[[*self._tokenizer.end_tokens]] = rank * _PREFERENCE
        return row
