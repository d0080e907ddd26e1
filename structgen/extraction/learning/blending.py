"""From what the ranker and the model say of each possible value to the probability that it is right."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from structgen.retrieval.arrays import Floats


class Evidence(NamedTuple):
    """What speaks for one value. A blend has a weight for each of these."""

    is_value: float = 0.0
    is_absent: float = 0.0
    ranker: float = 0.0  # its log-odds
    best: float = 0.0  # the ranker's for all the values together. An unusual layout lowers them all.
    agreement: float = 0.0  # with the nearest example that has this value
    doubt: float = 0.0  # that any of the values is spelled as a label would be
    model: float = 0.0  # its log-odds
    is_chosen: float = 0.0  # by the model
    overlaps_chosen: float = 0.0
    elsewhere: float = 0.0  # the model's confidence in it as another field's value


_ANY = [-np.inf] * len(Evidence._fields)
# A few examples can show by chance that a score speaks against a value, but it never does.
SENSIBLE = Evidence(*_ANY)._replace(ranker=0.2, agreement=0.0, model=0.05)


class Trial(NamedTuple):
    """A row of `Evidence` for each possible value, and which were right. At most one is, if they are `rivals`.

    `offsets` are added to their scores.
    """

    table: Floats
    rights: Sequence[bool]
    rivals: bool
    offsets: Floats | float = 0.0


def probabilities(table: Floats, weights: Sequence[float], *, rivals: bool) -> Floats:
    """A score of 0 stands for none of the values being right."""
    scores = table @ np.array(weights)
    shares: Floats = np.exp(scores - (np.logaddexp.reduce(scores, initial=0) if rivals else np.logaddexp(0, scores)))
    return shares


def fitted(trials: Sequence[Trial], prior: Sequence[float], firmness: float, least: Sequence[float] = _ANY) -> Evidence:
    """The weights that make the trials likeliest. With few trials, and the more `firmness`, they stay near `prior`."""
    from scipy.optimize import minimize

    if not (trials := [trial for trial in trials if trial.rights]):
        return Evidence(*np.maximum(prior, least).tolist())
    table = np.concatenate([trial.table for trial in trials])
    rights = np.concatenate([trial.rights for trial in trials])
    offsets = np.concatenate([np.zeros(len(trial.rights)) + trial.offsets for trial in trials])
    sizes = [size for it in trials for size in ([len(it.rights)] if it.rivals else [1] * len(it.rights))]
    starts = np.cumsum([0, *sizes[:-1]])
    # Log-odds range more widely than the flags do, so their weights are held more firmly.
    stiffness = firmness * np.array(Evidence(*[1.0] * len(prior))._replace(ranker=8.0, best=8.0, model=8.0))

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores, shift = table @ weights + offsets, weights - prior
        totals = np.logaddexp(0, np.logaddexp.reduceat(scores, starts))
        errors = np.exp(scores - np.repeat(totals, sizes)) - rights
        return totals.sum() - scores @ rights + stiffness @ shift**2 / 2, errors @ table + stiffness * shift

    return Evidence(
        *minimize(loss, np.array(prior), jac=True, method="L-BFGS-B", bounds=[(it, None) for it in least]).x.tolist()
    )
