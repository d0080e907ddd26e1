import itertools

import numpy as np
import pytest

from structgen.evaluation.assignment import best_pairs


@pytest.mark.parametrize("seed", range(5))
def test_no_other_pairing_gains_more(seed):
    random = np.random.default_rng(seed)
    for _ in range(60):
        gain = random.integers(0, 4, size=random.integers(0, 6, size=2)).astype(float)
        pairs, wide = best_pairs(gain), gain if gain.shape[0] <= gain.shape[1] else gain.T
        orders = itertools.permutations(range(wide.shape[1]), wide.shape[0])
        assert sum(gain[pair] for pair in pairs) == max(sum(wide[it] for it in enumerate(order)) for order in orders)
        assert len({row for row, _ in pairs}) == len({column for _, column in pairs}) == len(pairs)
        assert all(gain[pair] for pair in pairs)
