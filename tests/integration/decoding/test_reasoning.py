import pytest

from structgen.errors import BudgetError

MAY_THINK = "{# </think> #}{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}"
OPENS = "<think>\n{# #}"
THOUGHT = "<think>\nab {12\n</think>\n\n[12]"


@pytest.mark.parametrize(
    ("template_tail", "think"), [(MAY_THINK, None), (MAY_THINK, True), (OPENS, None), (OPENS, True)]
)
def test_reasoning_is_free_and_returned_apart(script, template_tail, think):
    script.wants(THOUGHT)
    chunks = list(script.variant(template_tail=template_tail).stream("Hi", list[int], think=think, stop="{"))
    result = chunks[-1].result
    assert (result.reasoning, result.value, result.finish_reason) == ("ab {12", [12], "stop")
    assert "".join(chunk.reasoning for chunk in chunks) == "ab {12"
    assert "".join(chunk.text for chunk in chunks) == "[12]"
    assert result.usage.completion_tokens - result.usage.reasoning_tokens == 3
    assert script.seen.endswith(THOUGHT[:-1].encode())


def test_the_markers_may_be_control_tokens(script):
    script.wants("[THINK]ab[/THINK][12]")
    result = script.variant(template_tail="{# [THINK] #}").generate("Hi", list[int])
    assert (result.reasoning, result.value) == ("ab", [12])


@pytest.mark.parametrize("think", [None, False])
def test_an_answer_that_has_its_own_channel_is_led_there(script, think):
    script.wants("<|channel|>analysis<|message|>ab<|end|>")
    model = script.variant(template_tail="{# <|channel|>analysis<|message|> #}")
    assert model.generate("Hi", bool, think=think).reasoning == (None if think is False else "ab")
    assert b"<|channel|>final<|message|>" in script.seen


def test_a_model_that_may_think_need_not(script):
    script.wants("[12]")
    result = script.variant(template_tail=MAY_THINK).generate("Hi", list[int])
    assert (result.reasoning, result.value) == (None, [12])


@pytest.mark.parametrize("template_tail", [MAY_THINK, OPENS])
def test_thinking_can_be_switched_off_even_where_the_template_opens_it(script, template_tail):
    script.wants(THOUGHT, "[1]")
    result = script.variant(template_tail=template_tail).generate("Hi", list[int], think=False)
    assert (result.reasoning, result.value) == (None, [1])


@pytest.mark.parametrize(("wanted", "budget"), [("<think>\n" + "red" * 99, 2), ("<think>\nredred", 50)])
def test_reasoning_that_runs_on_or_breaks_off_is_closed_for_the_model(script, wanted, budget):
    script.wants(wanted, "<think>\nredred\n</think>\n\n[12]")
    result = script.variant(template_tail=OPENS).generate("Hi", list[int], max_reasoning_tokens=budget, max_tokens=3)
    assert (result.reasoning, result.value, result.finish_reason) == ("redred", [12], "stop")


def test_reasoning_leaves_the_answer_room_in_the_context(script):
    script.wants("<think>\n" + "red" * 999)
    model = script.variant(template_tail=OPENS, n_ctx=100)
    result = model.generate("Hi", tuple[bool, bool], describe=False)
    assert len(result.value) == 2
    assert result.reasoning.startswith("redred")
    with pytest.raises(BudgetError, match="no room to reason"):
        model.stream("z" * 66, tuple[bool, bool], describe=False)


def test_a_model_that_may_think_answers_at_once_where_there_is_no_room(script):
    script.wants(THOUGHT, "[12]")
    result = script.variant(template_tail=MAY_THINK, n_ctx=32).generate("Hi", list[int], describe=False)
    assert (result.reasoning, result.value) == (None, [12])


def test_a_model_with_no_block_can_be_asked_to_reason(script):
    thought = "Let me think step by step.\nab\nFinal answer:"
    script.wants(thought + " red", thought + "\n[12]")
    result = script.generate("Hi", list[int], think=True)
    assert (result.reasoning, result.value) == ("ab", [12])
    assert b"First reason step by step" in script.seen
