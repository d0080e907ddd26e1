"""Which passages of a long document are likely to hold a field, by BM25 over its key and description."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from structgen.extraction.forms import Field
from structgen.extraction.words import stem_list, stems

_SATURATION = 1.2
_OPENING = 0.6  # A document tends to say first what it is, who wrote it and when.
_SPREAD = 3.0  # by how much the odds of a value in the least likely passage are lowered


class Ranking:
    """The passages are all of about one length, so that is not corrected for."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._counts = [Counter(stem_list(text)) for text in texts]
        self._spread = Counter(word for counts in self._counts for word in counts)

    def priors(self, field: Field) -> list[float]:
        """For each passage, what to add to the odds of a value there: 0 for the likeliest, and less for the others."""
        words, total = stems(f"{field.key} {field.description}"), len(self._counts)
        rarity = {word: math.log(1 + (total - self._spread[word] + 0.5) / (self._spread[word] + 0.5)) for word in words}
        scores = [sum(rarity[word] * it[word] / (it[word] + _SATURATION) for word in words) for it in self._counts]
        best = max(scores) or 1
        scores = [score / best for score in scores]
        scores[0] += _OPENING
        best = max(scores)
        return [_SPREAD * (score / best - 1) for score in scores]
