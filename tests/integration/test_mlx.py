"""The logits processor in MLX-LM's own loops. Most tests use tiny random models, which only the masks keep valid."""

import re
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from structgen.errors import BudgetError, IncompleteOutputError, OptionError
from tests.integration.engine_cases import MODEL, PROMPT, SCHEMAS, satisfies

mlx_lm = pytest.importorskip("mlx_lm", reason="MLX has no build for this system")

import mlx.core as mx  # noqa: E402
from mlx_lm.generate import BatchGenerator  # noqa: E402
from mlx_lm.models import llama  # noqa: E402
from mlx_lm.sample_utils import make_logits_processors, make_sampler  # noqa: E402
from mlx_lm.tokenizer_utils import TokenizerWrapper  # noqa: E402

from structgen.integrations.mlx import LogitsProcessor  # noqa: E402

SAMPLER = make_sampler(temp=1.0)
CODE = re.compile(r"[A-Z]{2}-[0-9]{6}")


class Person(BaseModel):
    name: str = Field(max_length=12)
    age: int = Field(ge=0, le=120)


@pytest.fixture(scope="module")
def loaded():
    return mlx_lm.load(MODEL)


@pytest.fixture(scope="module")
def tokenizer(loaded):
    return loaded[1]


def random_model(tokenizer, seed=0, padding=0):
    mx.random.seed(seed)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    return llama.Model(llama.ModelArgs("llama", rms_norm_eps=1e-5, vocab_size=len(tokenizer) + padding, **sizes))


@pytest.fixture
def weights(tokenizer):
    return random_model(tokenizer)


def generate(weights, tokenizer, processor, prompt=PROMPT, **options):
    return mlx_lm.generate(weights, tokenizer, prompt, **{"logits_processors": [processor]} | options)


def test_a_real_model_gives_a_typed_value(loaded):
    processor = LogitsProcessor(Literal["Paris", "Rome"], loaded[1])
    assert processor.parse(generate(*loaded, processor, "The capital of France is")) == "Paris"


@pytest.mark.parametrize("schema", SCHEMAS)
def test_one_processor_serves_one_call_after_another(weights, tokenizer, schema):
    processor = LogitsProcessor(schema, tokenizer)
    for prompt in (PROMPT, PROMPT, "Hi"):
        assert satisfies(schema)(generate(weights, tokenizer, processor, prompt, sampler=SAMPLER))


def test_a_prompt_may_hold_the_last_turn(weights, tokenizer):
    processor, prompt = LogitsProcessor(CODE, tokenizer), tokenizer.encode(PROMPT)
    for _ in range(2):
        chunks = list(mlx_lm.stream_generate(weights, tokenizer, prompt, logits_processors=[processor]))
        tokens = [chunk.token for chunk in chunks]
        assert CODE.fullmatch(processor.parse(tokens))
        prompt += tokens + tokenizer.encode("\n")


def test_a_prompt_that_continues_an_output_needs_a_reset(weights, tokenizer):
    processor = LogitsProcessor(re.compile("123"), tokenizer)
    assert generate(weights, tokenizer, processor, "Count:") == "123"
    processor.reset()
    assert generate(weights, tokenizer, processor, "Count:1") == "123"


def test_streams_may_take_turns_and_be_abandoned(weights, tokenizer):
    processor = LogitsProcessor(CODE, tokenizer)
    first, abandoned, last = (
        mlx_lm.stream_generate(weights, tokenizer, PROMPT, logits_processors=[processor], sampler=SAMPLER)
        for _ in range(3)
    )
    start = next(first).text + next(first).text
    next(abandoned)
    assert CODE.fullmatch("".join(chunk.text for chunk in last))
    assert CODE.fullmatch(start + "".join(chunk.text for chunk in first))


@pytest.mark.parametrize("sampler", [None, SAMPLER])
def test_a_batch_may_repeat_a_prompt_and_start_its_sequences_at_different_times(weights, tokenizer, sampler):
    processor = LogitsProcessor(Person, tokenizer, max_tokens=40)
    prompts = [tokenizer.encode(prompt) for prompt in (PROMPT, PROMPT, "Hi", PROMPT, "Who is Ada?")]
    sizes = {"max_tokens": 40, "completion_batch_size": 3, "prefill_batch_size": 2}
    batch = mlx_lm.batch_generate(weights, tokenizer, prompts, logits_processors=[processor], sampler=sampler, **sizes)
    assert [type(Person.model_validate_json(text)) for text in batch.texts] == [Person] * 5


def test_each_sequence_of_a_batch_may_have_its_own_output_or_none(weights, tokenizer):
    batch = BatchGenerator(weights, max_tokens=12, stop_tokens=[[tokenizer.eos_token_id]])
    processors = [[LogitsProcessor(CODE, tokenizer)], [], [LogitsProcessor(bool, tokenizer)]]
    tokens = {uid: [] for uid in batch.insert([tokenizer.encode("Hi")] * 3, logits_processors=processors)}
    while responses := batch.next_generated():
        for response in responses:
            tokens[response.uid].append(response.token)
    batch.close()
    code, free, flag = (tokenizer.decode(own, skip_special_tokens=True) for own in tokens.values())
    assert CODE.fullmatch(code)
    assert free.strip() == mlx_lm.generate(weights, tokenizer, "Hi", max_tokens=12).strip()
    assert flag in ("true", "false")


@pytest.mark.parametrize("draft_seed", [0, 1], ids=["right drafts", "wrong drafts"])
@pytest.mark.parametrize("count", [1, 4])
def test_a_draft_model_does_not_change_the_output(weights, tokenizer, draft_seed, count):
    processor = LogitsProcessor(Person, tokenizer, max_tokens=24)
    expected = generate(weights, tokenizer, processor, max_tokens=24)
    drafting = {"draft_model": random_model(tokenizer, draft_seed), "num_draft_tokens": count}
    for _ in range(2):
        assert generate(weights, tokenizer, processor, max_tokens=24, **drafting) == expected
    assert isinstance(processor.parse(expected), Person)


def test_the_output_is_closed_within_max_tokens(weights, tokenizer):
    processor = LogitsProcessor(dict[Literal["story"], str], tokenizer, max_tokens=12)
    text = generate(weights, tokenizer, processor, max_tokens=12, sampler=SAMPLER)
    assert isinstance(processor.parse(text), dict)
    endless = LogitsProcessor(re.compile("[a-z]{20,}!"), tokenizer, max_tokens=12)
    assert endless.was_closed(generate(weights, tokenizer, endless, max_tokens=12))
    with pytest.raises(BudgetError):
        LogitsProcessor(Person, tokenizer, max_tokens=2)


def test_an_output_that_is_cut_short_does_not_parse(weights, tokenizer):
    processor = LogitsProcessor(Person, tokenizer)
    with pytest.raises(IncompleteOutputError):
        processor.parse(generate(weights, tokenizer, processor, max_tokens=3))


def test_the_space_that_mlx_lm_drops_from_the_start_is_put_back(weights, tokenizer):
    processor = LogitsProcessor(re.compile(" yes"), tokenizer)
    assert processor.parse(generate(weights, tokenizer, processor)) == " yes"


@pytest.mark.parametrize("dtype", [mx.float16, mx.bfloat16])
def test_logits_may_be_narrow_floats_and_wider_than_the_vocabulary(tokenizer, dtype):
    (weights := random_model(tokenizer, padding=100)).set_dtype(dtype)
    processor = LogitsProcessor(CODE, tokenizer, max_tokens=12)
    assert CODE.fullmatch(generate(weights, tokenizer, processor, sampler=SAMPLER))
    assert processor(mx.array([1]), mx.zeros((1, len(tokenizer) + 100), dtype)).dtype == dtype


def test_the_constraint_wins_over_a_processor_that_bans_all_that_it_allows(weights, tokenizer):
    banning = make_logits_processors(logit_bias={tokenizer.encode("7")[0]: -float("inf")})
    processors = [*banning, LogitsProcessor(re.compile("7"), tokenizer)]
    assert generate(weights, tokenizer, None, logits_processors=processors) == "7"


@pytest.mark.parametrize("more", [None, {0}], ids=["a bare tokenizer", "two end tokens"])
def test_the_end_tokens_are_those_at_which_mlx_lm_stops(tokenizer, more):
    given = TokenizerWrapper(tokenizer._tokenizer, eos_token_ids=more) if more else tokenizer._tokenizer
    masked = LogitsProcessor(re.compile(""), given)(mx.array([1]), mx.zeros((1, len(tokenizer))))
    assert {token for token, logit in enumerate(masked[0].tolist()) if logit == 0} == {2, *(more or ())}


def test_the_model_is_no_tokenizer(weights):
    with pytest.raises(OptionError, match="tokenizer"):
        LogitsProcessor(int, weights)
