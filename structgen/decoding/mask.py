"""A matcher as the loop uses it."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from structgen.constraints.grammar import Grammar
from structgen.masks import Matcher, Vocabulary, allowed_tokens, apply_bitmask
from structgen.sampling import samplers
from structgen.sampling.samplers import Indices, Logits

_SPARE = 24
_FEW = 128  # Computing logits one by one pays if at most one token in this many is allowed.


class Mask:
    """The tokens that may come next. Those of `stop_tokens` that are not text may end a valid output too."""

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary, stop_tokens: Iterable[int] = ()) -> None:
        self.matcher = Matcher(grammar, vocabulary)
        self._row = vocabulary.new_bitmask()
        self._stop_tokens = [token for token in stop_tokens if not vocabulary.pieces[token]]
        self._ends = np.zeros_like(self._row)
        for token in (*vocabulary.end_tokens, *self._stop_tokens):
            self._ends.view(np.uint32)[token >> 5] |= 1 << (token & 31)

    def allows(self, token: int) -> bool:
        return self.matcher.allows(token) or (token in self._stop_tokens and self.matcher.is_accepting())

    def allowed(self) -> list[int]:
        tokens: list[int] = allowed_tokens(self._fill()).tolist()
        return tokens

    def few(self) -> list[int] | None:
        """The allowed tokens, if they are a small part of the vocabulary."""
        row = self._fill()
        most = max(32, 32 * len(row) // _FEW)
        if np.count_nonzero(row) > most:
            return None
        tokens: list[int] = allowed_tokens(row).tolist()
        return tokens if len(tokens) <= most else None

    def apply(self, logits: Logits) -> None:
        """Sets the logits of all other tokens to -inf, in place."""
        apply_bitmask(logits, self._fill())

    def best(self, logits: Logits, k: int) -> Indices | None:
        """The `k` best allowed tokens, or all if there are fewer, found without writing a masked copy of `logits`.

        `None` means that the copy is the quicker way.
        """
        row = self._fill()
        if np.count_nonzero(row) <= len(row) // 4:
            tokens = allowed_tokens(row)
            return tokens[samplers.ranked(logits[tokens], k)].astype(np.intp)
        # A mask this full seldom forbids many of the model's favourites.
        best = samplers.ranked(logits, k + _SPARE)
        best = best[(row[best >> 5] >> (best & 31) & 1).nonzero()[0]]
        return best[:k] if len(best) >= k else None

    def must_end(self) -> bool:
        """Whether the output is complete and cannot grow, so that there is nothing to ask the model."""
        return self.matcher.is_accepting() and np.array_equal(self._fill(), self._ends)

    def _fill(self) -> NDArray[np.int32]:
        self.matcher.fill_bitmask(self._row)
        if self._stop_tokens and self.matcher.is_accepting():
            self._row |= self._ends
        return self._row
