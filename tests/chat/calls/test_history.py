import re

import pytest

from structgen.chat.calls.history import exchanges
from structgen.chat.messages import as_messages
from structgen.errors import PromptError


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
        ([calling("a", arguments="{")], r"messages\[0\].tool_calls\[0\] are not JSON"),
        ([calling("a", arguments={"n": {1}})], "are not JSON"),
        ([calling("a", arguments="[1]")], "must be a JSON object"),
        ([calling("a", arguments='{"a":' * 101 + "1" + "}" * 101)], "100 levels deep"),
        ([calling(["a"])], r"the id in messages\[0\].tool_calls\[0\] must be a string"),
        ([calling("a") | {"tool_calls": ["f"]}], "needs a name"),
        ([calling("a") | {"tool_calls": "f"}], "must be a list"),
        ([calling("a") | {"role": "user", "content": ""}], "message of the assistant"),
    ],
)
def test_a_faulty_history_names_the_message(messages, reason):
    with pytest.raises(PromptError, match=reason):
        exchanges(as_messages(messages))
