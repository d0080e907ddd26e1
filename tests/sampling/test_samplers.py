import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen.sampling import History, Sampler, Sampling, samplers
from structgen.sampling.order import ORDER

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def kept(logits):
    return np.flatnonzero(np.isfinite(logits)).tolist()


# The probabilities .5 .25 .12 .08 .04 .01 fall by .25 .13 .04 .04 .03, so their curvature is .12 .09 0 .01.
# As shares of .22, that adds up to .545 .955 .955 1, and the cut is at the first sum above z.
@pytest.mark.parametrize(("z", "count"), [(0, 1), (0.5, 1), (0.6, 1), (0.95, 1), (0.96, 3), (0.999, 3), (1, 6)])
def test_tail_free_matches_a_worked_example(z, count):
    logits = np.log([0.04, 0.5, 0.01, 0.12, 0.25, 0.08])
    assert kept(samplers.tail_free(logits, z)) == sorted([1, 4, 3, 5, 0, 2][:count])


@pytest.mark.parametrize(("z", "expected"), [(0.25, [4]), (0.75, [3, 4]), (0.99, [3, 4])])
def test_tail_free_shares_out_a_straight_line_evenly(z, expected):
    assert kept(samplers.tail_free(np.log([0.1, 0.15, 0.2, 0.25, 0.3]), z)) == expected


# Guidance gives probabilities in proportion to wanted ** scale / unwanted ** (scale - 1).
@pytest.mark.parametrize(
    ("scale", "weights"),
    [(0, [0.8, 0.1, 0.1]), (1, [0.5, 0.3, 0.2]), (2, [0.3125, 0.9, 0.4]), (3, [0.1953125, 2.7, 0.8])],
)
def test_guidance_matches_a_worked_example(scale, weights):
    guided = samplers.guidance(np.log([0.5, 0.3, 0.2]) + 7, np.log([0.8, 0.1, 0.1]) - 3, scale)
    assert np.exp(guided) == pytest.approx(weights)


def test_guidance_keeps_a_masked_token_masked():
    guided = samplers.guidance(np.array([0, -np.inf, 0, -np.inf]), np.array([0, 0, -np.inf, -np.inf]), 2)
    assert kept(guided) == [0, 2]
    assert not np.isnan(guided).any()


def test_draws_follow_the_probabilities():
    rng = np.random.default_rng(0)
    logits = np.array([math.log(0.7), -np.inf, math.log(0.2), math.log(0.1), -np.inf])
    counts = np.bincount([samplers.draw(logits, rng) for _ in range(5000)], minlength=5)
    assert counts / 5000 == pytest.approx([0.7, 0, 0.2, 0.1, 0], abs=0.02)
    assert counts[1] == counts[4] == 0


def test_bans_give_way_rather_than_leave_no_token():
    logits = np.array([1.0, 2.0, -np.inf])
    assert kept(samplers.logit_bias(logits, {1: -math.inf})) == [0]
    assert kept(samplers.logit_bias(logits, {0: -math.inf, 1: -math.inf, 2: 100})) == [0, 1]


def test_penalties_see_only_their_window():
    logits = np.array([2.0, 1.5, 1.0], dtype=np.float32)
    picks = [
        Sampler(Sampling(temperature=0, presence_penalty=5, repeat_last_n=window)).sample(logits, History([1, 0]))
        for window in (0, 1, 2, -1)
    ]
    assert picks == [0, 1, 2, 2]


def test_xtc_drops_the_top_choices_as_often_as_it_is_told():
    sampler = Sampler(Sampling(temperature=0, xtc_probability=0.25, xtc_threshold=0.2, seed=0))
    counts = np.bincount([sampler.sample(np.log([0.6, 0.3, 0.1])) for _ in range(1000)])
    assert counts / 1000 == pytest.approx([0.75, 0.25], abs=0.04)


@pytest.mark.parametrize(
    ("settings", "token"),
    [
        ({}, 0),
        ({"dry_penalty_last_n": 4}, 2),
        ({"dry_allowed_length": 3}, 2),
        ({"dry_sequence_breakers": ["ab"]}, 2),
        ({"samplers": "kdt", "top_k": 1}, 2),
        ({"samplers": "kdt", "top_k": 2}, 0),
    ],
)
def test_dry_follows_its_settings(settings, token):
    history = History(tokens=[0, 1, 2, 0, 1], pieces=[b"a", b"b", b"c"])
    sampler = Sampler(Sampling(temperature=0, dry_multiplier=5, **settings))
    assert sampler.sample(np.array([1.0, 0.5, 2.0]), history) == token


@st.composite
def masked_logits(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    size = draw(st.sampled_from([1, 2, 3, 50, 700, 5003]))
    logits = rng.normal(0, draw(st.sampled_from([0, 1e-6, 3, 1e4])), size).round(draw(st.sampled_from([0, 9])))
    logits[rng.permutation(size)[draw(st.integers(1, size)) :]] = -np.inf
    return logits.astype(np.float32)


@seeded
@given(masked_logits(), st.integers(1, 90))
def test_ranking_equals_a_stable_sort(logits, k):
    expected = sorted(kept(logits), key=lambda token: -logits[token])
    assert samplers.ranked(logits, k).tolist() == expected[:k]
    assert logits[samplers.ranked(logits)].tolist() == logits[expected].tolist()


shares = st.floats(0, 1)


@seeded
@pytest.mark.filterwarnings("error")
@given(
    masked_logits(),
    st.builds(
        Sampling,
        temperature=st.floats(0, 1e300),
        top_k=st.integers(0, 10**30),
        top_p=shares,
        min_p=shares,
        typical_p=shares,
        tfs_z=shares,
        mirostat=st.integers(0, 2),
        mirostat_tau=st.floats(0, 100),
        mirostat_eta=st.floats(0, 100),
        repeat_penalty=st.floats(0.01, 100),
        frequency_penalty=st.floats(-100, 100),
        presence_penalty=st.floats(-100, 100),
        repeat_last_n=st.integers(-1, 10**30),
        dry_multiplier=st.floats(0, 100),
        dry_base=st.floats(1, 100),
        dry_allowed_length=st.integers(0, 3),
        dry_penalty_last_n=st.integers(-1, 10**30),
        xtc_probability=shares,
        xtc_threshold=shares,
        samplers=st.none() | st.lists(st.sampled_from(ORDER), unique=True),
        seed=st.integers(0, 10**30),
    ),
)
def test_no_setting_draws_a_masked_token_and_a_seed_repeats(logits, sampling):
    def run():
        sampler, history = Sampler(sampling), []
        for _ in range(5):
            history.append(sampler.sample(logits, History(history, history[:1] * 200 + history, [b"a"] * len(logits))))
        return history

    tokens = run()
    assert np.isfinite(logits[tokens]).all()
    assert run() == tokens
