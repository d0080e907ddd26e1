"""Scores and chains, on llama.cpp, against logits that were read one sequence at a time."""

import random
import re

import llama_cpp
import numpy as np
import pytest

from structgen.constraints.grammar import Grammar
from structgen.errors import BudgetError, PromptError
from structgen.model import backend_of
from structgen.requests import Request, ScoreRequest, Settings
from structgen.sampling import samplers
from tests.tiny_models import LAYERS

PREFIX = [1, *range(40, 90)]
SHARED = [110, 111, 112]
RAW = Settings(raw=True, heal=False)


def scores(model, continuations, settings=RAW, **options):
    return backend_of(model).score(ScoreRequest(Request(PREFIX, settings), continuations, **options)).result()


def expected(llama, tokens, ends):
    llama.reset()
    llama.eval([*PREFIX, *tokens])
    rows = [samplers.log_softmax(row) for row in llama.scores[len(PREFIX) - 1 : llama.n_tokens]]
    return [*(row[token] for row, token in zip(rows, tokens, strict=False)), np.logaddexp.reduce(rows[-1][ends])]


@pytest.mark.parametrize("architecture", LAYERS)
@pytest.mark.parametrize("sizes", [{}, {"n_parallel": 1}, {"n_ctx": 100, "n_batch": 16}], ids=str)
def test_each_score_is_that_of_its_sequence_alone(load_tiny, architecture, sizes):
    rng = random.Random(0)
    continuations = [rng.choices([100, 101, 102], k=rng.choice([1, 2, 3, 6, 40])) for _ in range(40)]
    with load_tiny(architecture, **sizes) as model:
        llama = llama_cpp.Llama(str(model.path), logits_all=True, n_threads=1, verbose=False)
        beside = model.submit("a", re.compile("[x.]{20}"), raw=True)
        found = scores(model, continuations, to_end=True)
        for score, tokens in zip(found.scores, continuations, strict=True):
            assert score.logprobs == pytest.approx(expected(llama, tokens, [*model.vocabulary.end_tokens]), abs=0.05)
        assert (found.finish_reason, len(beside.result().text)) == ("stop", 20)


@pytest.mark.parametrize("architecture", ["llama", "mamba"])
def test_the_prefix_is_read_once_and_the_continuations_in_one_call(load_tiny, architecture):
    with load_tiny(architecture) as model:
        scores(model, [[*SHARED, 100 + n, 120, 121] for n in range(9)])
        assert (model.activity().decode_calls, model.activity().decoded_tokens) == (2, len(PREFIX + SHARED) + 9 * 2)


@pytest.mark.parametrize("architecture", ["llama", "mamba"])
@pytest.mark.parametrize("n_parallel", [1, 16])
def test_the_prefix_is_read_once_also_for_more_continuations_than_slots(load_tiny, architecture, n_parallel):
    with load_tiny(architecture, n_parallel=n_parallel) as model:
        scores(model, [[100 + n, 120, 121] for n in range(40)])
        assert model.activity().decoded_tokens == len(PREFIX) + 40 * 2


def test_scoring_spares_named_slots_and_recent_prompts(load_tiny):
    with load_tiny() as model:
        requests = [("x" * 50, {"slot": 3}), *((letter * 50, {}) for letter in "klmnopqrstuvw")]
        for prompt, options in requests:
            model.generate(prompt, bool, raw=True, **options)
        scores(model, [[100 + n, 120] for n in range(40)])
        for prompt, options in requests[0], requests[-1]:
            assert model.generate(prompt, bool, raw=True, **options).usage.cached_tokens >= 49


def test_answers_that_merge_with_a_prompts_only_token_are_still_weighed(model):
    assert min(model.choose("T", ["he", "o"], raw=True).probabilities.values()) > 0


def test_a_text_that_changes_the_prompts_last_token_moves_the_start_of_every_score(tiny):
    found = backend_of(tiny).score(ScoreRequest(Request(".a", Settings(raw=True)), ["b", "x"])).result()
    assert [tiny.detokenize(score.tokens) for score in found.scores] == ["ab", "ax"]


def test_a_time_limit_leaves_the_rest_unscored(tiny):
    found = scores(tiny, [[100]], Settings(raw=True, time_limit=0))
    assert (found.finish_reason, found.scores[0].logprobs) == ("length", [-np.inf])


def test_a_continuation_that_cannot_fit_is_refused(tiny):
    with pytest.raises(PromptError, match="beyond the context"):
        scores(tiny, [[100] * tiny.n_ctx])


def test_a_chain_reads_its_prompt_once_and_gets_each_steps_reply_or_error(load_tiny):
    request = Request(PREFIX, RAW)

    def steps():
        with pytest.raises(BudgetError):
            yield Request(PREFIX, Settings(max_tokens=1), Grammar.from_regex("x{9}"))
        written = yield Request(PREFIX, Settings(raw_logprobs=True, logprobs=0), Grammar.from_regex("[x.]{3}z"))
        scored = yield ScoreRequest(request, [[entry.token for entry in written.logprobs]])
        return [entry.logprob for entry in written.logprobs], scored.scores[0].logprobs

    with load_tiny() as model:
        reported, scored = backend_of(model).chain(request, steps()).result()
        assert reported == pytest.approx(scored, abs=0.01)
        assert model.activity().decoded_tokens < len(PREFIX) + 10
