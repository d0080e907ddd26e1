import pytest

from structgen.chat.calls import ToolChoice
from structgen.errors import OptionError
from structgen.tools import Tool

TOOLS = [Tool("add"), Tool("none"), Tool("sub")]
SUB = {"type": "function", "function": {"name": "sub"}}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("auto", ToolChoice(("add", "none", "sub"))),
        ("none", ToolChoice()),
        ("required", ToolChoice(("add", "none", "sub"), is_required=True)),
        ("sub", ToolChoice(("sub",), is_required=True, is_single=True)),
        (SUB, ToolChoice(("sub",), is_required=True, is_single=True)),
        ({"type": "function", "name": "none"}, ToolChoice(("none",), is_required=True, is_single=True)),
        ({"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [SUB]}}, ToolChoice(("sub",))),
        ({"type": "allowed_tools", "mode": "required", "tools": [SUB, "add"]}, ToolChoice(("add", "sub"), True)),
    ],
)
def test_each_way_to_choose(value, expected):
    assert ToolChoice.of(value, TOOLS) == expected


@pytest.mark.parametrize(
    ("value", "tools", "reason"),
    [
        ("mul", TOOLS, "'mul', which is not among the tools: add, none, sub"),
        (SUB, [], "there are none"),
        ("required", [], "there are no tools"),
        (["add"], TOOLS, "must be"),
        ({"function": {"name": 1}}, TOOLS, "must be"),
        ({"type": "allowed_tools", "mode": "auto", "tools": []}, TOOLS, "needs a list"),
    ],
)
def test_an_unknown_choice_is_refused(value, tools, reason):
    with pytest.raises(OptionError, match=reason):
        ToolChoice.of(value, tools)
