"""Threads other than the main one have 512 KB of stack on macOS and 1 MB on Windows. Overflowing it is a crash."""

import os
import threading

import pytest

from structgen import Matcher, Vocabulary
from structgen.constraints import ir
from structgen.constraints.grammar import from_node
from structgen.errors import LimitError
from structgen.masks import allowed_tokens

# A sanitizer's frames are several times the size.
STACK = (8192 if "san" in os.environ.get("LD_PRELOAD", "") else 512) << 10
DEEPEST, LONGEST = 500, 1024
A, B = ir.Literal("a"), ir.Literal("b")
ANY = ir.Repeat(ir.Alternation((A, B)))

# Each wraps a node in one more level, and keeps "a" among its texts.
LEVELS = {
    "choice in sequence": lambda node, level: (
        ir.Alternation((node, B)) if level % 2 else ir.Sequence((node, ir.optional(B)))
    ),
    "repeat": lambda node, level: ir.Repeat(node, 1, 2) if level % 100 == 0 else ir.Repeat(node, 0, 1),
    "counter": lambda node, level: ir.Repeat(node, 1, 9),
    "difference": lambda node, level: ir.Difference(node, ir.Literal("b" * (level % 7 + 1))),
    "intersection": lambda node, level: ir.Alternation((node, B)) if level % 2 else ir.Intersection((node, ANY)),
    "rule": lambda node, level: ir.Rule("level", node),
}


def on_a_small_stack(function):
    results = []
    previous = threading.stack_size(STACK)
    try:
        thread = threading.Thread(target=lambda: results.append(function()))
        thread.start()
    finally:
        threading.stack_size(previous)
    thread.join()
    [result] = results
    return result


def nested(wrap, depth):
    node = A
    for level in range(depth - 1):
        node = wrap(node, level)
    return ir.Difference(node, B)


def first_mask(root, vocabulary):
    matcher, row = Matcher(from_node(root), vocabulary), vocabulary.new_bitmask()
    matcher.fill_bitmask(row)
    matcher.completion()
    return allowed_tokens(row).tolist()


@pytest.mark.parametrize("kind", LEVELS)
def test_the_deepest_terminal_fits(kind):
    root = nested(LEVELS[kind], DEEPEST - 2)
    assert 0 in on_a_small_stack(lambda: first_mask(root, Vocabulary([b"a", b"b", b"ab", b""], [3])))


def test_a_deeper_terminal_is_refused():
    with pytest.raises(LimitError, match="500 deep"):
        from_node(nested(LEVELS["rule"], DEEPEST + 1))


def test_the_longest_token_fits_in_the_lexer_and_in_the_parser():
    brackets = ir.Rule("brackets")
    brackets.body = ir.optional(ir.Sequence((A, brackets, B)))

    def masks():
        vocabulary = Vocabulary([b"a", b"b", b"a" * LONGEST, b""], [3])
        return first_mask(ir.Repeat(A), vocabulary), first_mask(brackets, vocabulary)

    assert on_a_small_stack(masks) == ([0, 2, 3], [0, 2, 3])


def test_a_longer_token_is_refused():
    with pytest.raises(LimitError, match="token 1 is over 1,024 bytes"):
        Vocabulary([b"a", b"a" * (LONGEST + 1)], [])
