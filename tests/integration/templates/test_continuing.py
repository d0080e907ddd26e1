"""A last message of the assistant that the model goes on with, under the templates that llama.cpp ships."""

from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator

from structgen import ToolCall
from structgen.errors import InvalidOutputError, OptionError, PromptError
from structgen.testing import ScriptedModel

ASK = {"role": "user", "content": "When is the tide?"}
QWEN, OSS = "Qwen-Qwen3-0.6B", "openai-gpt-oss-120b"


def tide(port: str) -> str:
    """Gives the time of the tide."""


def continued(final, *arguments, reply, template=None, strict=True, **options):
    model = ScriptedModel([reply], chat_template=template, strict=strict)
    chunks = list(
        model.stream([ASK, {"role": "assistant"} | final], *arguments, continue_final_message=True, **options)
    )
    assert "".join(chunk.text for chunk in chunks) == chunks[-1].result.text
    return chunks[-1].result, model.prompts[0]


def test_in_python_a_last_message_is_finished_unless_the_option_is_given():
    model = ScriptedModel(["Yes."])
    model([ASK, {"role": "assistant", "content": "At"}])
    assert model.prompts[0].endswith("At<|im_end|>\n<|im_start|>assistant\n")


@pytest.mark.parametrize(
    ("name", "final", "end"),
    [
        (QWEN, {"content": "At"}, "assistant\n<think>\n\n</think>\n\nAt"),
        (QWEN, {"content": "At", "reasoning_content": "Hm."}, "assistant\n<think>\nHm.\n</think>\n\nAt"),
        (QWEN, {"content": "<think>Hm.</think>At"}, "assistant\n<think>\nHm.\n</think>\n\nAt"),
        (QWEN, {"reasoning_content": "The moon"}, "assistant\n<think>\nThe moon"),
        (QWEN, {"content": "<think>"}, "assistant\n<think>\n"),
        (QWEN, {"content": ""}, "tide?<|im_end|>\n<|im_start|>assistant\n"),
        (OSS, {"content": "At"}, "<|start|>assistant<|channel|>final<|message|>At"),
        ("meta-llama-Llama-3.1-8B-Instruct", {"content": "At "}, "assistant<|end_header_id|>\n\nAt "),
    ],
)
def test_the_prompt_ends_where_the_message_does(templates, name, final, end):
    result, prompt = continued(final, reply="noon.", template=templates[name])
    assert (prompt[-len(end) :], result.text) == (end, "noon.")


def test_a_thought_goes_on_before_the_answer(templates):
    reply = "<think>\nis full.\n</think>\n\n12"
    result, _ = continued({"reasoning_content": "The moon "}, int, reply=reply, template=templates[QWEN])
    assert (result.reasoning, result.value) == ("is full.", 12)


@pytest.mark.parametrize("name", [QWEN, OSS])
def test_an_answer_goes_on_beside_tools(templates, name):
    assert continued({"content": "At"}, reply=" noon.", template=templates[name], tools=[tide])[0].text == " noon."


def test_a_call_may_follow_the_message(templates):
    call = ToolCall("", "tide", {"port": "Cork"})
    result, prompt = continued({"content": "I will look."}, reply=call, template=templates[QWEN], tools=[tide])
    assert (prompt[-12:], result.tool_calls[0].arguments) == ("I will look.", call.arguments)


@pytest.mark.parametrize(
    ("output", "begun", "added", "value"),
    [(list[int], "[1, 2", "3]", [1, 23]), (Literal["low", "high"], '"h', 'igh"', "high"), (list[int], "[1]", "", [1])],
)
def test_a_value_is_of_the_whole_message_and_only_the_rest_is_counted(output, begun, added, value):
    result, _ = continued({"content": begun}, output, reply=added, max_tokens=max(len(added), 1))
    assert (result.text, result.value, result.finish_reason) == (added, value, "stop")
    assert result.usage.completion_tokens <= len(added)


def test_validation_cannot_take_back_the_users_part():
    def even(number):
        assert number % 2 == 0
        return number

    for output in list[Annotated[int, AfterValidator(even)]], set[int]:
        with pytest.raises((InvalidOutputError, PromptError)):
            continued({"content": "[1, 1, 2"}, output, reply="]", strict=False)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"chat_template_kwargs": {"messages": []}}, "cannot set messages"),
        ({"chat_template_kwargs": {"bos_token": "a"}}, "cannot set bos_token"),
        ({"chat_template_kwargs": {"a": {"<|im_end|>"}}}, "only JSON"),
        ({"chat_template_kwargs": {"a": "\ud800"}}, "only JSON"),
        ({"chat_template_kwargs": {"enable_thinking": "no"}}, "boolean"),
        ({"chat_template_kwargs": {"a": 1}, "raw": True}, "needs the chat template"),
        ({"continue_final_message": True, "raw": True}, "needs the chat template"),
    ],
)
def test_an_option_that_would_spoil_the_prompt_is_refused(options, words):
    with pytest.raises(OptionError, match=words):
        ScriptedModel(["a"])("Hi", **options)
