"""Logistic regression over features that a thing either has or lacks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from structgen.retrieval.arrays import Floats, Ids, Stored, positions


@dataclass(frozen=True)
class Linear:
    """The `weights` of the `features`, whose ids are sorted."""

    features: Stored
    weights: Stored
    bias: float

    @classmethod
    def fitted(cls, rows: Sequence[Ids], rights: Sequence[bool], freedom: float) -> Linear | None:
        """`None` unless some rows are right and some wrong. The less `freedom`, the smaller the weights."""
        if all(rights) or not any(rights):
            return None
        from scipy.sparse import csr_matrix  # These take a second to import.
        from sklearn.linear_model import LogisticRegression

        features, columns = np.unique(np.concatenate(rows), return_inverse=True)
        table = csr_matrix((np.ones(len(columns)), columns, np.cumsum([0, *map(len, rows)])))
        table.sum_duplicates()
        model = LogisticRegression(C=freedom, solver="liblinear", intercept_scaling=10, tol=1e-3, random_state=0)
        model.fit(table, rights)
        return cls(features, model.coef_[0].astype(np.float32), float(model.intercept_[0]))

    def odds(self, ids: Ids) -> Floats:
        """The log-odds of each row, whose features lie along the last axis."""
        at, is_known = positions(self.features, ids)
        total: Floats = (self.weights[at] * is_known).sum(axis=-1) + self.bias
        return total
