"""llama-server's /apply-template and GET /slots."""

import pytest

from tests.integration.server.clients import CHAT, HELLO, Http, reply_on, tool

LONG = {"messages": HELLO, "regex": "[pq]{20}"}  # It outlasts the calls that a gate lets through to seat it.


@pytest.mark.parametrize(
    "fields",
    [{}, {"tools": [tool("paint")]}, {"json_schema": {"type": "integer"}}, {"think": True, "max_reasoning_tokens": 1}],
    ids=["plain", "tools", "schema", "thinking"],
)
def test_the_applied_template_is_the_prompt_of_a_chat(http, script, fields):
    prompt = http.post("/apply-template", messages=HELLO, **fields).json["prompt"]
    assert not script.feeds
    usage = http.chat(**fields, max_tokens=2).json["usage"]
    assert script.seen.decode().startswith(f"<s>{prompt}")
    assert http.post("/completion", prompt=prompt, n_predict=0).json["tokens_evaluated"] == usage["prompt_tokens"]


@pytest.mark.parametrize("fields", [{}, {"json_schema": {"type": "string"}}])
def test_a_continued_message_is_left_open(http, script, fields):
    messages = [*HELLO, {"role": "assistant", "content": '"é a'}]
    assert http.post("/apply-template", messages=messages, **fields).json["prompt"].endswith('assistant\n"é a')


def test_the_template_may_be_applied_to_more_than_fits(http, script):
    text = "x" * script.n_ctx
    reply = http.post("/apply-template", messages=[{"role": "user", "content": text}])
    assert reply.json == {"prompt": f"<|im_start|>user\n{text}<|im_end|>\n<|im_start|>assistant\n"}


@pytest.mark.parametrize("body", [{}, {"messages": []}, {"messages": [{"role": "king", "content": "a"}]}])
def test_bad_messages_are_refused(http, script, body):
    reply = http.post("/apply-template", **body)
    assert (reply.status, reply.error["param"]) == (400, "messages")


def test_slots_show_their_use_and_nothing_of_the_request(serve, script, gate):
    gate.model = script.variant(n_parallel=1)
    http = Http(serve(gate.model))
    idle = {"id": 0, "n_ctx": 2048, "speculative": True, "is_processing": False, "n_prompt_tokens": 0}
    assert http.get("/slots?fail_on_no_slot=1").json == [idle]
    with http.sent("POST", CHAT, LONG) as connection:
        gate.wait_for(running=1)
        assert [slot["is_processing"] for slot in http.get("/slots").json] == [True]
        assert http.get("/slots?fail_on_no_slot=1").status == 503
        gate.open()
        usage = reply_on(connection).json["usage"]
    (slot,) = http.get("/slots").json
    assert slot | {"n_prompt_tokens": 0} == idle
    assert usage["prompt_tokens"] < slot["n_prompt_tokens"] <= usage["total_tokens"]


def test_one_free_slot_is_enough(http, script, gate):
    with http.sent("POST", CHAT, LONG | {"id_slot": 3}):
        gate.wait_for(running=1)
        slots = http.get("/slots?fail_on_no_slot=1").json
    assert (len(slots), [slot["id"] for slot in slots if slot["is_processing"]]) == (script.n_parallel, [3])
