import json
import re

import pytest

from structgen.chat.calls.history import exchanges
from structgen.chat.messages import as_messages
from structgen.errors import PromptError

DEEP = '{"a":' * 101 + "1" + "}" * 101


def calling(*ids, arguments='{"n": 1}'):
    calls = [{"id": one, "type": "function", "function": {"name": "f", "arguments": arguments}} for one in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(call_id, content="ok"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def test_results_find_their_calls_by_id_or_else_in_order():
    [exchange] = exchanges(as_messages([calling("a", "b", "c"), result("b", "B"), result(None, "A"), result("", "C")]))
    assert exchange.results == {0: "A", 1: "B", 2: "C"}
    assert [call.arguments for call in exchange.calls] == [{"n": 1}] * 3


def test_a_missing_result_does_not_shift_the_next():
    [exchange] = exchanges(as_messages([calling("a", "b", "c"), result("b", "B")]))
    assert exchange.results == {0: "No result.", 1: "B"}


@pytest.mark.parametrize("text", ['{"n": ', "[1]", "null", "n=1", DEEP, "[" * 9999], ids=lambda text: text[:9])
def test_arguments_that_are_no_object_are_shown_as_they_were_written(text):
    [exchange] = exchanges(as_messages([calling("a", arguments=text)]))
    assert exchange.calls[0].arguments == {"raw_arguments": text}


def test_what_the_assistant_says_before_a_result_joins_the_turn_of_its_call():
    wait, done = ({"role": "assistant", "content": text} for text in ("Wait.", "Done."))
    messages = [calling("a", "b"), result("a", "A"), wait, calling("c"), result("c", "C"), result("b", "B"), done]
    exchange, last = exchanges(as_messages(messages))
    assert (exchange.message["content"], exchange.results, last) == ("Wait.", {0: "A", 1: "B", 2: "C"}, done)


def test_a_call_that_is_never_answered_keeps_a_turn_of_its_own():
    first, second = exchanges(as_messages([calling("a"), calling("a"), result("a")]))
    assert (first.results, second.results) == ({}, {0: "ok"})


def test_ids_depend_only_on_a_calls_place():
    def ids(*messages):
        return [call.id for exchange in exchanges(as_messages(messages)) for call in exchange.calls]

    three = ids(calling("a", "b"), calling("a"))
    assert len(set(three)) == 3
    assert all(re.fullmatch("[0-9a-z]{9}", one) for one in three)
    assert ids(calling("x", "y")) == three[:2]


@pytest.mark.parametrize("empty", [None, []])
def test_an_empty_list_of_calls_is_dropped(empty):
    message = {"role": "assistant", "content": "Hi"}
    assert exchanges([message | {"tool_calls": empty}]) == [message]


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([result("a")], r"messages\[0\] is a tool's result, but does not follow"),
        ([calling("a"), result("b")], r"messages\[1\] answers the call 'b'"),
        ([calling("a"), result("a"), result("a")], r"messages\[2\] .* has a result already"),
        ([calling("a"), {"role": "user", "content": "Hi"}, result("a")], r"messages\[2\] is a tool's result"),
        ([calling("a", arguments={"n": {1}})], r"messages\[0\].tool_calls\[0\] are not JSON"),
        ([calling("a", arguments=[1])], "must be a JSON object"),
        ([calling("a", arguments=json.loads(DEEP))], "100 levels deep"),
        ([calling(["a"])], r"the id in messages\[0\].tool_calls\[0\] must be a string"),
        ([calling("a") | {"tool_calls": ["f"]}], "needs a name"),
        ([calling("a") | {"tool_calls": "f"}], "must be a list"),
        ([calling("a") | {"role": "user", "content": ""}], "message of the assistant"),
    ],
)
def test_a_faulty_history_names_the_message(messages, reason):
    with pytest.raises(PromptError, match=reason):
        exchanges(as_messages(messages))
