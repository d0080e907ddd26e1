"""The chain of samplers for one generation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from structgen.sampling import cuts, samplers
from structgen.sampling.samplers import Indices, Logits
from structgen.sampling.settings import Sampling


def penalises(settings: Sampling) -> bool:
    is_neutral = settings.repeat_penalty == 1 and settings.frequency_penalty == settings.presence_penalty == 0
    return settings.repeat_last_n != 0 and not is_neutral


class Sampler:
    """Draws tokens as `settings` say, from the penalties on. It holds the random state and Mirostat's."""

    def __init__(self, settings: Sampling) -> None:
        self._settings = settings
        self._rng = np.random.default_rng(settings.seed)
        self._penalises = penalises(settings)
        self._mu = 2 * settings.mirostat_tau
        filters = [
            (cuts.tail_free, settings.tfs_z, 1),
            (cuts.typical, settings.typical_p, 1),
            (cuts.top_p, settings.top_p, 1),
            (cuts.min_p, settings.min_p, 0),
        ]
        self._filters = [(function, value) for function, value, neutral in filters if value != neutral]

    def sample(self, logits: Logits, history: Sequence[int] = ()) -> int:
        """A token whose logit is finite. `history` holds the tokens sampled so far, for the penalties."""
        settings = self._settings
        if self._penalises:
            logits = samplers.penalties(
                logits,
                history[-settings.repeat_last_n :] if settings.repeat_last_n > 0 else history,
                repeat=settings.repeat_penalty,
                frequency=settings.frequency_penalty,
                presence=settings.presence_penalty,
            )
        if settings.temperature == 0:
            return samplers.greedy(logits)
        if settings.mirostat:
            return self._mirostat(samplers.temperature(logits, settings.temperature))
        if not settings.top_k and not self._filters:
            return samplers.draw(samplers.temperature(logits, settings.temperature), self._rng)
        return self.sample_ranked(logits, samplers.ranked(logits, settings.top_k))

    def sample_ranked(self, logits: Logits, tokens: Indices) -> int:
        """The chain from after top-k, which has left `tokens`, best first."""
        best_first = logits[tokens]
        for cut, value in self._filters:
            kept = cut(best_first, value)
            tokens, best_first = tokens[kept], best_first[kept]
        return int(tokens[samplers.draw(samplers.temperature(best_first, self._settings.temperature), self._rng)])

    def _mirostat(self, logits: Logits) -> int:
        settings = self._settings
        if settings.mirostat == 1:
            logits = samplers.mirostat_v1(logits, self._mu, len(logits))
        else:
            logits = samplers.mirostat_v2(logits, self._mu)
        token = samplers.draw(logits, self._rng)
        probability = float(samplers.softmax(logits)[token])
        self._mu = samplers.mirostat_update(self._mu, probability, settings.mirostat_tau, settings.mirostat_eta)
        return token
