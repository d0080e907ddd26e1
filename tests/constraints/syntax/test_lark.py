import re
from importlib.resources import files
from itertools import product

import lark
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from structgen.constraints.ir import walk
from structgen.constraints.kernel import Program
from structgen.constraints.syntax.lark import read_lark
from structgen.errors import GrammarSyntaxError, OptionError


def texts(letters, longest):
    return ["".join(each) for size in range(longest + 1) for each in product(letters, repeat=size)]


def parses(parser, text):
    try:
        parser.parse(text)
    except lark.UnexpectedInput:
        return False
    return True


def expressions(atoms):
    return st.recursive(
        st.sampled_from(atoms),
        lambda inner: st.one_of(
            st.builds("{} {}".format, inner, inner),
            st.builds("({} | {})".format, inner, inner),
            st.builds("({}){}".format, inner, st.sampled_from(["*", "+", "?", "~2", "~0..2"])),
            st.builds("[{}]".format, inner),
        ),
        max_leaves=4,
    )


BODIES = expressions(['"a"', '"b"', '"ab"', "/a+/", '"a".."b"', "A", "start", "other", 'pair{"a"}', "pair{other}"])
GRAMMARS = st.builds(
    'start: {}\n  | {}\nother: {}\npair{{x}}: x "b" x\nA: {}\n{}'.format,
    BODIES,
    BODIES,
    BODIES,
    st.sampled_from(['"b"+', '"a" "b"?', '"b" ("a" | "b")~1..2', '"a" /.*?/ "b"', "/(?!aa)[ab]+/"]),
    st.sampled_from(["", '%ignore " "']),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=120)
@given(GRAMMARS)
def test_random_grammars_agree_with_earley(grammar):
    try:
        earley = lark.Lark(grammar, lexer="dynamic_complete", ambiguity="forest", maybe_placeholders=False)
    except lark.GrammarError:  # Lark refuses optional parts that expand to the same alternative.
        assume(False)
    try:
        matches = Program(read_lark(grammar)).matches
    except GrammarSyntaxError as error:
        if "matches nothing" not in error.reason:
            raise
        matches = set().__contains__
    assert [text for text in texts("ab", 4) + texts("ab ", 3) if matches(text) != parses(earley, text)] == []


@pytest.mark.parametrize(
    ("name", "letters"),
    [("common.ESCAPED_STRING", '"\\a\n'), ("common.C_COMMENT", "/*\n"), ("python.STRING", "\"'\\r")],
)
def test_a_lazy_terminal_ends_where_larks_lexer_ends_it(name, letters):
    grammar = f"%import {name} -> IT\nstart: IT"
    [terminal] = lark.Lark(grammar, parser="lalr").terminals
    pattern, program = re.compile(terminal.pattern.to_regexp()), Program(read_lark(grammar))
    candidates = texts(letters, 6)
    expected = [text for text in candidates if (found := pattern.match(text)) and found[0] == text]
    assert expected
    assert list(filter(program.matches, candidates)) == expected


@pytest.mark.parametrize(
    ("grammar", "accepted", "rejected"),
    [
        ('start: start "+" N | N\nN: "0".."9"+', ["1+23+4"], ["1+", ""]),
        (r'start: "\"\\\n\x41\u00e9\d"', ['"\\\nAé\\d'], []),
        ('start: "select"i /a.b/is /c d/x', ["SeLeCtA\nBcd"], ["selecta.bc d"]),
        (r"start: /a\/b/", ["a/b"], []),
        ('start: "a"~2..3 ["b"]', ["aa", "aaab"], ["a", "aaaa"]),
        ('?start.2: x -> one\n // note\n\n | "b" # note\n!x: "a" \\\n "a"', ["aa", "b"], ["a"]),
        ('\ufeffstart:\t"a"\r\n\t| "b"\r\n', ["a", "b"], ["ab"]),
        ('start: "a" |', ["a", ""], ["aa"]),
        ("%import common (INT, WS)\n%ignore WS\nstart: INT INT", [" 1 2\n", "12"], ["1", "1 2 3"]),
        ('%import common.SH_COMMENT\n%ignore SH_COMMENT\n%ignore "\\n"\nstart: "a"+', ["a#x\na"], ["#x"]),
        ("start: N\n%import common.SIGNED_NUMBER -> N", ["-1.5e3"], ["1e"]),
        ('%import common.INT\nDIGIT: "x"\nstart: INT DIGIT', ["12x"], ["xx"]),
        ('%import common.INT\n%extend INT: "x"\nstart: INT', ["12", "x"], ["1x"]),
        ('start: a\na: "a"\n%override a: "b"\n%extend a: "c"', ["b", "c"], ["a"]),
        ('%import python (testlist_tuple, test)\n%override test: "x"\nstart: testlist_tuple', ["x,x"], ["y,y"]),
        ('start: list{"a", ","}\nlist{x, sep}: x | x sep list{x, sep}', ["a,a,a"], ["a,"]),
        ('start: apply{twice}\napply{f}: f{"a"}\ntwice{x}: x x', ["aa"], ["a"]),
        ('start: loop{"a"}\nloop{x}: x | x loop{"b"}', ["abb"], ["aa"]),
        ("%import common.ESCAPED_STRING\nstart: ESCAPED_STRING", [r'"a\"b"', r'"\\"'], ['"a"b"', r'"\"', '"\n"']),
        ('start: T\nT: "a" | "ab" | /<.*?>/', ["a", "ab", "<a>"], ["<a>>"]),
        ('start: T\nT: /a|b/ "c"', ["ac", "bc"], ["a"]),
        ('start: T\nT: /(?!if$)/ "a".."z"+', ["iff"], ["if"]),
        ('%declare UNUSED\nstart: "a"', ["a"], [""]),
    ],
)
def test_a_grammar_accepts_and_rejects(grammar, accepted, rejected):
    program = Program(read_lark(grammar))
    assert list(filter(program.matches, accepted + rejected)) == accepted


def test_another_rule_can_be_the_start():
    assert Program(read_lark('start: item+\nitem: "a"', start="item")).scan(b"aa").offset == 1


def test_larks_own_grammar_matches_its_bundled_grammars():
    own, common = (files("lark").joinpath(f"grammars/{name}.lark").read_text("utf-8") for name in ("lark", "common"))
    assert Program(read_lark(own)).matches(common)


def test_counts_stay_counts():
    assert len(list(walk(read_lark('start: ("a" | A)~1000000000\nA: "b"~5..1000000000')))) < 10


@pytest.mark.parametrize(("start", "name"), [("r0", "r"), ("T0", "T")])
def test_long_chains_need_no_recursion(start, name):
    links = "".join(f'{name}{index}: "a" {name}{index + 1}\n' for index in range(1500))
    assert Program(read_lark(f'start: {start}\n{links}{name}1500: "b"')).matches("a" * 1500 + "b")


@pytest.mark.parametrize(
    ("grammar", "line", "column", "reason"),
    [
        ("", 1, 1, "no rule named start"),
        ('strat: "a"', 1, 1, "Did you mean strat"),
        ('start: "a"\nunused: itme\nitem: "b"', 2, 9, "rule itme is not defined. Did you mean item"),
        ("start: WORD", 1, 8, "terminal WORD is not defined"),
        ('x: "a"\nstart: x start', 2, 1, "matches nothing"),
        ('start: /a(?=b)/ "b"', 1, 8, "matches nothing"),
        ('start: "a"\nstart: "b"', 2, 1, "defined twice"),
        ('start "a"', 1, 7, "colon"),
        ('start: ("a"\n', 1, 8, "not closed"),
        ('start: "a")', 1, 11, "unexpected"),
        ('start: "a', 1, 8, "never closed"),
        ("start: 'a'", 1, 8, "double quotes"),
        ("start: /a\nx: /", 1, 8, "not closed"),
        ("start: /a/l", 1, 8, "bytes"),
        ("\nstart: /(a)\\1/", 2, 12, "backreferences"),
        (r'start: "a\x4"', 1, 10, "escape"),
        (r'start: "\ud800"', 1, 9, "escape"),
        ('start: "z".."a"', 1, 8, "range"),
        ('start: "a"~3..2', 1, 12, "reversed"),
        ('start: "a"~-1', 1, 12, "count"),
        ('start: A\nA: "a" A', 2, 8, "uses itself"),
        ("start: A\nA: start", 2, 4, "cannot use the rule"),
        ('start: A\nA: "a" -> x', 2, 11, "alias"),
        ("%declare A\nstart: A", 2, 8, "only declared"),
        ("%import common.NUMBR", 1, 16, "Did you mean NUMBER"),
        ("%import common.INT -> int", 1, 23, "same case"),
        ("start: suite\n%import python.suite", 2, 9, "in Lark's python grammar, _"),
        ('start: "a"~0..4294967295', 1, 15, "count"),
        ("%import common", 1, 1, "a grammar and a name"),
        ('%extend start: "a"', 1, 9, "not defined"),
        ("start: f\nf{x}: x", 1, 8, "used as f{x}"),
        ('start: f{"a"}\nf: "a"', 1, 8, "not a template"),
        ('start: f{"a"}\nf{x}: x | f{f{x}}', 2, 11, "expand to more"),
        pytest.param("start: " + "(" * 100_000, 1, 1008, "nested", id="deep"),
        pytest.param("start: " + "f{" * 100_000, 1, 2009, "nested", id="deep templates"),
    ],
)
def test_a_fault_is_reported_at_its_place(grammar, line, column, reason):
    with pytest.raises(GrammarSyntaxError, match=re.escape(reason)) as caught:
        read_lark(grammar)
    assert (caught.value.line, caught.value.column) == (line, column)


def test_the_automata_of_a_grammar_share_a_budget_that_grows_with_it(monkeypatch):
    monkeypatch.setattr("structgen.constraints.ir.automata.budget.MAX_STEPS", 100_000)

    def grammar(pattern, count):
        return "start: " + " | ".join(f"/{number}{pattern}/" for number in range(count))

    assert Program(read_lark(grammar(r"\b", 20))).matches("19")
    costly = "(?=a)[ab]*a[ab]{7}"
    assert Program(read_lark(grammar(costly, 1))).matches("0" + "a" * 8)
    with pytest.raises(GrammarSyntaxError, match="too many steps"):
        read_lark(grammar(costly, 20))


def test_the_start_must_be_a_name():
    with pytest.raises(OptionError, match="start must be"):
        read_lark('start: "a"', start=["start"])


def test_a_grammar_must_be_text(tmp_path):
    with pytest.raises(OptionError, match="as a str"):
        read_lark(tmp_path / "a.lark")


@pytest.mark.parametrize("path", ["mine.WORD", ".mine.WORD", ".common.WORD", "common.mine.WORD"])
def test_a_users_file_is_never_imported(path, tmp_path, monkeypatch):
    for name in ("mine", "common"):
        (tmp_path / f"{name}.lark").write_text('WORD: "word"\n')
    monkeypatch.chdir(tmp_path)
    with pytest.raises(GrammarSyntaxError, match="only Lark's own grammars"):
        read_lark(f"%import {path}\nstart: WORD")
