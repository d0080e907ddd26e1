import numpy as np
import pytest

from structgen.evaluation.intervals import field_scores


def scores(*columns, values=1):
    """Each column has the number of right values in each document."""
    counts = [[[[right, values, values]] for right in document] for document in zip(*columns, strict=True)]
    return [fields[0] for fields in field_scores(np.array(counts, float))]


def width(estimate):
    return estimate.high - estimate.low


def test_values_that_err_together_give_a_wider_interval():
    [together], [apart] = scores([10, 0] * 10, values=10), scores([5] * 20, values=10)
    assert together.f1.value == apart.f1.value == 0.5
    assert width(together.f1) > 2 * width(apart.f1) > 0
    assert scores([10, 0] * 10, values=10) == [together]


def test_a_few_right_values_do_not_prove_perfection():
    [score] = scores([1] * 5)
    assert score.f1.low < 0.6 < score.f1.value == score.f1.high == 1


def test_a_steady_gain_shows_though_the_intervals_overlap():
    before = [0, 3, 6, 9] * 5
    first, second = scores(before, [right + 1 for right in before], values=10)
    assert first.gain is None
    assert second.f1.low < first.f1.high
    assert 0.09 < second.gain.low <= second.gain.high < 0.11


def test_the_interval_mostly_holds_the_truth():
    random = np.random.default_rng(0)
    samples = [random.binomial(4, random.beta(4, 1, size=40)) for _ in range(200)]
    assert np.mean([score.f1.low <= 0.8 <= score.f1.high for score in scores(*samples, values=4)]) >= 0.9


@pytest.mark.parametrize(("changed", "is_sure"), [(1, False), (5, False), (6, True)])
def test_a_gain_in_a_few_documents_is_not_sure(changed, is_sure):
    counts = np.ones((changed, 2, 1, 3))
    counts[:, 0, 0, 0] = 0
    gain = field_scores(counts)[1][0].gain
    assert (gain.value, gain.low > 0) == (1, is_sure)
