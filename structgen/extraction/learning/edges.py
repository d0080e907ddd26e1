"""Proposes strings for a field, from where its labels begin and end in the examples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from structgen.extraction.learning.linear import Linear
from structgen.extraction.learning.wording import Run, Wording
from structgen.retrieval.arrays import Ids

_FREEDOM = 1.0
_MOST_ROWS = 30_000
_TOLD_PLACES = 3  # A name that a text repeats is taught where it first stands.
_ENDS_FOR_A_START = 4
_LONGER = 1.5  # than the longest label


@dataclass(frozen=True)
class Edges:
    starts: Linear
    ends: Linear
    longest: int

    @classmethod
    def fitted(cls, texts: Sequence[tuple[Wording, Sequence[Sequence[Run]]]]) -> Edges | None:
        """Each text comes with the runs of each of its labels."""
        random, share = np.random.default_rng(0), _MOST_ROWS // max(1, len(texts))
        lengths = [end - first for _, labels in texts for runs in labels for first, end in runs[:1]]
        models = []
        for side in 0, 1:
            rows: list[Ids] = []
            rights: list[bool] = []
            for wording, labels in texts:
                told = [run for runs in labels for run in sorted(runs)[:_TOLD_PLACES]]
                near = {at for first, end in told for at in range(max(0, first - 2), min(end + 2, len(wording)))}
                drawn = random.permutation(len(wording))[:share].tolist()
                wrong = sorted({*near, *drawn} - {run[side] - side for runs in labels for run in runs})
                rows += [*wording.surroundings[[run[side] - side for run in told] + wrong]] if len(wording) else []
                rights += [True] * len(told) + [False] * len(wrong)
            models.append(Linear.fitted(rows, rights, _FREEDOM))
        starts, ends = models
        return cls(starts, ends, int(_LONGER * max(lengths)) + 2) if starts and ends else None

    def runs(self, wording: Wording, count: int) -> list[Run]:
        """The likeliest from the `count` likeliest starts, best first. A run ends at the first end that holds."""
        if not len(wording):
            return []
        starts, ends = self.starts.odds(wording.surroundings), self.ends.odds(wording.surroundings)
        going_on, found = -np.logaddexp(0, ends), []
        for first in np.argsort(-starts)[:count].tolist():
            within = slice(first, first + self.longest)
            scores = starts[first] + ends[within] + np.cumsum(going_on[within])
            best = np.argsort(-scores)[:_ENDS_FOR_A_START].tolist()
            found += [(-scores[length], (first, first + length + 1)) for length in best]
        return [run for _, run in sorted(found)]
