"""What confidence is worth: whether it is a probability, and above which threshold values need no check."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from structgen.evaluation.results import Acceptance, ConfidenceBand, Cutoff

_RISK = 0.05
_THRESHOLDS = 10
_CURVE_POINTS = 200
_BANDS = 5


class Claim(NamedTuple):
    """A value, a null or a whole record, of the `document` with that index."""

    confidence: float
    is_right: bool
    document: int


def calibration(claims: Sequence[Claim]) -> tuple[float, tuple[ConfidenceBand, ...]]:
    """The expected calibration error, and those bands of confidence that have any claims."""
    bands = []
    for index in range(_BANDS):
        if inside := [claim for claim in claims if min(int(claim.confidence * _BANDS), _BANDS - 1) == index]:
            confidence, precision, _ = np.mean(inside, axis=0).tolist()
            bands.append(ConfidenceBand(index / _BANDS, (index + 1) / _BANDS, len(inside), confidence, precision))
    gaps = sum(band.count * abs(band.confidence - band.precision) for band in bands)
    return gaps / len(claims) if claims else math.nan, tuple(bands)


def acceptance(claims: Sequence[Claim], total: int, target: float) -> Acceptance:
    """`total` also counts what failed, and so has no claim.

    The best of many thresholds would fit by luck. So a few are chosen without regard to what is right, and share the
    risk between them. Those that accept too little to prove anything take none of it.
    """
    ranked = sorted(claims, key=lambda claim: -claim.confidence)
    rights = np.cumsum([claim.is_right for claim in ranked]).tolist()
    curve = tuple(
        Cutoff(ranked[size - 1].confidence, size / total, rights[size - 1] / size)
        for size in reversed(_sizes(ranked, _CURVE_POINTS))
    )
    sizes, needed = _sizes(ranked, _THRESHOLDS), _needed(target, _RISK)
    tried = [size for count, size in enumerate(sizes, 1) if size >= _needed(target, _RISK / count)]
    for size in tried:
        if (bound := _lower_bound(ranked[:size], _RISK / len(tried))) >= target:
            return Acceptance(target, ranked[size - 1].confidence, size / total, bound, total, needed, curve)
    best = max((_lower_bound(ranked[:size], _RISK / len(sizes)) for size in sizes), default=0.0)
    return Acceptance(target, None, 0.0, best, total, needed, curve)


def _sizes(ranked: Sequence[Claim], most: int) -> list[int]:
    """How many claims each of some evenly spread thresholds accepts, the most first. Ties stay together."""
    ends = {claim.confidence: end for end, claim in enumerate(ranked, 1)}
    steps = range(1, most + 1) if ranked else ()
    return sorted({ends[ranked[math.ceil(len(ranked) * step / most) - 1].confidence] for step in steps}, reverse=True)


def _needed(target: float, risk: float) -> int:
    return math.ceil(math.log(risk) / math.log(target))


def _lower_bound(claims: Sequence[Claim], risk: float) -> float:
    """Clopper and Pearson's exact bound, for as many independent claims as these are worth."""
    wrong, documents = np.array([not claim.is_right for claim in claims]), [claim.document for claim in claims]
    rate = float(wrong.mean())
    # Mistakes that come together in a document make their rate vary more than independent ones would.
    spread = float(np.square(np.bincount(documents, wrong - rate)).sum())
    inflation = max(1.0, round(spread / (len(claims) * rate * (1 - rate)), 6)) if 0 < rate < 1 else 1.0
    count, errors = math.floor(len(claims) / inflation), math.ceil(wrong.sum() / inflation)
    if errors >= count:
        return 0.0
    from scipy.special import betaincinv  # It is slow to import.

    return float(betaincinv(count - errors, errors + 1, risk))
