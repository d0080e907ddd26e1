"""What users of other servers have reported, each as the behaviour that they should have had."""

import json
import re

import openai
import pytest

from tests.integration.server.clients import CHAT, HELLO, reply_on, tool
from tests.integration.server.conftest import official_client

TOOLS = [tool("paint", colour={"type": "string"}), tool("count", number={"type": "integer"})]
TEXT = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}


def pieces(client, **fields):
    chunks = client.chat.completions.create(**{"model": "m", "messages": HELLO, "temperature": 0} | fields, stream=True)
    return [chunk.choices[0].delta.content for chunk in chunks if chunk.choices[0].delta.content]


def answer(client, **fields):
    return client.chat.completions.create(**{"model": "m", "messages": HELLO, "temperature": 0} | fields).choices[0]


def as_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "it", "schema": schema}}


def test_no_part_of_a_stop_string_is_streamed(client, script):
    script.wants("a<ST?b<STOP>c")
    streamed = pieces(client, stop="<STOP>")
    assert "".join(streamed) == "a<ST?b"
    assert "<ST?" in streamed  # It was held back whole, until it could no longer become the stop.


def test_text_that_shares_a_token_with_the_stop_string_is_streamed(client, script):
    script.wants("abxENDc")  # "xEND" is one token.
    assert "".join(pieces(client, stop=["END"])) == answer(client, stop=["END"]).message.content == "abx"


@pytest.mark.parametrize("seed", range(4))
def test_a_stream_joins_to_the_plain_reply_of_the_same_seed(client, seed):
    fields = {"seed": seed, "temperature": 1.5, "stop": ["ba", "D."], "max_tokens": 40}
    assert "".join(pieces(client, **fields)) == answer(client, **fields).message.content


def test_characters_of_several_tokens_are_streamed_whole(client, script):
    script.wants("日本🎻\u2028")
    assert pieces(client) == list("日本🎻\u2028")


def test_streamed_calls_have_their_own_indices_and_ids(client, calling):
    calling(("paint", {"colour": "red"}), ("count", {"number": 12}), ("paint", {"colour": "blue"}))
    with client.chat.completions.stream(model="m", messages=HELLO, tools=TOOLS, temperature=0) as stream:
        choice = stream.get_final_completion().choices[0]
    calls = choice.message.tool_calls
    assert [(call.index, call.function.name, json.loads(call.function.arguments)) for call in calls] == [
        (0, "paint", {"colour": "red"}),
        (1, "count", {"number": 12}),
        (2, "paint", {"colour": "blue"}),
    ]
    assert (len({call.id for call in calls}), choice.finish_reason) == (3, "tool_calls")


def test_a_call_that_the_budget_cut_says_length(client, calling):
    calling(("paint", {"colour": "x" * 200}))
    fields = {"model": "m", "messages": HELLO, "tools": TOOLS, "temperature": 0, "max_tokens": 90}
    choice = client.chat.completions.create(**fields).choices[0]
    assert choice.finish_reason == "length"
    assert re.fullmatch("x+", json.loads(choice.message.tool_calls[0].function.arguments)["colour"])
    reasons = [chunk.choices[0].finish_reason for chunk in client.chat.completions.create(**fields, stream=True)]
    assert list(filter(None, reasons)) == ["length"]


def test_a_named_function_is_forced_and_must_exist(client, calling):
    calling(("paint", {"colour": "red"}))
    choice = answer(client, tools=TOOLS, tool_choice={"type": "function", "function": {"name": "count"}}, max_tokens=99)
    assert {call.function.name for call in choice.message.tool_calls} == {"count"}
    with pytest.raises(openai.BadRequestError, match="dance") as raised:
        answer(client, tools=TOOLS, tool_choice={"type": "function", "function": {"name": "dance"}})
    assert raised.value.param == "tool_choice"


def test_a_string_that_the_budget_cut_is_closed_and_flagged(client, script):
    script.wants('{"a": "' + "x" * 100 + '"}')
    fields = {"response_format": as_format(TEXT), "max_tokens": 20}
    choice = answer(client, **fields)
    assert choice.finish_reason == "length"
    assert re.fullmatch("x+", json.loads(choice.message.content)["a"])
    with pytest.raises(openai.LengthFinishReasonError) as raised:
        client.chat.completions.parse(model="m", messages=HELLO, temperature=0, **fields)
    assert raised.value.completion.choices[0].message.content == choice.message.content


def test_a_model_that_prefers_whitespace_must_move_on(client):
    schema = {"type": "object", "properties": {"a": {"type": "boolean"}}, "required": ["a"]}
    bias = {" ": 100, "\n": 100, "\t": 100}
    choice = answer(client, response_format=as_format(schema), logit_bias=bias, max_tokens=500)
    assert choice.finish_reason == "stop"
    assert list(json.loads(choice.message.content)) == ["a"]


def test_a_grammar_without_a_root_is_refused_and_serving_goes_on(http):
    reply = http.chat(grammar='start ::= "a"')
    assert (reply.status, reply.error["param"]) == (400, "grammar")
    assert "root" in reply.error["message"]
    assert http.chat(grammar='root ::= "a"').json["choices"][0]["message"]["content"] == "a"


@pytest.mark.parametrize("stream", [False, True])
def test_a_schema_that_does_not_compile_never_gets_free_text(client, script, stream):
    with pytest.raises(openai.BadRequestError, match="/properties/a/pattern"):
        answer(client, response_format=as_format({"properties": {"a": {"pattern": "("}}}), stream=stream)
    assert not script.feeds


def test_one_constraint_serves_any_number_of_prompts(client, script):
    for text in ["red", "blue", "red"]:
        script.wants(json.dumps({"a": text}))
        choice = answer(client, messages=[{"role": "user", "content": text}], response_format=as_format(TEXT))
        assert json.loads(choice.message.content) == {"a": text}


@pytest.mark.parametrize(
    "sampler",
    [{"typical_p": 0.01}, {"top_k": 1}, {"top_p": 0}, {"min_p": 1}, {"tfs_z": 0.01}, {"mirostat": 1}, {"mirostat": 2}],
    ids=str,
)
def test_the_mask_holds_under_every_sampler(client, sampler):
    fields = {"grammar": "root ::= [q-t]{8}", "top_k": 0, "logit_bias": {"a": 100}} | sampler
    assert re.fullmatch("[q-t]{8}", answer(client, temperature=1.5, extra_body=fields).message.content)


@pytest.mark.parametrize("tail", ["<think>", "{# <think></think> #}"], ids=["template opens", "model opens"])
def test_reasoning_is_free_and_comes_apart_from_the_answer(serve, script, tail):
    script.wants('<think>\nno JSON here\n</think>\n\n{"a": "red"}', '<think>no JSON here\n</think>\n\n{"a": "red"}')
    with official_client(serve(script.variant(template_tail=tail))) as client:
        message = answer(client, response_format=as_format(TEXT)).message
        assert (message.reasoning_content, message.content) == ("no JSON here", '{"a": "red"}')
        fields = {"model": "m", "messages": HELLO, "temperature": 0, "response_format": as_format(TEXT)}
        deltas = [chunk.choices[0].delta for chunk in client.chat.completions.create(**fields, stream=True)]
    assert "".join(getattr(delta, "reasoning_content", "") for delta in deltas) == "no JSON here"
    assert "".join(delta.content or "" for delta in deltas) == '{"a": "red"}'


def test_a_stream_ends_with_the_usage_of_the_plain_call(client):
    fields = {"model": "m", "messages": HELLO, "seed": 3, "max_tokens": 9, "extra_body": {"cache_prompt": False}}
    *chunks, last = client.chat.completions.create(**fields, stream=True, stream_options={"include_usage": True})
    assert (last.choices, last.usage) == ([], client.chat.completions.create(**fields).usage)
    assert not any(chunk.usage for chunk in [*chunks, *client.chat.completions.create(**fields, stream=True)])


def test_a_second_request_does_not_interrupt_the_first(http, script, gate):
    def body(letters):
        return {"messages": HELLO, "regex": f"[{letters}]{{60}}"}

    with http.sent("POST", CHAT, body("pq")) as first:
        gate.wait_for(running=1)
        with http.sent("POST", CHAT, body("rs")) as second:
            gate.wait_for(running=2)
            gate.open()
            texts = [reply_on(connection).json["choices"][0]["message"]["content"] for connection in (first, second)]
    assert re.fullmatch("[pq]{60} [rs]{60}", " ".join(texts))
