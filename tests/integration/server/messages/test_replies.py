"""Anthropic's Messages through the official client, whole and streamed."""

import itertools

import pytest
from pydantic import BaseModel

from structgen.chat.reasoning import ASKED
from tests.integration.server.messages.conftest import ASK, COLOUR, MESSAGES, PAINT, anthropic_client, turns

RED, BLUE = ("paint", {"colour": "red"}), ("paint", {"colour": "blue"})
FORMAT = {"type": "json_schema", "schema": COLOUR}
THINKING = {"type": "enabled", "budget_tokens": 1024}
THOUGHT = f"{ASKED.opener}\nab ba\n{ASKED.closer}\nabc"


class Paint(BaseModel):
    colour: str


@pytest.fixture(params=["whole", "streamed"])
def ask(request, client):
    def ask(**fields):
        if request.param == "whole":
            return (client.messages.parse if "output_format" in fields else client.messages.create)(**ASK | fields)
        with client.messages.stream(**ASK | fields) as stream:
            return stream.get_final_message()

    return ask


def prompt_tokens(message):
    return message.usage.input_tokens + message.usage.cache_read_input_tokens


@pytest.mark.parametrize(
    ("wanted", "fields", "expected"),
    [
        ("xé€x", {}, ("xé€x", "end_turn", None)),
        ("", {}, ("", "end_turn", None)),
        ("xxxxxx", {"max_tokens": 3}, ("xxx", "max_tokens", None)),
        ("abcEND.x", {"stop_sequences": ["zz", "ND"]}, ("abcE", "stop_sequence", "ND")),
    ],
)
def test_a_text_says_why_it_ended(ask, script, wanted, fields, expected):
    script.wants(wanted)
    message = ask(**fields)
    (block,) = message.content
    assert (block.text, message.stop_reason, message.stop_sequence) == expected


def test_a_full_context_is_told_from_the_token_limit(serve, script):
    script.wants("x" * 300)
    with anthropic_client(serve(script.variant(n_ctx=64))) as client:
        assert client.messages.create(**ASK).stop_reason == "model_context_window_exceeded"
        assert client.messages.count_tokens(model="m", messages=turns("x" * 100)).input_tokens > 100


def test_an_output_format_is_shown_and_enforced(ask, script):
    script.wants('{"colour": "red", "more": 1}')
    assert ask(output_format=Paint).parsed_output.colour.startswith("red")
    assert b'"required"' in script.seen


def test_an_output_is_closed_at_the_limit(ask, script):
    script.wants('{"colour": "' + "x" * 99)
    message = ask(output_format=Paint, max_tokens=20)
    assert (set(message.parsed_output.colour), message.stop_reason) == ({"x"}, "max_tokens")


def test_calls_follow_the_text_and_their_results_go_back(ask, script, calling):
    calling(RED, BLUE, text="abc\n")
    message = ask(tools=[PAINT])
    text, *calls = message.content
    assert (text.text, [(it.name, it.input) for it in calls], message.stop_reason) == ("abc", [RED, BLUE], "tool_use")
    results = [{"type": "tool_result", "tool_use_id": it.id, "content": f"did {it.input['colour']}"} for it in calls]
    script.wants("ba")
    history = turns("a", message.content, [{"type": "text", "text": "Thanks"}, *reversed(results)])
    assert ask(tools=[PAINT], messages=history).content[0].text == "ba"
    assert script.seen.index(b"did red") < script.seen.index(b"did blue") < script.seen.index(b"Thanks")


@pytest.mark.parametrize(
    ("choice", "count"),
    [({"type": "auto"}, 2), ({"type": "auto", "disable_parallel_tool_use": True}, 1), ({"type": "none"}, 0)],
)
def test_the_choice_limits_the_calls(client, calling, choice, count):
    calling(RED, BLUE)
    message = client.messages.create(**ASK, tools=[PAINT], tool_choice=choice)
    assert [(it.name, it.input) for it in message.content if it.type == "tool_use"] == [RED, BLUE][:count]


@pytest.mark.parametrize("choice", [{"type": "any"}, {"type": "tool", "name": "none"}])
def test_the_choice_forces_a_call(ask, script, choice):
    script.wants("abc")
    tool = {"name": "none", "input_schema": {"type": "object", "properties": {}, "additionalProperties": False}}
    call = ask(tools=[tool], tool_choice=choice, max_tokens=80).content[0]
    assert (call.name, call.input) == ("none", {})


@pytest.mark.parametrize(("display", "shown"), [("summarized", "ab ba"), ("omitted", "")])
def test_thinking_is_a_block_of_its_own_and_may_be_sent_back(ask, script, display, shown):
    script.wants(THOUGHT)
    message = ask(thinking=THINKING | {"display": display})
    thought, text = message.content
    assert (thought.thinking, bool(thought.signature), text.text) == (shown, True, "abc")
    assert 0 < message.usage.output_tokens_details.thinking_tokens < message.usage.output_tokens
    assert ask(messages=turns("a", message.content, "b"), max_tokens=1).content


def test_thinking_keeps_to_its_budget(client, script):
    script.wants(f"{ASKED.opener}\n{'x' * 50}")
    message = client.messages.create(**ASK | {"max_tokens": 2}, thinking=THINKING | {"budget_tokens": 5})
    assert message.content[0].thinking == "xxxxx"


def test_a_reasoning_model_thinks_only_when_it_is_asked_or_allowed_to(serve, script):
    script.wants("<think>\nab\n</think>\n\nabc", "<think></think>abc", "abc")
    with anthropic_client(serve(script.variant(template_tail="{# <think></think> #}"))) as client:
        firsts = [
            client.messages.create(**ASK | {"max_tokens": 5}, **fields).content[0].type
            for fields in [{}, {"thinking": {"type": "disabled"}}, {"thinking": {"type": "adaptive"}}]
        ]
    assert firsts == ["text", "text", "thinking"]


def test_the_count_is_that_of_the_prompt_which_is_read(ask, client, script):
    script.wants('{"colour": "red"}')
    fields = {"system": "Be brief.", "tools": [PAINT], "output_format": Paint}
    count = client.messages.count_tokens(model="m", messages=ASK["messages"], **fields).input_tokens
    assert not script.feeds
    first, second = ask(**fields), ask(**fields)
    assert count == prompt_tokens(first) == prompt_tokens(second)
    assert first.usage.cache_read_input_tokens == 0 < second.usage.input_tokens < count / 2


@pytest.mark.parametrize("fields", [{}, {"tools": [PAINT]}, {"output_config": {"format": FORMAT}}])
def test_a_last_message_of_the_assistant_is_continued(ask, client, script, fields):
    script.wants(' "red"}')
    fields = fields | {"messages": turns("a", '{"colour":')}
    message = ask(**fields)
    assert (message.content[0].text, b'assistant\n{"colour": "' in script.seen) == (' "red"}', True)
    assert client.messages.count_tokens(model="m", **fields).input_tokens == prompt_tokens(message)


def test_a_stop_within_an_output_is_an_error(http, script):
    script.wants('{"colour": "red"}')
    reply = http.post(MESSAGES, **ASK, output_config={"format": FORMAT}, stop_sequences=["red"])
    assert (reply.status, reply.error["param"]) == (422, "stop_sequences")


def test_a_limit_of_nothing_fills_the_cache(ask, script):
    script.wants("abc")
    message = ask(max_tokens=0, tools=[PAINT])
    assert (message.content, message.stop_reason, message.usage.output_tokens) == ([], "max_tokens", 0)
    assert ask(tools=[PAINT]).usage.cache_read_input_tokens >= message.usage.input_tokens - 1


def test_a_stream_opens_and_closes_each_block_in_turn(http, calling):
    calling(("paint", {"colour": "a" * 320}), BLUE, text=THOUGHT + "\n")  # A short call comes in one piece.
    tools = [PAINT | {"input_schema": {"properties": {"colour": {"type": "string"}}}}]
    reply = http.post(MESSAGES, **ASK | {"max_tokens": 600}, tools=tools, thinking=THINKING, stream=True)
    start, *middle, delta, stop = events = reply.events
    names = [line.removeprefix("event: ") for line in reply.text.splitlines() if line.startswith("event: ")]
    assert names == [event["type"] for event in events]
    assert [start["type"], delta["type"], stop["type"]] == ["message_start", "message_delta", "message_stop"]
    assert (start["message"]["content"], start["message"]["stop_reason"]) == ([], None)
    assert start["message"]["usage"]["input_tokens"] == delta["usage"]["input_tokens"]
    steps = [step for step, _ in itertools.groupby((event["index"], event["type"]) for event in middle)]
    assert steps == [(index, f"content_block_{it}") for index in range(4) for it in ("start", "delta", "stop")]
    opened = [event["content_block"] for event in middle if "content_block" in event]
    assert (opened[0]["thinking"], opened[1]["text"], opened[2]["input"]) == ("", "", {})
    assert sum(event["index"] == 2 for event in middle) > 4


def test_the_beta_client_and_the_list_of_models_work(client, script):
    script.wants("abc")
    assert client.beta.messages.create(**ASK, betas=["any-2030-01-01"]).content[0].text == "abc"
    (card,) = client.models.list()
    assert (card.max_input_tokens, card) == (script.n_ctx, client.models.retrieve("any"))
