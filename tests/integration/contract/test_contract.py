"""What every `Model` promises, whichever engine runs it. Nothing here depends on how well the model answers."""

import asyncio
import json
import re
import threading
from typing import Literal

import pytest
from pydantic import BaseModel, Field, field_validator

from structgen import Agent, Grammar, Sampling
from structgen.errors import (
    BatchError,
    CancelledError,
    IncompleteOutputError,
    ModelError,
    OptionError,
    PromptError,
    RefusedOutputError,
    TokenLimitError,
    UnsupportedError,
)
from tests.integration.server.clients import wait_until

ADA = "Ada Lovelace died at 36."
COUNT = "Count from 1 to 2000, with commas."
OSLO = "Is the weather in Oslo good?"
NUMBERS = re.compile(r"([0-9]{1,4}, ){500}")
SERVERS = {"llama-server", "our-server"}


class Person(BaseModel):
    name: str = Field(max_length=16)
    age: int = Field(ge=0, le=120)


def weather(city: Literal["Oslo", "Rome"]) -> str:
    """Get the forecast."""
    return "Sunny"


@pytest.mark.parametrize(
    ("prompt", "output", "is_valid"),
    [
        (ADA, Person, lambda value: isinstance(value, Person)),
        ("Is ice cold?", {"type": "boolean"}, lambda value: isinstance(value, bool)),
        ("When did the Berlin Wall fall?", re.compile("19[0-9]{2}"), lambda value: 1900 <= int(value) <= 1999),
        ("Is ice cold?", Grammar.from_gbnf('root ::= "yes" | "nö 😀"'), lambda value: value in ("yes", "nö 😀")),
        ("Is ice cold?", Grammar.from_lark('start: "yes" | "no"'), lambda value: value in ("yes", "no")),
    ],
    ids=["type", "schema", "regex", "gbnf", "lark"],
)
def test_an_output_is_valid_at_the_first_try(model, prompt, output, is_valid):
    result = model.generate(prompt, output)
    assert is_valid(result.value)
    assert (result.finish_reason, result.attempts) == ("stop", ())
    assert min(result.usage.prompt_tokens, result.usage.completion_tokens) > 0


def test_what_a_validator_refuses_is_never_returned(model):
    class Never(BaseModel):
        is_cold: bool

        @field_validator("is_cold")
        @classmethod
        def _refuse(cls, _):
            raise ValueError("not this")

    with pytest.raises(RefusedOutputError, match="not this") as caught:
        model("Is ice cold?", Never, describe=False)
    assert {attempt.path for attempt in caught.value.attempts} == {("is_cold",)}


def test_a_stream_adds_up_to_the_result_of_the_same_call(model):
    chunks = list(model.stream(ADA, Person, logprobs=1))
    result = chunks[-1].result
    assert "".join(chunk.text for chunk in chunks) == result.text == model.generate(ADA, Person, logprobs=1).text
    assert tuple(entry for chunk in chunks for entry in chunk.logprobs) == result.logprobs
    assert b"".join(entry.piece for entry in result.logprobs).decode() == result.text
    assert (chunks[-1].partial, [chunk.result for chunk in chunks[:-1] if chunk.result]) == (
        json.loads(result.text),
        [],
    )
    assert len([chunk for chunk in chunks if chunk.text]) > 1


def test_a_batch_keeps_its_order_and_one_bad_prompt_spoils_no_other(model):
    with pytest.raises(BatchError) as caught:
        model.batch(["Is ice cold?", [], "Is dry ice cold as well, and is it colder?"], bool)
    short, bad, long = caught.value.results
    assert (type(short.value), type(bad), type(long.value)) == (bool, PromptError, bool)
    assert short.usage.prompt_tokens < long.usage.prompt_tokens


def test_tasks_share_a_model(model):
    async def streamed():
        return json.loads("".join([chunk.text async for chunk in model.stream("Is ice cold?", bool)]))

    async def both():
        return await asyncio.gather(model.agenerate("Is ice cold?", bool), streamed())

    result, value = asyncio.run(both())
    assert (type(result.value), type(value)) == (bool, bool)


def test_a_seed_repeats_a_draw(model):
    options = {"sampling": Sampling(temperature=1.5, seed=3), "max_tokens": 4, "cache": False}
    assert model.generate(COUNT, **options).text == model.generate(COUNT, **options).text


def test_a_stop_ends_a_text_before_it(model):
    result = model.generate(COUNT, stop=re.compile(r"(?<=.)\W"))
    assert re.fullmatch(r".\w*", result.text)
    assert (result.finish_reason, bool(result.stop_text)) == ("stop", True)


def test_the_token_limit_is_kept_and_flagged(model):
    with pytest.raises(TokenLimitError) as caught:
        model(COUNT, max_tokens=3)
    assert (caught.value.result.finish_reason, caught.value.result.usage.completion_tokens) == ("length", 3)


def test_an_output_that_the_limit_cuts_is_closed_or_else_is_an_error(model, backend):
    output = re.compile(r"[^~]+~")
    if backend == "llama-server":
        with pytest.raises(IncompleteOutputError, match=r"small at .* cannot close"):
            model.generate(COUNT, output, max_tokens=4)
    else:
        result = model.generate(COUNT, output, max_tokens=4)
        assert (bool(output.fullmatch(result.value)), result.finish_reason) == (True, "length")


def test_the_time_limit_is_kept_and_flagged(model):
    assert model.generate(COUNT, time_limit=0).finish_reason == "length"


def test_cancelling_ends_the_work_and_leaves_the_model_usable(model):
    (cancel := threading.Event()).set()
    with pytest.raises(CancelledError):
        model(COUNT, NUMBERS, cancel=cancel)
    with model.stream(COUNT, NUMBERS) as stream:
        next(stream)
    wait_until(lambda: model.activity().running == 0)
    assert isinstance(model("Is ice cold?", bool), bool)


def test_a_call_keeps_to_its_tools_schema(model):
    chunks = list(model.stream(OSLO, bool, tools=[weather], tool_choice="weather"))
    [call], deltas = chunks[-1].result.tool_calls, [delta for chunk in chunks for delta in chunk.tool_calls]
    assert (call.name, call.arguments["city"] in ("Oslo", "Rome")) == ("weather", True)
    assert (deltas[0].id, json.loads("".join(delta.arguments for delta in deltas))) == (call.id, call.arguments)


def test_an_agent_runs_its_tool_and_gives_a_typed_answer(model):
    result = Agent(model, [weather], bool, tool_choice="weather", max_steps=2).run(OSLO)
    assert ([done.value for done in result.calls], type(result.value)) == (["Sunny"], bool)
    assert [message["role"] for message in result.transcript.messages] == ["user", "assistant", "tool", "assistant"]


def test_each_extracted_value_stands_in_the_text(model):
    record = model.extract(ADA, Person)
    assert {pointer: ADA[slice(*span)] for pointer, span in record.spans.items()} == {
        "/name": record.value.name,
        "/age": "36",
    }
    assert (record.value.age, record.confidence.keys()) == (36, record.spans.keys())


def test_a_bad_request_raises_at_once(model):
    with pytest.raises(OptionError, match="max_token"):
        model.submit("Is ice cold?", max_token=1)
    with pytest.raises(PromptError) as caught:
        model.count_tokens("ice cold " * model.n_ctx)
    assert caught.value.code == "context_length_exceeded"


def keeps_a_state(model):
    model.restore_state(state := model.save_state("Is ice cold?"))
    return bool(state) and model.clear_cache() > 0


def shows_logits(model):
    seen = []
    model("Is ice cold?", bool, logits_processors=[lambda tokens, scores: seen.append(1) or scores])
    return bool(seen)


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.detokenize(model.tokenize("Ada")) == "Ada",
        lambda model: sum(model.choose("Is ice cold?", ["yes", "no"]).probabilities.values()) == pytest.approx(1),
        keeps_a_state,
        shows_logits,
        lambda model: isinstance(model("Is ice cold?", bool, rewinds=1), bool),
    ],
    ids=["tokens", "scores", "states", "logits", "rewinds"],
)
def test_what_needs_the_engine_at_hand_works_or_is_refused_by_the_backends_name(model, backend, use):
    if backend in SERVERS:
        with pytest.raises(UnsupportedError, match=r"small at http://127\.0\.0\.1:\d+ cannot"):
            use(model)
    else:
        assert use(model)


def test_closing_cancels_what_runs_and_refuses_more(new_model):
    with new_model() as model:
        stream = model.stream(COUNT, NUMBERS)
    with pytest.raises(CancelledError):
        stream.result()
    with pytest.raises(ModelError) as caught:
        model("Is ice cold?", bool)
    assert caught.value.code == "model_closed"
