"""Grammars that are past one of llama.cpp's limits unless the export works round it."""

import pytest

from structgen.constraints.ir import NOTHING, Alternation, Automaton, Literal, Members, Repeat, Rule, Sequence, optional
from structgen.constraints.syntax.gbnf import read_gbnf, write_gbnf
from tests.integration.conformance.stock import spellings

A, B, COMMA = Literal("a"), Literal("b"), Literal(",")
WORDS = tuple(Literal(f"w{number};") for number in range(1000))


def nested(depth, wrap):
    node = A
    for _ in range(depth):
        node = wrap(node)
    return node


def precedence_levels(count):
    levels = "".join(f'e{n} ::= e{n + 1} "{n}" e{n} | e{n + 1}\n' for n in range(count))
    return read_gbnf(f'{levels}e{count} ::= "a"', start="e0")


def left_recursive_clique(count):
    rules = (f"r{n} ::= " + "".join(f'r{other} "{n}" | ' for other in range(count)) + '"a"' for n in range(count))
    return read_gbnf("\n".join(rules), start="r0")


def chain(length):
    return Automaton((*(((A, state + 1),) for state in range(length)), ()), frozenset({length}))


CASES = {
    "optional members": (Members(WORDS, frozenset(), NOTHING, COMMA, True), "w1;,w640;,w999;", "w640;,w63;"),
    "a required member": (Members(WORDS, frozenset({700}), A, COMMA, True), "w3;,w700;,a", "w3;,w701;"),
    "counted members": (Members(WORDS[:300], frozenset(), A, COMMA, True, 2, 3), "w0;,w299;,a", "w0;,w299;,a,a"),
    "any order": (Members(WORDS[:8], frozenset({0}), A, COMMA, False), "w7;,a,w0;,w3;", "w7;,w0;,w7;"),
    "words": (Alternation(WORDS), "w999;", "w1000;"),
    "a loop of optional words": (Repeat(Sequence(tuple(map(optional, WORDS[:300])))), "w299;w0;", "w300;"),
    "parentheses": (nested(1000, lambda node: Sequence((B, optional(node)))), "b" * 1000 + "a", "b" * 1001),
    "leading rules": (nested(4000, lambda node: Rule("r", Sequence((node, B)))), "a" + "b" * 4000, "a" + "b" * 4001),
    "leading groups": (nested(1000, lambda node: optional(Sequence((node, B)))), "a" + "b" * 1000, "b" * 1001),
    "nested counts": (nested(8, lambda node: Repeat(Sequence((B, node, COMMA)), 0, 2000)), "bb,b,,", "b,,"),
    "precedence levels": (precedence_levels(40), "a39a0a7a", "a40a"),
    "left recursion through many rules": (left_recursive_clique(10), "a93710", "a9a"),
    "a long chain of states": (chain(20_000), "a" * 20_000, "a" * 20_001),
}


@pytest.mark.parametrize(("node", "accepted", "rejected"), CASES.values(), ids=CASES)
def test_llama_cpp_loads_it_with_the_same_meaning(stock, node, accepted, rejected):
    walks = stock.walk(write_gbnf(node), [spellings(accepted)[0], spellings(rejected)[0]])
    assert [walk.verdict for walk in walks] == ["accepted", "rejected"]
