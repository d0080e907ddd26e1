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
from structgen.sampling.dry import BREAKERS, repeat_lengths

__all__ = [
    "draw",
    "dry",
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
    "xtc",
]

Logits: TypeAlias = cuts.Logits
Indices: TypeAlias = NDArray[np.intp]

_GROUP = 32
_LARGEST_FACTOR = 1e30  # Of DRY's penalty, so that no logit becomes -inf.


def softmax(logits: Logits) -> Logits:
    """The probability of each token, given their `logits`.

    >>> softmax(np.zeros(2))
    array([0.5, 0.5])
    """
    weights: Logits = np.exp(logits - logits.max(), dtype=np.float64)
    weights /= weights.sum()
    return weights


def log_softmax(logits: Logits) -> Logits:
    """The natural logarithm of each token's probability, given their `logits`.

    >>> log_softmax(np.zeros(2)).round(2)
    array([-0.69, -0.69])
    """
    shifted = logits - logits.max()
    normalised: Logits = shifted - math.log(np.exp(shifted).sum(dtype=np.float64))
    return normalised


def greedy(logits: Logits) -> int:
    """The token with the highest of the `logits`, with ties to the lower id.

    >>> greedy(np.array([1.0, 3.0, 2.0]))
    1
    """
    return int(logits.argmax())


def draw(logits: Logits, rng: np.random.Generator) -> int:
    """A token drawn by `rng`, in proportion to the probability that `logits` give it.

    >>> draw(np.array([-np.inf, 0.0]), np.random.default_rng(0))
    1
    """
    mass = np.exp(logits - np.maximum.reduce(logits), dtype=np.float64).cumsum()
    return int(mass.searchsorted(rng.random() * mass[-1], side="right"))


def temperature(logits: Logits, t: float) -> Logits:
    """Divides the `logits` by `t`, after moving the best to 0 so that none overflows. At 0 only the best remains.

    >>> temperature(np.array([1.0, 3.0, 2.0]), 0.5)
    array([-4.,  0., -2.])
    """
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
    """Keeps the `k` best tokens in `logits`. 0 keeps all.

    >>> top_k(np.array([1.0, 3.0, 2.0]), 2)
    array([-inf,   3.,   2.])
    """
    return _keep(logits, ranked(logits, k))


def top_p(logits: Logits, p: float) -> Logits:
    """Keeps the fewest best tokens in `logits` whose probabilities add up to at least `p`.

    >>> softmax(top_p(np.log([0.6, 0.3, 0.1]), 0.8)).round(2)
    array([0.67, 0.33, 0.  ])
    """
    return _filter(logits, cuts.top_p, p)


def min_p(logits: Logits, p: float) -> Logits:
    """Keeps the tokens in `logits` that are at least `p` times as probable as the best.

    >>> min_p(np.array([1.0, 3.0, 2.0]), 0.2)
    array([-inf,   3.,   2.])
    """
    return _filter(logits, cuts.min_p, p)


def typical(logits: Logits, p: float) -> Logits:
    """Keeps the fewest tokens in `logits` with more than `p` of the mass, in order of surprise nearest the mean.

    >>> typical(np.array([1.0, 3.0, 2.0]), 0.5)
    array([-inf,   3., -inf])
    """
    return _filter(logits, cuts.typical, p)


def tail_free(logits: Logits, z: float) -> Logits:
    """Cuts `logits` where the sorted probabilities' curvature, summed from the top, passes the share `z` of it all.

    >>> tail_free(np.array([4.0, 3.0, 2.0, 1.0, 0.0]), 0.95)
    array([  4.,   3., -inf, -inf, -inf])
    """
    return _filter(logits, cuts.tail_free, z)


def xtc(logits: Logits, threshold: float) -> Logits:
    """Excludes top choices: drops all but the last of the tokens in `logits` whose probability reaches `threshold`.

    >>> xtc(np.array([1.0, 3.0, 2.0]), 0.2)
    array([  1., -inf,   2.])
    """
    return _filter(logits, cuts.xtc, threshold)


def mirostat_v1(logits: Logits, mu: float, n_vocab: int, *, m: int = 100) -> Logits:
    """Fits Zipf's law to the `m` best `logits` of `n_vocab` tokens, and keeps enough to reach the surprise `mu`.

    >>> mirostat_v1(np.array([1.0, 3.0, 2.0]), mu=2.0, n_vocab=3)
    array([-inf,   3.,   2.])
    """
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
    """Keeps the tokens in `logits` whose surprise is at most `mu` bits, or else the best.

    >>> mirostat_v2(np.array([1.0, 3.0, 2.0]), mu=3.0)
    array([-inf,   3.,   2.])
    """
    tokens = (log_softmax(logits) >= -mu * math.log(2)).nonzero()[0]
    return _keep(logits, tokens if len(tokens) else ranked(logits, 1))


def mirostat_update(mu: float, probability: float, tau: float, eta: float) -> float:
    """The next `mu`, after drawing a token that had `probability` among those kept.

    `tau` is the target surprise, and `eta` is the learning rate. `mu` starts at `2 * tau`.

    >>> mirostat_update(10.0, 0.5, tau=5.0, eta=0.1)
    10.4
    """
    return mu - eta * (-math.log2(probability) - tau)


def logit_bias(logits: Logits, biases: Mapping[int, float]) -> Logits:
    """Adds `biases` to `logits`, by token id. Biases of -inf give way if they would leave no token.

    >>> logit_bias(np.zeros(3), {1: 5.0})
    array([0., 5., 0.])
    """
    biased = logits.copy()
    biased[list(biases)] += list(biases.values())
    return biased if biased.max() > -np.inf else logits.copy()


def penalties(
    logits: Logits, recent: Sequence[int], *, repeat: float = 1.0, frequency: float = 0.0, presence: float = 0.0
) -> Logits:
    """Lowers the `logits` of `recent` tokens: by the factor `repeat`, by `frequency` a time, and by `presence`.

    >>> penalties(np.zeros(3), [1, 1, 2], frequency=0.5)
    array([ 0. , -1. , -0.5])
    """
    tokens, counts = np.unique(np.asarray(recent, dtype=np.intp), return_counts=True)
    seen, penalised = logits[tokens], logits.copy()
    penalised[tokens] = np.where(seen > 0, seen / repeat, seen * repeat) - (counts * frequency + presence)
    return penalised


def dry(
    logits: Logits,
    recent: Sequence[int],
    pieces: Sequence[bytes],
    *,
    multiplier: float,
    base: float = 1.75,
    allowed_length: int = 2,
    breakers: Sequence[str] = BREAKERS,
) -> Logits:
    """Lowers the `logits` of tokens that would extend a repeat at the end of the `recent` tokens.

    A repeat of `allowed_length` tokens costs `multiplier`, and each further token makes that `base` times as much. No
    repeat runs across one of the `breakers`, which are sought in `pieces`, the bytes of each token.

    >>> dry(np.zeros(3), [0, 1, 2, 0, 1], [b"a", b"b", b"c"], multiplier=0.8)
    array([ 0. ,  0. , -0.8])
    """
    steepest = math.log(_LARGEST_FACTOR, base) if base > 1 else 0
    penalised = logits.copy()
    for token, length in repeat_lengths(recent, pieces, breakers).items():
        if length >= allowed_length:
            penalised[token] -= multiplier * base ** min(length - allowed_length, steepest)
    return penalised


def guidance(logits: Logits, negative: Logits, scale: float) -> Logits:
    """Classifier-free guidance: moves `scale` times as far from the `negative` prompt's log-probabilities.

    `logits` are those of the real prompt. A token that either row rules out keeps its own log-probability.

    >>> greedy(guidance(np.array([2.0, 1.0]), np.array([3.0, 0.0]), 2.0))
    1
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
