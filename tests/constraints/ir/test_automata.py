from itertools import product

import interegular
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen.constraints.ir import (
    ANY_CHAR,
    ANY_TEXT,
    EMPTY,
    NOTHING,
    Alternation,
    Automaton,
    Chars,
    Difference,
    Intersection,
    Literal,
    Repeat,
    Rule,
    Sequence,
    Tokens,
    ranges,
)
from structgen.constraints.ir.automata import determinise
from structgen.constraints.kernel import Program
from structgen.constraints.syntax.regex import read_regex
from structgen.errors import GrammarError, LimitError

TEXTS = ["".join(letters) for size in range(6) for letters in product("abé", repeat=size)]


def accepts(automaton, text):
    state = 0
    for char in text:
        targets = [target for label, target in automaton.edges[state] if ranges.contains(label.ranges, ord(char))]
        if not targets:
            return False
        [state] = targets
    return state in automaton.accepting


def table(automaton):
    return [[(label.ranges, target) for label, target in edges] for edges in automaton.edges], automaton.accepting


def length(least, most):
    return Repeat(ANY_CHAR, least, most)


def compound(inner):
    pairs = st.tuples(inner, inner)
    counts = st.sampled_from([(0, None), (1, None), (2, None), (0, 1), (0, 2), (1, 3), (2, 2)])
    return st.one_of(
        pairs.map(Sequence),
        pairs.map(Alternation),
        pairs.map(Intersection),
        st.builds(Difference, inner, inner),
        st.builds(lambda item, bounds: Repeat(item, *bounds), inner, counts),
        st.builds(Rule, st.just("rule"), inner),
    )


LEAVES = [Literal("a"), Literal("ab"), Literal("é"), Chars(ranges.of("ab")), ANY_CHAR, ANY_TEXT, EMPTY, NOTHING]
LEAVES.append(Automaton((((Literal("a"), 0), (Literal("ab"), 1)), ((ANY_CHAR, 0),)), frozenset({1})))
NODES = st.recursive(st.sampled_from(LEAVES), compound, max_leaves=8)

PATTERNS = st.recursive(
    st.sampled_from(["a", "b", "ab", "[ab]", "[^a]", "é"]),
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("({}|{})".format, inner, inner),
        st.builds("({}){}".format, inner, st.sampled_from(["*", "+", "?", "{2}", "{1,3}"])),
    ),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(NODES)
def test_the_automaton_accepts_what_the_kernel_does(node):
    automaton, program = determinise(node), Program(node)
    assert [text for text in TEXTS if accepts(automaton, text) != program.matches(text)] == []
    assert table(determinise(automaton)) == table(automaton)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(PATTERNS, PATTERNS, st.booleans())
def test_language_and_size_agree_with_interegular(one, other, subtract):
    left, right = (interegular.parse_pattern(pattern).to_fsm() for pattern in (one, other))
    nodes = read_regex(one), read_regex(other)
    expected = (left - right if subtract else left & right).reduce()
    automaton = determinise(Difference(*nodes) if subtract else Intersection(nodes))
    assert [text for text in TEXTS if accepts(automaton, text) != expected.accepts(text)] == []
    assert len(automaton.edges) == max(1, sum(map(expected.islive, expected.states)))


@pytest.mark.parametrize(
    "node",
    [NOTHING, Chars(()), Literal("\ud800"), Difference(Literal("a"), ANY_TEXT), Intersection((EMPTY, ANY_CHAR))],
)
def test_an_empty_language_is_one_state_with_no_edges(node):
    assert table(determinise(node)) == ([[]], frozenset())


def test_equal_languages_give_equal_tables():
    assert table(determinise(read_regex("(a|b)*c"))) == table(determinise(read_regex("c|(b*a*)+c")))


@pytest.mark.parametrize(
    ("node", "states"),
    [
        (read_regex("(?s).*a.{0,99}"), 101),
        (read_regex("(a|b)*a(a|b){9}"), 1024),
        (Sequence((ANY_TEXT, read_regex("a[ab]{40,50}"), ANY_TEXT)), 42),
        (Intersection((read_regex("[a-z]{1,9}"), length(0, 2**31))), 10),
        (Difference(Literal("ab"), read_regex("(a|b)*a(a|b){40}")), 3),
        (Intersection((read_regex("[a-z]+(-[a-z]+)*"), length(0, 10_000))), 19_999),
    ],
)
def test_large_counts_cost_only_the_states_that_the_result_needs(node, states):
    assert len(determinise(node).edges) == states


def test_hundreds_of_keys_are_subtracted():
    keys = [f"key_{number * 7919}" for number in range(500)]
    automaton = determinise(Difference(read_regex("[a-z_0-9]*"), Alternation(tuple(map(Literal, keys)))))
    assert not any(accepts(automaton, key) for key in keys)
    assert all(accepts(automaton, key + "x") for key in keys)


@pytest.mark.parametrize("wrap", [lambda node: Rule("deep", node), lambda node: Difference(ANY_TEXT, node)])
def test_deep_nodes_need_no_recursion(wrap):
    node = Literal("a")
    for _ in range(3000):
        node = wrap(node)
    assert table(determinise(node)) == table(determinise(Literal("a")))


@pytest.mark.parametrize("pattern", ["a{1000000}", "(a|b)*a(a|b){40}", "(a?){4000000000}"])
def test_an_automaton_past_the_budget_is_refused(pattern):
    with pytest.raises(LimitError, match="steps"):
        determinise(read_regex(pattern))


def test_a_node_that_is_not_regular_is_refused():
    rule = Rule("nested")
    rule.body = Alternation((EMPTY, Sequence((Literal("("), rule, Literal(")")))))
    for node in (rule, Tokens(((1, 1),))):
        with pytest.raises(GrammarError, match="no finite automaton"):
            determinise(node)
