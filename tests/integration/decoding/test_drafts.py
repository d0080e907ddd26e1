import json
import re

import pytest

from structgen import Sampling
from structgen.decoding.costs import Costs
from tests.integration.decoding.comparing import assert_same

PATTERN = re.compile(r"(\[(red|blue|green):(12|ab)\]){12}")


@pytest.fixture
def eager(monkeypatch):
    """Tries every guess, however fast this machine's calls are."""
    monkeypatch.setattr(Costs, "pays", lambda self, chance, tokens: True)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("output", [None, PATTERN, list[dict[str, bool]]])
@pytest.mark.parametrize("seed", [None, 1, 2, 3])
def test_drafts_change_neither_a_greedy_output_nor_a_random_draw(tiny, output, seed):
    sampling = seed and Sampling(temperature=1.5, seed=seed, repeat_penalty=1.1)
    options = {"sampling": sampling, "max_tokens": 90, "describe": False, "logprobs": 2}
    drafted, plain = (tiny.generate("[red:12][blue:ab]", output, draft=draft, **options) for draft in (True, False))
    assert drafted.usage.drafted_tokens > plain.usage.drafted_tokens == 0
    assert_same(drafted, plain)


@pytest.mark.usefixtures("eager")
def test_a_real_model_copies_values_in_fewer_calls_and_writes_the_same(model):
    fields = {"name": "Augusta Ada King, Countess of Lovelace", "street": "12 St James's Square, Westminster"}
    schema = {"type": "object", "properties": {key: {"type": "string"} for key in fields}, "required": list(fields)}
    results, calls = [], []
    for draft in False, True:
        before = model.activity().decode_calls
        prompt = f"Repeat this exactly: {json.dumps(fields)}"
        results.append(model.generate(prompt, schema, describe=False, draft=draft, logprobs=2, max_tokens=60))
        calls.append(model.activity().decode_calls - before)
    assert_same(results[1], results[0], near_tie=0.5)
    assert results[1].usage.accepted_tokens >= 8
    assert calls[1] <= calls[0] - 8


@pytest.mark.usefixtures("eager")
def test_a_model_that_cannot_roll_back_gets_no_drafts(load_tiny):
    assert load_tiny("mamba").generate("[red:12]", PATTERN, draft=True).usage.drafted_tokens == 0


def test_an_output_like_earlier_ones_takes_fewer_calls(load_tiny):
    model, calls = load_tiny(), []
    for _ in range(3):
        before = model.activity().decode_calls
        model.generate("a", re.compile("[a-z]{40}"))
        calls.append(model.activity().decode_calls - before)
    assert calls[2] < calls[0] / 2


def test_guesses_that_keep_failing_are_no_longer_tried(load_tiny, monkeypatch):
    monkeypatch.setattr(Costs, "pays", lambda self, chance, tokens: chance > 0.3)
    model, sampling = load_tiny(), Sampling(temperature=100, top_k=0, top_p=1, min_p=0, seed=0)
    usage = model.generate("a", re.compile("[a-z]{900}"), sampling=sampling, draft=True).usage
    assert usage.drafted_tokens < usage.sampled_tokens / 20


@pytest.mark.parametrize(
    ("call_seconds", "sequences", "chance", "pays"),
    [(3, 1, 0.5, True), (3, 1, 0.2, False), (3, 16, 0.5, False), (3, 16, 0.95, True), (200, 1, 0.05, True)],
)
def test_a_guess_pays_when_it_is_likely_or_a_call_costs_much_more_than_a_token(call_seconds, sequences, chance, pays):
    costs = Costs()
    for tokens in 256, 256, sequences, 1, 1:
        costs.record(sequences, tokens, call_seconds + tokens)
    assert costs.pays(chance, 1) is pays
