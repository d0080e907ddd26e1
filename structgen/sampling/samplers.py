"""llama.cpp's samplers as pure functions of a row of logits.

A logit of -inf marks a token that is out of the running, and at least one must be finite. A filter returns a copy in
which more are -inf, never all, so filters compose in any order: `draw(top_p(top_k(logits, 40), 0.9), rng)`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from structgen.sampling import cuts

__all__ = [
    "draw",
    "greedy",
    "guidance",
    "log_softmax",
    "logit_bias",
    "min_p",
    "mirostat_update",
    "mirostat_v1",
    "mirostat_v2",
    "penalties",
    "softmax",
    "tail_free",
    "temperature",
    "top_k",
    "top_p",
    "typical",
]

Logits: TypeAlias = cuts.Logits
Indices: TypeAlias = NDArray[np.intp]

_GROUP = 32


def softmax(logits: Logits) -> Logits:
    """The probability of each token."""
    weights: Logits = np.exp(logits - logits.max(), dtype=np.float64)
    weights /= weights.sum()
    return weights


def log_softmax(logits: Logits) -> Logits:
    """The natural logarithm of each token's probability."""
    shifted = logits - logits.max()
    normalised: Logits = shifted - math.log(np.exp(shifted).sum(dtype=np.float64))
    return normalised


def greedy(logits: Logits) -> int:
    """The best token, with ties to the lower id."""
    return int(logits.argmax())


def draw(logits: Logits, rng: np.random.Generator) -> int:
    """A token at random, in proportion to its probability."""
    mass = np.exp(logits - np.maximum.reduce(logits), dtype=np.float64).cumsum()
    return int(mass.searchsorted(rng.random() * mass[-1], side="right"))


def temperature(logits: Logits, t: float) -> Logits:
    """Divides the logits by `t`, after moving the best to 0 so that none overflows. At 0 only the best remains."""
    if t == 0:
        return top_k(logits, 1)
    with np.errstate(over="ignore"):
        scaled: Logits = np.divide(logits - logits.max(), t, dtype=np.float64)
    return scaled


def ranked(logits: Logits, k: int = 0) -> Indices:
    """The `k` best tokens in the running, best first, with ties to the lower id. If `k` is 0, all of them."""
    tokens = _candidates(logits, k) if 0 < k < len(logits) // _GROUP else (logits > -np.inf).nonzero()[0]
    return tokens[(-logits[tokens]).argsort(kind="stable" if k else "quicksort")[: k or None]]


def top_k(logits: Logits, k: int) -> Logits:
    """Keeps the `k` best tokens. 0 keeps all."""
    return _keep(logits, ranked(logits, k))


def top_p(logits: Logits, p: float) -> Logits:
    """Keeps the fewest best tokens whose probabilities add up to at least `p`."""
    return _filter(logits, cuts.top_p, p)


def min_p(logits: Logits, p: float) -> Logits:
    """Keeps the tokens that are at least `p` times as probable as the best."""
    return _filter(logits, cuts.min_p, p)


def typical(logits: Logits, p: float) -> Logits:
    """Keeps the fewest tokens with more than `p` of the mass, taking first those whose surprise is nearest the mean."""
    return _filter(logits, cuts.typical, p)


def tail_free(logits: Logits, z: float) -> Logits:
    """Cuts the sorted probabilities where their curvature, summed from the top, passes the share `z` of its total."""
    return _filter(logits, cuts.tail_free, z)


def mirostat_v1(logits: Logits, mu: float, n_vocab: int, *, m: int = 100) -> Logits:
    """Fits Zipf's law to the `m` best tokens, and keeps as many as it then takes to reach the surprise `mu`."""
    order = ranked(logits)
    best = logits[order[:m]].astype(np.float64)
    if len(best) < 2:
        return logits.copy()
    t = np.log1p(1 / np.arange(1, len(best)))
    s = (t * -np.diff(best)).sum() / (t * t).sum()
    with np.errstate(all="ignore"):
        scale = (s - 1) / (1 - float(n_vocab) ** (1 - s)) if s != 1 else 1 / np.log(n_vocab)
        k = (scale * np.exp2(mu)) ** (1 / s)
    return _keep(logits, order[: int(np.clip(k, 1, len(order)))])


def mirostat_v2(logits: Logits, mu: float) -> Logits:
    """Keeps the tokens whose surprise is at most `mu` bits, or else the best."""
    tokens = (log_softmax(logits) >= -mu * math.log(2)).nonzero()[0]
    return _keep(logits, tokens if len(tokens) else ranked(logits, 1))


def mirostat_update(mu: float, probability: float, tau: float, eta: float) -> float:
    """The next `mu`, after drawing a token that had `probability` among those kept. `mu` starts at `2 * tau`."""
    return mu - eta * (-math.log2(probability) - tau)


def logit_bias(logits: Logits, biases: Mapping[int, float]) -> Logits:
    """Adds each token's bias. Biases of -inf give way if they would leave no token."""
    biased = logits.copy()
    biased[list(biases)] += list(biases.values())
    return biased if biased.max() > -np.inf else logits.copy()


def penalties(
    logits: Logits, recent: Sequence[int], *, repeat: float = 1.0, frequency: float = 0.0, presence: float = 0.0
) -> Logits:
    """Makes each token in `recent` less likely: by the factor `repeat`, by `frequency` a time, and by `presence`."""
    tokens, counts = np.unique(np.asarray(recent, dtype=np.intp), return_counts=True)
    seen, penalised = logits[tokens], logits.copy()
    penalised[tokens] = np.where(seen > 0, seen / repeat, seen * repeat) - (counts * frequency + presence)
    return penalised


def guidance(logits: Logits, negative: Logits, scale: float) -> Logits:
    """Classifier-free guidance: moves `scale` times as far from the negative prompt's log-probabilities.

    A token that either row rules out keeps its own log-probability.
    """
    wanted, unwanted = log_softmax(logits), log_softmax(negative)
    gap = np.subtract(wanted, unwanted, out=np.zeros_like(wanted), where=np.isfinite(wanted) & np.isfinite(unwanted))
    guided: Logits = wanted + (scale - 1) * gap
    return guided


def _keep(logits: Logits, tokens: Indices) -> Logits:
    kept = np.full_like(logits, -np.inf)
    kept[tokens] = logits[tokens]
    return kept


def _filter(logits: Logits, cut: Callable[[Logits, float], cuts.Cut], value: float) -> Logits:
    order = ranked(logits)
    return _keep(logits, order[cut(logits[order], value)])


def _candidates(logits: Logits, k: int) -> Indices:
    """A few tokens in the running, in order of id, that include the `k` best.

    The row is dealt into groups. At least k logits reach the kth best of the groups' maxima, so none below it matters.
    Finding the maxima is one vectorised pass, many times faster than a partition of the whole row.
    """
    width = len(logits) // _GROUP
    groups, rest = logits[: width * _GROUP].reshape(_GROUP, width), logits[width * _GROUP :]
    maxima = np.maximum.reduce(groups)
    floor = max(np.partition(maxima, -k)[-k], np.finfo(logits.dtype).min)
    columns = (maxima >= floor).nonzero()[0]
    rows, places = np.divmod((groups.take(columns, axis=1) >= floor).ravel().nonzero()[0], len(columns))
    tokens: Indices = rows * width + columns[places]
    return np.concatenate([tokens, (rest >= floor).nonzero()[0] + width * _GROUP]) if len(rest) else tokens
