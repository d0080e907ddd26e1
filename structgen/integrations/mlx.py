"""Constraints for MLX-LM's `generate`, `stream_generate` and `batch_generate`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen._internal.extras import missing_extra
from structgen.constraints.grammar import Grammar, program_of
from structgen.integrations.processing import LEAST_LOGIT, Ends, Processor, T
from structgen.integrations.rows import Rows, RowState
from structgen.masks import Vocabulary

try:
    import mlx.core as mx
    from mlx_lm.tokenizer_utils import TokenizerWrapper
except ImportError as error:
    raise missing_extra("MLX-LM's logits processor", "mlx") from error


__all__ = ["LogitsProcessor"]

_MOST_SEQUENCES = 1024


class LogitsProcessor(Processor[T]):
    """Constrains each sequence of an MLX-LM model with this `tokenizer` to `output`, for one call after another.

    It serves streams, batches of up to 1,024 sequences, and a draft model. Put it last among the processors. Given the
    call's `max_tokens`, it closes each output in time. `end_tokens` are by default those at which MLX-LM stops.
    `SchemaOptions` lists the `options`.

    >>> import mlx_lm
    >>> weights, tokenizer = mlx_lm.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    >>> processor = LogitsProcessor(bool, tokenizer)
    >>> is_cold = processor.parse(mlx_lm.generate(weights, tokenizer, "Is ice cold? ", logits_processors=[processor]))
    """

    def __call__(self, tokens: mx.array, logits: mx.array) -> mx.array:
        """`logits`, with `-inf` for each token that cannot follow `tokens`. MLX-LM calls it for every token.

        >>> import mlx.core as mx
        >>> masked = LogitsProcessor(int, tokenizer)(mx.array([1]), mx.zeros((1, len(tokenizer))))
        """
        if not hasattr(self._threads, "rows"):
            self._threads.rows = RowsInTurn(self._grammar, self._vocabulary, self._budget)
        rows = self._threads.rows.follow(np.array(tokens, np.int32).reshape(1, -1))
        bitmask = self._masks(rows, lambda: np.array(logits.astype(mx.float32)).reshape(1, -1))
        allowed = np.unpackbits(bitmask.view(np.uint8), count=logits.shape[-1], bitorder="little")
        return mx.where(mx.array(allowed), mx.maximum(logits, LEAST_LOGIT), -math.inf)

    def _usual_ends(self, tokenizer: Any) -> Ends | None:
        if isinstance(tokenizer, TokenizerWrapper):
            return sorted(tokenizer.eos_token_ids)
        # MLX-LM wraps any other tokenizer itself, and then stops only at this.
        return getattr(tokenizer, "eos_token_id", None)

    def _read(self, reply: object) -> tuple[bytes, bool]:
        # MLX-LM drops a space from the start of its text.
        program = program_of(self._grammar)
        matches, has_only_text = program.matches, not program.names_tokens
        if isinstance(reply, str) and has_only_text and not matches(reply) and matches(f" {reply}"):
            reply = f" {reply}"
        return super()._read(reply)


class RowsInTurn(Rows):
    """Follows sequences that come one to a call, as those of MLX-LM's batches do. A sequence goes on with a recent one
    if it adds an allowed token to a start of it, at or after the end of its prompt. Any other is a new prompt.
    """

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary, budget: float) -> None:
        super().__init__(grammar, vocabulary, budget)
        self._recent: dict[bytes, RowState] = {}  # By the sequence's bytes, oldest first.

    def follow(self, sequences: NDArray[Any]) -> list[RowState]:
        (sequence,) = sequences
        start, token = sequence[:-1].tobytes(), int(sequence[-1])
        row = self._recent.get(start) or self._taken_back(start, len(sequence) - 1)
        if row and row.matcher.allows(token):
            self._recent.pop(start, None)
            row.consume(token)
        else:
            row = self._new(len(sequence))
        self._recent.pop(key := sequence.tobytes(), None)
        self._recent[key] = row
        if len(self._recent) > _MOST_SEQUENCES:
            del self._recent[next(iter(self._recent))]
        return [row]

    def _taken_back(self, start: bytes, length: int) -> RowState | None:
        """A copy of a row that has gone past `start`, with a draft or for another sequence with the same tokens."""
        for known, row in reversed(self._recent.items()):
            if row.start <= length and known.startswith(start):
                return row.cut(length - row.start)
        return None
