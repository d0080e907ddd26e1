import pickle
import re
import subprocess
import sys

import pytest
from pydantic import BaseModel

from structgen import Grammar
from structgen.constraints.grammar import from_node, pickle_compiled, root_of
from structgen.constraints.outputs import compile_output
from structgen.errors import GrammarSyntaxError, InvalidOutputError, OptionError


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


@pytest.mark.parametrize(
    "options",
    [
        {"whitespace": "tabs"},
        {"max_digits": 0},
        {"max_digits": 1001},
        {"strict": "no"},
        {"colour": 1},
        {"registry": {}},
        {"base_uri": 1},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        Grammar.from_json_schema({}, **options)


def test_a_grammar_has_no_constructor_of_its_own():
    with pytest.raises(OptionError, match="from_json_schema"):
        Grammar({"type": "null"})


def test_every_builtin_name_gives_a_grammar():
    assert {"json", "invoice"} <= set(Grammar.builtin_names())
    assert all(Grammar.builtin(name).to_gbnf() for name in Grammar.builtin_names())


def test_explain_covers_types_and_every_option():
    rows = Grammar.from_type(Point, whitespace="auto").explain()
    assert ("/properties/x/type", "masks") in [(row.pointer, row.status) for row in rows]
    assert Grammar.from_regex("a").explain() == []


@pytest.mark.parametrize("grammar", [compile_output(Point), compile_output({"items": {}, "uniqueItems": True})])
def test_a_compiled_pickle_loads_without_the_compiler(grammar, monkeypatch):
    data = pickle_compiled(grammar)
    monkeypatch.delattr("structgen.constraints.grammar.compile_schema")
    copy = pickle.loads(data)
    assert (copy.schema, copy.unenforced, copy.to_gbnf()) == (grammar.schema, grammar.unenforced, grammar.to_gbnf())
    assert copy.parse('{"x": 1}') == grammar.parse('{"x": 1}')


def test_nodes_too_deep_to_pickle_travel_as_their_source():
    grammar = Grammar.from_json_schema({"prefixItems": [{"const": 1}] * 3000, "items": False})
    assert pickle.loads(pickle_compiled(grammar)).matches("[1,1]")


def test_importing_and_compiling_load_no_llama_cpp():
    code = (
        "import structgen, sys; structgen.Grammar.from_type(list[int]).to_gbnf();"
        "print([name for name in ('llama_cpp', 'huggingface_hub', 'gguf') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
