"""What a call to the context costs on this machine, learnt from the calls themselves."""

from __future__ import annotations

import statistics
from collections import deque

_SMALL, _LARGE = 8, 16  # A call's fixed cost shows in those of few tokens, and a token's cost in those of many.
_UNTIL_MEASURED = 1.0
_MARGIN = 1.5  # A token costs more in a small call than in a large one, and a guess needs logits too.


class Costs:
    """Models a call as a fixed cost, which its sequences share, and a cost for each token."""

    def __init__(self) -> None:
        self._large: deque[float] = deque(maxlen=9)
        self._small: deque[float] = deque(maxlen=15)
        self._per_token = 0.0
        self._call_in_tokens = _UNTIL_MEASURED
        self._sequences = 1

    def record(self, sequences: int, tokens: int, seconds: float) -> None:
        self._sequences = sequences
        if tokens >= _LARGE:
            self._large.append(seconds / tokens)
            self._per_token = statistics.median(self._large)
        elif tokens <= _SMALL and self._per_token:
            self._small.append(seconds / self._per_token - tokens)
            self._call_in_tokens = statistics.median(self._small)

    def pays(self, chance: float, tokens: int) -> bool:
        """Whether to read `tokens` on a guess: if it is right they save a call, and otherwise they are wasted."""
        return chance * self._call_in_tokens / self._sequences > (1 - chance) * tokens * _MARGIN
