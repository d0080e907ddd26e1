"""How exports read and grow. That llama.cpp agrees with them is tested in tests/integration/conformance."""

import re
from itertools import permutations

import pytest

from structgen.constraints.ir import (
    ANY_CHAR,
    ANY_TEXT,
    NOTHING,
    Alternation,
    Chars,
    Difference,
    Intersection,
    Literal,
    Members,
    Repeat,
    Rule,
    Sequence,
    Tokens,
    ranges,
)
from structgen.constraints.kernel import Program
from structgen.constraints.syntax.gbnf import keeps_any_order, read_gbnf, write_gbnf
from structgen.errors import ExportError

A, B, COMMA = Literal("a"), Literal("b"), Literal(",")
A_OR_B = Chars(ranges.of("ab"))


def members(size, *, ordered, extra=NOTHING, least=0, most=None):
    return Members(tuple(Literal(f"m{n}") for n in range(size)), frozenset(), extra, COMMA, ordered, least, most)


def nested(depth, wrap):
    node = A
    for _ in range(depth):
        node = wrap(node)
    return node


def read_back(node):
    return Program(read_gbnf(write_gbnf(node)))


@pytest.mark.parametrize(
    ("source", "written"),
    [
        ('root ::= ("a" ("b")) "c"{1} ("d" | "")', 'root ::= "abc" "d"?'),
        ('root ::= "a"{0,} "b"{1,} "c"{2,} "d"{2,2} "e"{0,3}', 'root ::= "a"* "b"+ "c"{2,} "d"{2} "e"{0,3}'),
        (r'root ::= "é\"\\\x01\u200b" [\]\-^a-cé]', r'root ::= "é\"\\\x01\u200B" [\x2D\]\x5Ea-cé]'),
        ("root ::= [^a]", r"root ::= [\x00-`b-\uD7FF\uE000-\U0010FFFF]"),
        ('root ::= root "+" n | root "-" n | n\nn ::= [0-9]', 'root ::= n ("+" n | "-" n)*\nn ::= [0-9]'),
        ('root ::= n "+" root | n\nn ::= [0-9]', 'root ::= n ("+" root)?\nn ::= [0-9]'),
        ('root ::= ("a"{0,50}){0,30}', 'root ::= "a"{0,1500}'),
        ('root ::= "a" | "b" dead\ndead ::= "c" dead\nunused ::= "u"', 'root ::= "a"'),
    ],
)
def test_an_export_reads_as_a_person_would_write_it(source, written):
    assert write_gbnf(read_gbnf(source)) == written + "\n"


def test_rules_keep_their_names_as_far_as_gbnf_allows():
    names = ["first_name", "first name", "root", "#/$defs/Pet", "名前", "x" * 100]
    root = Sequence(tuple(Rule(name, Literal(str(index))) for index, name in enumerate(names)))
    assert write_gbnf(root).splitlines()[0] == f"root ::= first-name first-name-1 root-1 defs-Pet rule {'x' * 60}"
    assert read_back(root).matches("012345")


def test_equal_rules_and_equal_automata_are_written_once():
    def field():
        return Rule("code", Intersection((Repeat(A_OR_B, 1, 9), Sequence((ANY_TEXT, Literal("abba"), ANY_TEXT)))))

    assert write_gbnf(Sequence((field(), field()))).splitlines()[1:] == write_gbnf(field()).splitlines()[1:]


def test_equal_languages_share_one_automaton_however_they_were_built():
    pairs = Repeat(Alternation((Literal("ab"), Literal("ba"))))
    first, second = Intersection((pairs, ANY_TEXT)), Difference(pairs, COMMA)
    assert write_gbnf(Sequence((first, COMMA, second))) == write_gbnf(Sequence((first, COMMA, first)))


def test_a_branch_that_only_its_automaton_shows_to_be_dead_goes():
    assert write_gbnf(Alternation((A, Sequence((B, Difference(A, A_OR_B)))))) == 'root ::= "a"\n'


@pytest.mark.parametrize(
    ("node", "most_characters"),
    [
        (nested(200, lambda node: Sequence((B, node, node))), 10_000),
        (nested(5000, lambda node: Alternation((Sequence((B, node)), A))), 100_000),
        (read_gbnf("root ::= " + '"a"? "b"? ' * 250 + 'root "x" | "y"'), 10_000),
        (Repeat(A, 10**12, 10**18), 10_000),
        (Repeat(A, 0, 10**400), 20),
        (members(1000, ordered=True), 100_000),
        (members(1000, ordered=False), 100_000),
    ],
    ids=[
        "sharing",
        "nesting",
        "left recursion",
        "counts",
        "a count that no text reaches",
        "ordered members",
        "unordered members",
    ],
)
def test_an_export_stays_small(node, most_characters):
    assert len(write_gbnf(node)) < most_characters


def test_a_long_list_of_words_is_cut_between_letters():
    words = [f"{number:03}" for number in range(500)] + ["0", "00"]
    root = Alternation(tuple(map(Literal, words)))
    assert '"499"' not in write_gbnf(root)
    program = read_back(root)
    assert {text for text in [*words, "", "1", "500", "0000"] if program.matches(text)} == set(words)


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (members(8, ordered=False, extra=A), True),
        (members(9, ordered=False), False),
        (members(3, ordered=True), False),
        (members(8, ordered=False, most=5), True),
        (members(3, ordered=False, extra=A, most=5), True),
        (members(3, ordered=False, extra=A, most=500), False),
    ],
)
def test_members_come_in_any_order_exactly_where_that_is_reported(node, expected):
    program = read_back(node)
    assert keeps_any_order(node) == expected
    assert program.matches("m0,m1,m2")
    assert all(program.matches(",".join(order)) for order in permutations(["m0", "m1", "m2"])) == expected
    assert not program.matches("m0,m1,m0")


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (Difference(ANY_TEXT, Sequence((ANY_TEXT, A, Repeat(ANY_CHAR, 40, 40)))), "automaton"),
        (members(400, ordered=True, most=300), "counting the entries among 400 members"),
        (Sequence(tuple(Difference(Repeat(A, 0, 10_000 + n), B) for n in range(10))), "more than 100,000 states"),
        (Repeat(A, 10**30), "more than 2**64 times"),
        (Tokens(text="[TOOL_CALLS]"), "'[TOOL_CALLS]'"),
        (nested(5002, lambda node: Rule("field", Sequence((node, B)))), "more than 5,000 rules"),
        (
            nested(30, lambda node: Alternation((Rule("field", Sequence((node, A))), Sequence((node, B))))),
            "ways to reach",
        ),
    ],
)
def test_what_cannot_be_written_names_its_rule_and_cause(node, cause):
    with pytest.raises(ExportError, match=f"the rule field.*{re.escape(cause)}"):
        write_gbnf(Sequence((B, Rule("field", node))))


def test_too_long_a_cycle_of_left_recursion_is_refused():
    rules = "".join(f'r{n} ::= r{(n + 1) % 101} "a" | "b"\n' for n in range(101))
    with pytest.raises(ExportError, match="left-recursive through 101 rules"):
        write_gbnf(read_gbnf(rules, start="r0"))


def test_a_grammar_that_matches_nothing_is_refused():
    with pytest.raises(ExportError, match="matches nothing"):
        write_gbnf(Intersection((A, B)))
