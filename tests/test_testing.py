"""`ScriptedModel`, as users test their own programs with it."""

import asyncio
import datetime
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, field_validator

from structgen import Agent, Grammar, Sampling
from structgen.chat.calls import FORMATS
from structgen.errors import (
    BatchError,
    InvalidOutputError,
    ModelError,
    OptionError,
    PromptError,
    TokenLimitError,
    UnsupportedError,
)
from structgen.testing import ScriptedModel, call


class Person(BaseModel):
    name: str
    age: int = Field(ge=0, le=130)


class Even(BaseModel):
    number: int

    @field_validator("number")
    @classmethod
    def is_even(cls, number):
        assert number % 2 == 0, "it is odd"
        return number


ADA = Person(name="Adé", age=36)


def add(a: int, b: int) -> int:
    return a + b


def test_replies_come_in_turn_through_every_kind_of_call():
    model = ScriptedModel(["Hello.", "1", "2", "3", "4", "5", "no"])
    assert model("Hi") == "Hello."
    assert [result.value for result in model.batch(["a", "a"], int)] == [1, 2]
    assert "".join(chunk.text for chunk in model.stream("b", int)) == "3"
    assert asyncio.run(model.agenerate("c", int)).value == 4
    assert model.submit("d", re.compile("[0-9]")).result().value == "5"
    assert model.choose("e", ["yes", "no"]).probabilities == {"yes": 0, "no": 1}
    assert "yes\nno" in model.prompts[-1]
    assert "user\nHi<|im_end|>" in model.prompts[0]
    with pytest.raises(ModelError, match="no reply left for request 8"):
        model("f")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text(st.characters(codec="utf-8")) | st.sampled_from(["a<|im_end|>b", "<|im_start|>", " a  b ", "</think>"]))
def test_any_text_comes_back_as_it_was_given(text):
    assert ScriptedModel([text])("Hi", sampling=Sampling(temperature=2)) == text


@pytest.mark.parametrize("whitespace", ["auto", "compact", "spaced"])
@pytest.mark.parametrize("reply", [ADA.model_dump_json(), ADA.model_dump_json(indent=8), json.dumps(ADA.model_dump())])
def test_json_may_have_any_layout(reply, whitespace):
    assert ScriptedModel([reply], whitespace=whitespace)("Who?", Person) == ADA


@pytest.mark.parametrize(
    ("reply", "output", "message"),
    [
        ('{"name": "Ada", "age": 136}', Person, "column 26"),
        ('{"name": "Ada"', Person, "incomplete"),
        ('{"name":"Ada","age":136}', Person, "column 26"),
        ("abc", re.compile("ab"), "column 3"),
        ("maybe", Literal["yes", "no"], "column 1"),
        ("NaN", float | None, "column 1"),
        ('{"number": 3}', Even, "it is odd"),
        (call("add", a=1, b=2), None, "no tools"),
    ],
)
def test_a_reply_that_breaks_the_constraint_raises(reply, output, message):
    with pytest.raises(InvalidOutputError, match=message):
        ScriptedModel([reply])("Hi", output)


def test_a_bad_reply_fails_its_own_place_in_a_batch():
    with pytest.raises(BatchError) as caught:
        ScriptedModel(["1", "x", "3"]).batch(list("abc"), int)
    assert (list(caught.value.errors), caught.value.results[2].value) == ([1], 3)


def test_limits_and_stops_act_as_on_any_model():
    model = ScriptedModel(["one two three", '["a", "b", "c", "d"]', "one two three"])
    assert model("Hi", stop=" three") == "one two"
    with pytest.raises(TokenLimitError) as caught:
        model("Hi", list[str], max_tokens=5)
    assert caught.value.result.value[0] == "a"
    assert model.generate("Hi").usage.completion_tokens == 3
    with pytest.raises(PromptError):
        ScriptedModel(["a"], n_ctx=20)("long " * 20)


def test_an_option_cannot_quietly_change_a_reply():
    model = ScriptedModel(["ab"])
    bans = {token: float("-inf") for token, piece in enumerate(model.vocabulary.pieces) if piece.startswith(b"a")}
    for output in None, re.compile("[ax]b"):
        with pytest.raises(ModelError, match="from its reply"):
            ScriptedModel(["ab"])("Hi", output, sampling=Sampling(logit_bias=bans, seed=0))
    with pytest.raises(ModelError, match="from its reply, to ''"):  # With this seed, it ends at once.
        ScriptedModel(["ab"])("Hi", sampling=Sampling(logit_bias=bans, seed=11))


@pytest.mark.parametrize("think", [None, True])
@pytest.mark.parametrize("reply", ["<think>Three twelves.</think>36", "<think>\nThree twelves.\n</think>\n\n36"])
def test_a_reply_may_begin_with_reasoning(reply, think):
    result = ScriptedModel([reply]).generate("3 times 12?", int, think=think)
    assert (result.reasoning, result.value) == ("Three twelves.", 36)


def test_a_reply_need_not_reason_when_it_is_asked_to():
    assert ScriptedModel(["36"])("3 times 12?", int, think=True) == 36


@pytest.mark.parametrize("tool_format", [None, *FORMATS])
@pytest.mark.parametrize(
    ("output", "answer", "value"), [(None, "It is 3.", "It is 3."), (Person, ADA.model_dump_json(), ADA)]
)
def test_an_agent_runs_its_tools(tool_format, output, answer, value):
    model = ScriptedModel([call("add", a=1, b=2), answer])
    result = Agent(model, [add], output, tool_format=tool_format).run("Add 1 and 2.")
    assert ([done.value for done in result.calls], result.value) == ([3], value)


@pytest.mark.parametrize("reply", [call("subtract", a=1, b=2), call("add", a="1", b=2), call("add", a=1)])
def test_a_call_that_no_tool_takes_raises(reply):
    with pytest.raises(InvalidOutputError, match="breaks the constraint"):
        Agent(ScriptedModel([reply]), [add]).run("Go.")


def test_a_turn_may_hold_several_calls():
    result = ScriptedModel([[call("add", a=1, b=2), call("add", b=4, a=3)]]).generate("Go.", tools=[add])
    assert [made.arguments for made in result.tool_calls] == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]


def test_extraction_takes_one_reply_for_each_record_and_refuses_an_invention():
    model = ScriptedModel([ADA.model_dump_json(), ADA.model_dump_json()])
    record, invented = model.extract_many(["Dear Adé, 36.", "Dear Bo, 36."], Person, return_errors=True)
    assert (record.value, record.spans) == (ADA, {"/name": (5, 8), "/age": (10, 12)})
    assert isinstance(invented, InvalidOutputError)


def test_a_function_answers_each_thread_by_its_prompt():
    model = ScriptedModel(lambda prompt: re.search(r"Say (\d+)", prompt)[1])
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda number: model(f"Say {number}", int), range(40))) == list(range(40))


def test_a_model_that_is_not_strict_is_overruled():
    model = ScriptedModel([('{"number": 3}', '{"number": 4}'), "maybe"], strict=False)
    result = model.generate("Hi", Even)
    assert (result.value.number, [attempt.text for attempt in result.attempts]) == (4, ['{"number": 3}'])
    assert model("Hi", re.compile("yes|no")) in ("yes", "no")


@pytest.mark.parametrize("output", [Person, list[str], dict[str, float], re.compile(r"[a-z]+@[a-z]+\.org")], ids=str)
@pytest.mark.parametrize("reply", ["Sorry, I cannot.", '{"name": 5, "age": 1}'])
def test_a_model_that_has_lost_its_reply_soon_ends(reply, output):
    assert ScriptedModel([reply], strict=False).generate("Hi", output, max_tokens=500).finish_reason == "stop"


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_a_right_record_is_extracted_whole_and_sure(strict, separators):
    value, string = {"name": "Ada Byron", "city": "London"}, {"type": "string"}
    model = ScriptedModel([json.dumps(value, separators=separators)], strict=strict)
    record = model.extract("Ada Byron of London", {"properties": dict.fromkeys(value, string)}, verbatim=True)
    assert (record.value, record.confidence) == (value, pytest.approx({"/name": 1, "/city": 1}))


def test_guidance_changes_no_reply():
    assert ScriptedModel(["12"])("Hi", int, sampling=Sampling(cfg_scale=2, cfg_negative_prompt="Something else")) == 12


def test_a_call_takes_values_that_have_a_json_form():
    assert call("book", day=datetime.date(2026, 3, 4)).arguments == {"day": "2026-03-04"}


@pytest.mark.parametrize("replies", ["one text", None, {"a": "b"}, [7], [("a", "b")], [[]]])
def test_what_is_no_reply_is_refused(replies):
    with pytest.raises(OptionError, match=r"repl(y|ies) must be"):
        ScriptedModel(replies)("Hi")


def test_it_has_no_file():
    with pytest.raises(UnsupportedError, match="the scripted model has no file"):
        _ = ScriptedModel([]).path


def test_compiling_masks_and_agents_need_no_llama_cpp():
    program = """
import sys
sys.modules["llama_cpp"] = None
import structgen
from structgen.testing import ScriptedModel, call

grammar = structgen.Grammar.from_json_schema({"type": "boolean"})
matcher = structgen.Matcher(grammar, structgen.Vocabulary([bytes([n]) for n in range(256)], []))
def double(n: int) -> int:
    return 2 * n
result = structgen.Agent(ScriptedModel([call("double", n=4), "8"]), [double], int).run("Double 4.")
print("root" in grammar.to_gbnf(), bytes(matcher.completion()), result.calls[0].value, result.value)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("True b'true' 8 8\n", "")


def test_a_model_writes_a_grammars_keys_in_the_declared_order_unless_it_was_told_otherwise():
    swapped = '{"age": 36, "name": "Ada"}'
    assert ScriptedModel([swapped])("Who?", Grammar.from_type(Person, property_order="any")).age == 36
    with pytest.raises(InvalidOutputError, match="breaks the constraint"):
        ScriptedModel([swapped])("Who?", Grammar.from_type(Person))
