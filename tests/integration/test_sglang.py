"""The grammar backend in a real SGLang engine. These tests are skipped where SGLang is not installed."""

import json
import re

import pytest
import torch

from structgen import Grammar, Vocabulary
from tests.integration.engine_cases import AGE, BAD, GOOD, MODEL, OPTIONS, PROMPT

sglang = pytest.importorskip("sglang")

from sglang.srt.constrained.base_grammar_backend import GrammarStats  # noqa: E402
from sglang.srt.sampling.grammar_mask import build_grammar_mask, traverse_tree  # noqa: E402

from structgen.integrations.sglang import GrammarObject  # noqa: E402

KEYS = {"gbnf": "ebnf", "lark": "ebnf"}


@pytest.fixture(scope="module")
def engine():
    sizes = {"context_length": 256, "max_total_tokens": 4096, "max_running_requests": 6}
    started = sglang.Engine(model_path=MODEL, grammar_backend="structgen", reasoning_parser="qwen3", **sizes | OPTIONS)
    yield started
    started.shutdown()


def params(kind=None, source=None, **options):
    return {"temperature": 0, "max_new_tokens": 80} | ({KEYS.get(kind, kind): source} if kind else {}) | options


def generate(engine, *requests):
    return engine.generate([PROMPT] * len(requests), list(requests))


def ending(output):
    return output["meta_info"]["finish_reason"]


@pytest.mark.parametrize("temperature", [0, 1])
def test_each_request_of_a_batch_follows_its_own_constraint(engine, temperature):
    outputs = generate(engine, *(params(kind, source, temperature=temperature) for kind, source, _ in GOOD))
    for output, (_, _, is_right) in zip(outputs, GOOD, strict=True):
        assert ending(output)["type"] == "stop"
        assert is_right(output["text"]), output["text"]


def test_a_request_without_a_constraint_is_left_alone_beside_others(engine):
    (alone,) = generate(engine, free := params(max_new_tokens=4))
    outputs = generate(engine, *[params("regex", "7"), free] * 5)
    assert [output["text"] for output in outputs] == ["7", alone["text"]] * 5


@pytest.mark.parametrize(("kind", "source", "words"), [*BAD, ("gbnf", "root ::= <|no_such_token|>", "no_such_token")])
def test_a_bad_constraint_fails_only_its_own_request(engine, kind, source, words):
    for _ in range(2):  # SGLang remembers the fault.
        with pytest.raises(ValueError, match=re.escape(words)):
            engine.generate(PROMPT, params(kind, source))
    assert engine.generate(PROMPT, params("regex", "ok"))["text"] == "ok"


def test_the_older_form_of_a_tag_is_taken_as_sglang_sends_it(engine):
    structures = [{"begin": "<age>", "schema": AGE, "end": "</age>"}, {"begin": "<any>", "schema": None, "end": "."}]
    tag = {"type": "structural_tag", "structures": structures, "triggers": ["<a"], "at_least_one": True}
    (output,) = generate(engine, params("structural_tag", json.dumps(tag), max_new_tokens=8))
    assert re.match("<(age|any)>", output["text"])


def test_the_constraint_waits_for_the_end_of_a_thought(engine):
    request = params("regex", "7", max_new_tokens=4)
    (free,) = generate(engine, params(max_new_tokens=4))
    assert engine.generate(PROMPT, request, require_reasoning=True)["text"] == free["text"]


def test_the_constraint_wins_over_an_option_that_bans_all_that_it_allows(engine):
    (output,) = generate(engine, params("regex", "7", min_new_tokens=5, temperature=1))
    assert (output["text"], ending(output)["type"]) == ("7", "stop")


def test_an_output_that_is_cut_short_says_so(engine):
    (output,) = generate(engine, params("regex", "[0-9]{9}", max_new_tokens=3))
    assert (ending(output)["type"], output["text"].isdigit()) == ("length", True)


def test_sglang_can_walk_a_tree_of_drafts_and_come_back():
    grammar = GrammarObject(Grammar.from_regex("ab?"), Vocabulary([b"a", b"b", b""], [2]), GrammarStats())
    # After the root comes "b", which is forbidden, or "a", and after that the end or "b".
    children, siblings, tokens = torch.tensor([[1, -1, 3, -1, -1], [-1, 2, -1, 4, -1], [0, 1, 0, 2, 1]])
    traverse_tree(children, siblings, tokens, grammar, mask := grammar.allocate_vocab_mask(3, 5, "cpu"))
    assert mask.flatten().tolist() == [0b001, -1, 0b110, -1, 0b100]
    assert (grammar.try_accept_tokens([0, 0]), grammar.try_accept_tokens([0, 1, 2])) == (False, True)
    assert grammar.is_terminated()


@pytest.mark.parametrize(("width", "expected"), [(2, [0, -torch.inf]), (70, [0] + [-torch.inf] * 69)])
def test_the_logits_may_be_narrower_or_wider_than_the_vocabulary(width, expected):
    grammar = GrammarObject(Grammar.from_regex("a"), Vocabulary([b"a", *[b""] * 40], [1]), GrammarStats())
    build_grammar_mask([None, grammar], vocab_size=width, device="cpu").apply(logits := torch.zeros(2, width))
    assert logits.tolist() == [[0] * width, expected]


def test_a_mask_that_passes_a_limit_fails_where_sglang_catches_it():
    ambiguous = Grammar.from_gbnf('root ::= root root | "(" root ")" | [a-z ] | ""')
    grammar = GrammarObject(ambiguous, Vocabulary([b"a", b"a" * 1024, b"!", b""], [3]), GrammarStats())
    assert build_grammar_mask([grammar], vocab_size=4, device="cpu").vocab_mask.tolist() == [[-1]]
    with pytest.raises(ValueError, match="too ambiguous"):
        grammar.accept_token(2)
