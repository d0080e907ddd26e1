import pytest

from structgen.constraints.ir import (
    ANY_TEXT,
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
    Tokens,
    children,
    walk,
)
from structgen.constraints.ir.analysis import cycles, leading, nullable, productive

A, B = Literal("a"), Literal("b")


def recursive(body):
    rule = Rule("r")
    rule.body = body(rule)
    return rule


def members(*nodes, required=(), extra=NOTHING, separator=B, least=0, most=None):
    return Members(nodes, frozenset(required), extra, separator, True, least, most)


@pytest.mark.parametrize(
    ("node", "is_nullable", "is_productive"),
    [
        (EMPTY, True, True),
        (A, False, True),
        (NOTHING, False, False),
        (Chars(()), False, False),
        (Tokens(((1, 1),)), False, True),
        (Tokens(), False, False),
        (Sequence((EMPTY, A)), False, True),
        (Sequence((A, NOTHING)), False, False),
        (Alternation((NOTHING, EMPTY)), True, True),
        (Repeat(NOTHING), True, True),
        (Repeat(NOTHING, 1), False, False),
        (Repeat(Repeat(A), 2, 2), True, True),
        (Intersection((ANY_TEXT, A)), False, True),
        (Intersection((ANY_TEXT, NOTHING)), False, False),
        (Difference(ANY_TEXT, A), True, True),
        (Difference(ANY_TEXT, Repeat(A)), False, True),
        (Automaton((((A, 1),), ((A, 2),), ()), frozenset({2})), False, True),
        (Automaton((((A, 0), (NOTHING, 1)), ()), frozenset({1})), False, False),
        (Automaton(((),), frozenset({0})), True, True),
        (members(NOTHING), True, True),
        (members(NOTHING, A, required=[0]), False, False),
        (members(NOTHING, A, least=2), False, False),
        (members(A, extra=A, least=5), False, True),
        (members(A, B, required=[0, 1], most=1), False, False),
        (members(A, B, least=2, separator=NOTHING), False, False),
        (recursive(lambda rule: rule), False, False),
        (recursive(lambda rule: Sequence((A, rule))), False, False),
        (recursive(lambda rule: Alternation((Sequence((rule, rule)), EMPTY))), True, True),
    ],
)
def test_what_a_node_can_match(node, is_nullable, is_productive):
    assert (node in nullable(node), node in productive(node)) == (is_nullable, is_productive)


def test_a_fact_travels_back_round_a_cycle():
    rule = recursive(lambda rule: Alternation((Sequence((rule, rule)), EMPTY)))
    assert nullable(rule) == set(walk(rule))


def test_a_sequence_leads_with_all_up_to_its_first_solid_item():
    node = Sequence((ANY_TEXT, A, B))
    assert leading(node, nullable(node)) == (ANY_TEXT, A)


def test_cycles_come_after_those_that_they_reach():
    itself = recursive(lambda rule: rule)
    inner = recursive(lambda rule: Alternation((itself, rule, A)))
    outer = recursive(lambda rule: Sequence((rule, inner, itself, B)))
    found = [set(cycle) for cycle in cycles([Repeat(outer)], children)]
    assert found == [{itself}, {inner, inner.body}, {outer, outer.body}]
