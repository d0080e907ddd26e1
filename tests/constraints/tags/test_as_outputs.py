"""Tags, and other grammars of free text, as a model's output."""

import re

import pytest

from structgen import Grammar
from structgen.errors import IncompleteOutputError, OptionError
from structgen.testing import ScriptedModel

TAG = {"structures": [{"begin": "<a>", "schema": {"type": "integer"}, "end": "</a>"}], "triggers": ["<a"]}
BAD_CALL = '<calls>\npaint {"colour": "x"}\n</calls>'


def paint(colour: int):
    return colour


def test_a_dict_that_is_a_tag_is_not_taken_for_a_schema():
    with pytest.raises(OptionError, match="from_structural_tag"):
        ScriptedModel(["1"]).generate("Go.", TAG)


def test_a_regex_beside_tools_lets_no_call_past_its_mask():
    result = ScriptedModel([BAD_CALL], strict=False).generate(
        "Go.", re.compile(r"[\s\S]*"), tools=[paint], max_tokens=60
    )
    assert {type(call.arguments["colour"]) for call in result.tool_calls} == {int}


@pytest.mark.parametrize(
    "grammar", [Grammar.from_structural_tag(TAG), Grammar.from_gbnf('root ::= [^(]* | "(" root ")"')]
)
def test_another_grammar_that_could_spell_a_call_is_refused_beside_tools(grammar):
    with pytest.raises(OptionError, match="can begin like a call"):
        ScriptedModel([BAD_CALL]).generate("Go.", grammar, tools=[paint])
    assert ScriptedModel(["Hi"]).generate("Go.", grammar, tools=[paint], tool_choice="none").value == "Hi"


def test_a_stop_inside_a_grammar_that_names_tokens_leaves_it_incomplete():
    grammar = Grammar.from_gbnf('root ::= [a-z]+ "." [a-z]+ <|im_start|>?')
    with pytest.raises(IncompleteOutputError):
        ScriptedModel(["ab.cd"]).generate("Go.", grammar, stop=".")
