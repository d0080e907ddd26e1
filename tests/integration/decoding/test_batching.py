"""Many requests in the one loop, on tiny models whose logits depend on every token of their context."""

import asyncio
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen import Sampling
from structgen.decoding.cache import Cache
from structgen.errors import BatchError, CancelledError, ModelError, OptionError, PromptError
from structgen.model import backend_of
from tests.integration.decoding.comparing import assert_same

ARCHITECTURES = ["llama", "gemma3", "mamba"]
RECORD = {
    "type": "object",
    "properties": {"a": {"type": "string", "maxLength": 5}, "b": {"enum": ["red", "blue", None]}},
    "required": ["a", "b"],
}
OUTPUTS = [None, RECORD, re.compile(r"(ab|12){3,9}END")]
WORD = re.compile("[x.]{2}")


@pytest.fixture(scope="module")
def plain(load_tiny):
    models = {architecture: load_tiny(architecture, n_parallel=1) for architecture in ARCHITECTURES}
    return lambda architecture, *request, **options: models[architecture].generate(*request, cache=False, **options)


def cells_in_use(cache: Cache):
    return len({cell for slot in cache.slots for cell in slot.cells})


requests = st.lists(
    st.tuples(
        st.lists(
            st.sampled_from(["ab ba abc 12 red blue ab", "END x", "é", "green dark " * 4]), min_size=1, max_size=3
        ),
        st.sampled_from(OUTPUTS),
        st.integers(24, 40),
    ),
    min_size=1,
    max_size=9,
)
sizes = st.fixed_dictionaries(
    {
        "n_ctx": st.sampled_from([190, 300, 1024]),
        "n_batch": st.sampled_from([2, 7, 256]),
        "n_parallel": st.sampled_from([1, 3, 16]),
    }
)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(requests=requests, sizes=sizes)
def test_any_mix_of_requests_gives_what_each_gives_alone(load_tiny, plain, architecture, requests, sizes):
    options = {"raw": True, "heal": False, "logprobs": 2}
    with load_tiny(architecture, **sizes) as model:
        futures = [model.submit("".join(words), output, max_tokens=n, **options) for words, output, n in requests]
        for future, (words, output, n) in zip(futures, requests, strict=True):
            assert_same(future.result(), plain(architecture, "".join(words), output, max_tokens=n, **options))
        model.save_state()  # Waits for the last step.
        assert model.activity().cached_tokens == cells_in_use(backend_of(model)._engine.cache) <= sizes["n_ctx"]


def test_a_batch_shares_its_calls(load_tiny):
    model = load_tiny()
    results = model.batch([f"ab {n}" for n in range(8)], re.compile("[a-c]{60}"), draft=False)
    assert model.activity().decode_calls < sum(result.usage.sampled_tokens for result in results) / 4


def test_a_batch_keeps_its_order_past_many_groups(tiny):
    prompts = ("x" * (n % 50 + 1) for n in range(200))
    results = tiny.batch(prompts, raw=True, heal=False, max_tokens=1)
    assert [result.usage.prompt_tokens for result in results] == [n % 50 + 2 for n in range(200)]
    assert tiny.batch([]) == []


def test_an_option_given_as_an_iterator_reaches_every_prompt(tiny):
    halted = tiny.batch(["ab", "ba"], stopping_criteria=iter([lambda ids, logits: True]), max_tokens=50)
    assert [result.usage.completion_tokens for result in halted] == [1, 1]


@pytest.mark.parametrize("n_parallel", [1, 16])
def test_samples_of_one_prompt_differ_and_read_it_once(load_tiny, n_parallel):
    model, prompt = load_tiny(n_parallel=n_parallel), "ab ba " * 30
    sampling = Sampling(temperature=5, top_k=0, min_p=0, seed=3)
    results = model.batch([prompt] * 4, re.compile("[a-z]{12}"), sampling=sampling)
    assert len({result.text for result in results}) == 4
    assert [result.usage.prompt_tokens - result.usage.cached_tokens for result in results][1:] == [1, 1, 1]
    again = model.batch([prompt] * 4, re.compile("[a-z]{12}"), sampling=sampling)
    assert [result.text for result in again] == [result.text for result in results]


def test_a_failing_prompt_leaves_the_rest_of_its_batch(tiny):
    def fussy(ids, scores):
        if len(ids) > 100:
            raise ZeroDivisionError("too long")
        return scores

    with pytest.raises(BatchError, match=r"2 of 4 prompts failed.*prompts\[1\]") as caught:
        tiny.batch(["ab", "x" * 9000, "x" * 200, "ba"], bool, describe=False, logits_processors=[fussy])
    errors, results = caught.value.errors, caught.value.results
    assert {index: type(error) for index, error in errors.items()} == {1: PromptError, 2: ZeroDivisionError}
    assert [results[0].value, results[3].value] == [tiny(prompt, bool, describe=False) for prompt in ("ab", "ba")]


@pytest.mark.parametrize(
    ("prompts", "options", "error"),
    [
        (["ab"], {"slot": 99}, OptionError),
        ("ab", {}, PromptError),
        (7, {}, PromptError),
        (["ab"], {"max_tokens": 0}, OptionError),
    ],
)
def test_a_fault_of_the_whole_batch_is_raised_as_it_is(tiny, prompts, options, error):
    with pytest.raises(error):
        tiny.batch(prompts, **options)


def test_a_call_that_the_context_refuses_fails_only_the_request_at_fault(script):
    [poison] = script.tokenize("~")

    def refusing(feeds, rows):
        if any(poison in feed.tokens for feed in feeds):
            raise ModelError("refused")
        return rows

    script.wants("red blue")
    script.filter = refusing
    with pytest.raises(BatchError) as caught:
        script.batch(["ab", "~", "ba"])
    assert list(caught.value.errors) == [1]
    assert [result.text for result in caught.value.results[::2]] == ["red blue", "red blue"]


def test_a_cancelled_request_leaves_its_neighbour(load_tiny, plain):
    model, cancel, pattern = load_tiny(), threading.Event(), re.compile("[a-c]{300}")

    def cancels_the_other(ids, scores):
        if len(ids) > 40:
            cancel.set()
        return scores

    victim = model.submit("ba", re.compile("[a-c]{1900}"), cancel=cancel, logits_processors=[cancels_the_other])
    neighbour = model.submit("ab", pattern, logprobs=2)
    assert isinstance(victim.exception(), CancelledError)
    assert_same(neighbour.result(), plain("llama", "ab", pattern, logprobs=2))


def test_a_request_far_back_in_a_long_queue_is_cancelled_without_its_turn(load_tiny):
    model, cancel, queued = load_tiny(n_parallel=1), threading.Event(), threading.Event()
    first = model.submit("a", re.compile("[x.]{40}"), stopping_criteria=[lambda *_: not queued.wait(30)])
    kept = [model.submit("a", WORD, raw=True) for _ in range(70)]
    victims = [model.submit("a", WORD, raw=True, cancel=cancel) for _ in range(200)]
    last = model.submit("a", WORD, raw=True)
    was_early = []
    victims[-1].add_done_callback(lambda _: was_early.append(not first.done()))
    cancel.set()
    queued.set()
    assert {future.result().text for future in kept} == {last.result().text}
    assert all(isinstance(victim.exception(), CancelledError) for victim in victims)
    assert was_early == [True]


def test_requests_that_outgrow_the_context_together_are_not_cut_short(load_tiny, plain):
    model, pattern = load_tiny(n_ctx=160), re.compile("[x.]{100}")
    prompts = [f"{n} ab" for n in range(6)]
    results = model.batch(prompts, pattern, raw=True, heal=False, logprobs=2)
    for prompt, result in zip(prompts, results, strict=True):
        assert_same(result, plain("llama", prompt, pattern, raw=True, heal=False, logprobs=2))
    assert {result.finish_reason for result in results} == {"stop"}
    assert model.activity().decoded_tokens > sum(result.usage.total_tokens for result in results)  # some were set aside


def test_a_long_prompt_is_read_in_slices_between_the_others_tokens(script):
    calls = []
    script.filter = lambda feeds, rows: calls.append(sorted(len(feed.tokens) for feed in feeds)) or rows
    script.batch(["a", "." * 1000], re.compile("[x.]{60}"), raw=True, heal=False)
    assert max(sizes[-1] for sizes in calls) == 64
    assert calls.count([1, 64]) >= 14


def test_threads_and_tasks_share_a_model(tiny, plain):
    prompts, options = [f"ab {n}" for n in range(12)], {"describe": False, "logprobs": 2, "max_tokens": 40}

    async def gather():
        return await asyncio.gather(*(tiny.agenerate(prompt, RECORD, **options) for prompt in prompts))

    with ThreadPoolExecutor(6) as pool:
        threads = pool.map(lambda prompt: tiny.generate(prompt, RECORD, **options), prompts)
        for prompt, *results in zip(prompts, asyncio.run(gather()), threads, strict=True):
            for result in results:
                assert_same(result, plain("llama", prompt, RECORD, **options))


def test_cancelling_a_task_ends_its_generation(load_tiny):
    model, started, cancelled, steps = load_tiny(), threading.Event(), threading.Event(), []

    def waits(ids, scores):
        steps.append(len(ids))
        started.set()
        cancelled.wait()
        return scores

    async def abandon():
        task = asyncio.create_task(model.agenerate("a", re.compile("[x.]{900}"), logits_processors=[waits]))
        await asyncio.to_thread(started.wait)
        task.cancel()
        await asyncio.wait([task])
        cancelled.set()

    asyncio.run(abandon())
    model("a", bool, describe=False)
    assert len(steps) == 1
    assert (model.activity().running, model.activity().waiting) == (0, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads through /proc")
def test_a_llamas_idle_threads_are_ended_but_a_forked_child_does_not_wait_for_them(tiny):
    program = f"""
import os, llama_cpp
llama = llama_cpp.Llama({str(tiny.path)!r}, n_threads=2, n_threads_batch=2, verbose=False)
before = set(os.listdir("/proc/self/task"))
llama.eval([300, 301])
idle = set(os.listdir("/proc/self/task")) - before
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
import structgen
structgen.Model({str(tiny.path)!r}, n_threads=2).generate("ab", max_tokens=2)
if not child:
    os._exit(0)
assert not idle & set(os.listdir("/proc/self/task"))
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
