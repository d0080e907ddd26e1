import datetime
import pickle
import re
import subprocess
import sys
from typing import Literal

import pytest
from pydantic import BaseModel, PastDate

from structgen import Grammar
from structgen.errors import GrammarSyntaxError, InvalidOutputError, OptionError
from structgen.grammar import from_node, root_of
from structgen.outputs import compile_output


class Point(BaseModel):
    x: int


@pytest.mark.parametrize(
    ("grammar", "good", "bad"),
    [
        (Grammar.from_json_schema({"type": "array"}, whitespace="compact"), "[1,2]", "[1, 2]"),
        (Grammar.from_json_schema('{"const": 1}'), "1", "2"),
        (Grammar.from_type(Point), '{"x": 1}', "{}"),
        (Grammar.from_regex("a+", flags=re.IGNORECASE), "aA", "b"),
        (Grammar.from_gbnf('top ::= "a"', start="top"), "a", ""),
        (Grammar.from_lark('start: "a"+'), "aa", "ab"),
        (Grammar.builtin("json"), "[]", "["),
        (from_node(root_of(Grammar.from_gbnf('root ::= "(" root? ")"'))), "(())", "(()"),
    ],
)
def test_a_grammar_survives_pickling(grammar, good, bad):
    copy = pickle.loads(pickle.dumps(grammar))
    assert (copy.matches(good), copy.matches(bad)) == (True, False)
    assert copy.parse(good) == grammar.parse(good)


def test_changing_the_schema_afterwards_changes_nothing():
    schema = {"enum": ["a"]}
    grammar = Grammar.from_json_schema(schema)
    schema["enum"].append("b")
    grammar.schema["enum"].append("c")
    assert grammar.schema == {"enum": ["a"]}
    with pytest.raises(InvalidOutputError):
        grammar.parse('"b"')


@pytest.mark.parametrize(
    ("text", "place", "incomplete", "expected"),
    [
        ("é\nyx", (3, 2, 2), False, "'a' to 'e' or the end of the text"),
        ("é\n", (2, 2, 1), True, "'y'"),
        ("è", (0, 1, 1), False, "another character beyond ASCII"),
        ("\ud800", (0, 1, 1), False, "a character beyond ASCII"),
    ],
)
def test_check_gives_the_place_in_characters_and_what_was_expected(text, place, incomplete, expected):
    mismatch = Grammar.from_regex("é\ny[a-e]?").check(text)
    assert (mismatch.offset, mismatch.line, mismatch.column) == place
    assert (mismatch.incomplete, mismatch.expected) == (incomplete, expected)


def test_a_schema_that_is_not_json_gets_a_caret():
    with pytest.raises(GrammarSyntaxError, match="line 2, column 1"):
        Grammar.from_json_schema('{"type":\n}')


def test_a_regex_that_matches_nothing_raises():
    with pytest.raises(GrammarSyntaxError, match="line 1, column 1: no text"):
        Grammar.from_regex("(?=a)b")


@pytest.mark.parametrize("options", [{"whitespace": "tabs"}, {"max_digits": 0}, {"strict": "no"}, {"colour": 1}])
def test_a_bad_option_is_named(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        Grammar.from_json_schema({}, **options)


@pytest.mark.parametrize("make", [lambda: {"type": "null"}, lambda: Point, lambda: list[int], lambda: re.compile("a")])
def test_a_recent_output_is_compiled_once(make):
    assert compile_output(make()) is compile_output(make())


def test_outputs_that_only_look_equal_are_told_apart():
    assert compile_output({"const": 1}).matches("1")
    assert not compile_output({"const": True}).matches("1")
    assert compile_output(Literal["a", "b"]).schema != compile_output(Literal["b", "a"]).schema
    assert compile_output({}, whitespace="compact") is not compile_output({})


def test_a_type_that_depends_on_the_clock_is_compiled_anew():
    assert compile_output(PastDate) is not compile_output(PastDate)
    assert compile_output(PastDate).parse('"2001-02-03"') == datetime.date(2001, 2, 3)


def test_a_string_is_no_output():
    with pytest.raises(OptionError, match="ambiguous"):
        compile_output("[a-z]+")


def test_importing_and_compiling_load_no_llama_cpp():
    code = (
        "import structgen, sys; structgen.Grammar.from_type(list[int]).to_gbnf();"
        "print([name for name in ('llama_cpp', 'huggingface_hub', 'gguf') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
