from itertools import product

import pytest

from structgen.constraints.ir import EMPTY, NOTHING, Alternation, Chars, Literal, Repeat, Rule, Sequence, walk
from structgen.constraints.ir.rewrite import rewrite, simplify
from structgen.constraints.kernel import Program

A = Literal("a")
SPANS = [(0, 1), (0, 3), (0, None), (1, 2), (1, None), (2, 2), (2, 3), (2, None), (3, 4), (4, 5)]


def lengths(node, limit=30):
    """The lengths, up to `limit`, of the texts that nested repeats of one letter match."""
    if not isinstance(node, Repeat):
        return {1}
    steps, reached, found = lengths(node.item), {0}, set()
    for times in range((node.most or limit) + 1):
        found |= reached if times >= node.least else set()
        reached = {total + step for total in reached for step in steps if total + step <= limit}
    return found


def test_a_copy_keeps_cycles_and_leaves_the_original_alone():
    rule = Rule("list")
    body = rule.body = Alternation((Sequence((A, rule)), A))
    copy = rewrite(rule, lambda node, _: Literal("b") if node is A else node)
    again, last = copy.body.options
    assert again.items == (last, copy)
    assert (copy.name, last.text) == ("list", "b")
    assert rule.body is body


def test_a_cycle_may_be_entered_elsewhere_than_at_its_rule():
    rule = Rule("r")
    rule.body = Alternation((Sequence((A, rule)), A))
    assert rule not in set(walk(rewrite(rule.body, lambda node, _: node)))


def test_a_substitute_is_told_the_nearest_rule_that_has_a_name():
    inner, after = Literal("i"), Literal("z")
    told = {}

    def note(node, rule):
        told[node] = rule
        return node

    rewrite(Sequence((A, Rule("outer", Sequence((Rule("inner", Rule("", inner)), after))))), note)
    assert [told[A], told[inner], told[after]] == ["root", "inner", "outer"]


def test_nodes_that_are_built_alike_become_one():
    first, second = simplify(Sequence((Repeat(Literal("a")), Repeat(Chars(((97, 97),)))))).items
    assert first is second


def test_dead_branches_go():
    endless = Rule("endless")
    endless.body = Sequence((A, endless))
    assert simplify(Alternation((endless, Sequence((A, Repeat(endless)))))) is A
    assert simplify(endless) is NOTHING


@pytest.mark.parametrize("name", ["", "same"])
@pytest.mark.parametrize("other", [NOTHING, EMPTY])
def test_recursive_rules_stay_apart_whatever_their_names(name, other):
    def ladder(letter):
        rule = Rule(name)
        rule.body = Alternation((Sequence((Literal(letter), Alternation((other, rule)))), Literal(".")))
        return rule

    program = Program(simplify(Sequence((ladder("a"), ladder("b")))))
    assert program.matches("aa.bb.")
    assert not program.matches("aa.ba.")


def test_a_choice_of_the_empty_text_becomes_optional():
    node = simplify(Alternation((Literal(""), A, Rule("nothing", EMPTY))))
    assert (node.item, node.least, node.most) == (A, 0, 1)


@pytest.mark.parametrize("outer", SPANS)
def test_merging_repeats_keeps_their_lengths(outer):
    for inner in SPANS:
        node = Repeat(Repeat(A, *inner), *outer)
        assert lengths(simplify(node)) == lengths(node)


def test_repeats_without_gaps_merge():
    for inner, outer in product([(0, 3), (1, None)], SPANS):
        assert simplify(Repeat(Repeat(A, *inner), *outer)).item is A
