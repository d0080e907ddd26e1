import signal
import subprocess
import sys
from pathlib import Path

import pytest

from structgen import Grammar
from structgen.constraints import ir
from structgen.constraints.ir import ranges
from structgen.constraints.kernel import Program
from structgen.constraints.kernel.program import _IDLE
from structgen.constraints.syntax.regex import read_regex
from structgen.errors import GrammarError, LimitError

A = ir.Literal("a")


@pytest.mark.parametrize(
    "data", [b"\xc0\x80", b"\xe0\x82\xa9", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xf8", b"\x80", b"\xf0\x80\x80\x80"]
)
def test_any_character_admits_only_well_formed_utf8(data):
    assert Program(ir.ANY_TEXT).scan(data).offset < len(data)


@pytest.mark.parametrize(("low", "high"), [(0x7E, 0x81), (0x7C1, 0x841), (0xD7F0, 0xE041), (0xFFC3, 0x11001)])
def test_a_range_holds_exactly_its_characters(low, high):
    program = Program(ir.Chars(ranges.normalise([(low, high)])))
    codes = [code for code in range(low - 70, high + 70) if not 0xD800 <= code <= 0xDFFF]
    assert [code for code in codes if program.matches(chr(code))] == [code for code in codes if low <= code <= high]


def test_a_deeply_nested_grammar_needs_no_stack():
    node = A
    for _ in range(20_000):
        node = ir.Alternation((ir.Sequence((ir.Literal("("), node, ir.Literal(")"))), ir.Literal("b")))
    assert Program(node).matches("(" * 20_000 + "a" + ")" * 20_000)


def test_a_deeply_nested_text_needs_no_stack():
    assert Grammar.from_json_schema({}).matches("[" * 50_000 + "]" * 50_000)


@pytest.mark.parametrize("rules", ['root ::= "a" ("," root)?', 'root ::= "a" | "a" more\nmore ::= "," root'])
def test_a_long_right_recursive_list_stays_within_the_step_limit(rules):
    assert Grammar.from_gbnf(rules).matches(",".join("a" * 100_000))


def test_ambiguous_recursion_at_the_end_of_a_rule_is_a_loop():
    assert Grammar.from_gbnf("root ::= w | w root\nw ::= [a-z ] | [a-z ] w").matches("word " * 20_000)


def test_a_daemon_thread_in_the_kernel_does_not_abort_the_exit():
    code = """
import threading, time, structgen
grammar = structgen.Grammar.from_regex("a*")
def check():
    while grammar.matches("a" * 100_000): pass
threading.Thread(target=check, daemon=True).start()
time.sleep(0.2)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_source_folder_alone_says_that_it_has_no_kernel():
    # Without `site`, the hook that finds an editable install's kernel is not set up.
    code = f"import sys; sys.path += {sys.path!r}; import structgen.constraints.kernel"
    command = [sys.executable, "-S", "-c", code]
    result = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert "pip install --editable" in result.stderr


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="Windows has no interval timers")
def test_a_signal_handler_may_use_the_kernel_during_a_long_text():
    program, answers = Program(read_regex("a*")), []
    previous = signal.signal(signal.SIGVTALRM, lambda *_: answers.append(program.matches("b")))
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
    try:
        while not answers:
            assert program.matches("a" * 1_000_000)
    finally:
        signal.signal(signal.SIGVTALRM, previous)
    assert answers == [False]


def test_ambiguous_nesting_is_merged():
    assert Grammar.from_gbnf('root ::= "(" root ")" | "(" root "]" | "x"').matches("(" * 200 + "x" + ")]" * 100)


def test_a_text_that_doubles_at_each_level_is_not_spelled_out():
    node = A
    for _ in range(60):
        node = ir.Sequence((node, node))
    assert Program(node).scan(b"a" * 5000 + b"b").offset == 5000


def test_a_star_whose_item_is_ambiguous_absorbs_its_options():
    program = Program(read_regex("(a|aa|ab)*"))
    assert [program.matches(text) for text in ("aaab", "aabb")] == [True, False]


def test_a_search_that_is_too_large_is_refused():
    with pytest.raises(LimitError, match="million steps"):
        _ = Program(ir.Intersection((read_regex("(a|b)*a(a|b){40}"), read_regex("(a|b)*b(a|b){40}")))).is_empty


def test_terminals_that_are_each_allowed_are_refused_together():
    def terminals(count):
        texts = (ir.Sequence((ir.Literal(f"{'a' * 4000}{number}"), ir.Repeat(A))) for number in range(count))
        return Program(ir.Alternation(tuple(ir.Rule("apart", text) for text in texts)))

    assert not terminals(10).matches("b")
    with pytest.raises(LimitError, match="512 MB"):
        _ = terminals(2000).matches("b")


def test_the_memory_of_a_long_text_is_not_kept():
    assert Program(read_regex("a{0,1000000}")).matches("a" * 500_000)
    assert all(vocabulary.cached_bytes <= 32 << 20 for vocabulary in _IDLE)


def test_a_text_that_needs_too_large_a_search_is_refused():
    both = ir.Intersection((read_regex("|(a|b)*a(a|b){40}"), read_regex("|(a|b)*b(a|b){40}")))
    assert not Program(both).is_empty
    with pytest.raises(LimitError, match="60 million steps"):
        Program(both).matches("a")


def test_a_text_that_needs_too_much_memory_is_refused():
    # Each count is a state, with an edge for each range.
    scattered = ir.Chars(tuple((code, code) for code in range(1, 128, 2)))
    with pytest.raises(LimitError, match="1 GB"):
        Program(ir.Repeat(scattered, 0, 10**8)).matches("a" * 3_000_000)


def test_an_intersection_of_recursive_rules_is_refused():
    rule = ir.Rule("loop")
    rule.body = ir.optional(ir.Sequence((A, rule, A)))
    with pytest.raises(GrammarError, match="not regular"):
        Program(ir.Intersection((rule, A)))
