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

_PER_BYTE = 20  # So that the longest token gets all the probability.
_PREFERENCE = 10_000  # Between one wish and the next. No usual temperature or penalty bridges it.
_CLOSERS = b'"', b"}", b"]"


class Wish(NamedTuple):
    """What the model wants to write: its reasoning, from the block's opener to its closer, and then its answer."""

    thought: str
    answer: str


@dataclass
class Script:
    """One request's wishes, best first. If it `is_strict`, any other text is an error."""

    tokenizer: Tokenizer
    prompt: EncodedPrompt
    wishes: list[Wish]
    is_strict: bool
    _last: tuple[list[int], bytes] = ([], b"")

    def rests(self, tokens: list[int]) -> list[bytes]:
        """What remains of each wish that `tokens` have kept to. After any other prompt than theirs, none does."""
        if not (lengths := [len(start) for start in self.prompt.prompts if tokens[: len(start)] == start]):
            return []
        tokens = tokens[max(lengths) :]
        known, written = self._last if tokens[: len(self._last[0])] == self._last[0] else ([], b"")
        written += b"".join(map(self.tokenizer.spelled, tokens[len(known) :]))
        self._last = tokens, written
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
        self._ranks = np.random.default_rng(0).random(len(tokenizer), dtype=np.float32)
        self._closers = [*tokenizer.end_tokens, *(tokenizer.ids[it] for it in _CLOSERS if it in tokenizer.ids)]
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
                rows.append(self._logits(feed.tag.rests(tokens[: len(tokens) - later]), len(tokens) - later))
        return rows

    def truncate(self, slot: int, length: int) -> int:
        del self.sequences[slot][length:]
        return length

    def copy(self, source: int, target: int, length: int) -> None:
        self.sequences[target] = self.sequences[source][:length]

    def _logits(self, rests: list[bytes], position: int) -> Logits:
        """An earlier wish beats a later one, and a longer token a shorter one.

        Without a wish the model wants to end, and otherwise takes each token in turn, so that it does not run on.
        """
        row = np.roll(self._ranks, position)
        row[self._closers] += 1
        for rank, rest in enumerate(reversed(rests), 1):
            for length in range(1, min(len(rest), self._tokenizer.longest_piece) + 1):
                if (token := self._ids.get(rest[:length])) is not None:
                    row[token] = rank * _PREFERENCE + length * _PER_BYTE
            if not rest:
                row[[*self._tokenizer.end_tokens]] = rank * _PREFERENCE
        return row
