"""Constraints for transformers' `generate` and pipelines."""

from __future__ import annotations

from typing import TYPE_CHECKING

from structgen.integrations.processing import LEAST_LOGIT, Processor, T
from structgen.integrations.rows import Rows
from structgen.integrations.torch import masked_copy

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["LogitsProcessor"]


class LogitsProcessor(Processor[T]):
    """Constrains each sequence of a model with this `tokenizer` to `output`, for one call after another.

    It serves padded batches, sampling, beam search and assisted decoding. Given the call's `max_new_tokens` as
    `max_tokens`, it closes each output in time. `end_tokens` are those at which `generate` stops: by default the
    tokenizer's own, and those of its chat template. `options` go to the schema compiler.

    >>> processor = LogitsProcessor(bool, tokenizer)
    >>> prompt = tokenizer("Is ice cold? ", return_tensors="pt")
    >>> tokens = weights.generate(**prompt, logits_processor=[processor], max_new_tokens=8)
    >>> is_cold = processor.parse(tokens[0, prompt.input_ids.shape[1] :])
    """

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """`scores`, with `-inf` for each token that cannot follow its row of `input_ids`. `generate` calls it.

        >>> import torch
        >>> masked = LogitsProcessor(int, tokenizer)(torch.tensor([[1]]), torch.zeros(1, len(tokenizer)))
        """
        # An assistant with another tokenizer calls it too, with its own tokens. Its logits have another width.
        by_width: dict[int, Rows] = vars(self._threads).setdefault("by_width", {})
        if (rows := by_width.get(width := scores.shape[-1])) is None:
            rows = by_width[width] = Rows(self._grammar, self._vocabulary, self._budget)
        sequences = (input_ids if input_ids.is_cpu else input_ids.cpu()).numpy()
        bitmask = self._masks(rows.follow(sequences), lambda: scores.float().numpy(force=True))
        # `generate` keeps the tensor that it passed, as the raw logits.
        return masked_copy(scores, bitmask, LEAST_LOGIT)
