"""Every option is honoured, or refused by its name."""

import math
import re

import openai
import pytest

from structgen import Model, Options, Sampling
from structgen.errors import ModelError, OptionError, PromptError, UnsupportedError
from structgen.model import identity_of
from tests.backends.openai.fake_server import Fails, Says

THOUGHT = Says("Hi", delta={"reasoning_content": " Hm. "}, logprob=-0.5)
NO_TEMPERATURE = Fails(400, "'temperature' does not support 0 with this model.", "temperature", "unsupported_value")
NO_MAX_TOKENS = Fails(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.", "max_tokens")
SENT = [
    ("openai", {}, {"temperature": 0}),
    ("openai", {"sampling": Sampling(seed=7)}, {"seed": 7, "temperature": None, "top_p": None}),
    ("openai", {"sampling": Sampling(logit_bias={5: -math.inf})}, {"logit_bias": {"5": -100}}),
    ("openai", {"max_tokens": 9, "logprobs": 2}, {"max_tokens": 9, "logprobs": True, "top_logprobs": 2}),
    ("openai", {"think": True}, {"reasoning_effort": "medium"}),
    ("openai", {"reasoning_effort": "high", "cache": True}, {"reasoning_effort": "high"}),
    ("openai", {"raw": True, "heal": False}, {"prompt": "a", "messages": None}),
    ("ollama", {"think": False}, {"reasoning_effort": "none"}),
    ("vllm", {"sampling": Sampling(repeat_penalty=1.5, top_k=3)}, {"repetition_penalty": 1.5, "top_k": 3}),
    ("vllm", {"think": True, "max_reasoning_tokens": 8}, {"thinking_token_budget": 8}),
    ("vllm", {"max_reasoning_tokens": -1}, {"thinking_token_budget": None}),
    ("vllm", {"chat_template_kwargs": {"a": 1}}, {"chat_template_kwargs": {"a": 1}}),
    (
        "llama.cpp",
        {"chat_template_kwargs": {"a": 1}, "think": True},
        {"chat_template_kwargs": {"a": 1, "enable_thinking": True}},
    ),
    (
        "llama.cpp",
        {"sampling": Sampling(dry_multiplier=1, dry_sequence_breakers=[], xtc_probability=1, samplers="td")},
        {"dry_multiplier": 1, "dry_sequence_breakers": [""], "xtc_probability": 1, "samplers": ["temperature", "dry"]},
    ),
    ("llama.cpp", {"slot": 2, "cache": False}, {"id_slot": 2, "cache_prompt": False}),
    ("llama.cpp", {"sampling": Sampling(mirostat=2, seed=2**32 - 1)}, {"mirostat": 2, "seed": 0}),
    (
        "llama.cpp",
        {"reasoning_effort": "low"},
        {"chat_template_kwargs": {"enable_thinking": True, "reasoning_effort": "low"}},
    ),
]
REFUSED = [
    ("llama.cpp", {"logits_processors": [print]}, "logits_processors"),
    ("llama.cpp", {"stopping_criteria": [print]}, "stopping_criteria"),
    ("llama.cpp", {"stop": [5]}, "stop"),
    ("llama.cpp", {"tool_format": "generic"}, "tool_format"),
    ("llama.cpp", {"rewinds": 3}, "rewinds"),
    ("llama.cpp", {"draft": True}, "draft"),
    ("llama.cpp", {"raw": True, "heal": True}, "heal"),
    ("llama.cpp", {"sampling": Sampling(cfg_scale=2)}, "cfg_scale"),
    ("llama.cpp", {"think": True}, "think"),
    ("openai", {"sampling": Sampling(top_k=40)}, "top_k"),
    ("vllm", {"sampling": Sampling(dry_multiplier=1)}, "dry_multiplier"),
    ("ollama", {"sampling": Sampling(xtc_probability=1)}, "xtc_probability"),
    ("openai", {"sampling": Sampling(samplers=[])}, "samplers"),
    ("openai", {"chat_template_kwargs": {"a": 1}}, "chat_template_kwargs"),
    ("llama.cpp", {"continue_final_message": True}, "continue_final_message"),
    ("llama.cpp", {"max_tools": 5}, "max_tools"),
    ("llama.cpp", {"check_calls": True}, "check_calls"),
    ("openai", {"slot": 0}, "slot"),
    ("openai", {"cache": False}, "cache"),
    ("openai", {"max_reasoning_tokens": 1024}, "max_reasoning_tokens"),
    ("openai", {"logprobs": 0}, "logprobs"),
    ("ollama", {"raw": True}, "raw"),
    ("ollama", {"sampling": Sampling(logit_bias={1: 1})}, "logit_bias"),
]


def test_no_option_is_left_out_of_the_tests():
    elsewhere = {"describe", "time_limit", "cancel", "tools", "tool_choice", "parallel_tool_calls"}
    assert {name for _, options, _ in SENT + REFUSED for name in options} | elsewhere == Options.__annotations__.keys()


@pytest.mark.parametrize(("kind", "options", "fields"), SENT)
def test_an_option_goes_under_the_servers_own_name(remote, kind, options, fields):
    model, server = remote(THOUGHT, kind=kind)
    assert model("a", **options) == "Hi"
    assert [{name: body.get(name) for name in fields} for body in server.seen] == [fields]


@pytest.mark.parametrize(("kind", "options", "name"), REFUSED)
def test_an_option_that_would_be_skipped_is_refused(remote, kind, options, name):
    with pytest.raises(UnsupportedError, match=f"gpt at http://127.0.0.1:[0-9]+ cannot take {name}") as caught:
        remote(Says("Hi", finish="length"), kind=kind)[0]("a", **options)
    assert caught.value.option == name


def test_a_hosted_reasoning_model_works_with_default_settings_and_its_refusals_are_remembered(remote):
    no_stream = Fails(400, "Your organization must be verified to stream this model.", "stream", "unsupported_value")
    model, server = remote(
        "Hi", refuses={"temperature": NO_TEMPERATURE, "max_tokens": NO_MAX_TOKENS, "stream": no_stream}
    )
    assert model("a", max_tokens=9) == "".join(chunk.text for chunk in model.stream("a", max_tokens=9)) == "Hi"
    assert len(server.seen) == 5
    assert server.seen[-1].keys() == {"model", "messages", "max_completion_tokens"}


def test_a_temperature_of_the_users_is_never_dropped(remote):
    model, _ = remote("Hi", refuses={"temperature": NO_TEMPERATURE})
    model("a")
    with pytest.raises(UnsupportedError, match="cannot take temperature: 'temperature' does not support 0"):
        model("a", sampling=Sampling(temperature=0))


def test_a_model_that_never_reasons_can_be_told_not_to_but_cannot_be_told_to(remote):
    model, _ = remote("Hi", refuses={"reasoning_effort": Fails(400, "Unrecognized argument: reasoning_effort")})
    assert model("a", think=False) == "Hi"
    with pytest.raises(UnsupportedError, match="cannot take think"):
        model("a", think=True)


def test_a_model_that_always_reasons_cannot_be_told_not_to(remote):
    refusal = Fails(400, "It does not support 'none'.", "reasoning_effort", "unsupported_value")
    with pytest.raises(UnsupportedError, match="cannot take think"):
        remote("Hi", refuses={"reasoning_effort": refusal})[0]("a", think=False)


@pytest.mark.parametrize("reply", [THOUGHT, Says("Hi", delta={"reasoning": "Hm."}), "\n<think>\nHm.\n</think>\n\nHi"])
def test_reasoning_is_kept_apart_wherever_the_server_puts_it(remote, reply):
    chunks = list(remote(reply, kind="vllm")[0].stream("a"))
    joined = ["".join(getattr(chunk, name) for chunk in chunks) for name in ("reasoning", "text")]
    assert joined == [chunks[-1].result.reasoning, chunks[-1].result.text] == ["Hm.", "Hi"]


@pytest.mark.parametrize("stop", ["two", re.compile("t[w]o")])
def test_a_stop_is_kept_by_the_client_and_never_shown(remote, stop):
    chunks = list(remote(Says("one two three", logprob=-1))[0].stream("a", stop=stop, logprobs=0))
    result = chunks[-1].result
    assert ("".join(chunk.text for chunk in chunks), result.text, result.stop_text) == ("one ", "one ", "two")
    assert [(entry.token, entry.piece, entry.logprob) for entry in result.logprobs] == [(-1, b"one", -1)]


@pytest.mark.parametrize("text", ["<", "<thin", " a\u2028b\x85c\r\n", "é😀", ""])
def test_free_text_comes_through_as_it_is(remote, text):
    assert remote(text)[0]("a") == text


@pytest.mark.parametrize(
    ("kind", "sizes"), [("llama.cpp", (3000, 3)), ("vllm", (7000, 16)), ("ollama", (4096, 4)), ("openai", (32768, 8))]
)
def test_the_server_is_asked_for_its_sizes_only_on_first_use(remote, kind, sizes):
    model, server = remote("Hi", kind=kind)
    assert (repr(model), server.heads) == (f"Model('gpt at {server.url.removesuffix('/v1')}')", [])
    assert (model.n_ctx, model.n_parallel) == sizes


def test_a_prompt_that_ollama_would_cut_is_not_sent(remote):
    model, server = remote("Hi", kind="ollama")
    with pytest.raises(PromptError, match="raise n_ctx"):
        model("word " * 5000)
    assert server.seen == []
    assert remote("Hi", kind="ollama", n_ctx=8000)[0]("word " * 5000) == "Hi"


def test_a_server_with_one_model_needs_no_name(serve):
    server = serve("Hi", kind="vllm")
    assert Model.from_openai(server.url)("a") == "Hi"
    assert server.seen[0]["model"] == "gpt"
    with pytest.raises(OptionError, match=r"needs the model's name\. It lists: gpt, other"):
        Model.from_openai(serve("Hi").url)("a")
    with pytest.raises(ModelError, match=r"has no model gtp\. It lists: gpt"):
        Model.from_openai(server.url, "gtp")("a")


def test_a_model_is_known_by_what_the_server_runs(serve):
    hosted, first, moved, swapped = serve(""), *(serve("", kind="llama.cpp") for _ in range(3))
    swapped.cards = [swapped.cards[0] | {"id": "large.gguf"}]
    pairs = [(hosted, "gpt"), (hosted, "other"), (swapped, "gpt"), (first, "gpt"), (moved, "any")]
    *others, last = [identity_of(Model.from_openai(server.url, name)) for server, name in pairs]
    assert (len(set(others)), last) == (4, others[-1])


@pytest.mark.parametrize(
    "arguments",
    [
        {"client": None},
        {"client": openai.AsyncOpenAI(base_url="http://127.0.0.1/v1", api_key="none")},
        {"client": "localhost:8080"},
        {"client": "http://[/v1"},
        {"name": ""},
        {"name": 7},
        {"server": "gpt"},
        {"send": True},
        {"retries": -1},
        {"n_ctx": 0},
        {"n_parallel": 0},
    ],
    ids=lambda arguments: next(iter(arguments)),
)
def test_a_bad_argument_is_refused(arguments):
    with pytest.raises(OptionError):
        Model.from_openai(**{"client": "http://127.0.0.1/v1"} | arguments)
