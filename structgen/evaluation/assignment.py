"""The pairing of two lists' items that agrees most, by the Hungarian method."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def best_pairs(gain: NDArray[np.float64]) -> list[tuple[int, int]]:
    """Rows and columns, each at most once, whose gains have the largest sum. Pairs that gain nothing are left out."""
    if gain.shape[0] > gain.shape[1]:
        return sorted((row, column) for column, row in best_pairs(gain.T))
    rows, columns = gain.shape
    # One more column is where each row's search for a free one starts.
    owner = np.full(columns + 1, -1)
    row_price, column_price = np.zeros(rows), np.zeros(columns + 1)
    for row in range(rows):
        owner[at := columns] = row
        distance, previous = np.full(columns, np.inf), np.zeros(columns, int)
        seen = np.zeros(columns + 1, bool)
        while owner[at] >= 0:
            seen[at] = True
            cost = -gain[owner[at]] - row_price[owner[at]] - column_price[:-1]
            nearer = ~seen[:-1] & (cost < distance)
            distance[nearer], previous[nearer] = cost[nearer], at
            unseen = np.where(seen[:-1], np.inf, distance)
            step = unseen.min()
            nearest = np.flatnonzero(unseen == step)
            at = int(nearest[owner[nearest].argmin()])  # Most gains are equal, and a free column ends the search.
            row_price[owner[seen]] += step
            column_price[seen] -= step
            distance -= step
        while at != columns:
            owner[at] = owner[previous[at]]
            at = int(previous[at])
    return sorted((int(row), column) for column, row in enumerate(owner[:-1]) if row >= 0 and gain[row, column] > 0)
