import re
from itertools import product

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from structgen.constraints.ir import Alternation, Literal, Repeat, Sequence
from structgen.constraints.ir.lengths import with_length
from structgen.constraints.kernel import Program
from structgen.constraints.syntax.gbnf import write_gbnf
from structgen.constraints.syntax.regex import read_regex

TEXTS = ["".join(letters) for size in range(7) for letters in product("ab", repeat=size)]
PATTERNS = st.recursive(
    st.sampled_from(["a", "ab", "[ab]", "", "(?!aa)", "(?=.b)", r"[^\s\S]"]),
    lambda inner: st.one_of(
        st.builds("{}{}".format, inner, inner),
        st.builds("(?:{}|{})".format, inner, inner),
        st.builds("({}){}".format, inner, st.sampled_from(["*", "+", "?", "{2}", "{1,3}", "{2,}"])),
    ),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(PATTERNS, st.integers(0, 4), st.none() | st.integers(0, 5))
def test_exactly_the_texts_of_that_length_remain(pattern, least, most):
    node = with_length(read_regex(pattern), least, most)
    assume(node is not None)
    fitting = [text for text in TEXTS if least <= len(text) and (most is None or len(text) <= most)]
    assert list(filter(Program(node).matches, TEXTS)) == list(filter(re.compile(pattern).fullmatch, fitting))


@pytest.mark.parametrize(
    ("pattern", "least", "most", "written"),
    [
        ("[a-z]+", 0, 500, "[a-z]{1,500}"),
        ("id-[0-9]*;", 6, None, '"id-" [0-9]{2,} ";"'),
        ("(ab)*", 3, 9, '"ab"{2,4}'),
        ("(x[a-z]*)?", 0, 9, '("x" [a-z]{0,8})?'),
        ("none|a+|b", 2, 3, '"a"{2,3}'),
        ("a{1,3}-b{1,3}", 1, 100, '"a"{1,3} "-" "b"{1,3}'),
    ],
)
def test_a_length_becomes_a_count(pattern, least, most, written):
    assert write_gbnf(with_length(read_regex(pattern), least, most)) == f"root ::= {written}\n"


@pytest.mark.parametrize(("pattern", "most"), [("a+b+", 9), ("(a|bb)+", 9), ("(?!aa)a*", 9), ("a+", 10**400)])
def test_what_counts_cannot_say_is_left_to_an_intersection(pattern, most):
    assert with_length(read_regex(pattern), 0, most) is None


def test_bounds_that_multiply_are_left_to_an_intersection():
    node = Repeat(Literal("a"))
    for power in range(40):
        node = Alternation((node, Sequence((Repeat(Literal("b"), 2**power, 2**power), node))))
    assert with_length(node, 0, 2**50) is None
