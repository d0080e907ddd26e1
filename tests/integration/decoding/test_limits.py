import json
import pickle
import re
import threading
import time

import pytest
from pydantic import BaseModel

from structgen import Grammar, Sampling
from structgen.errors import (
    BudgetError,
    CancelledError,
    GrammarError,
    IncompleteOutputError,
    OptionError,
    PromptError,
    TokenLimitError,
)
from structgen.model import backend_of


class Note(BaseModel):
    text: str
    done: bool


LONG_NOTE = json.dumps({"text": "abc " * 200, "done": True})


def test_a_stop_string_over_several_tokens_never_shows(script):
    script.wants("ab ENx EN.D. abc")
    assert [chunk.text for chunk in script.stream("Hi", stop="EN.D")] == ["ab", " ", "ENx", " ", ""]


def test_text_that_shares_a_token_with_a_stop_string_is_kept(script):
    script.wants("abxEND more")
    assert "".join(chunk.text for chunk in script.stream("Hi", stop="END")) == script("Hi", stop="END") == "abx"


def test_text_held_back_for_a_stop_that_never_came_is_released(script):
    script.wants("abEN")
    assert "".join(chunk.text for chunk in script.stream("Hi", stop="END")) == "abEN"


def test_a_pattern_or_a_token_stops_too(script):
    script.wants("ab 12 red<|im_start|>blue")
    assert script("Hi", stop=re.compile(r"\s\d")) == "ab"
    assert script("Hi", stop=backend_of(script).tokenizer.pieces.index(b"red")) == "ab 12 "
    assert script("Hi", stop=[backend_of(script).tokenizer.special["<|im_start|>"]]) == "ab 12 red"


def test_chunks_hold_whole_characters(script):
    script.wants("😀ü語")
    assert [chunk.text for chunk in script.stream("Hi")] == ["😀", "ü", "語", ""]
    assert script.generate("Hi", max_tokens=7).text == "😀ü"


@pytest.mark.parametrize(
    "options",
    [{"stop": "c a"}, {"stop": re.compile("done")}, {"stop": 265}, {"stopping_criteria": [lambda ids, logits: True]}],
)
def test_a_stop_inside_a_constrained_output_raises(script, options):
    script.wants('{"text": "abc abc", "done": true}')
    with pytest.raises(IncompleteOutputError) as caught:
        script.generate("Hi", Note, **options)
    assert '{"text": "abc abc", "'.startswith(caught.value.text)


def test_a_stop_after_a_valid_output_is_a_plain_end(script):
    script.wants("ab ab. ab")
    result = script.generate("Hi", re.compile("[ab. ]+"), stop=".")
    assert (result.value, result.finish_reason) == ("ab ab", "stop")


@pytest.mark.parametrize("max_tokens", range(22, 40))
def test_the_token_limit_closes_the_output_and_says_so(script, max_tokens):
    script.wants(LONG_NOTE)
    *_, last = script.stream("Hi", Note, max_tokens=max_tokens)
    assert last.result.finish_reason == "length"
    assert last.result.value == Note.model_validate_json(last.result.text)
    assert last.result.value.text.startswith("abc")
    assert max_tokens - 1 <= last.result.usage.completion_tokens <= max_tokens


def test_the_bare_call_raises_at_the_limit_with_the_closed_result(script):
    script.wants(LONG_NOTE)
    with pytest.raises(TokenLimitError, match="max_tokens") as caught:
        script("Hi", Note, max_tokens=30)
    assert pickle.loads(pickle.dumps(caught.value)).result.text == script.generate("Hi", Note, max_tokens=30).text


def test_an_output_that_ends_by_itself_on_its_last_token_is_not_cut(script):
    script.wants("red")
    assert script("Hi", re.compile("red|blue"), max_tokens=1) == "red"


def test_a_budget_below_any_valid_output_is_refused_before_decoding(script):
    with pytest.raises(BudgetError, match="max_tokens is 3, but the shortest valid output takes"):
        script.stream("Hi", Note, max_tokens=3)
    assert script.feeds == []


@pytest.mark.parametrize("sampling", [None, Sampling(temperature=0, cfg_scale=1.01)])
def test_a_full_context_ends_as_the_token_limit_does(script, sampling):
    script.wants(LONG_NOTE)
    result = script.variant(n_ctx=256).generate("Hi", Note, describe=False, max_tokens=10**6, sampling=sampling)
    assert result.finish_reason == "length"
    assert result.value.text.startswith("abc abc")
    assert result.usage.total_tokens >= (255 if sampling is None else 127)


@pytest.mark.parametrize(
    ("prompt", "error", "reason"),
    [
        ("z" * 70, PromptError, "has 71 tokens, which leaves no room in a context of 64"),
        ("z" * 10**7, PromptError, "has at least"),
        ("z" * 60, BudgetError, "leaves 3 of the context's 64 tokens"),
    ],
    ids=["long", "huge", "nearly full"],
)
def test_a_prompt_that_leaves_no_room_is_refused(load_tiny, prompt, error, reason):
    with pytest.raises(error, match=reason):
        load_tiny(n_ctx=64).generate(prompt, Note, raw=True)


def test_a_hopeless_chat_is_refused_before_its_template_runs(load_tiny):
    model = load_tiny(n_ctx=64, chat_template="{{ raise_exception('rendered') }}")
    with pytest.raises(PromptError, match="has at least"):
        model.count_tokens("<" * 10**4)


def test_a_model_that_prefers_whitespace_must_still_move_on(tiny):
    biases = {token: 100 for token, piece in enumerate(backend_of(tiny).tokenizer.pieces) if piece.isspace()}
    result = tiny.generate("Hi", tuple[bool, bool], sampling=Sampling(logit_bias=biases, seed=0), max_tokens=400)
    assert result.finish_reason == "stop"


@pytest.mark.parametrize("seconds", [0, 0.2])
def test_the_time_limit_closes_the_output(script, seconds):
    script.wants(LONG_NOTE)

    def slow(ids, scores):
        time.sleep(0.05)
        return scores

    result = script.generate("Hi", Note, time_limit=seconds, logits_processors=[slow])
    assert result.finish_reason == "length"
    assert len(result.value.text) < 20


def test_cancelling_raises_and_leaves_the_model_usable(script):
    script.wants(LONG_NOTE)
    cancel = threading.Event()
    with pytest.raises(CancelledError):
        script("Hi", Note, cancel=cancel, stopping_criteria=[lambda ids, logits: cancel.set()])
    assert script("Hi", Note).done


@pytest.mark.parametrize("output", [{"type": "nothing"}, {"$ref": "#/missing"}, False, object()])
def test_a_constraint_that_cannot_be_compiled_never_gives_free_text(script, output):
    with pytest.raises((GrammarError, OptionError)):
        script.stream("Hi", output)
    assert script.feeds == []


def test_a_grammar_without_a_root_is_refused():
    with pytest.raises(GrammarError, match="root"):
        Grammar.from_gbnf('start ::= "a"')


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"max_token": 1}, "Did you mean max_tokens"),
        ({"temperature": 1}, r"Sampling\(temperature="),
        ({"max_tokens": 0}, "max_tokens must be an integer of at least 1"),
        ({"time_limit": float("nan")}, "time_limit"),
        ({"logprobs": True}, "logprobs"),
        ({"sampling": {"top_k": 1}}, "sampling must be of type Sampling"),
        ({"sampling": Sampling(logit_bias={10**6: 1})}, "logit_bias names the token 1000000"),
        ({"logits_processors": [1]}, r"logits_processors\[0\] must be callable"),
        ({"think": 100}, "think must be of type bool"),
    ],
)
def test_a_bad_option_is_named(tiny, options, reason):
    with pytest.raises(OptionError, match=reason):
        tiny.generate("Hi", **options)


@pytest.mark.parametrize("options", [{"n_ctx": 0}, {"n_threads": 10**6}, {"n_batch": 0}, {"whitespace": "tabs"}])
def test_a_bad_model_option_is_named(load_tiny, options):
    with pytest.raises(OptionError, match=next(iter(options))):
        load_tiny(**options)
