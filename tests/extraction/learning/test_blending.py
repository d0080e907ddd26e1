import numpy as np
import pytest

from structgen.extraction.learning.blending import Evidence, Trial, fitted, probabilities

PRIOR = Evidence(model=1.0)
TRUTH = Evidence(is_value=-1.0, ranker=0.8, model=0.3)


def trials(count, rivals):
    random = np.random.default_rng(0)
    for _ in range(count):
        table = np.array([Evidence(is_value=1, ranker=one, model=other) for one, other in random.normal(0, 3, (4, 2))])
        shares = probabilities(table, TRUTH, rivals=rivals)
        rights = (
            np.arange(4) == random.choice(5, p=[*shares, 1 - shares.sum()]) if rivals else random.random(4) < shares
        )
        yield Trial(table, rights.tolist(), rivals)


@pytest.mark.parametrize("rivals", [True, False])
def test_many_trials_give_the_weights_that_made_them(rivals):
    assert fitted([*trials(2000, rivals)], PRIOR, 1.0) == pytest.approx(TRUTH, abs=0.15)


def test_few_trials_leave_the_weights_near_their_prior():
    assert fitted([], PRIOR, 1.0) == PRIOR
    assert fitted([*trials(1, True)], PRIOR, 5.0) == pytest.approx(PRIOR, abs=0.25)
