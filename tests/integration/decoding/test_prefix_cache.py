import random
import re

import pytest

from structgen import Sampling
from tests.integration.decoding.comparing import assert_same

ANSWER = re.compile("[x.]{5}")
OPTIONS = {"raw": True, "heal": False, "draft": False, "logprobs": 2}


def cached(model, prompt, **options):
    return model.generate(prompt, ANSWER, **OPTIONS | options).usage.cached_tokens


def test_a_shared_prefix_is_read_once_and_held_once(load_tiny):
    model = load_tiny()
    results = model.batch(["." * 100 + tail for tail in "1234"], ANSWER, **OPTIONS)
    assert [result.usage.cached_tokens for result in results] == [0, 101, 101, 101]
    assert model.activity().decoded_tokens < 140
    assert model.activity().cached_tokens < 140


def test_a_conversation_reads_only_its_new_turn(load_tiny):
    model = load_tiny()
    first = model.generate("." * 50, ANSWER, **OPTIONS)
    assert cached(model, "." * 50 + first.text + "1234") == first.usage.total_tokens - 1


def test_the_least_recently_used_prefix_goes_first(load_tiny):
    model = load_tiny(n_ctx=256)
    a, b, c = ("a" + "." * 99), ("b" + "." * 99), ("c" + "." * 99)
    assert [cached(model, prompt) > 90 for prompt in (a, b, a, c, a, b)] == [False, False, True, False, True, False]


def test_one_slot_still_keeps_the_last_prefix(load_tiny):
    model = load_tiny(n_parallel=1)
    assert [cached(model, "." * 50 + tail) for tail in "123"] == [0, 51, 51]


@pytest.mark.parametrize(
    ("options", "reuses"),
    [
        ({}, True),
        ({"cache": False}, False),
        ({"sampling": Sampling()}, True),
        ({"sampling": Sampling(seed=1)}, False),
        ({"sampling": Sampling(seed=1), "cache": True}, True),
    ],
)
def test_a_request_that_must_be_repeatable_starts_from_nothing(load_tiny, options, reuses):
    tiny = load_tiny()
    cached(tiny, "." * 50)
    assert cached(tiny, "." * 50, **options) == 50 * reuses


def test_clearing_forgets_one_slot_or_all(load_tiny):
    model = load_tiny()
    cached(model, "a" + "." * 50, slot=3)
    cached(model, "b" + "." * 50, slot=5)
    assert model.clear_cache(slot=3) == 56
    assert [cached(model, start + "." * 50) for start in "ab"] == [1, 51]
    model.clear_cache()
    assert model.activity().cached_tokens == 0


@pytest.mark.parametrize("together", [True, False])
def test_a_model_that_cannot_roll_back_shares_a_prefix_from_a_checkpoint(load_tiny, together):
    model, prompts = load_tiny("mamba"), ["ab ba " * 20 + tail for tail in "1234"]
    one_by_one = (model.generate(prompt, ANSWER, **OPTIONS) for prompt in prompts)
    results = model.batch(prompts, ANSWER, **OPTIONS) if together else list(one_by_one)
    assert all(result.usage.prompt_tokens - result.usage.cached_tokens <= 2 for result in results[2:])
    for prompt, result in zip(prompts, results, strict=True):
        assert_same(result, model.generate(prompt, ANSWER, cache=False, **OPTIONS))


def test_a_repeatable_request_spares_the_slots_that_users_named(load_tiny):
    model = load_tiny()
    model.restore_state(load_tiny().save_state("a" + "." * 50, raw=True, heal=False))
    cached(model, "b" + "." * 50, slot=3)
    cached(model, "c" + "." * 50)
    cached(model, "x", cache=False)
    assert [cached(model, start + "." * 50) for start in "abc"] == [51, 51, 1]


def test_with_one_slot_every_request_runs_in_it(load_tiny):
    model = load_tiny(n_parallel=1)
    assert [model.generate(prompt, ANSWER).slot for prompt in "abc"] == [0, 0, 0]


def test_a_prefix_that_a_sliding_window_has_left_behind_is_read_again(load_tiny):
    model, plain, chance = load_tiny("gemma3"), load_tiny("gemma3"), random.Random(0)
    starts = ["".join(chance.choices("x./[", k=100)) for _ in range(2)]
    model.restore_state(plain.save_state("".join(starts), raw=True, heal=False))
    reused = []
    for _ in range(30):
        prompt = chance.choice(starts) + "".join(chance.choices("x./[", k=chance.choice([2, 60, 150])))
        result = model.generate(prompt, ANSWER, **OPTIONS)
        assert_same(result, plain.generate(prompt, ANSWER, cache=False, **OPTIONS))
        reused.append(result.usage.cached_tokens >= 100)
    assert 10 < sum(reused) < 29
