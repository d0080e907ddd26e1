"""llama.cpp, given our export, masks as our matcher does given the original."""

import re
from itertools import product

from hypothesis import HealthCheck, assume, given, reject, settings
from hypothesis import strategies as st

from structgen.constraints.grammar import Grammar, from_node
from structgen.constraints.ir import (
    EMPTY,
    NOTHING,
    Alternation,
    Automaton,
    Chars,
    Difference,
    Intersection,
    Literal,
    Members,
    Repeat,
    Rule,
    Sequence,
    ranges,
    walk,
)
from structgen.constraints.kernel import Program
from structgen.constraints.syntax.gbnf import keeps_any_order, write_gbnf
from tests.integration.conformance.ours import walk_tokens
from tests.integration.conformance.stock import CONTROL, PIECES, HungError, spellings

ALPHABET = "abé"
TEXTS = ["".join(letters) for length in range(5) for letters in product(ALPHABET, repeat=length)]
# llama.cpp never matches U+0000, matches control tokens as text, and allows the end token inside a character.
COMPARED = set(range(1, len(PIECES))) - set(CONTROL.values())

seeded = settings(
    max_examples=200, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)

words = st.text(ALPHABET, min_size=1, max_size=2).map(Literal)
classes = st.sampled_from([ranges.of("ab"), ranges.of("bé"), ranges.complement(ranges.of("é"))]).map(Chars)
terminals = words | classes
counts = st.sampled_from([(0, None), (1, None), (2, None), (0, 1), (0, 2), (1, 2), (2, 2), (2, 3)])


def combinations(parts):
    several = st.lists(parts, min_size=2, max_size=3).map(tuple)
    return (
        several.map(Sequence)
        | several.map(Alternation)
        | st.builds(lambda item, span: Repeat(item, *span), parts, counts)
    )


regular = st.recursive(terminals | st.just(EMPTY), combinations, max_leaves=4)


@st.composite
def automata(draw):
    states = st.integers(0, (size := draw(st.integers(1, 4))) - 1)
    edges = tuple(tuple(draw(st.lists(st.tuples(terminals, states), max_size=3))) for _ in range(size))
    return Automaton(edges, draw(st.frozensets(states, min_size=1)))


@st.composite
def lists_of_members(draw):
    members = tuple(draw(st.lists(terminals, max_size=3)))
    required = frozenset(index for index in range(len(members)) if draw(st.booleans()))
    least, most = draw(st.sampled_from([(0, None), (1, None), (2, None), (0, 0), (0, 1), (0, 2), (2, 3)]))
    extra, separator = draw(terminals | st.just(NOTHING)), draw(st.sampled_from([EMPTY, Literal("b")]))
    return Members(members, required, extra, separator, draw(st.booleans()), least, most)


@st.composite
def recursive_grammars(draw):
    rules = [Rule(name) for name in draw(st.lists(st.sampled_from(["root", "a_b", "a-b", ""]), min_size=1, max_size=3))]
    leaves = st.one_of(st.sampled_from(rules), terminals, st.sampled_from([*rules, EMPTY, NOTHING]))
    for rule in rules:
        rule.body = Alternation(
            tuple(draw(st.lists(st.recursive(leaves, combinations, max_leaves=3), min_size=1, max_size=3)))
        )
    return rules[0]


beyond_gbnf = st.one_of(
    automata(),
    lists_of_members(),
    st.tuples(regular, regular).map(Intersection),
    st.builds(Difference, regular, regular),
)
regexes = st.recursive(
    st.sampled_from(["a", "b", "é", ".", "[^a]", "[ab]", r"\w", ""]),
    lambda parts: st.one_of(
        st.builds("{}{}".format, parts, parts),
        st.builds("(?:{}|{})".format, parts, parts),
        st.builds("(?:{}){}".format, parts, st.sampled_from(["*", "+", "?", "*?", "{2}", "{1,3}", "{2,}"])),
    ),
    max_leaves=6,
)
lookaheads = st.just("") | st.builds("(?{}{})".format, st.sampled_from("=!"), regexes)


def assert_same_masks(root, stock, vocabulary, seconds=30):
    assume(not Program(root).is_empty)
    gbnf = write_gbnf(root)
    grammar, read_back = from_node(root), Grammar.from_gbnf(gbnf)
    assert list(filter(read_back.matches, TEXTS)) == list(filter(grammar.matches, TEXTS)), gbnf
    token_lists = [spellings(text)[len(text) % 2] for text in TEXTS]
    for text, tokens, theirs in zip(TEXTS, token_lists, stock.walk(gbnf, token_lists, seconds), strict=True):
        ours = walk_tokens(grammar, vocabulary, tokens)
        assert theirs.verdict == ours.verdict, (text, gbnf)
        assert theirs.mask & COMPARED == ours.mask & COMPARED, (text, gbnf)


@seeded
@given(recursive_grammars())
def test_recursive_grammars(stock, small_vocabulary, root):
    try:
        assert_same_masks(root, stock, small_vocabulary, seconds=0.5)
    except HungError:
        # llama.cpp keeps a stack for each parse, so it cannot follow `r ::= r r r | "a"` far. It must still load it.
        stock.walk(write_gbnf(root), [])
        reject()


@seeded
@given(beyond_gbnf | combinations(beyond_gbnf | terminals))
def test_nodes_that_gbnf_has_no_form_for(stock, small_vocabulary, root):
    assert all(node.ordered or keeps_any_order(node) for node in walk(root) if isinstance(node, Members))
    assert_same_masks(root, stock, small_vocabulary)


@seeded
@given(lookaheads, regexes)
def test_regexes_match_in_llama_cpp_as_in_python(stock, lookahead, regex):
    expected = [re.fullmatch(lookahead + regex, text) is not None for text in TEXTS]
    assume(any(expected))
    gbnf = Grammar.from_regex(lookahead + regex).to_gbnf()
    assert [walk.verdict == "accepted" for walk in stock.walk(gbnf, [spellings(text)[0] for text in TEXTS])] == expected
