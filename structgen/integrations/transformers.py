"""Constraints for transformers' `generate` and pipelines."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from structgen.integrations.processing import LEAST_LOGIT, Processor, T
from structgen.integrations.rows import Rows
from structgen.integrations.torch import constrain, copied

if TYPE_CHECKING:
    from torch import Tensor

__all__ = ["LogitsProcessor"]

_WATCHED_STEPS = 2


class LogitsProcessor(Processor[T]):
    """Constrains each sequence of a model with this `tokenizer` to `output`, for one call after another.

    It serves threads, padded batches, sampling, beam search and assisted decoding, but `generate_batch` takes no
    processor. Put it after any of your own. If others ban every token that it allows, the constraint wins.

    Given the call's `max_new_tokens` as `max_tokens`, it closes each output in time, and leaves `generate` only the 50
    best tokens at each step. `end_tokens` are those at which `generate` stops: by default the tokenizer's own, and
    those of its chat template. `SchemaOptions` lists the `options`.

    With an encoder-decoder model, leave the decoder's start token out of what you `parse`.

    >>> processor = LogitsProcessor(bool, tokenizer)
    >>> prompt = tokenizer("Is ice cold? ", return_tensors="pt")
    >>> tokens = weights.generate(**prompt, logits_processor=[processor], max_new_tokens=8)
    >>> is_cold = processor.parse(tokens[0, prompt.input_ids.shape[1] :])
    """

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """`scores`, with `-inf` for each token that cannot follow its row of `input_ids`. `generate` calls it.

        It may overwrite `scores`, unless the caller keeps those of its earlier steps.

        >>> import torch
        >>> masked = LogitsProcessor(int, tokenizer)(torch.tensor([[1]]), torch.zeros(1, len(tokenizer)))
        """
        # An assistant with another tokenizer calls it too, with its own tokens. Its logits have another width.
        callers: dict[int, _Caller] = vars(self._threads).setdefault("callers", {})
        if (caller := callers.get(width := scores.shape[-1])) is None:
            caller = callers[width] = _Caller(Rows(self._grammar, self._vocabulary, self._budget))
        rows = caller.rows.follow((input_ids if input_ids.is_cpu else input_ids.cpu()).numpy())
        bitmask = self._masks(rows, lambda: scores.float().numpy(force=True))
        constrain(masked := scores if caller.gives_up(scores) else copied(scores), bitmask, LEAST_LOGIT)
        return masked


@dataclass(slots=True)
class _Caller:
    rows: Rows
    first_scores: list[weakref.ref[Tensor]] = field(default_factory=list)

    def gives_up(self, scores: Tensor) -> bool:
        """Whether `scores` may be overwritten, which takes less than half as long as a copy.

        With `output_logits`, `generate` keeps them as the raw logits, and then those of its first steps are still
        alive. Some processors hand on a copy in the very first step alone. Assisted decoding uses its logits again.
        """
        if (steps := self.rows.steps) is None:
            return False
        if steps < _WATCHED_STEPS:
            self.first_scores[steps:] = [weakref.ref(scores)]
            return False
        return all(it() is None for it in self.first_scores)
