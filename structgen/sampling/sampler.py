"""The chain of samplers for one generation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from structgen.sampling import samplers
from structgen.sampling.samplers import Logits
from structgen.sampling.settings import Sampling


class Sampler:
    """Draws tokens as `settings` say, from the penalties on. It holds the random state and Mirostat's."""

    def __init__(self, settings: Sampling) -> None:
        self._settings = settings
        self._rng = np.random.default_rng(settings.seed)
        self._mu = 2 * settings.mirostat_tau
        filters = [
            (samplers.tail_free, settings.tfs_z, 1),
            (samplers.typical, settings.typical_p, 1),
            (samplers.top_p, settings.top_p, 1),
            (samplers.min_p, settings.min_p, 0),
        ]
        self._filters = [(function, value) for function, value, neutral in filters if value != neutral]

    def sample(self, logits: Logits, history: Sequence[int] = ()) -> int:
        """A token whose logit is finite. `history` holds the tokens sampled so far, for the penalties."""
        settings = self._settings
        if settings.penalises:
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
        # From here on only the candidates are touched: 40 of them by default, whatever the vocabulary's size.
        tokens = samplers.ranked(logits, settings.top_k) if settings.top_k else (logits > -np.inf).nonzero()[0]
        logits = logits[tokens]
        for function, value in self._filters:
            logits = function(logits, value)
        return int(tokens[samplers.draw(samplers.temperature(logits, settings.temperature), self._rng)])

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
