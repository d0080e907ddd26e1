import json

import pytest
from pydantic import BaseModel

from structgen import Agent, Tool
from structgen.errors import RefusedOutputError, UnsupportedError
from tests.backends.openai.fake_server import Fails, Says


def add(a: int, b: int = 1) -> int:
    return a + b


def now() -> str:
    return "noon"


ADD = ("add", {"a": 2, "b": 3})


def made(result):
    return [(call.name, call.arguments) for call in result.tool_calls]


@pytest.mark.parametrize("kind", ["openai", "vllm"])
def test_tools_are_strict_and_their_arguments_are_mapped_back(remote, kind):
    model, server = remote(Says(calls=[("add", {"a": 2, "b": None}), ("now", "")]), kind=kind)
    chunks = list(model.stream("a", tools=[add, now]))
    assert made(chunks[-1].result) == [("add", {"a": 2}), ("now", {})]
    assert [(it.name, json.loads(it.arguments)) for chunk in chunks for it in chunk.tool_calls] == made(
        chunks[-1].result
    )
    assert [tool["function"]["strict"] for tool in server.seen[0]["tools"]] == [True, True]


def test_strict_tools_give_way_to_plain_ones(remote):
    refusal = Fails(400, "Unknown name 'strict'", "tools[0].function.strict")
    model, _ = remote(lambda body: refusal if "strict" in body["tools"][0]["function"] else Says(calls=[ADD]))
    assert made(model.generate("a", tools=[add])) == [ADD]


def test_a_name_that_openai_refuses_is_changed_on_the_way_there_and_back(remote):
    model, server = remote(lambda body: Says(calls=[(body["tools"][0]["function"]["name"], {})]), "Noon.")
    result = Agent(model, [Tool.of(now, name="clock/now.v1")]).run("a")
    assert [done.call.name for done in result.calls] == ["clock/now.v1"]
    assert server.seen[1]["messages"][1]["tool_calls"][0]["function"]["name"].startswith("clock_now_v1")


@pytest.mark.parametrize(
    ("wrong", "options", "fault"),
    [
        (Says(calls=[("add", {"a": "two"})]), {}, "in a call of add"),
        (Says(calls=[("add", '{"a": ')]), {}, "not JSON"),
        (Says(calls=[("subtract", {})]), {}, "is not one of the tools"),
        (Says(calls=[ADD, ADD]), {"parallel_tool_calls": False}, "only one call"),
    ],
)
@pytest.mark.parametrize("kind", ["openai", "ollama"])
def test_a_wrong_turn_is_asked_for_again_with_its_fault(remote, kind, wrong, options, fault):
    model, server = remote(wrong, Says(calls=[ADD]), kind=kind)
    chunks = list(model.stream("a", tools=[add, now], **options))
    assert (made(chunks[-1].result), "".join(chunk.text for chunk in chunks)) == ([ADD], "")
    assert len([delta for chunk in chunks for delta in chunk.tool_calls]) == 1
    assert fault in server.seen[1]["messages"][-1]["content"]


class Point(BaseModel):
    x: int


def move(to: Point) -> None:
    """Go there."""


@pytest.mark.parametrize(("kind", "field"), [("llama.cpp", "grammar"), ("ollama", "response_format")])
@pytest.mark.parametrize(
    "talk", [Says("No."), Says(calls=[("move", {})]), Says("On and on. " * 20, then=lambda it: it.wait_for_hang_up())]
)
def test_a_model_that_will_not_make_a_required_call_is_held_to_one_as_json(remote, kind, field, talk):
    wrong, right = (json.dumps({"name": "move", "arguments": {"to": {"x": x}}}) for x in ("a", 1))
    model, server = remote(talk, wrong, right, kind=kind, retries=1)
    chunks = list(model.stream("a", tools=[add, move], tool_choice="required"))
    assert (made(chunks[-1].result), {chunk.partial for chunk in chunks}) == ([("move", {"to": {"x": 1}})], {""})
    assert [field in body for body in server.seen[:2]] == [False, True]


@pytest.mark.parametrize(("again", "text"), [("Wait.", "Wait."), ("", "Wait."), ("Sorry.", "Wait.\n\nSorry.")])
def test_text_that_was_streamed_before_a_wrong_call_stays(remote, again, text):
    model, _ = remote(Says("Wait.", calls=[("subtract", {})]), Says(again, calls=[ADD]))
    chunks = list(model.stream("a", tools=[add]))
    assert "".join(chunk.text for chunk in chunks) == chunks[-1].result.text == text


def test_a_server_that_ignores_tool_choice_is_not_shown_tools_that_it_must_not_call(remote):
    model, server = remote(Says(calls=[ADD]), kind="ollama")
    with pytest.raises(RefusedOutputError, match="no tool may be called"):
        model.generate("a", tools=[add], tool_choice="none")
    assert not any("tools" in body for body in server.seen)


@pytest.mark.parametrize("finish", ["stop", "length"])
def test_where_a_constraint_would_shut_out_calls_it_comes_only_once_the_model_answers(remote, finish):
    model, server = remote(Says(calls=[ADD]), Says("It is five.", finish=finish), "5", kind="llama.cpp", retries=0)
    result = Agent(model, [add], int).run("a")
    assert (result.calls[0].value, result.value) == (5, 5)
    asked = [(body["tool_choice"], "grammar" in body) for body in server.seen]
    assert asked == [("auto", False), ("auto", False), ("none", True)]
    assert server.seen[2]["messages"][-1] == {"role": "tool", "tool_call_id": "id0", "content": "5"}


def test_a_hosted_model_gets_tools_and_the_constraint_together(remote):
    model, server = remote(Says(calls=[ADD]), '{"value": 5}')
    assert Agent(model, [add], int).run("a").value == 5
    assert [{"tools", "response_format"} <= body.keys() for body in server.seen] == [True, True]


def test_a_named_tool_is_the_only_one_that_is_offered(remote):
    model, server = remote(Says(calls=[ADD]))
    model.generate("a", tools=[add, now], tool_choice="add")
    [tool], choice, parallel = map(server.seen[0].get, ["tools", "tool_choice", "parallel_tool_calls"])
    assert (tool["function"]["name"], choice, parallel) == ("add", "required", False)


def test_calls_that_share_an_index_stay_apart(remote):
    calls = [{"index": 0, "id": id, "function": {"name": "add", "arguments": {"a": 1}}} for id in "xy"]
    result = remote(Says(delta={"tool_calls": calls}), kind="ollama")[0].generate("a", tools=[add])
    assert ([call.id for call in result.tool_calls], result.finish_reason) == (["x", "y"], "tool_calls")


def test_a_model_without_tools_refuses_them_by_name(remote):
    model, _ = remote("", kind="ollama", refuses={"tools": Fails(400, "gpt:latest does not support tools")})
    with pytest.raises(UnsupportedError, match="cannot take tools"):
        model.generate("a", tools=[add])
