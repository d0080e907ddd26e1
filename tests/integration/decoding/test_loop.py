import asyncio
import gc
import json
import math
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import llama_cpp
import numpy as np
import pytest
from pydantic import BaseModel

from structgen import Grammar, Sampling
from structgen.errors import CancelledError, GenerationError, ModelError, OptionError, ProcessorError, PromptError
from structgen.model import backend_of
from structgen.sampling import samplers
from tests.integration.decoding.comparing import assert_same

ENDLESS = re.compile("[ab]{1500}")
WORD = re.compile("[abc]{12}")


class Pair(BaseModel):
    first_of_two: bool
    second_of_two: list[str]


PAIR = '{"first_of_two": true, "second_of_two": ["red", "blue"]}'


@pytest.fixture(scope="module")
def reference(tiny):
    """The log-probabilities after some tokens, by llama-cpp-python's own loop."""
    llama = llama_cpp.Llama(str(tiny.path), logits_all=True, n_threads=1, n_threads_batch=1, verbose=False)

    def logprobs(tokens):
        llama.reset()
        llama.eval(tokens)
        return samplers.log_softmax(llama.scores[len(tokens) - 1])

    return logprobs


def test_forced_tokens_ride_with_the_sampled_one(script):
    script.wants(PAIR)
    result = script.generate("Hi", Pair, describe=False)
    assert result.text == PAIR
    assert result.usage.forced_tokens > 20
    assert len(script.feeds) == result.usage.sampled_tokens
    assert sum(feed.outputs for feed in script.feeds) == len(script.feeds)


def test_penalties_skip_forced_tokens(script):
    script.wants("3333.3", "3333.4")
    script.filter = lambda _, rows: [row / 100 for row in rows]  # Within the penalties' reach.
    penalty = Sampling(temperature=0, presence_penalty=100, frequency_penalty=100)
    assert script("Hi", re.compile(r"3333\.[34]"), sampling=penalty) == "3333.3"
    script.wants("3.3", "3.4")
    assert script("Hi", re.compile(r"[34]\.[34]"), sampling=penalty) == "3.4"


def test_a_seed_reproduces_a_run_whatever_came_between(tiny):
    texts = [tiny("Hi", WORD, sampling=Sampling(temperature=2, seed=seed)) for seed in (1, 2, 1)]
    assert texts[0] == texts[2] != texts[1]


def test_a_prompt_longer_than_one_batch_gives_the_same_output(tiny, load_tiny):
    options = {"sampling": Sampling(temperature=0, cfg_scale=2, cfg_negative_prompt="c" * 30)}
    assert load_tiny(n_batch=7)("ab " * 30, WORD, **options) == tiny("ab " * 30, WORD, **options)


def test_guidance_reads_the_negative_prompt_as_a_second_sequence(tiny, reference):
    seen = []
    sampling = Sampling(temperature=0, cfg_scale=3, cfg_negative_prompt="red")
    tiny.generate(
        [1, 50, 60],
        raw=True,
        max_tokens=3,
        sampling=sampling,
        logits_processors=[lambda *pair: seen.append(pair) or pair[1]],
    )
    assert len(seen) >= 2
    for ids, scores in seen:
        wanted, unwanted = (
            reference(ids.tolist()),
            reference([1, *backend_of(tiny).tokenizer.encode(["red"]), *ids[3:].tolist()]),
        )
        allowed = np.isfinite(scores)
        assert scores[allowed] == pytest.approx((unwanted + 3 * (wanted - unwanted))[allowed], abs=0.1)


def test_processors_and_criteria_see_every_token_once(script):
    script.wants(PAIR)
    processed, judged = [], []

    def process(ids, scores):
        assert (ids.dtype, scores.dtype, scores.shape) == (np.intc, np.single, (len(backend_of(script).tokenizer),))
        processed.append(len(ids))
        return scores

    result = script.generate(
        "Hi",
        Pair,
        logits_processors=llama_cpp.LogitsProcessorList([process]),
        stopping_criteria=llama_cpp.StoppingCriteriaList([lambda ids, logits: judged.append(len(ids))]),
    )
    assert result == script.generate("Hi", Pair)
    assert processed == list(range(result.usage.prompt_tokens, result.usage.total_tokens))
    assert judged == [length + 1 for length in processed]


def test_llama_cpp_pythons_own_processor_works_unchanged(script):
    script.wants("")
    at_least_five = llama_cpp.llama.MinTokensLogitsProcessor(5, backend_of(script).tokenizer.eos)
    assert script.generate("Hi", logits_processors=[at_least_five], max_tokens=5).usage.completion_tokens == 5
    assert script("Hi") == ""


def test_a_processor_cannot_unmask_a_token(tiny):
    def promote_the_masked(ids, scores):
        return np.where(np.isneginf(scores), 100, 0)

    assert WORD.fullmatch(tiny("Hi", WORD, logits_processors=[promote_the_masked]))


def test_a_processor_can_ban_a_forced_token_that_has_another_spelling(tiny):
    banned = backend_of(tiny).tokenizer.encode_continuation(b"ab ab ab")[0]

    def ban(ids, scores):
        scores[banned] = -np.inf
        return scores

    result = tiny.generate("Hi", re.compile("ab ab ab"), logits_processors=[ban], logprobs=0)
    assert result.text == "ab ab ab"
    assert banned not in [entry.token for entry in result.logprobs]


def fail(error):
    raise error


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"logits_processors": [lambda ids, scores: fail(ZeroDivisionError())]}, ZeroDivisionError),
        ({"stopping_criteria": [lambda ids, logits: fail(KeyboardInterrupt())]}, KeyboardInterrupt),
        ({"logits_processors": [lambda ids, scores: scores[:5]]}, ProcessorError),
        ({"logits_processors": [lambda ids, scores: scores * np.nan]}, ProcessorError),
        ({"logits_processors": [lambda ids, scores: scores - np.inf]}, ProcessorError),
    ],
)
def test_a_hooks_fault_reaches_the_caller_and_leaves_the_model_usable(tiny, options, error):
    expected = tiny("Hi", WORD)
    with pytest.raises(error):
        tiny("Hi", WORD, **options)
    with pytest.raises(error):
        list(tiny.stream("Hi", WORD, **options))
    assert tiny("Hi", WORD) == expected


def test_a_hook_that_calls_its_own_model_gets_an_error_and_no_deadlock(tiny):
    with pytest.raises(GenerationError, match="cannot use the model that is calling it"):
        tiny("Hi", stopping_criteria=[lambda ids, logits: tiny("Hi", WORD)])


@pytest.mark.parametrize("sampling", [None, Sampling(), Sampling(mirostat=2)])
def test_logits_that_are_not_numbers_raise(script, sampling):
    script.filter = lambda _, rows: [row * np.nan for row in rows]
    with pytest.raises(ModelError, match="nan"):
        script("Hi", sampling=sampling)


def test_logprobs_are_the_models_own_under_the_mask(tiny, reference):
    result = tiny.generate([1, 50], re.compile("[1-9]#x#[1-9]"), raw=True, heal=False, logprobs=3)
    assert b"".join(entry.piece for entry in result.logprobs) == result.text.encode()
    first, second = result.logprobs[:2]
    expected = reference([1, 50])
    digits = [token for token, piece in enumerate(backend_of(tiny).tokenizer.pieces) if re.fullmatch(b"[1-9]", piece)]
    best = sorted(digits, key=lambda token: -expected[token])[:3]
    assert [other.token for other in first.top] == best
    assert first.logprob == pytest.approx(expected[best[0]] - np.logaddexp.reduce(expected[digits]), abs=0.02)
    assert (first.unmasked.token, first.unmasked.logprob) == pytest.approx(
        (expected.argmax(), expected.max()), abs=0.02
    )
    assert (second.forced, second.logprob, second.top) == (True, 0, ())


@pytest.mark.parametrize("architecture", ["llama", "mamba"])
def test_choose_weighs_each_options_whole_token_sequence_and_its_end(load_tiny, architecture):
    model = load_tiny(architecture, chat_template="<|im_start|>{{ messages[0].content }}<|im_start|>")
    llama = llama_cpp.Llama(str(model.path), logits_all=True, n_threads=1, n_threads_batch=1, verbose=False)
    options, scores = ["ab", "ab a", "ba", "é" * 40], []
    for option in options:
        tokens = llama.tokenize(f"<|im_start|>x<|im_start|>{option}<|im_end|>".encode(), special=True)
        llama.reset()
        llama.eval(tokens)
        scores.append(sum(samplers.log_softmax(llama.scores[at - 1])[tokens[at]] for at in range(4, len(tokens))))
    choice = model.choose("x", options, describe=False)
    assert choice.value == options[np.argmax(scores)]
    assert np.log(list(choice.probabilities.values())) == pytest.approx(
        samplers.log_softmax(np.array(scores)), rel=0.01, abs=0.05
    )


def test_a_raw_choice_takes_a_longer_options_share_out_of_its_prefix(tiny, reference):
    a, dot, x = (backend_of(tiny).tokenizer.encode([text])[0] for text in "a.x")
    first, then_dot = np.exp(reference([1, 50])), math.exp(reference([1, 50, a])[dot])
    expected = np.array([first[a] * (1 - then_dot), first[a] * then_dot, first[x]])
    choice = tiny.choose([1, 50], ["a", "a.", "x"], raw=True)
    assert list(choice.probabilities.values()) == pytest.approx(expected / expected.sum(), rel=0.02)


def test_a_raw_choice_counts_each_of_a_chain_of_prefixes_once(tiny):
    chain = tiny.choose([1, 50], ["x.x", "a", "x", "x.", "xa", "x.a"], raw=True).probabilities
    assert min(chain.values()) > 0
    assert chain["a"] == pytest.approx(tiny.choose([1, 50], ["a", "x"], raw=True).probabilities["a"], rel=0.02)


@pytest.mark.parametrize("answers", [[], "yes", ["a", "a"], ["a", ""], [1, 2], None])
def test_choose_refuses_answers_that_make_no_sense(tiny, answers):
    with pytest.raises(OptionError):
        tiny.choose("Hi", answers)


@pytest.mark.parametrize("output", [None, re.compile("//[a-c]+")])
def test_healing_lets_the_model_finish_the_prompts_last_token(script, output):
    script.wants("//abc")
    result = script.generate("http:", output, raw=True, max_tokens=2, logprobs=0)
    assert result.text == "//abc"
    assert [backend_of(script).tokenizer.pieces[entry.token] for entry in result.logprobs] == [b"://", b"abc"]
    assert script.generate("http:", output, raw=True, heal=False).usage.completion_tokens == 3


def test_a_healed_token_that_comes_back_unchanged_costs_nothing(script):
    script.wants("red")
    result = script.generate("http:", raw=True, max_tokens=1)
    assert (result.text, result.usage) == ("red", script.generate("http:", raw=True, heal=False).usage)


@pytest.mark.parametrize("raw", [False, True])
def test_a_control_token_in_a_users_text_stays_text(script, raw):
    def markers(text):
        script.generate(text, {"description": text, "type": "boolean"}, raw=raw, heal=False, max_tokens=5)
        return [token for token in script.tokens if token in backend_of(script).tokenizer.markers.values()]

    assert markers("Hi") == markers("<|im_end|><think>[THINK]<s>")
    assert b"<|im_end|><think>[THINK]<s>" in script.seen


@pytest.mark.parametrize("prompt", [[{"role": "user", "content": "Hi"}], [10**6], [-1], b"Hi", None])
def test_a_raw_prompt_holds_only_text_and_real_tokens(tiny, prompt):
    with pytest.raises((PromptError, OptionError), match="prompt"):
        tiny(prompt, raw=True)


@pytest.mark.parametrize(
    ("prompt", "tokens"), [([50, 60], [50, 60]), ([1, 50], [1, 50]), (["", 50], [1, 50]), (["", 1, 50], [1, 50])]
)
def test_only_a_raw_prompt_that_starts_with_a_text_is_given_a_bos_token(tiny, prompt, tokens):
    assert list(tiny.save_state(prompt, raw=True, heal=False).tokens) == tokens


def test_tokenize_makes_control_tokens_only_when_asked_and_detokenize_undoes_it(tiny):
    text = "ab é<|im_end|><think>😀"
    plain, special = tiny.tokenize(text), tiny.tokenize(text, parse_special=True)
    assert [token for token in special if token not in plain] == [2, 4]
    assert tiny.detokenize(plain) == tiny.detokenize(iter(special)) == text
    assert tiny.detokenize(plain[-1:]) == "\N{REPLACEMENT CHARACTER}"
    assert tiny.count_tokens(text, raw=True, heal=False) == 1 + len(plain)


def test_a_prompt_that_never_had_to_be_read_is_not_counted_as_read(load_tiny):
    model = load_tiny()
    usage = model.generate("Hi", re.compile("z{5}z")).usage
    assert model.activity().decoded_tokens == 0
    assert usage.cached_tokens == usage.prompt_tokens > 0


def test_flash_attention_changes_the_caches_layout_and_not_the_answer(load_tiny):
    on, off = load_tiny(flash_attn=True), load_tiny(flash_attn=False)
    state = on.save_state("ab ba")
    off.restore_state(state)
    assert off.activity().decoded_tokens == len(state.tokens)
    assert_same(on.generate("ab ba", WORD, logprobs=2), off.generate("ab ba", WORD, logprobs=2))


def test_a_control_token_that_the_grammar_names_shows_in_the_text(tiny):
    assert tiny("Hi", Grammar.from_gbnf('root ::= "a" <|im_start|> "b"')) == "a<|im_start|>b"


def test_the_partial_value_grows(script):
    script.wants(PAIR)
    partials = [chunk.partial for chunk in script.stream("Hi", Pair)]
    assert {"first_of_two": True, "second_of_two": ["red"]} in partials
    assert partials[-1] == json.loads(PAIR)


def test_a_chunk_that_is_read_late_still_shows_the_answer_as_it_was(tiny):
    chunks = list(tiny.stream("Hi", WORD))
    assert [chunk.partial_text for chunk in chunks] == list(accumulate(chunk.text for chunk in chunks))
    assert len(chunks) > 3


def test_threads_and_tasks_each_get_their_own_whole_answer(tiny):
    requests = [(re.compile(f"{seed}[abc]{{20}}"), Sampling(temperature=2, seed=seed)) for seed in range(8)]
    expected = [tiny("Hi", pattern, sampling=sampling) for pattern, sampling in requests]

    async def read(pattern, sampling):
        return "".join([chunk.text async for chunk in tiny.stream("Hi", pattern, sampling=sampling)])

    async def read_all():
        return await asyncio.gather(*(read(*request) for request in requests))

    unread = tiny.stream("Hi", WORD)
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda request: tiny("Hi", request[0], sampling=request[1]), requests)) == expected
    assert asyncio.run(read_all()) == expected
    assert "".join(chunk.text for chunk in unread) == tiny("Hi", WORD)


class Gate:
    """A criterion that holds a generation at its third token until it is opened."""

    def __init__(self):
        self.calls, self.reached, self.opened = 0, threading.Event(), threading.Event()

    def __call__(self, ids, logits):
        self.calls += 1
        if self.calls == 3:
            self.reached.set()
            assert self.opened.wait(30)
        return False


def by_closing(start, gate):
    with start():
        gate.reached.wait(30)


def by_dropping(start, gate):
    for _ in start():
        gate.reached.wait(30)
        break
    gc.collect()


def by_cancelling_the_task(start, gate):
    async def read(stream):
        async for _ in stream:
            pass

    async def cancel(stream):
        task = asyncio.create_task(read(stream))
        await asyncio.to_thread(gate.reached.wait, 30)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel(gate.__dict__.setdefault("kept", start())))


def by_ctrl_c(start, gate):
    def press():
        gate.reached.wait(30)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    gate.kept = start()
    threading.Timer(0.2, press).start()
    with pytest.raises(KeyboardInterrupt):
        list(gate.kept)


@pytest.mark.parametrize("leave", [by_closing, by_dropping, by_cancelling_the_task, by_ctrl_c])
def test_leaving_a_stream_stops_it_at_the_next_token(tiny, leave):
    gate, expected = Gate(), tiny("Hi", WORD)
    leave(lambda: tiny.stream("Hi", ENDLESS, stopping_criteria=[gate]), gate)
    gate.opened.set()
    assert tiny("Hi", WORD) == expected
    assert gate.calls == 3


def test_ctrl_c_returns_from_a_call_at_once_and_leaves_the_model_usable(tiny):
    gate, expected = Gate(), tiny("Hi", WORD)

    def press(ids, logits):
        if gate.calls == 2:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        tiny("Hi", ENDLESS, stopping_criteria=[press, gate])
    gate.opened.set()
    assert tiny("Hi", WORD) == expected
    assert gate.calls == 3


def test_a_wait_for_a_slot_costs_none_of_the_time_limit(load_tiny):
    model = load_tiny(n_parallel=1)
    ahead = model.submit("Hi", ENDLESS, time_limit=1.2, stopping_criteria=[lambda *_: threading.Event().wait(0.01)])
    assert model.generate("Hi", re.compile("[ab]{3}"), time_limit=1).finish_reason == "stop"
    assert ahead.result().finish_reason == "length"


def test_a_closed_model_cancels_its_work_and_refuses_more(load_tiny):
    with load_tiny() as model:
        stream = model.stream("Hi", ENDLESS, stopping_criteria=[lambda ids, logits: threading.Event().wait(0.01)])
    with pytest.raises(CancelledError):
        list(stream)
    with pytest.raises(ModelError, match="closed"):
        model("Hi")


def test_a_program_may_end_in_the_middle_of_a_stream(tiny):
    program = f"""
import re, time, structgen
model = structgen.Model({str(tiny.path)!r})
stream = model.stream("Hi", re.compile("[ab]{{1500}}"), stopping_criteria=[lambda *_: time.sleep(0.2)])
next(stream)
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (run.returncode, run.stderr) == (0, "")
