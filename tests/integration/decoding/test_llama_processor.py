import re
import threading
from functools import partial

import llama_cpp
import numpy as np
import pytest
from pydantic import BaseModel, Field

from structgen import Grammar, LogitsProcessor, StoppingCriteria
from structgen.errors import BudgetError, CancelledError, IncompleteOutputError, ModelError, OptionError, ProcessorError
from structgen.model import backend_of


class Item(BaseModel):
    name: str = Field(max_length=8)
    sold: bool


@pytest.fixture(scope="module")
def llama(tiny):
    return llama_cpp.Llama(str(tiny.path), n_threads=1, n_threads_batch=1, verbose=False)


def complete(llama, prompt="ab", **options):
    return llama(prompt, **{"max_tokens": 200, "seed": 1} | options)["choices"][0]["text"]


def complete_streamed(llama, prompt, **options):
    return "".join(chunk["choices"][0]["text"] for chunk in llama(prompt, max_tokens=200, stream=True, **options))


def chat(llama, prompt, **options):
    reply = llama.create_chat_completion([{"role": "user", "content": prompt}], **options)
    return reply["choices"][0]["message"]["content"]


def chat_streamed(llama, prompt, **options):
    chunks = llama.create_chat_completion([{"role": "user", "content": prompt}], stream=True, **options)
    return "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)


@pytest.mark.parametrize("call", [complete, complete_streamed, chat, chat_streamed])
@pytest.mark.parametrize("wrap", [lambda p: p, lambda p: [p], lambda p: llama_cpp.LogitsProcessorList([p])])
def test_one_processor_serves_prompt_after_prompt(llama, call, wrap):
    processor = LogitsProcessor(Item, llama)
    for seed, prompt in enumerate(["ab", "ab", "ab.", "red"]):
        text = call(llama, prompt, logits_processor=wrap(processor), seed=seed, temperature=1.5)
        assert processor.parse(text) == Item.model_validate_json(text)


def test_a_request_that_was_cut_short_is_refused_and_does_not_disturb_the_next(llama):
    processor = LogitsProcessor(Item, llama)
    with pytest.raises(IncompleteOutputError):
        processor.parse(complete(llama, logits_processor=processor, max_tokens=1))
    assert Item.model_validate_json(complete(llama, "ab.", logits_processor=processor))


def test_a_whole_reply_is_parsed_and_says_what_cut_it(llama):
    processor = LogitsProcessor(re.compile("[3-9]{20}-x"), llama)
    assert len(processor.parse(llama("ab", logits_processor=processor, max_tokens=30))) == 22
    reply = llama.create_chat_completion([{"role": "user", "content": "ab"}], logits_processor=processor)
    assert processor.parse(reply) == reply["choices"][0]["message"]["content"]
    with pytest.raises(IncompleteOutputError, match="reached its max_tokens, which is 16 by default"):
        processor.parse(llama("ab", logits_processor=processor))
    with pytest.raises(IncompleteOutputError, match="met a stop string"):
        processor.parse(llama("ab", logits_processor=processor, max_tokens=30, stop="-"))
    with pytest.raises(OptionError, match="reply must be"):
        processor.parse(reply["choices"])


@pytest.mark.parametrize("prompt", ["ab", [{"role": "user", "content": "ab"}]])
def test_a_stream_is_parsed_from_its_chunks(llama, prompt):
    processor = LogitsProcessor(re.compile("[3-9]{20}-x"), llama)
    create = llama if isinstance(prompt, str) else llama.create_chat_completion
    stream = partial(create, prompt, logits_processor=processor, stream=True)
    listed, chunks = list(stream(max_tokens=30)), stream(max_tokens=30)
    assert len(processor.parse(listed)) == len(processor.parse(chunks)) == 22
    for part in chunks, listed[:-1], listed[1]:
        with pytest.raises(OptionError, match="lack the stream's last"):
            processor.parse(part)
    with pytest.raises(IncompleteOutputError, match="reached its max_tokens"):
        processor.parse(stream(max_tokens=5))


def test_a_reply_that_says_it_was_cut_is_refused_whatever_the_processor_saw_last(llama):
    def never_end(ids, scores):
        scores[llama.token_eos()] = -1e9
        return scores

    processor = LogitsProcessor(re.compile("[3-9]+"), llama)
    write = partial(llama, logits_processor=[never_end, processor], max_tokens=4)
    for reply in write("ab"), write("33", echo=True), write("red", max_tokens=9):
        with pytest.raises(IncompleteOutputError, match="reached its max_tokens"):
            processor.parse(reply)


def test_a_stop_string_inside_a_token_is_not_taken_for_a_cut(llama):
    def prefer_one_token(ids, scores):
        scores[llama.tokenize(b"abc", add_bos=False)] = 1e3
        return scores

    processor = LogitsProcessor(re.compile("[a-c]+"), llama)
    assert processor.parse(llama("ab", logits_processor=[prefer_one_token, processor], stop="c")) == "ab"


def test_a_cut_is_noticed_even_where_the_text_so_far_is_valid(llama):
    def never_end(ids, scores):
        scores[llama.token_eos()] = -1e9
        return scores

    def write(processor):
        return complete(llama, logits_processor=[never_end, processor], max_tokens=4)

    processor = LogitsProcessor(re.compile("[3-9]+"), llama)
    with pytest.raises(IncompleteOutputError):
        processor.parse(write(processor))
    for pattern, is_cut in ("[3-9]+", True), ("[3-9]{4}", False):
        processor = LogitsProcessor(re.compile(pattern), llama, max_tokens=4)
        assert (len(processor.parse(write(processor))), processor.was_closed) == (4, is_cut)


@pytest.mark.parametrize("max_tokens", range(3, 12))
def test_given_the_budget_it_closes_the_output_in_time(llama, max_tokens):
    processor = LogitsProcessor(list[list[str]], llama, max_tokens=max_tokens)
    for seed in range(5):
        text = complete(llama, logits_processor=processor, max_tokens=max_tokens, seed=seed, temperature=2)
        assert isinstance(processor.parse(text), list)


def test_none_is_free_text_as_it_is_for_a_model(llama):
    assert LogitsProcessor(None, llama).parse("red, not null") == "red, not null"


def test_a_fault_ends_the_text_and_is_raised_afterwards(llama):
    def spoil(ids, scores):
        return scores * np.nan if len(ids) > 4 else scores

    processor = LogitsProcessor(re.compile("[1-9]{1,40}x"), llama)
    text = complete(llama, logits_processor=[spoil, processor])
    assert re.fullmatch("[1-9]{1,6}", text)
    with pytest.raises(ProcessorError, match="NaN"):
        processor.parse(text)
    with pytest.raises(ProcessorError, match="NaN"):
        complete(
            llama, logits_processor=[spoil, processor], stopping_criteria=StoppingCriteria(llama, processor=processor)
        )


def test_logit_bias_cannot_drop_the_processor_unnoticed(llama):
    processor = LogitsProcessor(Item, llama)
    with pytest.raises(OptionError, match="logit_bias"):
        complete(llama, logits_processor=processor, logit_bias={})
    with pytest.raises(ProcessorError, match="did not apply"):
        processor.parse(complete(llama, logits_processor=[processor], logit_bias={}))


def test_what_cannot_work_is_refused_at_once(llama, tiny, monkeypatch):
    with pytest.raises(BudgetError):
        LogitsProcessor(Item, llama, max_tokens=2)
    with pytest.raises(OptionError, match="Llama, not Model"):
        LogitsProcessor(Item, tiny)
    with pytest.raises(OptionError, match="the output comes first"):
        LogitsProcessor(llama, Item)
    with pytest.raises(OptionError, match="not as grammar="):
        llama("ab", grammar=LogitsProcessor(Item, llama))
    with pytest.raises(OptionError, match="cancel must be"):
        StoppingCriteria(llama, cancel=True)
    with pytest.raises(OptionError, match="max_token is no schema option"):
        LogitsProcessor(Grammar.from_regex("a"), llama, max_token=5)
    with pytest.raises(OptionError, match="names tokens"):
        LogitsProcessor(Grammar.from_gbnf('root ::= "a" <|im_start|>'), llama)
    monkeypatch.setattr(llama, "draft_model", object())
    with pytest.raises(OptionError, match="draft_model"):
        LogitsProcessor(Item, llama)


@pytest.mark.parametrize("build", [partial(LogitsProcessor, int), StoppingCriteria])
def test_a_closed_llama_is_refused(tiny, build):
    llama = llama_cpp.Llama(str(tiny.path), vocab_only=True, verbose=False)
    llama.close()
    with pytest.raises(ModelError, match="closed"):
        build(llama)


def test_a_piece_that_llama_would_leave_out_of_its_text_is_masked(model_path):
    llama = llama_cpp.Llama(str(model_path), vocab_only=True, verbose=False)
    scores = LogitsProcessor(re.compile("-{64}"), llama)(np.array([1]), np.zeros(llama.n_vocab(), np.single))
    assert len(llama.tokenize(b"-" * 64, add_bos=False)) == 1
    assert all(llama.detokenize([token]) for token in np.flatnonzero(scores == 0).tolist())


def test_stop_conditions_work_on_llama_for_prompt_after_prompt(llama, tiny):
    processor = LogitsProcessor(re.compile("ab-12-34-red"), llama)
    dashes = [token for token, piece in enumerate(backend_of(tiny).tokenizer.pieces) if piece == b"-"]
    for stop, expected in (re.compile(r"\d-\d"), "ab-1"), ("-red", "ab-12-34"), (dashes, "ab"), ("x", "ab-12-34-red"):
        criteria = StoppingCriteria(llama, stop=stop)
        options = {"logits_processor": processor, "stopping_criteria": criteria, "max_tokens": 200}
        assert criteria.trim(complete(llama, "ab", **options)) == expected
        assert criteria.trim(llama("red", **options)) == expected
        assert criteria.trim(llama("ab", stream=True, **options)) == expected


def test_time_and_cancellation_stop_llama(llama):
    assert complete(llama, stopping_criteria=StoppingCriteria(llama, time_limit=0)) == ""
    (cancel := threading.Event()).set()
    with pytest.raises(CancelledError):
        complete(llama, stopping_criteria=StoppingCriteria(llama, cancel=cancel))


def test_a_grammar_converts_for_llamas_own_sampler(llama):
    grammar = Grammar.from_regex("(red|blue){3}").to_llama_grammar()
    assert re.fullmatch("(red|blue){3}", complete(llama, grammar=grammar))
