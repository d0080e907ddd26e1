"""The Responses API through the official client."""

import json

import openai
import pytest
from pydantic import BaseModel

from structgen.chat.reasoning import ASKED
from structgen.testing import ScriptedModel
from tests.integration.server.clients import tool
from tests.integration.server.conftest import official_client

TOOLS = [{"type": "function", "strict": True, **tool("paint", colour={"type": "string"})["function"]}]
RED, BLUE = ("paint", {"colour": "red"}), ("paint", {"colour": "blue"})
ASK = {"model": "m", "input": "a", "temperature": 0}


class Person(BaseModel):
    name: str
    age: int


def test_parse_gives_a_pydantic_model_streamed_or_not(real_client):
    fields = {"model": "m", "input": "Ada Lovelace died at 36.", "text_format": Person, "temperature": 0}
    with real_client.responses.stream(**fields) as stream:
        text = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
        streamed = stream.get_final_response()
    plain = real_client.responses.parse(**fields)
    assert plain.output_parsed.name == streamed.output_parsed.name == "Ada Lovelace"
    assert (streamed.text.format.type, streamed.text.format.name) == ("json_schema", "Person")
    assert (plain.status, streamed.output_text) == ("completed", text)


def test_a_stream_opens_fills_and_closes_each_item_in_turn(client, calling):
    calling(RED, BLUE, text="abc\n")
    events = list(client.responses.create(**ASK, tools=TOOLS, stream=True))
    assert [event.sequence_number for event in events] == list(range(len(events)))
    kinds = [event.type.removeprefix("response.") for event in events]
    text = ["content_part.added", "output_text.delta", "output_text.done", "content_part.done"]
    call = ["output_item.added", "function_call_arguments.delta", "function_call_arguments.done", "output_item.done"]
    assert [kind for kind, before in zip(kinds, [None, *kinds], strict=False) if kind != before] == [
        *("created", "in_progress", "output_item.added", *text, "output_item.done", *call, *call, "completed")
    ]
    for index, item in enumerate(events[-1].response.output):
        deltas = [event.delta for event in events if event.type.endswith(".delta") and event.output_index == index]
        assert "".join(deltas) == (item.arguments if index else item.content[0].text)
    assert events[0].response.output == []


def test_output_items_go_back_in_as_the_conversation(client, script, calling):
    calling(RED, BLUE)
    calls = client.responses.create(**ASK, tools=TOOLS).output
    assert [(call.name, json.loads(call.arguments)) for call in calls] == [RED, BLUE]
    outputs = [
        {"type": "function_call_output", "call_id": call.call_id, "output": f"coat {n}"} for n, call in enumerate(calls)
    ]
    question = {"role": "user", "content": [{"type": "input_text", "text": "paint it"}]}
    script.wants("abc")
    fields = ASK | {"input": [question, *calls, *outputs], "instructions": "be brief"}
    assert client.responses.create(**fields, tools=TOOLS).output_text == "abc"
    order = [script.seen.index(text) for text in (b"be brief", b"paint it", b'"red"', b'"blue"', b"coat 0", b"coat 1")]
    assert order == sorted(order)
    assert b"<|im_start|>" not in script.seen[order[2] : order[3]]


def test_a_named_function_is_forced(client, script):
    script.wants("abc")
    choice = {"type": "function", "name": "paint"}
    (call,) = client.responses.create(**ASK, tools=TOOLS, tool_choice=choice, max_output_tokens=70).output
    assert (call.name, list(json.loads(call.arguments))) == ("paint", ["colour"])


def test_reasoning_is_an_item_of_its_own_and_may_be_sent_back(client, script):
    script.wants(f"{ASKED.opener}\nab ba\n{ASKED.closer}\nabc")
    with client.responses.stream(**ASK, reasoning={"effort": "low"}) as stream:
        thought = "".join(event.delta for event in stream if event.type == "response.reasoning_text.delta")
        response = stream.get_final_response()
    assert (thought, response.output[0].content[0].text, response.output_text) == ("ab ba", "ab ba", "abc")
    assert response.usage.output_tokens_details.reasoning_tokens > 0
    client.responses.create(
        **ASK | {"input": [*response.output, {"role": "user", "content": "x"}]}, max_output_tokens=1
    )
    assert script.seen.count(b"<|im_start|>assistant") == 2


def test_the_effort_reaches_the_template_on_both_routes(serve):
    model = ScriptedModel(lambda prompt: "Hi", strict=False, chat_template="{{ messages }} {{ reasoning_effort }}")
    with official_client(serve(model)) as client:
        client.responses.create(model="m", input="Hello", reasoning={"effort": "low"})
        client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}], reasoning_effort="high")
    assert (" low" in model.prompts[0], " high" in model.prompts[1]) == (True, True)


def test_a_cut_response_is_incomplete(client, script):
    script.wants("x" * 9)
    fields = ASK | {"max_output_tokens": 3, "top_logprobs": 1}
    last = list(client.responses.create(**fields, stream=True))[-1]
    assert last.type == "response.incomplete"
    for response in last.response, client.responses.create(**fields):
        assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_output_tokens")
        assert [entry.token for entry in response.output[0].content[0].logprobs] == list("xxx")


def test_an_empty_answer_is_still_a_message(client, script):
    script.wants("")
    assert [(item.type, item.content[0].text) for item in client.responses.create(**ASK).output] == [("message", "")]


def test_a_stream_that_fails_says_so(client, http):
    spoilt = {"regex": "abcEND", "stop": "c"}
    with pytest.raises(openai.APIError, match="before the output was complete"):
        list(client.responses.create(**ASK, stream=True, extra_body=spoilt))
    reply = http.post("/v1/responses", **ASK, **spoilt, stream=True)
    assert [event["type"] for event in reply.events[-2:]] == ["error", "response.failed"]
    assert reply.text.count("event: ") == len(reply.events)
