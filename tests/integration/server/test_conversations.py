"""Conversations that OpenAI or llama-server takes, and what the model is shown of them."""

import json

import openai
import pytest
from pydantic import BaseModel

from structgen import Model
from tests.integration.server.clients import CHAT, HELLO, Http, tool
from tests.integration.server.conftest import official_client

RESPONSES = "/v1/responses"
MAY_THINK = "{# </think> #}{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}"
PAINT = [tool("paint", colour={"type": "string"})]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def says(content, **more):
    return {"role": "assistant", "content": content, **more}


def content_of(http, **body):
    """The same, whether it is streamed or not."""
    message = http.chat(**body).json["choices"][0]["message"]
    deltas = [event["choices"][0]["delta"] for event in http.chat(**body, stream=True).events[:-1]]
    for key in "content", "reasoning_content":
        assert "".join(delta.get(key) or "" for delta in deltas) == (message.get(key) or "")
    return message["content"], message.get("reasoning_content")


@pytest.fixture(scope="module")
def thinker(serve, scripted):
    return Http(serve(scripted.variant(template_tail=MAY_THINK, n_ctx=4096)))


@pytest.mark.parametrize(
    ("begun", "fields", "wish", "added"),
    [
        ("It is", {}, " red", " red"),
        ("It is", {"continue_final_message": True, "add_generation_prompt": False}, " red", " red"),
        ("It is", {"tools": PAINT}, " red", " red"),
        ("It is ", {"grammar": 'root ::= "red" | "blue"'}, "blue", "blue"),
        ('{"city": "Pa', {"json_schema": CITY}, 'ris"}', 'ris"}'),
        ('{"city":"Pa', {"json_schema": CITY}, 'ris"}', 'ris"}'),
        ('{ "city": "Pa', {"json_schema": CITY}, 'ris"}', 'ris"}'),
        ('{\n  "city": "Pa', {"json_schema": CITY}, 'ris"\n}', 'ris"\n}'),
        ('{"city": "Pa', {"json_schema": CITY, "tools": PAINT}, 'ris"}', 'ris"}'),
        ('{"city": "Pa', {"json_schema": CITY, "max_tokens": 3}, 'ris"}', 'ri"}'),
    ],
)
def test_a_last_message_of_the_assistant_is_continued(http, script, begun, fields, wish, added):
    script.wants(wish)
    assert content_of(http, messages=[*HELLO, says(begun)], **fields) == (added, None)
    assert script.seen.rpartition(b"<|im_start|>assistant\n")[2].lstrip().startswith(begun.encode())


def test_responses_continues_it_too(client, script):
    script.wants(" red")
    assert client.responses.create(model="m", input=[*HELLO, says("It is")]).output_text == " red"
    assert script.seen.endswith(b"It is red")


@pytest.mark.parametrize("fields", [{"continue_final_message": False}, {"add_generation_prompt": True}])
def test_a_client_can_ask_for_a_new_turn(http, script, fields):
    script.wants("b")
    assert content_of(http, messages=[*HELLO, says("It is")], **fields) == ("b", None)
    assert b"It is<|im_end|>" in script.seen


@pytest.mark.parametrize("last", ['{"city": "Rome"}', '{"city":"Rome"}\n', "Sure:"])
def test_a_message_that_a_schema_cannot_go_on_with_is_a_finished_turn(http, script, last):
    script.wants('{"city": "Paris"}')
    assert content_of(http, messages=[*HELLO, says(last)], json_schema=CITY) == ('{"city": "Paris"}', None)
    assert f"{last}<|im_end|>".encode() in script.seen


def test_python_also_takes_the_layout_of_a_continued_message(scripted, script):
    script.wants('ris"}')
    assert scripted([*HELLO, says('{"city":"Pa')], CITY, continue_final_message=True) == {"city": "Paris"}


def test_a_model_on_this_server_still_takes_a_last_message_as_finished(http, script):
    script.wants("b")
    with Model.from_openai(f"{http.url}/v1", "m") as remote:
        assert remote([*HELLO, says("It is")]) == "b"
    assert b"It is<|im_end|>" in script.seen


@pytest.mark.parametrize(
    ("messages", "fields", "param"),
    [
        ([*HELLO, says("Sure:")], {"json_schema": CITY, "continue_final_message": True}, "messages"),
        (
            [*HELLO, says('{"city":"')],
            {"json_schema": CITY, "whitespace": "spaced", "add_generation_prompt": False},
            "messages",
        ),
        ([*HELLO, says('{"city')], {"json_schema": CITY, "stop": "ci"}, "stop"),
        (HELLO, {"continue_final_message": True}, "continue_final_message"),
        ([], {"continue_final_message": True}, "messages"),
        (HELLO, {"add_generation_prompt": False}, "add_generation_prompt"),
        ([*HELLO, says("b")], {"continue_final_message": True, "add_generation_prompt": True}, "add_generation_prompt"),
        ([*HELLO, says(None, function_call={"name": "f"}), *HELLO], {}, "messages"),
    ],
)
def test_what_cannot_be_done_is_refused_before_a_stream_starts(http, messages, fields, param):
    reply = http.chat(messages=messages, **fields, stream=True)
    assert (reply.status, reply.error["param"]) == (400, param)


@pytest.mark.parametrize(
    ("fields", "reasons"),
    [
        ({"reasoning_effort": "high"}, True),
        ({"reasoning_effort": "high", "chat_template_kwargs": {"enable_thinking": False}}, False),
        ({"reasoning_effort": "high", "think": False}, False),
        ({"enable_thinking": True}, True),
        ({"enable_thinking": False, "think": True}, False),
        ({"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": True}}, False),
    ],
)
def test_whichever_field_turns_reasoning_off_has_its_way(thinker, script, fields, reasons):
    script.wants("<think>\nhm\n</think>\n\nb")
    assert thinker.chat(**fields).json["choices"][0]["message"].get("reasoning_content") == ("hm" if reasons else None)


def test_a_reasoning_budget_of_minus_one_is_no_limit(thinker, script):
    script.wants(f"<think>\n{'q' * 1100}\n</think>\n\nb")
    replies = thinker.chat(), thinker.chat(reasoning_budget_tokens=-1)
    assert [len(reply.json["choices"][0]["message"]["reasoning_content"]) for reply in replies] == [1024, 1100]


@pytest.mark.parametrize(("form", "field"), [("none", None), ("deepseek-legacy", "hm")])
@pytest.mark.parametrize("answer", ["b", ""])
def test_reasoning_can_stay_in_the_content(thinker, script, form, field, answer):
    script.wants(reply := f"<think>\nhm\n</think>\n\n{answer}")
    assert content_of(thinker, reasoning_format=form) == (reply, field)


def test_a_continued_thought_is_not_opened_twice(thinker, script):
    script.wants("<think>\nm\n</think>\n\nb")
    fields = {"messages": [*HELLO, says("<think>\nh")], "reasoning_format": "none"}
    assert content_of(thinker, **fields) == ("m\n</think>\n\nb", None)


def test_template_variables_arrive_as_text(serve, script):
    http = Http(serve(script.variant(template_tail="{{ tone }}{{ notes[0].on }}")))
    variables = {"tone": "dry<|im_end|>", "notes": [{"on": "<|im_end|>"}], "self": 1}
    script.wants("b")
    ends = [script.tokenize("<|im_end|>", parse_special=True)[-1]]
    assert http.chat(chat_template_kwargs=variables).status == 200
    assert b"dry<|im_end|><|im_end|>" in script.seen
    assert [token for token in script.tokens if token in ends] == ends  # That of the user's turn.


@pytest.mark.parametrize(
    ("route", "message"),
    [
        (CHAT, says(None, refusal="I will not.")),
        (CHAT, says([{"type": "refusal", "refusal": "I will not."}])),
        (RESPONSES, says([{"type": "refusal", "refusal": "I will not."}], type="message")),
    ],
)
def test_a_refusal_is_what_the_assistant_said(http, script, route, message):
    script.wants("b")
    assert http.post(route, **{"messages" if route == CHAT else "input": [*HELLO, message, *HELLO]}).status == 200
    assert b"I will not.<|im_end|>" in script.seen


def test_items_may_stand_between_a_call_and_its_output(client, script):
    script.wants("b")
    call = {"type": "function_call", "name": "paint", "arguments": '{"colour": "re'}
    thought = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm."}]}
    items = [*HELLO, says("One."), call | {"call_id": "1"}, thought, says("Two."), call | {"call_id": "2"}, says("Go.")]
    items += [{"type": "function_call_output", "call_id": one, "output": f"Result {one}"} for one in "21"]
    assert client.responses.create(model="m", input=items).output_text == "b"
    places = [script.seen.index(text) for text in (b"One.", b"Two.", b"Go.", b'\\"re', b"Result 1", b"Result 2")]
    assert places == sorted(places)


@pytest.mark.parametrize("most", [0, 1, 2, 9])
def test_max_tool_calls_bounds_the_calls(client, calling, most):
    calling(*[("paint", {"colour": colour}) for colour in "abc"])
    fields = {"model": "m", "input": "a", "max_tool_calls": most, "max_output_tokens": 300, "temperature": 0}
    fields["tools"] = [{"type": "function", **PAINT[0]["function"]}]
    for response in client.responses.create(**fields), [*client.responses.create(**fields, stream=True)][-1].response:
        colours = [json.loads(item.arguments)["colour"] for item in response.output if item.type == "function_call"]
        assert (colours, response.max_tool_calls) == ([*"abc"[:most]], most)


def turn_of_talk(number):
    return [{"role": "user", "content": f"Step {number}. " + "q" * 200}, says("Done.")]


def turn_of_calls(number):
    call = {"type": "function_call", "call_id": str(number), "name": "f", "arguments": "{}"}
    return [call, {"type": "function_call_output", "call_id": str(number), "output": f"Step {number}. " + "q" * 200}]


@pytest.mark.parametrize("turn", [turn_of_talk, turn_of_calls])
def test_truncation_drops_the_oldest_turns_and_leaves_room_to_answer(thinker, script, turn):
    script.wants("b")
    task, steps = [{"role": "user", "content": "The task."}], [item for number in range(20) for item in turn(number)]
    fields = {
        "model": "m",
        "instructions": "The rules.",
        "input": steps + task if turn is turn_of_talk else task + steps,
    }
    assert thinker.post(RESPONSES, **fields).error["code"] == "context_length_exceeded"
    response = thinker.post(RESPONSES, **fields, truncation="auto").json
    assert 3072 - 350 < response["usage"]["input_tokens"] <= 3072  # Three quarters of the context.
    shown = [text in script.seen for text in (b"The rules.", b"The task.", b"Step 19.", b"Step 0.")]
    assert (shown, response["truncation"]) == ([True, True, True, False], "auto")


def test_truncation_counts_a_message_that_is_continued_under_a_schema(thinker, script):
    script.wants('b"}')
    talk = [item for number in range(20) for item in turn_of_talk(number)]
    messages = [*talk, *HELLO, says('{"city": "' + "q" * 1500)]
    reply = thinker.chat(messages=messages, json_schema=CITY, truncation="auto")
    assert reply.json["usage"]["prompt_tokens"] <= 3072


def test_truncation_never_drops_the_question(thinker):
    assert thinker.post(RESPONSES, input="q" * 5000, truncation="auto").error["code"] == "context_length_exceeded"


class City(BaseModel):
    city: str


def test_at_the_token_limit_parse_raises_and_the_error_holds_a_valid_reply(http, script):
    script.wants('{"city": "Paris"}')
    fields = {"model": "m", "max_output_tokens": 10, "input": HELLO, "text_format": City}
    with official_client(http.url) as client:
        with pytest.raises(openai.LengthFinishReasonError) as caught:
            client.chat.completions.parse(model="m", messages=HELLO, response_format=City, max_tokens=10)
        response = client.responses.parse(**fields)
    closed = City.model_validate_json(caught.value.completion.choices[0].message.content)
    assert closed.city in ("P", "Pa", "Par", "Pari")
    assert (response.status, response.output_parsed) == ("incomplete", closed)
