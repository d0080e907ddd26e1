"""How like each example a text is: by BM25 over their words, and by their meaning where labels are judgements."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import regex

from structgen.retrieval.arrays import Floats, Ids, Stored, ids_of, positions
from structgen.retrieval.embedding import sentence_model

_OPENING = 3000  # characters. They say what kind of document it is, and whose.
_SATURATION = 1.2
_STEM = 6  # characters
_MEANING = 0.8
_SHARPNESS = 2.0
_ONE_AT_A_TIME = threading.Lock()
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\p{L}[\p{L}\p{M}]*|\d{3,}")


@dataclass(frozen=True)
class TextIndex:
    """For each of the sorted `terms`, its `rarity`, and from its place in `starts` its `texts` and `weights` there."""

    count: int
    terms: Stored
    rarity: Stored
    starts: Stored
    texts: Stored
    weights: Stored
    meanings: Stored | None

    @classmethod
    def of(cls, texts: Sequence[str], *, by_meaning: bool) -> TextIndex:
        from scipy.sparse import csr_matrix

        ids, counts = zip(*map(_terms, texts), strict=True)
        terms, columns, spread = np.unique(np.concatenate(ids), return_inverse=True, return_counts=True)
        rarity = np.log(1 + (len(texts) - spread + 0.5) / (spread + 0.5)).astype(np.float32) + 1
        ends = np.cumsum([0, *map(len, ids)])
        rows = [
            _weights(count, rarity[columns[low:high]]) for count, low, high in zip(counts, ends, ends[1:], strict=False)
        ]
        table = csr_matrix((np.concatenate(rows), columns, ends)).tocsc()
        meanings = sentence_model().embed(texts).astype(np.float16) if by_meaning else None
        return cls(len(texts), terms, rarity, table.indptr, table.indices, table.data, meanings)

    def similarities(self, text: str) -> Floats:
        """From 0 to 1 for each example."""
        ids, counts = _terms(text)
        at, is_known = positions(self.terms, ids)
        weights = _weights(counts, np.where(is_known, self.rarity[at], self.rarity.max()))
        by_words = self._table[:, at[is_known]] @ weights[is_known]
        if self.meanings is None:
            return _blended(by_words, None)
        # The language model is at work meanwhile, and further threads that wait for a core would halve its speed.
        with _ONE_AT_A_TIME, _thread_pools().limit(limits=1, user_api="blas"):
            return _blended(by_words, self._vectors @ sentence_model().embed([text])[0])

    def among(self, some: Sequence[int], others: Sequence[int] | slice) -> Floats:
        """The similarities of examples to examples, with a row for each of `some`."""
        by_words = (self._rows[some] @ self._rows[others].T).toarray()
        return _blended(by_words, None if self.meanings is None else self._vectors[some] @ self._vectors[others].T)

    @cached_property
    def _table(self) -> Any:
        from scipy.sparse import csc_matrix

        table = csc_matrix((self.weights, self.texts, self.starts), shape=(self.count, len(self.terms)))
        table.check_format()  # SciPy trusts its indices, and these may come from a damaged file.
        return table

    @cached_property
    def _rows(self) -> Any:
        return self._table.tocsr()

    @cached_property
    def _vectors(self) -> Floats:
        return np.asarray(self.meanings, np.float32)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _terms(text: str) -> tuple[Ids, Any]:
    """Each term and its count. A text without words has one term all the same."""
    words = _WORD.findall(text[:_OPENING].casefold())
    return np.unique(ids_of([word[:_STEM] for word in words] or [""]), return_counts=True)


def _weights(counts: Any, rarity: Floats) -> Floats:
    """Scaling to length 1 takes the place of BM25's correction for length, and makes scores comparable."""
    weights = rarity * counts / (counts + _SATURATION)
    scaled: Floats = (weights / np.linalg.norm(weights)).astype(np.float32)
    return scaled


def _blended(by_words: Floats, by_meaning: Floats | None) -> Floats:
    if by_meaning is None:
        return by_words
    both: Floats = (1 - _MEANING) * by_words + _MEANING * np.exp(_SHARPNESS * (by_meaning - 1))
    return both
