"""Which of some candidates each filter keeps. `best_first` holds their finite logits, in descending order.

Each function returns an index into `best_first` that keeps that order. See `samplers` for what the filters mean.
"""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Logits: TypeAlias = NDArray[np.floating[Any]]
Cut: TypeAlias = slice | NDArray[np.intp]


def top_p(best_first: Logits, p: float) -> Cut:
    mass = _weights(best_first).cumsum()
    return slice(mass.searchsorted(p * mass[-1]) + 1 if p < 1 else None)


def min_p(best_first: Logits, p: float) -> Cut:
    return slice(np.count_nonzero(best_first >= float(best_first[0]) + math.log(p)) if p > 0 else None)


def typical(best_first: Logits, p: float) -> Cut:
    if p >= 1:
        return slice(None)
    weights = _weights(best_first)
    mass = weights / weights.sum()
    # Surprise differs from this by a constant, which the distance from the mean cancels.
    surprise = np.subtract(best_first[0], best_first, dtype=np.float64)
    order = np.abs(surprise - (mass * surprise).sum()).argsort(kind="stable")
    return np.sort(order[: mass[order].cumsum().searchsorted(p, side="right") + 1])


def tail_free(best_first: Logits, z: float) -> Cut:
    if z >= 1 or len(best_first) <= 2:
        return slice(None)
    weights = _weights(best_first)
    curvature = np.abs(np.diff(weights / weights.sum(), n=2))
    total = curvature.sum()
    shares = curvature / total if total > 1e-6 else np.full(len(curvature), 1 / len(curvature))
    count = max(1, int(shares.cumsum().searchsorted(z, side="right")))
    return slice(count if count < len(shares) else None)


def xtc(best_first: Logits, threshold: float) -> Cut:
    weights = _weights(best_first)
    likely = int(np.count_nonzero(weights >= threshold * weights.sum()))
    return slice(max(likely - 1, 0) if threshold <= 0.5 else 0, None)


def _weights(best_first: Logits) -> Logits:
    weights: Logits = np.exp(best_first - best_first[0], dtype=np.float64)
    return weights
