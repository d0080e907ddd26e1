"""What GBNF means, and each of its faults, is pinned beside llama.cpp in tests/integration/conformance."""

import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen.constraints.kernel import Program
from structgen.constraints.syntax.gbnf import read_gbnf, write_gbnf
from structgen.errors import GrammarSyntaxError, OptionError

CLEAN = '# A list.\nroot ::= item ("," item)*\nitem ::= [a-z]+ | oops\n'
VARIANTS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(" ", "\t"),
    "no final newline": CLEAN.rstrip(),
}
FRAGMENTS = [
    "root ::=",
    "a ::=",
    "root",
    "a",
    '"x"',
    "[a-",
    "<[1",
    "{2",
    "\\x4",
    "\\",
    *' \n\r#"[]^()|*?{},.<>!é\0\ud800',
]


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_a_file_reads_alike_however_it_was_saved(text):
    assert Program(read_gbnf(text.replace("oops", '"0"'))).matches("ab,0")
    with pytest.raises(GrammarSyntaxError) as caught:
        read_gbnf(text)
    assert str(caught.value).splitlines() == [
        "line 3, column 19: the rule oops is not defined",
        "  item ::= [a-z]+ | oops",
        "                    ^",
    ]


def test_any_rule_can_be_the_start():
    program = Program(read_gbnf("pair ::= digit digit\ndigit ::= [0-9]", start="digit"))
    assert program.matches("7")
    assert not program.matches("77")


def test_a_second_definition_warns_at_its_place():
    with pytest.warns(SyntaxWarning, match="line 2, column 1: the rule root is defined again"):
        assert Program(read_gbnf('root ::= gone\nroot ::= "b"')).matches("b")


def test_only_the_first_warnings_are_given():
    with pytest.warns(SyntaxWarning) as caught:
        read_gbnf('root ::= "a"\n' * 50)
    assert len(caught) == 10


def test_the_start_must_be_a_name():
    with pytest.raises(OptionError, match="start must be"):
        read_gbnf('root ::= "a"', start=None)


def test_a_surrogate_pair_warns_that_it_matches_nothing():
    with pytest.warns(SyntaxWarning, match="line 1, column 16: .*surrogates"):
        assert not Program(read_gbnf(r'root ::= "a" | "\ud83d\ude00"')).matches("😀")


@pytest.mark.parametrize(
    ("gbnf", "text"),
    [
        ("root ::= " + "(" * 1000 + '"a"' + ")" * 1000, "a"),
        ("root ::= " + '("a" ' * 1000 + ")?" * 1000, "aaa"),
        ('root ::= "a"' + "?" * 1000, "a"),
        ("root ::= r0\n" + "".join(f'r{n} ::= "a" r{n + 1}\n' for n in range(5000)) + 'r5000 ::= ""', "a" * 5000),
    ],
    ids=["groups", "optional groups", "operators", "rules"],
)
def test_the_deepest_nesting_works(gbnf, text):
    assert Program(read_gbnf(gbnf)).matches(text)


@pytest.mark.parametrize(("start", "step"), [("", "("), ('"a"', "?"), ('"a"', "{1,2}")])
def test_deeper_nesting_is_refused_where_it_passes_the_limit(start, step):
    with pytest.raises(GrammarSyntaxError, match="at most 1,000 deep") as caught:
        read_gbnf("root ::= " + start + step * 100_000)
    assert caught.value.offset == len("root ::= " + start + step * 1000)


@pytest.mark.parametrize("grammar", [b'root ::= "a"', Path("a.gbnf"), None])
def test_a_grammar_must_be_text(grammar):
    with pytest.raises(OptionError, match="as a str"):
        read_gbnf(grammar)


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join))
def test_any_text_is_refused_as_bad_syntax_or_exports_stably(text):
    try:
        with warnings.catch_warnings(action="ignore"):
            written = write_gbnf(read_gbnf("root ::= " + text))
    except GrammarSyntaxError:
        return
    assert write_gbnf(read_gbnf(written)) == written
