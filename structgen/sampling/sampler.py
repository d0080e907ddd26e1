"""The chain of samplers for one generation."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from structgen.sampling import cuts, dry, samplers
from structgen.sampling.order import ORDER
from structgen.sampling.samplers import Indices, Logits
from structgen.sampling.settings import Sampling

_PENALTIES = ("penalties", "dry")
_CUTS = {
    "tfs_z": (cuts.tail_free, "tfs_z"),
    "typ_p": (cuts.typical, "typical_p"),
    "top_p": (cuts.top_p, "top_p"),
    "min_p": (cuts.min_p, "min_p"),
}
_COLDEST = 1e-30  # Any logit divided by this is still finite.


class History(NamedTuple):
    """The penalties count the `sampled` tokens. DRY reads all `tokens` from the prompt on, and needs their `pieces`."""

    sampled: Sequence[int] = ()
    tokens: Sequence[int] = ()
    pieces: Sequence[bytes] = ()


def chain(settings: Sampling) -> list[str]:
    """The samplers that have an effect, in the order in which they run."""
    is_neutral = settings.repeat_penalty == 1 and settings.frequency_penalty == settings.presence_penalty == 0
    is_on = {
        "penalties": settings.repeat_last_n != 0 and not is_neutral,
        "dry": settings.dry_penalty_last_n != 0 and settings.dry_multiplier > 0,
        "top_k": settings.top_k > 0,
        "tfs_z": settings.tfs_z < 1,
        "typ_p": settings.typical_p < 1,
        "top_p": settings.top_p < 1,
        "min_p": settings.min_p > 0,
        "xtc": settings.xtc_probability > 0 and settings.xtc_threshold <= 0.5,
        "temperature": True,
    }
    names = [name for name in (ORDER if settings.samplers is None else settings.samplers) if is_on[name]]
    return [*(name for name in names if name in _PENALTIES), "temperature"] if settings.mirostat else names


def penalises(settings: Sampling) -> bool:
    return any(name in _PENALTIES for name in chain(settings))


def draws(settings: Sampling) -> bool:
    """Whether chance has a say. Even at a temperature of 0, it decides whether XTC drops the best tokens."""
    names = chain(settings)
    return settings.temperature > 0 or "temperature" not in names or "xtc" in names


class Sampler:
    """Draws tokens as `settings` say, from the penalties on. It holds the random state and Mirostat's.

    After any leading penalties, it takes the best token if it `is_greedy`, and else needs only the `top_k` best.
    """

    def __init__(self, settings: Sampling) -> None:
        self._settings = settings
        self._rng = np.random.default_rng(settings.seed)
        self._mu = 2 * settings.mirostat_tau
        names = chain(settings)
        self._leading = list(itertools.takewhile(lambda name: name in _PENALTIES, names))
        rest = names[len(self._leading) :]
        self.is_greedy = not draws(settings) and not any(name in _PENALTIES for name in rest)
        self.top_k = settings.top_k if rest[:1] == ["top_k"] else 0
        self._rest = rest[1:] if self.top_k else rest

    def sample(self, logits: Logits, history: History = History()) -> int:  # noqa: B008  # It is immutable.
        """A token whose logit is finite."""
        for name in self._leading:
            logits = self._penalised(name, logits, history)
        if self.is_greedy:
            return samplers.greedy(logits)
        if self._settings.mirostat:
            return self._mirostat(samplers.temperature(logits, self._settings.temperature))
        if not self.top_k and self._rest == ["temperature"]:  # Nothing needs the tokens sorted.
            return samplers.draw(samplers.temperature(logits, self._settings.temperature), self._rng)
        return self.sample_ranked(logits, samplers.ranked(logits, self.top_k), history)

    def sample_ranked(self, logits: Logits, tokens: Indices, history: History) -> int:
        """The rest of the chain, for the `top_k` best `tokens`, best first."""
        best_first, temperature = logits[tokens], self._settings.temperature
        for name in self._rest:
            if name in _PENALTIES:
                row = np.full(len(logits), -np.inf)
                row[tokens] = best_first
                row = self._penalised(name, row, history)
                best_first = row[tokens := samplers.ranked(row)]
            elif name == "temperature" and temperature > 0:
                best_first = np.divide(best_first, max(temperature, _COLDEST), dtype=np.float64)
            else:
                kept = self._cut(name, best_first)
                tokens, best_first = tokens[kept], best_first[kept]
        return int(tokens[samplers.draw(best_first, self._rng)])

    def _cut(self, name: str, best_first: Logits) -> cuts.Cut:
        settings = self._settings
        if name in _CUTS:
            cut, setting = _CUTS[name]
            return cut(best_first, getattr(settings, setting))
        if name == "xtc":
            is_due = self._rng.random() < settings.xtc_probability
            return cuts.xtc(best_first, settings.xtc_threshold) if is_due else slice(None)
        return slice(settings.top_k if name == "top_k" else 1)  # A temperature of 0 keeps one.

    def _penalised(self, name: str, logits: Logits, history: History) -> Logits:
        settings = self._settings
        if name == "dry":
            return samplers.dry(
                logits,
                _last(history.tokens, settings.dry_penalty_last_n),
                history.pieces,
                multiplier=settings.dry_multiplier,
                base=settings.dry_base,
                allowed_length=settings.dry_allowed_length,
                breakers=dry.BREAKERS if settings.dry_sequence_breakers is None else settings.dry_sequence_breakers,
            )
        return samplers.penalties(
            logits,
            _last(history.sampled, settings.repeat_last_n),
            repeat=settings.repeat_penalty,
            frequency=settings.frequency_penalty,
            presence=settings.presence_penalty,
        )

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


def _last(tokens: Sequence[int], count: int) -> Sequence[int]:
    return tokens[-count:] if count > 0 else tokens
