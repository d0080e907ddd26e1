"""Memories that cannot rewind. A wrong call aborts, so each scenario has a process of its own."""

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from structgen import Model
from tests.integration.decoding.comparing import assert_same
from tests.tiny_models import FRAGILE_LAYERS, write_model

ANSWER = re.compile("[x./12]{5}")
RAW = {"raw": True, "heal": False}
OPTIONS = {**RAW, "logprobs": 2}
START = "x./[12:" * 9


def a_batch_shares_its_start(model, fresh):
    prompts = [START + tail for tail in "abcd"]
    results = model.batch(prompts, ANSWER, **OPTIONS)
    assert all(result.usage.cached_tokens > 50 for result in results[1:])
    for prompt, result in zip(prompts, results, strict=True):
        assert_same(result, fresh.generate(prompt, ANSWER, cache=False, **OPTIONS))


def answers_are_scored_in_copies(model, fresh):
    answers = ["x1.", "x2/", "/12x", "[.."]
    expected = fresh.choose(START, answers, raw=True, describe=False).probabilities
    assert model.choose(START, answers, raw=True, describe=False).probabilities == pytest.approx(expected, abs=0.01)


def a_copy_outlives_its_source(model, fresh):
    """Restoring tokens that another slot holds only copies them, so no decode comes between the copy and the rest."""
    state = model.save_state(START, slot=0, **RAW)
    model.restore_state(state, slot=1)
    model.clear_cache(slot=0)
    saved = model.save_state(slot=1)
    expected = fresh.generate(START + "ab", ANSWER, cache=False, **OPTIONS)
    for _ in range(2):
        result = model.generate(START + "ab", ANSWER, **OPTIONS)
        assert result.usage.cached_tokens > 50
        assert_same(result, expected)
        model.clear_cache()
        model.restore_state(saved)


def a_crowded_cache_changes_no_answer(model, fresh):
    chance, reused = random.Random(0), 0
    starts = ["".join(chance.choices("x./[", k=50)) for _ in range(3)]
    for _ in range(12):
        prompts = [chance.choice(starts) + "".join(chance.choices("x./[", k=chance.choice([1, 30]))) for _ in range(3)]
        for prompt, result in zip(prompts, model.batch(prompts, ANSWER, **OPTIONS), strict=True):
            assert_same(result, fresh.generate(prompt, ANSWER, cache=False, **OPTIONS))
            reused += result.usage.cached_tokens >= 50
    assert reused > 3


@pytest.mark.parametrize("architecture", FRAGILE_LAYERS)
@pytest.mark.parametrize(
    "scenario",
    [
        a_batch_shares_its_start,
        answers_are_scored_in_copies,
        a_copy_outlives_its_source,
        a_crowded_cache_changes_no_answer,
    ],
)
def test_a_reused_prefix_gives_what_a_fresh_read_does(tmp_path, architecture, scenario):
    path = write_model(tmp_path / "tiny.gguf", architecture, layer=FRAGILE_LAYERS[architecture])
    command = [sys.executable, "-m", "tests.integration.decoding.test_memories", scenario.__name__, path]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    _, name, file = sys.argv
    globals()[name](*(Model(file, n_ctx=256, n_threads=1, n_parallel=slots) for slots in (4, 1)))
