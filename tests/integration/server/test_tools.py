"""Tool calls through the official client."""

import json
from typing import Literal

import openai
import pytest
from pydantic import BaseModel

from tests.integration.server.clients import HELLO, Http, tool

TOOLS = [tool("paint", colour={"type": "string"})]
RED, BLUE = ("paint", {"colour": "red"}), ("paint", {"colour": "blue"})


class Weather(BaseModel):
    """Gives the weather in a city."""

    city: Literal["Paris", "Lima", "Oslo"]


def test_a_trained_model_calls_a_pydantic_tool_and_is_given_its_result(real_client):
    messages = [{"role": "user", "content": "What is the weather in Lima?"}]
    fields = {"model": "m", "tools": [openai.pydantic_function_tool(Weather)], "temperature": 0}
    required = {"tool_choice": "required", "parallel_tool_calls": False}
    with real_client.chat.completions.stream(messages=messages, **fields, **required) as stream:
        message = stream.get_final_completion().choices[0].message
    (call,) = message.tool_calls
    assert call.function.parsed_arguments == Weather(city="Lima")
    messages += [message, {"role": "tool", "tool_call_id": call.id, "content": "It is 23 degrees in Lima."}]
    answer = {"tool_choice": "none", "extra_body": {"regex": "It is [0-9]{2} degrees"}}
    reply = real_client.chat.completions.create(messages=messages, **fields, **answer)
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("It is 23 degrees", "stop")
    assert reply.usage.prompt_tokens_details.cached_tokens > reply.usage.prompt_tokens / 2


@pytest.mark.parametrize(
    ("fields", "count"), [({}, 2), ({"parallel_tool_calls": False}, 1), ({"tool_choice": "none"}, 0)], ids=str
)
def test_the_request_decides_how_many_calls_there_may_be(client, calling, fields, count):
    calling(RED, BLUE)
    reply = client.chat.completions.create(
        model="m", messages=HELLO, tools=TOOLS, temperature=0, max_tokens=150, **fields
    )
    calls = reply.choices[0].message.tool_calls or []
    assert [(call.function.name, json.loads(call.function.arguments)) for call in calls] == [RED, BLUE][:count]


def test_a_stream_of_calls_adds_up_to_the_plain_reply(client, calling):
    calling(RED, BLUE, text="abc\n")
    fields = {"model": "m", "messages": HELLO, "tools": TOOLS, "temperature": 0}
    with client.chat.completions.stream(**fields) as stream:
        pieces = [event for event in stream if event.type == "tool_calls.function.arguments.delta"]
        streamed = stream.get_final_completion().choices[0].message
    plain = client.chat.completions.create(**fields).choices[0].message
    assert streamed.content == plain.content == "abc"
    assert [call.function.arguments for call in streamed.tool_calls] == [
        it.function.arguments for it in plain.tool_calls
    ]
    assert len(pieces) > 2


def test_with_a_response_format_the_model_calls_or_answers(http, script, calling):
    fields = {"tools": TOOLS, "response_format": {"type": "json_schema", "schema": {"type": "integer"}}}
    calling(RED)
    message = http.chat(**fields).json["choices"][0]["message"]
    assert (message["content"], len(message["tool_calls"])) == (None, 1)
    script.wants("12")
    assert http.chat(**fields).json["choices"][0]["message"] == {"role": "assistant", "content": "12"}


def test_the_owner_may_name_the_format(serve, script):
    script.wants('<tool_call>\n{"name": "paint", "arguments": {"colour": "red"}}\n</tool_call>')
    message = Http(serve(script, tool_format="hermes")).chat(tools=TOOLS).json["choices"][0]["message"]
    assert message["tool_calls"][0]["function"] == {"name": "paint", "arguments": '{"colour": "red"}'}


def test_the_owner_or_the_request_says_how_many_tools_are_shown(serve, script):
    http, tools = Http(serve(script, max_tools=1)), [tool("weather"), *TOOLS]
    fields = {"messages": [{"role": "user", "content": "Paint the wall"}], "tools": tools}
    prompts = [http.post("/apply-template", **fields, **more).json["prompt"] for more in ({}, {"max_tools": 2})]
    assert [("paint" in prompt, "weather" in prompt) for prompt in prompts] == [(True, False), (True, True)]
