import asyncio
import concurrent.futures
import json
import threading

import pytest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.trace import SpanKind

from structgen import Sampling
from structgen.errors import BatchError, CancelledError, InvalidOutputError, PromptError, StructgenError
from structgen.model import backend_of
from structgen.requests import Capability
from structgen.testing import ScriptedModel, call
from tests.backends.openai.conftest import remote, serve  # noqa: F401
from tests.traces import CAPTURE, ending, exported, is_child, span_named

AGE = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
REPLY = '{"age": 36}'
PROMPT = "Secretia is 36."
WAYS = {
    "call": lambda model: model(PROMPT, AGE),
    "generate": lambda model: model.generate(PROMPT, AGE),
    "agenerate": lambda model: asyncio.run(model.agenerate(PROMPT, AGE)),
    "submit": lambda model: model.submit(PROMPT, AGE).result(),
    "stream": lambda model: list(model.stream(PROMPT, AGE)),
    "batch": lambda model: model.batch([PROMPT], AGE),
    "choose": lambda model: model.choose(PROMPT, [REPLY, "no"]),
    "extract": lambda model: model.extract(PROMPT, AGE),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_in_gives_one_child_span_without_content(way, spans):
    with span_named("outer") as outer:
        WAYS[way](ScriptedModel([REPLY]))
        (span,) = spans()
    assert (span.name, span.kind, ending(span)) == ("chat the scripted model", SpanKind.INTERNAL, "ok")
    assert is_child(span, outer)
    assert span.attributes["gen_ai.usage.output_tokens"] > 0
    assert span.attributes.get("gen_ai.request.stream", False) == (way == "stream")
    assert "Secretia" not in exported([span])
    assert 'age\\"' not in exported([span])


@pytest.mark.parametrize("way", WAYS)
def test_each_way_in_records_content_on_request(way, spans, monkeypatch):
    monkeypatch.setenv(CAPTURE, "SPAN_ONLY")
    WAYS[way](ScriptedModel([REPLY]))
    assert PROMPT in spans()[0].attributes["gen_ai.input.messages"]
    assert "36" in spans()[0].attributes["gen_ai.output.messages"]


@pytest.mark.parametrize("capture", ["", "false", "NO_CONTENT", "EVENT_ONLY", "True"])
@pytest.mark.parametrize("way", ["generate", "stream", "batch", "choose", "extract"])
def test_an_errors_message_is_content(way, capture, spans, monkeypatch):
    monkeypatch.setenv(CAPTURE, capture)
    with pytest.raises(StructgenError):
        WAYS[way](ScriptedModel(["Mysterio"]))
    (span,) = spans()
    assert ending(span) == "structgen.errors.InvalidOutputError"
    assert ("Mysterio" in exported([span])) == bool(span.events) == (capture == "True")


def test_attributes_are_those_of_the_conventions(spans):
    sampling = Sampling(temperature=0.5, top_k=3, top_p=0.9, seed=7, presence_penalty=0.1)
    result = ScriptedModel([REPLY]).stream(PROMPT, AGE, max_tokens=50, sampling=sampling).result()
    found = dict(spans()[0].attributes)
    assert set(found) <= {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    assert 0 < found.pop("gen_ai.response.time_to_first_chunk") < 60
    assert {key.removeprefix("gen_ai."): value for key, value in found.items()} == {
        "operation.name": "chat",
        "provider.name": "structgen",
        "output.type": "json",
        "request.model": "the scripted model",
        "request.max_tokens": 50,
        "request.temperature": 0.5,
        "request.top_k": 3,
        "request.top_p": 0.9,
        "request.presence_penalty": 0.1,
        "request.seed": 7,
        "request.stream": True,
        "response.finish_reasons": ("stop",),
        "usage.input_tokens": result.usage.prompt_tokens,
        "usage.cache_read.input_tokens": 0,
        "usage.output_tokens": result.usage.completion_tokens,
    }


def test_a_model_on_a_server_is_a_clients_span(spans, remote):  # noqa: F811
    model, server = remote("Hi")
    model("Hello")
    (span,) = spans("chat")
    assert (span.name, span.kind) == ("chat gpt", SpanKind.CLIENT)
    found = [span.attributes[key] for key in ("gen_ai.provider.name", "server.address", "server.port")]
    assert found == ["openai", "127.0.0.1", server.server_port]


def test_choosing_by_scores_has_a_span_whether_or_not_it_fails(spans):
    model = ScriptedModel(lambda _: "yes", strict=False)
    backend_of(model).capabilities = frozenset(Capability)
    choose = super(ScriptedModel, model).choose
    choose("Well?", ["yes", "no"])
    with pytest.raises(PromptError):
        choose([], ["yes", "no"])
    assert list(map(ending, spans())) == ["ok", "structgen.errors.PromptError"]
    assert spans()[0].attributes["gen_ai.usage.input_tokens"] > 0


def test_messages_have_the_conventions_shape(spans, monkeypatch):
    monkeypatch.setenv(CAPTURE, "true")
    tools = [{"name": "f", "parameters": {"properties": {"n": {"type": "integer"}}}}]
    model, asked = ScriptedModel([call("f", n=1), "Done."]), [{"role": "user", "content": "Go."}]
    turn = model.generate(asked, tools=tools)
    key = turn.tool_calls[0].id
    model.generate([*asked, turn.message, {"role": "tool", "tool_call_id": key, "content": "2"}], tools=tools)
    first, second = (span.attributes for span in spans())
    made = {"role": "assistant", "parts": [{"type": "tool_call", "id": key, "name": "f", "arguments": {"n": 1}}]}
    assert json.loads(first["gen_ai.output.messages"]) == [made | {"finish_reason": "tool_call"}]
    assert json.loads(first["gen_ai.tool.definitions"])[0]["name"] == "f"
    assert json.loads(second["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "Go."}]},
        made,
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": key, "response": "2"}]},
    ]


def test_a_raw_prompt_is_a_text_completion(spans, monkeypatch):
    monkeypatch.setenv(CAPTURE, "true")
    ScriptedModel(["b"])(["a", 70], raw=True)
    assert spans()[0].name == "text_completion the scripted model"
    assert "a<token 70>" in spans()[0].attributes["gen_ai.input.messages"]


@pytest.mark.parametrize("prompt", [None, [], "\ud800", [{}], [{"role": "assistant", "tool_calls": [5, {(): 1}]}]])
def test_recording_a_bad_prompt_leaves_its_error_as_it_is(prompt, spans, monkeypatch):
    monkeypatch.setenv(CAPTURE, "true")
    with pytest.raises(PromptError):
        ScriptedModel(["a"]).generate(prompt)
    (span,) = spans()
    assert ending(span) == "structgen.errors.PromptError"
    assert "\ud800" not in span.attributes.get("gen_ai.input.messages", "")


def test_each_prompt_of_a_batch_ends_in_its_own_way(spans):
    with pytest.raises(BatchError):
        ScriptedModel(["1", "x", "3"]).batch(["a", "b", "c"], int)
    assert sorted(map(ending, spans())) == ["ok", "ok", "structgen.errors.InvalidOutputError"]


def test_each_text_of_an_extraction_ends_in_its_own_way(spans):
    model = ScriptedModel(lambda _: REPLY)
    records = model.extract_many([PROMPT, 5, PROMPT, PROMPT], AGE, return_errors=True)
    with span_named("outer") as outer:
        next(records), next(records), next(records)
    records.close()
    assert list(map(ending, spans("chat"))) == ["ok", "structgen.errors.PromptError", "ok", "cancelled"]
    assert all(is_child(span, outer) for span in spans("chat"))


@pytest.fixture
def held():
    """Options that hold a generation up until the test ends."""
    release = threading.Event()
    yield {"logits_processors": [lambda _, logits: release.wait(60) and logits]}
    release.set()


async def timed_out(model, options):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(anext(model.stream("?", **options)), 0.01)


@pytest.mark.parametrize(
    "abandon",
    [
        lambda model, options: model.submit("?", **options).cancel(),
        lambda model, options: model.stream("?", **options).close(),
        lambda model, options: model.stream("?", **options),
        lambda model, options: asyncio.run(timed_out(model, options)),
    ],
)
def test_an_abandoned_generation_is_cancelled_and_no_error(abandon, spans, held):
    abandon(ScriptedModel(["a b c"]), held)
    assert list(map(ending, spans())) == ["cancelled"]


def test_a_future_behaves_as_it_does_untraced(spans, held):
    cancel = threading.Event()
    cancel.set()
    assert isinstance(ScriptedModel(["a"]).submit("?", cancel=cancel).exception(), CancelledError)
    future = ScriptedModel(["a"]).submit("?", **held)
    assert future.cancel()
    assert concurrent.futures.wait([future], 5).done == {future}
    assert list(map(ending, spans())) == ["cancelled", "cancelled"]


def test_a_stream_that_is_closed_at_its_last_chunk_is_whole(spans):
    with ScriptedModel(["a b"]).stream("?") as stream:
        next(chunk for chunk in stream if chunk.result)
        assert list(map(ending, spans())) == ["ok"]


@pytest.mark.usefixtures("unset_tracing")
def test_without_an_sdk_nothing_is_gathered(monkeypatch):
    monkeypatch.setenv(CAPTURE, "true")
    for name in "content", "_request_attributes", "usage_attributes", "_watching", "Future":
        monkeypatch.setattr(f"structgen.requests.tracing.generations.{name}", None)
    for way in WAYS.values():
        way(ScriptedModel([REPLY]))
    with pytest.raises(InvalidOutputError):
        ScriptedModel(["x"])("?", int)
