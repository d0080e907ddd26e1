import numpy as np
import pytest

from structgen.evaluation.confidence import Claim, acceptance, calibration


def accepted(rights, target=0.98, per_document=1):
    """The first is the most confident."""
    claims = [Claim(1 - at / len(rights), right, at // per_document) for at, right in enumerate(rights)]
    return acceptance(claims, len(claims), target)


@pytest.mark.parametrize(("count", "share"), [(0, 0), (1, 0), (148, 0), (149, 1), (170, 1), (300, 1)])
def test_it_takes_enough_right_values_to_prove_a_precision(count, share):
    found = accepted([True] * count)
    assert (found.share, found.needed, found.threshold is None) == (share, 149, not share)


def test_the_threshold_stops_above_the_mistakes():
    found = accepted([True] * 700 + [False, True] * 150)
    assert (found.share, found.threshold) == (0.7, pytest.approx(0.301))
    assert 0.98 < found.lower_bound < 1
    assert (found.curve[-1].share, found.curve[-1].precision) == (1, 0.85)


def test_the_bound_is_clopper_and_pearsons():
    claims = [Claim(0.5, at >= 5, at) for at in range(100)]
    assert acceptance(claims, 100, 0.5).lower_bound == pytest.approx(0.89775, abs=1e-5)


def test_the_highest_target_that_is_offered_can_be_proved():
    rights = [True] * 60 + [False, True] * 10
    assert accepted(rights).threshold is None
    assert accepted(rights, accepted(rights).lower_bound - 1e-6).share == 0.7


def test_mistakes_that_share_a_document_prove_less():
    rights = [False] * 10 + [True] * 390
    assert accepted(rights, 0.9).share == 1
    assert accepted(rights, 0.9, per_document=10).share == 0


def test_equal_confidences_are_accepted_together_or_not_at_all():
    claims = [Claim(1.0, at < 500, at) for at in range(1000)]
    assert acceptance(claims, 1000, 0.9).threshold is None


def test_a_threshold_seldom_fits_by_luck():
    random, thresholds = np.random.default_rng(0), []
    for _ in range(100):
        confidences = random.uniform(0.6, 1, 600)
        claims = [Claim(it, random.random() < it, at) for at, it in enumerate(confidences)]
        thresholds.append(acceptance(claims, 600, 0.9).threshold)
    chosen = [threshold for threshold in thresholds if threshold is not None]
    assert len(chosen) > 30
    assert sum((threshold + 1) / 2 < 0.9 for threshold in chosen) <= 5


def test_calibration_weighs_each_band_by_its_values():
    error, bands = calibration([Claim(1.0, True, 0), Claim(1.0, False, 0), Claim(0.9, True, 0), Claim(0.1, False, 0)])
    assert error == pytest.approx((0.9 + 0.1) / 4)
    assert [(band.low, band.count) for band in bands] == [(0, 1), (0.8, 3)]
