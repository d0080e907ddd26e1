"""Precision, recall and F1, with intervals from resampling whole documents, since one's values err together."""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from structgen.evaluation.results import Estimate, FieldScore

Floats: TypeAlias = NDArray[np.float64]

_RESAMPLES = 2000
_DRAWS_AT_ONCE = 2**22
# Fewer documents may all change in one direction by luck, and no resample of them would show it.
_FEWEST_CHANGED = 6
_SEED = 0
_Z = 1.96
_UNDEFINED = Estimate(math.nan, math.nan, math.nan)


def field_scores(counts: Floats) -> list[list[FieldScore]]:
    """For each column, the score of each field.

    `counts` has the numbers of right, given and labelled values by document, column and field. Every column gets the
    same resamples, so a gain's interval is that of a paired difference.
    """
    totals, resampled = counts.sum(axis=0), _resampled(counts)
    scores = []
    for column, fields in enumerate(totals):
        row = []
        for field, total in enumerate(fields):
            draws, (right, given, labelled) = resampled[:, column, field], total
            gain = _estimate(_f1(total) - _f1(totals[0, field]), _f1(draws) - _f1(resampled[:, 0, field]))
            if (counts[:, column, field] != counts[:, 0, field]).any(axis=1).sum() < _FEWEST_CHANGED:
                gain = Estimate(gain.value, min(gain.low, 0.0), max(gain.high, 0.0))
            precision = _share(right, given, _ratio(draws[:, 0], draws[:, 1]))
            recall = _share(right, labelled, _ratio(draws[:, 0], draws[:, 2]))
            f1 = _share(right, (given + labelled) / 2, _f1(draws))
            row.append(
                FieldScore(int(right), int(given), int(labelled), precision, recall, f1, gain if column else None)
            )
        scores.append(row)
    return scores


def _resampled(counts: Floats) -> Floats:
    documents, random = len(counts), np.random.default_rng(_SEED)
    step, sums = max(1, _DRAWS_AT_ONCE // documents), []
    for done in range(0, _RESAMPLES, step):
        draws = random.integers(documents, size=(min(step, _RESAMPLES - done), documents))
        weights = np.array([np.bincount(draw, minlength=documents) for draw in draws], float)
        sums.append(np.tensordot(weights, counts, 1))
    return np.concatenate(sums)


def _ratio(part: Floats, whole: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return part / whole


def _f1(counts: Floats) -> Floats:
    return _ratio(2 * counts[..., 0], counts[..., 1] + counts[..., 2])


def _estimate(value: float | Floats, draws: Floats) -> Estimate:
    if math.isnan(value := float(value)):
        return _UNDEFINED
    low, high = np.nanquantile(draws, [0.025, 0.975])
    return Estimate(value, min(value, float(low)), max(value, float(high)))


def _share(right: float, count: float, draws: Floats) -> Estimate:
    """No narrower than Wilson's interval, since no resample shows a mistake that the documents happen to lack."""
    if not count:
        return _UNDEFINED
    found = _estimate(right / count, draws)
    middle = float((right + _Z**2 / 2) / (count + _Z**2))
    half = float(_Z * math.sqrt(right * (count - right) / count + _Z**2 / 4) / (count + _Z**2))
    return Estimate(found.value, max(0.0, min(found.low, middle - half)), min(1.0, max(found.high, middle + half)))
