"""Chat Completions through the official client."""

import math
import re
from typing import Literal

import openai
import pytest
from pydantic import BaseModel, Field

from structgen.model import backend_of
from tests.integration.server.clients import HELLO


class Person(BaseModel):
    name: str
    age: int = Field(ge=0, le=130)
    field: Literal["mathematics", "music"]


ADA = [{"role": "user", "content": "Ada Lovelace, who worked in mathematics, died at 36."}]
COLOUR = {"type": "object", "properties": {"colour": {"enum": ["red", "blue"]}}, "required": ["colour"]}
AS_COLOUR = {"type": "json_schema", "json_schema": {"name": "colour", "schema": COLOUR}}


@pytest.fixture
def create(client):
    return lambda **fields: client.chat.completions.create(**{"model": "any", "messages": HELLO} | fields)


def test_parse_gives_a_pydantic_model(real_client):
    reply = real_client.chat.completions.parse(model="gpt-4o", messages=ADA, response_format=Person, temperature=0)
    person = reply.choices[0].message.parsed
    assert (type(person), person.name, reply.choices[0].finish_reason) == (Person, "Ada Lovelace", "stop")


def test_a_parsed_stream_shows_the_value_as_it_grows(real_client):
    with real_client.chat.completions.stream(model="m", messages=ADA, response_format=Person, temperature=0) as stream:
        partials = [event.parsed for event in stream if event.type == "content.delta"]
        person = stream.get_final_completion().choices[0].message.parsed
    assert {"name": "Ada Lovelace"} in partials
    assert partials[-1] == person.model_dump()


def test_any_name_reaches_the_loaded_model(client, create):
    (card,) = client.models.list().data
    assert card.id == "llama.gguf" == client.models.retrieve("owner/other").id == create(max_tokens=1).model


@pytest.mark.parametrize(
    ("fields", "pattern"),
    [
        ({"response_format": AS_COLOUR}, r'\{\s*"colour":\s*"(red|blue)"\s*\}'),
        ({"response_format": {"type": "json_object"}}, r"(?s)\{.*\}"),
        ({"response_format": {"type": "json_object", "schema": {"enum": [12]}}}, "12"),
        ({"response_format": {"type": "text"}, "regex": "[ab]{3}"}, "[ab]{3}"),
        ({"json_schema": {"type": "boolean"}, "grammar": ""}, "true|false"),
        ({"json_schema": '{"const": 12345678901234567890.5}'}, r"12345678901234567890\.5"),
        ({"grammar": 'root ::= "x" [0-9]', "regex": None, "response_format": None}, "x[0-9]"),
    ],
)
def test_each_field_constrains(http, fields, pattern):
    reply = http.chat(max_tokens=30, **fields)
    assert re.fullmatch(pattern, reply.json["choices"][0]["message"]["content"])


@pytest.mark.parametrize(
    "fields",
    [
        {"response_format": {"type": "json_object"}},
        {"json_schema": '{"type": "object", "additionalProperties": {"type": "integer"}}'},
    ],
)
def test_free_keys_leave_the_model_its_own_layout(http, script, fields):
    script.wants(text := '{\n  "a": 1\n}')
    assert http.chat(**fields).json["choices"][0]["message"]["content"] == text


def test_a_grammar_too_deep_to_send_between_processes_works_too(http):
    rules = [f'r{depth} ::= "a" r{depth + 1} | "b"' for depth in range(1000)]
    reply = http.chat(grammar="\n".join(["root ::= r0", *rules, 'r1000 ::= "b"']), max_tokens=10)
    assert re.fullmatch("a*b", reply.json["choices"][0]["message"]["content"])


def test_a_null_field_is_an_absent_one(http, script):
    script.wants("abc")
    names = "stream stream_options n stop seed logprobs top_logprobs max_tokens tools tool_choice top_k lora logit_bias"
    reply = http.chat(messages=[HELLO[0] | {"name": None, "tool_calls": None}], **dict.fromkeys(names.split()))
    assert reply.json["choices"][0]["message"] == {"role": "assistant", "content": "abc"}


@pytest.mark.parametrize(
    ("said", "fields", "times"),
    [
        ("a", {}, 1),
        ("a", {"describe": False}, 0),
        ('Use {"type":"object",\n "properties":{"colour":{"enum":["red","blue"]}},"required":["colour"]}', {}, 1),
    ],
)
def test_the_model_sees_the_schema_once(http, script, said, fields, times):
    http.chat(messages=[{"role": "user", "content": said}], response_format=AS_COLOUR, **fields)
    assert script.seen.count(b'"required"') == times


@pytest.mark.parametrize("field", ["max_tokens", "max_completion_tokens"])
def test_either_token_limit_counts(create, script, field):
    script.wants("x" * 20)
    reply = create(temperature=0, **{field: 3})
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("xxx", "length")
    assert reply.usage.completion_tokens == 3


def test_n_gives_different_answers_and_counts_the_prompt_once(create):
    fields = {"seed": 1, "temperature": 2, "extra_body": {"regex": "[a-z]{12}"}}
    one, three = create(**fields), create(n=3, **fields)
    assert [choice.index for choice in three.choices] == [0, 1, 2]
    assert len({choice.message.content for choice in three.choices}) == 3
    assert three.usage.prompt_tokens == one.usage.prompt_tokens
    assert three.usage.completion_tokens > one.usage.completion_tokens


def test_n_streams_are_told_apart(client):
    with client.chat.completions.stream(model="m", messages=HELLO, n=3, extra_body={"regex": "[a-z]{12}"}) as stream:
        choices = stream.get_final_completion().choices
    assert [(len(choice.message.content), choice.finish_reason) for choice in choices] == [(12, "stop")] * 3


@pytest.mark.parametrize(("seeds", "different"), [((7, 7), 1), ((-7, -7), 1), ((7, 8), 2), ((-1, -1), 2)])
def test_a_seed_repeats_an_answer(create, seeds, different):
    replies = [create(seed=seed, temperature=2, extra_body={"regex": "[a-z]{30}"}) for seed in seeds]
    assert len({reply.choices[0].message.content for reply in replies}) == different


@pytest.mark.parametrize("form", ["ids", "texts", "pairs"])
def test_logit_bias_takes_every_form(http, tiny, form):
    (red,) = backend_of(tiny).tokenizer.encode_continuation(b"x")
    bias = {"ids": {str(red): 100}, "texts": {"x": 100}, "pairs": [[red, 100], ["a", False]]}[form]
    assert http.chat(logit_bias=bias, max_tokens=4).json["choices"][0]["message"]["content"] == "xxxx"


@pytest.mark.parametrize("penalty", [{"frequency_penalty": 100}, {"presence_penalty": 100}, {"repeat_penalty": 100}])
def test_penalties_end_a_repetition(http, penalty):
    fields = {"logit_bias": {"x": 60}, "max_tokens": 3, "ignore_eos": True}
    assert http.chat(**fields).json["choices"][0]["message"]["content"] == "xxx"
    assert http.chat(**fields, **penalty).json["choices"][0]["message"]["content"].count("x") == 1


def test_logprobs_tell_forced_tokens_from_chosen_ones(real_client):
    fields = {"model": "m", "messages": ADA, "temperature": 0, "logprobs": True, "top_logprobs": 2}
    fields["extra_body"] = {"regex": "Her field: (mathematics|music) 🎻"}
    choice = real_client.chat.completions.create(**fields).choices[0]
    entries = choice.logprobs.content
    assert b"".join(bytes(entry.bytes) for entry in entries).decode() == choice.message.content
    chosen = next(entry for entry in entries if "math" in entry.token)
    assert (chosen.forced, chosen.top_logprobs[0].token, len(chosen.top_logprobs)) == (False, chosen.token, 2)
    assert 0.5 < math.exp(chosen.logprob) < 1
    assert chosen.unmasked["token"]
    assert (entries[0].forced, entries[0].logprob) == (True, 0)
    chunks = real_client.chat.completions.create(**fields, stream=True)
    assert [entry.id for chunk in chunks for entry in chunk.choices[0].logprobs.content] == [it.id for it in entries]


def test_a_repeated_prompt_comes_from_the_cache_unless_told_not_to(create):
    usage = [create(max_tokens=1, seed=1, extra_body={"cache_prompt": cache}).usage for cache in (None, None, False)]
    assert [it.prompt_tokens_details.cached_tokens for it in usage[1:]] == [usage[0].prompt_tokens - 1, 0]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"extra_body": {"regex": "abcEND"}, "stop": "c"}, "incomplete_output"),
        (
            {"extra_body": {"json_schema": {"type": "string", "maxLength": 4, "pattern": r"^(.+)-\1{9}$"}}},
            "invalid_output",
        ),
    ],
)
def test_an_invalid_output_is_an_error_and_never_a_reply(create, fields, code, stream):
    with pytest.raises(openai.APIError) as raised:
        list(create(stream=stream, temperature=0, **fields))
    assert raised.value.code == code
    assert getattr(raised.value, "status_code", None) == (None if stream else 422)


def test_a_failed_stream_ends_with_its_error(http):
    *before, last = http.chat(regex="abcEND", stop="c", stream=True).events
    assert (last["error"]["param"], last["error"]["code"]) == ("stop", "incomplete_output")
    assert not any(event["choices"][0]["finish_reason"] for event in before)
