"""The logits processor in a real vLLM engine. These tests are skipped where vLLM is not installed."""

import re

import pytest

from tests.integration.engine_cases import BAD, GOOD, MODEL, OPTIONS, PROMPT, SCHEMAS, satisfies

vllm = pytest.importorskip("vllm")


@pytest.fixture(scope="module")
def llm():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VLLM_NO_USAGE_STATS", "1")
        engine = vllm.LLM(
            MODEL,
            logits_processors=["structgen.integrations.vllm:LogitsProcessor"],
            **{"max_model_len": 256, "max_num_seqs": 6, "kv_cache_memory_bytes": 1 << 28, "enforce_eager": True}
            | OPTIONS,
        )
        yield engine
        engine.llm_engine.engine_core.shutdown()


def params(kind=None, source=None, **options):
    extra_args = kind and {f"structgen_{kind}": source}
    return vllm.SamplingParams(**{"temperature": 0, "max_tokens": 80, "seed": 1, "extra_args": extra_args} | options)


def generate(llm, *requests):
    return [reply.outputs[0] for reply in llm.generate([PROMPT] * len(requests), list(requests), use_tqdm=False)]


@pytest.mark.parametrize("temperature", [0, 1])
def test_each_request_of_a_batch_follows_its_own_constraint(llm, temperature):
    outputs = generate(llm, *(params(kind, source, temperature=temperature) for kind, source, _ in GOOD))
    for output, (_, _, is_right) in zip(outputs, GOOD, strict=True):
        assert output.finish_reason == "stop"
        assert is_right(output.text), output.text


def test_a_request_without_a_constraint_is_left_alone_beside_others_and_in_their_slots(llm):
    (alone,) = generate(llm, free := params(max_tokens=4))
    outputs = generate(llm, *[params("regex", "7"), free] * 5)
    assert [output.text for output in outputs] == ["7", alone.text] * 5


def test_a_schema_may_be_a_dict_and_serve_several_samples(llm):
    (reply,) = llm.generate(PROMPT, params("json_schema", SCHEMAS[2], n=2, temperature=1), use_tqdm=False)
    assert [satisfies(SCHEMAS[2])(output.text) for output in reply.outputs] == [True, True]


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        *(({"kind": kind, "source": source}, words) for kind, source, words in BAD),
        ({"kind": "regex", "source": 7}, "must be a text"),
        ({"kind": "schema", "source": "{}"}, "but has structgen_schema"),
        ({"extra_args": {"structgen_regex": "a", "structgen_lark": 'start: "a"'}}, "takes one of"),
    ],
)
def test_a_bad_constraint_is_refused(llm, request_, words):
    with pytest.raises(vllm.exceptions.VLLMValidationError, match=re.escape(words)):
        generate(llm, params(**request_))


def test_a_second_constraint_of_vllms_own_is_refused(llm):
    theirs = vllm.sampling_params.StructuredOutputsParams(regex="b")
    with pytest.raises(vllm.exceptions.VLLMValidationError, match="cannot be used with structured_outputs"):
        generate(llm, params("regex", "a", structured_outputs=theirs))


def test_a_constraint_that_the_vocabulary_cannot_follow_ends_only_its_own_request(llm):
    outputs = generate(llm, params("gbnf", "root ::= <|no_such_token|>"), params("regex", "ok"))
    assert [output.text for output in outputs] == ["", "ok"]


def test_the_constraint_wins_over_options_that_ban_all_that_it_allows(llm):
    outputs = generate(llm, params("regex", "7", min_tokens=5, temperature=1), params("regex", "7", bad_words=["7"]))
    assert [(output.text, output.finish_reason) for output in outputs] == [("7", "stop")] * 2


def test_an_output_that_is_cut_short_says_so(llm):
    (output,) = generate(llm, params("regex", "[0-9]{9}", max_tokens=3))
    assert (output.finish_reason, output.text.isdigit()) == ("length", True)
