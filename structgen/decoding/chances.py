"""How likely each guess at a token is to be right, learnt from the tokens that were sampled."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias

# A reason to expect a token, such as ("copy", 3) for a match of three tokens. There are only so many of them.
Clue: TypeAlias = tuple[object, ...]

_DOUBT = -1.0  # the score of a guess whose clues are all new
_FIRST_STEP = 0.5
_FADING = 0.99  # Keeps the steps from shrinking to nothing, since the work may change.


class Chances:
    """A softmax over the guessed tokens and "another one". A token's score is the sum of its clues' weights."""

    def __init__(self) -> None:
        self._weights: defaultdict[Clue, float] = defaultdict(float)
        self._squares: defaultdict[Clue, float] = defaultdict(float)

    def of(self, clues: Mapping[int, Sequence[Clue]]) -> dict[int, float]:
        weights = self._weights
        odds = {token: math.exp(min(30, _DOUBT + sum(weights[it] for it in own))) for token, own in clues.items()}
        total = 1 + sum(odds.values())
        return {token: value / total for token, value in odds.items()}

    def learn(self, clues: Mapping[int, Sequence[Clue]], sampled: int) -> None:
        """One step of gradient descent, in which a rare clue moves further than a common one."""
        for token, chance in self.of(clues).items():
            error = (token == sampled) - chance
            for clue in clues[token]:
                self._squares[clue] = self._squares[clue] * _FADING + error * error
                self._weights[clue] += _FIRST_STEP * error / math.sqrt(0.25 + self._squares[clue])
