"""Requests with tools, on a tiny model that is made to want what each test needs."""

import asyncio
import json
import re
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel

from structgen import Sampling
from structgen.chat.calls import FORMATS, ToolFormat
from structgen.constraints.schema.validation import SchemaValidator
from structgen.errors import (
    BudgetError,
    IncompleteOutputError,
    OptionError,
    RefusedOutputError,
    SchemaError,
)
from structgen.model import backend_of
from structgen.tools import Tool, ToolCall

PAINT = Tool("paint", "Paints.", {"properties": {"with": {"type": "string"}}, "required": ["with"]})
REST = Tool("rest")
TAG = Tool("tag", "", {"properties": {"é": {"type": "array", "items": {"type": "string"}, "uniqueItems": True}}})
TOOLS = [PAINT, REST]
RED, BLUE = ("paint", {"with": "red"}), ("paint", {"with": "dark blue é"})
notations = pytest.mark.parametrize("name", ["generic", "qwen-xml", "gemma"])


def write(*calls, name="generic"):
    return FORMATS[name].write([ToolCall("", *call) for call in calls])


def calls_of(result):
    return [(call.name, call.arguments) for call in result.tool_calls]


def streamed(model, *given, **options):
    """The chunks of a stream, once they are known to add up to its result."""
    chunks = list(model.stream(*given, **options))
    result, calls = chunks[-1].result, []
    for delta in (delta for chunk in chunks for delta in chunk.tool_calls):
        assert (delta.name is not None) == (delta.index == len(calls))
        if delta.name:
            calls.append({"id": delta.id, "type": "function", "function": {"name": delta.name, "arguments": ""}})
        assert delta.id == calls[delta.index]["id"]
        calls[delta.index]["function"]["arguments"] += delta.arguments
    assert calls == result.message.get("tool_calls", [])
    assert "".join(chunk.text for chunk in chunks) == result.text
    assert tuple(entry for chunk in chunks for entry in chunk.logprobs) == (result.logprobs or ())
    return chunks


@notations
def test_text_is_free_until_a_call_opens(script, name):
    script.wants("ab <ba>\n" + write(RED, BLUE, ("rest", {}), name=name))
    result = script.generate("Hi", tools=TOOLS, tool_format=name)
    assert (result.text, result.finish_reason) == ("ab <ba>", "tool_calls")
    assert calls_of(result) == [RED, BLUE, ("rest", {})]
    assert len({call.id for call in result.tool_calls}) == 3
    chunks = streamed(script, "Hi", tools=TOOLS, tool_format=name, logprobs=0, check_calls=False)
    assert calls_of(chunks[-1].result) == calls_of(result)
    assert b"".join(entry.piece for entry in chunks[-1].result.logprobs) == b"ab <ba>"
    assert sum(delta.index == 1 for chunk in chunks for delta in chunk.tool_calls) > 3


def test_an_answer_without_calls_is_left_as_it_is(script):
    script.wants(" ab <c \n")
    result = streamed(script, "Hi", tools=TOOLS)[-1].result
    assert (result.value, result.finish_reason, result.tool_calls) == (" ab <c \n", "stop", ())
    assert result.message == {"role": "assistant", "content": " ab <c \n"}


def test_a_model_that_wants_a_malformed_call_writes_a_valid_one(script):
    script.wants(
        write(("print", {"with": "red"})), write(("paint", {"colour": "red"})), write(("paint", {})), write(RED)
    )
    assert calls_of(script.generate("Hi", tools=TOOLS)) == [RED]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"tool_choice": "required"}, [RED, BLUE]),
        ({"tool_choice": "required", "parallel_tool_calls": False}, [RED]),
        ({"tool_choice": "paint"}, [RED]),
        ({"tool_choice": {"type": "function", "function": {"name": "rest"}}}, [("rest", {})]),
    ],
)
def test_a_choice_overrules_the_model(script, options, expected):
    script.wants("abc", write(RED, BLUE), write(RED), write(("rest", {})))
    assert calls_of(script.generate("Hi", tools=TOOLS, **options)) == expected


def test_with_none_the_tools_are_shown_but_not_called(script):
    script.wants(write(RED))
    script.generate("Hi", tools=TOOLS)
    result = script.generate("Hi", tools=TOOLS, tool_choice="none", max_tokens=30)
    assert not result.tool_calls
    assert FORMATS["generic"].opener not in result.text
    assert result.usage.cached_tokens == result.usage.prompt_tokens - 1


def test_an_output_type_constrains_the_answer_beside_calls(script):
    script.wants("abc", write(RED))
    result = script.generate("Hi", list[int], tools=TOOLS)
    assert (result.value, calls_of(result)) == (None, [RED])
    script.wants("abc", "[12]", write(RED))
    chunks = streamed(script, "Hi", list[int], tools=TOOLS)
    assert (chunks[-1].result.value, chunks[-1].result.finish_reason, chunks[-1].partial) == ([12], "stop", [12])


@notations
def test_the_token_limit_closes_a_call_and_flags_it(script, name):
    script.wants(write(BLUE, RED, name=name))
    options = {"tools": [PAINT], "tool_format": name, "tool_choice": "required"}
    whole = script.generate("Hi", **options).usage.completion_tokens
    seen = set()
    for limit in range(whole, 0, -5)[::-1]:
        try:
            result = streamed(script, "Hi", max_tokens=limit, **options)[-1].result
        except BudgetError:
            assert not seen
            continue
        assert result.finish_reason == "length"
        assert result.usage.completion_tokens <= limit
        values = [arguments["with"] for _, arguments in calls_of(result)]
        assert all(map(str.startswith, ["dark blue é", "red"], values))
        seen.add(tuple(values))
    assert {len(values) for values in seen} == {1, 2}
    assert any(values[0] != "dark blue é" for values in seen)


@pytest.mark.parametrize("name", ["generic", "hermes"])
def test_a_call_that_has_no_room_leaves_no_stump_in_the_text(script, name):
    script.wants("ab" + write(RED, name=name))
    result = streamed(script, "Hi", tools=[PAINT], tool_format=name, max_tokens=14)[-1].result
    assert (result.text, result.finish_reason, result.tool_calls) == ("ab", "length", ())


@pytest.mark.parametrize("output", [None, {"properties": {"with": {"type": "string"}}}], ids=["call", "answer"])
def test_a_validation_that_runs_out_of_time_is_not_tried_again(script, monkeypatch, output):
    class Slow:
        def iter_errors(self, value):
            raise TimeoutError("a pattern backtracks for too long")

    monkeypatch.setattr(SchemaValidator, "_validator", property(lambda _: Slow()))
    script.wants(json.dumps(RED[1]) if output else write(RED))
    with pytest.raises(RefusedOutputError, match="backtracks") as raised:
        script.generate("Hi", output, tools=None if output else TOOLS)
    assert len(raised.value.attempts) == 1


def test_a_stop_string_ends_the_text_but_never_a_call(script):
    script.wants("ab\n" + write(RED, BLUE))
    assert calls_of(streamed(script, "Hi", tools=TOOLS, stop=["red", "\n", "abc"])[-1].result) == [RED, BLUE]
    script.wants("ab END ba" + write(RED))
    result = streamed(script, "Hi", tools=TOOLS, stop="END")[-1].result
    assert (result.text, result.stop_text, result.finish_reason, result.tool_calls) == ("ab ", "END", "stop", ())


@pytest.mark.parametrize("written", ['"with": "', "<calls>\npai"])
def test_a_criterion_that_cuts_a_call_gives_no_call(script, written):
    script.wants(write(RED))

    def cut(ids, logits):
        return backend_of(script).tokenizer.decode(ids[-12:]).endswith(written.encode())

    with pytest.raises(IncompleteOutputError, match="stopping criterion"):
        script.generate("Hi", tools=TOOLS, stopping_criteria=[cut])


@notations
def test_arguments_that_masks_cannot_check_are_rewound(script, name):
    repeated, mended = (("tag", {"é": items}) for items in (["red", "red", "blue"], ["red", "blue"]))
    script.wants(*("é\n" + write(RED, call, BLUE, name=name) for call in (repeated, mended)))
    result = streamed(script, "Hi", tools=[PAINT, TAG], tool_format=name)[-1].result
    assert (result.text, calls_of(result)) == ("é", [RED, mended, BLUE])
    assert [attempt.path for attempt in result.attempts] == [("é",)]
    if name == "generic":  # Its arguments are JSON, whose items masks can keep apart.
        script.wants("é\n" + write(repeated, name=name))
        (_, arguments), *_ = calls_of(script.generate("Hi", tools=[TAG], tool_format=name, rewinds=0, max_tokens=60))
        assert arguments["é"][0] == "red" != arguments["é"][1]
        return
    with pytest.raises(RefusedOutputError, match="in a call of tag"):
        script.generate("Hi", tools=[PAINT, TAG], tool_format=name, rewinds=0)


def not_red(colour):
    if colour == "red":
        raise ValueError("not red")
    return colour


class Scheme(BaseModel):
    colour: Annotated[str, AfterValidator(not_red)]


@pytest.mark.parametrize(
    ("output", "answers", "value"),
    [(Scheme, [{"colour": "red"}, {"colour": "blue"}], Scheme(colour="blue")), (set[str], [["a", "a"], ["a"]], {"a"})],
)
def test_a_typed_answer_is_rewound_inside_its_markers(script, output, answers, value):
    script.wants(*(f"<|START_RESPONSE|>{json.dumps(answer)}<|END_RESPONSE|>" for answer in answers))
    result = streamed(script, "Hi", output, tools=TOOLS, tool_format="command-r7b")[-1].result
    assert (result.value, result.text, len(result.attempts)) == (value, json.dumps(answers[1]), 1)


def test_a_marker_that_is_a_control_token_is_written_as_one(script):
    form = ToolFormat("thinking", opener="[THINK]", call="$name$arguments[/THINK]")
    script.wants('ab[THINK]paint{"with": "red"}[/THINK]')
    result = script.generate("Hi", tools=TOOLS, tool_format=form)
    assert (result.text, calls_of(result)) == ("ab", [RED])
    assert backend_of(script).tokenizer.special["[THINK]"] in script.tokens[result.usage.prompt_tokens :]


def test_a_model_may_reason_before_it_calls(script):
    script.wants("<think>\nab\n</think>\n\n" + write(RED))
    result = script.variant(template_tail="{# </think> #}").generate("Hi", tools=TOOLS)
    assert (result.reasoning, result.text, calls_of(result)) == ("ab", "", [RED])
    assert result.message["reasoning_content"] == "ab"


def test_the_next_step_reads_only_the_results(script):
    script.wants("ab\n" + write(RED, BLUE))
    messages = [{"role": "user", "content": "Hi"}]
    first = script.generate(messages, tools=TOOLS)
    messages += [first.message, *({"role": "tool", "tool_call_id": c.id, "content": "ok"} for c in first.tool_calls)]
    script.wants("END")
    second = script.generate(messages, tools=TOOLS)
    assert second.text == "END"
    assert second.usage.cached_tokens >= first.usage.prompt_tokens + 3


@pytest.mark.parametrize("name", FORMATS)
def test_a_random_model_makes_only_valid_calls(tiny, name):
    options = {"tool_format": name, "tool_choice": "required", "max_tokens": 220, "raw": True}
    for seed in range(3):
        result = streamed(tiny, "a", tools=TOOLS, sampling=Sampling(temperature=1, seed=seed), **options)[-1].result
        assert result.tool_calls
        for tool, arguments in calls_of(result):
            assert {key: type(value) for key, value in arguments.items()} == {"paint": {"with": str}, "rest": {}}[tool]


def test_every_kind_of_call_takes_tools(script):
    def paint(colour: str):
        """Paints."""

    script.wants(write(("paint", {"colour": "red"})))
    results = [*script.batch(["a", "b"], tools=iter([paint])), asyncio.run(script.agenerate("c", tools=[paint]))]
    assert [calls_of(result) for result in results] == [[("paint", {"colour": "red"})]] * 3


@pytest.mark.parametrize(
    ("options", "error", "reason"),
    [
        ({"tools": [PAINT, PAINT]}, OptionError, "2 tools are named paint"),
        ({"tools": TOOLS, "tool_choice": "print"}, OptionError, "not among the tools: paint, rest"),
        ({"tool_choice": "required"}, OptionError, "there are no tools"),
        ({"tools": TOOLS, "tool_format": "qwen"}, OptionError, "one of hermes, qwen-xml"),
        ({"tools": TOOLS, "parallel_tool_calls": "no"}, OptionError, "must be of type bool"),
        ({"tools": [re.escape]}, OptionError, "has no annotation"),
        ({"tools": [Tool("odd", "", {"required": ["a"], "maxProperties": 0})]}, SchemaError, "the tool odd"),
        ({"tools": TOOLS, "tool_choice": "paint", "max_tokens": 5}, BudgetError, "shortest valid output"),
    ],
)
def test_a_bad_request_raises_before_generation(script, options, error, reason):
    with pytest.raises(error, match=reason):
        script.stream("Hi", **options)
    assert not script.feeds
