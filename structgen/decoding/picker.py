"""From the model's logits to one allowed token."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from typing import TypeAlias

import numpy as np

from structgen.decoding.mask import Mask
from structgen.errors import ModelError
from structgen.requests.options import Settings
from structgen.requests.result import Candidate, TokenLogprob
from structgen.sampling import History, Sampler, samplers
from structgen.sampling.hooks import process
from structgen.sampling.samplers import Logits

# The likeliest allowed tokens that were not picked, each with its probability, best first.
Rivals: TypeAlias = tuple[tuple[int, float], ...]

_RIVALS = 8


class Picker:
    """Applies, in order: guidance, the mask, `logit_bias`, the user's processors and the samplers."""

    def __init__(self, settings: Settings) -> None:
        self._processors = settings.logits_processors
        self._sampling = sampling = settings.sampling
        self._sampler = Sampler(sampling)
        self._is_guided = settings.is_guided
        self._adjusts = settings.adjusts_logits

    def pick(
        self,
        rows: Sequence[Logits],
        mask: Mask,
        *,
        tokens: Sequence[int],
        history: Sequence[int] = (),
        banned: Collection[int] = (),
        forced: int | None = None,
    ) -> int:
        """`rows` are the logits after `tokens`, and after the negative prompt if there is one. They are left as is.

        `forced` is taken unless a processor bans it. `banned` must leave a token that the mask allows.
        """
        past = History(history, tokens, mask.matcher.vocabulary.pieces)
        is_plain = not (self._adjusts or banned) and forced is None
        if is_plain and (token := self._shortcut(rows[0], mask, past)) is not None:
            return token
        sampling = self._sampling
        logits = samplers.guidance(rows[0], rows[1], sampling.cfg_scale) if self._is_guided else rows[0].copy()
        mask.apply(logits)
        if banned:
            logits[list(banned)] = -np.inf
        if not np.isfinite(best_logit := logits.max()):
            raise ModelError(f"the model's best logit among the allowed tokens is {best_logit}. Is its file damaged?")
        if sampling.logit_bias and forced is None:
            logits = samplers.logit_bias(logits, sampling.logit_bias)
        if self._processors:
            logits = process(self._processors, tokens, logits)
        if forced is not None and logits[forced] > -np.inf:
            return forced
        return self._sampler.sample(logits, past)

    def _shortcut(self, logits: Logits, mask: Mask, past: History) -> int | None:
        """The token that `pick` would give, where only the best few matter and they are quick to find."""
        sampler = self._sampler
        if sampler.is_greedy:
            best = samplers.greedy(logits)
            return best if math.isfinite(logits[best]) and mask.allows(best) else None
        tokens = mask.best(logits, sampler.top_k) if sampler.top_k else None
        if tokens is None or not len(tokens) or not math.isfinite(logits[tokens[0]]):
            return None
        return sampler.sample_ranked(logits, tokens, past)


def measure(logits: Logits, mask: Mask, token: int, top: int, piece: Callable[[int], bytes]) -> TokenLogprob:
    """How likely the model found `token`, with its `top` best allowed alternatives."""

    def candidate(token: int, logprobs: Logits) -> Candidate:
        return Candidate(token=token, piece=piece(token), logprob=float(logprobs[token]))

    unmasked = candidate(samplers.greedy(logits), samplers.log_softmax(logits))
    allowed = logits.copy()
    mask.apply(allowed)
    allowed = samplers.log_softmax(allowed)
    best = tuple(candidate(other, allowed) for other in samplers.ranked(allowed, top).tolist()) if top else ()
    return TokenLogprob(token=token, piece=piece(token), logprob=float(allowed[token]), top=best, unmasked=unmasked)


def weigh(logits: Logits, mask: Mask, token: int) -> tuple[float, Rivals]:
    """The probability of `token` and its rivals. It is far quicker than `measure`, since it leaves out all others."""
    if (best := mask.best(logits, _RIVALS)) is None:
        mask.apply(logits := logits.copy())
        best = samplers.ranked(logits, _RIVALS)
    tokens = [token, *(other for other in best.tolist() if other != token)]
    chance, *shares = samplers.softmax(logits[tokens].astype(float)).tolist()
    return chance, tuple(pair for pair in zip(tokens[1:], shares, strict=True) if pair[1] > 0)
