import re
import sys
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen.constraints.ir import Automaton, ranges, walk
from structgen.constraints.ir.automata import determinise
from structgen.constraints.kernel import Program
from structgen.constraints.syntax.regex import read_regex
from structgen.constraints.syntax.regex.parser import MAX_DEPTH
from structgen.errors import GrammarSyntaxError, LimitError, OptionError


def texts(letters, longest):
    return ["".join(each) for size in range(longest + 1) for each in product(letters, repeat=size)]


def disagreements(pattern, candidates):
    program = Program(read_regex(pattern))
    return [text for text in candidates if program.matches(text) != bool(re.fullmatch(pattern, text))]


ATOMS = ["a", "é", "aé", " ", ".", r"\n", "[aé]", "[^a]", r"\w", r"\W", r"(?a:\w)", "(?s:.)", "(?i:É)", ""]
ASSERTIONS = ["^", "$", r"\Z", r"\b", r"\B", r"(?a:\b)", "(?m:^)", "(?m:$)"]
ASSERTIONS += ["(?<=a)", "(?<!é)", "(?<=aé|  )", r"(?<!\ba)", "(?<=a(?=é))", "(?<=)", "(?<!)"]
QUANTIFIERS = ["*", "+", "?", "{2}", "{,2}", "{1,3}", "{2,}", "*?", "??"]
PATTERNS = st.recursive(
    st.sampled_from(ATOMS) | st.sampled_from(ATOMS + ASSERTIONS),
    lambda inner: st.one_of(
        st.lists(inner, min_size=2, max_size=4).map("".join),
        st.builds("(?:{}|{})".format, inner, inner),
        st.builds("({}){}".format, inner, st.sampled_from(QUANTIFIERS)),
        st.builds("(?{}{})".format, st.sampled_from("=!"), inner),
    ),
    max_leaves=10,
)
PIECES = [*"ab-,12 #\n^$.|()[]{}*+?\\", "(?", "(?:", "(?x)", "(?i)", "(?#", "[^", "{1", r"\d", r"\0", r"\x61", "P<n>"]


@settings(derandomize=True, deadline=None, database=None, max_examples=600)
@given(PATTERNS)
def test_random_patterns_agree_with_fullmatch(pattern):
    assert disagreements(pattern, texts("aé \n", 4)) == []


@pytest.mark.filterwarnings("ignore::FutureWarning")
@settings(derandomize=True, deadline=None, database=None, max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_random_syntax_is_read_or_refused_as_in_python(pattern):
    try:
        re.compile(pattern)
    except re.error:
        with pytest.raises(GrammarSyntaxError):
            read_regex(pattern)
        return
    try:
        wrong = disagreements(pattern, [pattern, *texts("abA-,1 #\n[]{}^", 2)])
    except GrammarSyntaxError as error:
        wrong = [] if "not supported" in error.reason else [error]
    assert wrong == []


@pytest.mark.parametrize(
    ("pattern", "accepted", "rejected"),
    [
        (r"\x41\u00e9\U0001F600\N{EM DASH}\101\0\a", "Aé😀—A\0\a", "A"),
        (r"[]a][^]a][a-][\b\12]", "]b-\b", "]]-\b"),
        ("a{,}b{}c{x", "aab{}c{x", "ab"),
        ("ab(?#note)*", "abb", "abab"),
        ("(?x) a b * [ ] \\  # note\n c", "abb  c", "a b c"),
        ("(?i)a(?-i:b)", "Ab", "AB"),
        (r"(?a)\w(?u:\w)", "aé", "éa"),
        ("(?P<year>[0-9]{4})", "2024", "24"),
        ("a$\n", "a\n", "a"),
        ("a|\ud800", "a", ""),
        (r"(?=.*\d)(?=.*[a-z])(?!.* ).{8,}", "secret123", "secret 123"),
        (r"((?!\.\.).)*", "a.b.c", "a..b"),
        ("a(?<!)b|a(?<=)c", "ac", "ab"),
        (r".*(?<!\.bak)", "a.txt", "a.bak"),
        (r"(\b\w+\b,?)+", "one,two", "one,,two"),
        ("(?m)(^[a-z]+$\n?)+", "ab\ncd", "ab\n\ncd"),
    ],
)
def test_a_construct_means_what_it_does_in_python(pattern, accepted, rejected):
    program = Program(read_regex(pattern))
    assert program.matches(accepted)
    assert not program.matches(rejected)
    assert disagreements(pattern, [accepted, rejected]) == []


@pytest.fixture(scope="module")
def every_character():
    return "".join(map(chr, range(sys.maxunicode + 1)))


@pytest.mark.parametrize(
    "pattern",
    [r"\w", r"\d", r"\S", r"[^\W\d]", r"(?a)\s", "(?i)[a-z]", "(?i)[^k]", "(?i)ß", "(?i)ς", "(?ia)s", r"(?i)[\Wµ𐐨]"],
)
def test_a_class_holds_the_same_characters_as_in_python(pattern, every_character):
    [[(label, _)], _] = determinise(read_regex(pattern)).edges
    runs = re.finditer(f"{pattern}+", every_character)
    assert label.ranges == ranges.normalise((run.start(), run.end() - 1) for run in runs)


def test_flags_come_from_a_compiled_pattern_and_from_the_argument():
    assert Program(read_regex(re.compile("a . b", re.I | re.X), re.S)).matches("A\nB")
    assert not Program(read_regex(re.compile(r"\w", re.A))).matches("é")


@pytest.mark.parametrize(("pattern", "flags"), [(re.compile(b"a"), 0), (None, 0), ("a", re.LOCALE), ("a", "i")])
def test_bytes_locales_and_other_types_are_refused(pattern, flags):
    with pytest.raises(OptionError):
        read_regex(pattern, flags)


@pytest.mark.parametrize(
    ("pattern", "offset", "reason"),
    [
        (r"(a)\1", 3, "backreferences"),
        ("(?P<n>a)(?P=n)", 8, "backreferences"),
        ("(a)(?(1)b|c)", 3, "conditional"),
        ("a(?>b)", 1, "atomic"),
        ("a*+", 2, "possessive"),
        ("a(b", 1, "never closed"),
        ("a[b", 1, "never closed"),
        ("a(?#b", 1, "never closed"),
        ("a)", 1, "closes no group"),
        ("[az-a]", 2, "reversed"),
        ("a{3,2}", 1, "reversed"),
        ("a{4294967295}", 1, "at most"),
        pytest.param("a{" + "9" * 5000 + "}", 1, "at most", id="long count"),
        ("a|*", 2, "nothing"),
        ("a**", 2, "repeat of a repeat"),
        ("^*", 1, "anchor"),
        (r"[\w-a]", 1, "one character"),
        (r"a\p{L}", 1, "no escape"),
        (r"\x4", 0, "hex"),
        (r"\U00110000", 0, "hex"),
        (r"\N{NO SUCH NAME}", 0, "name"),
        (r"\777", 0, "octal"),
        ("a\\", 1, "backslash"),
        ("a(?i)", 1, "start"),
        ("(?L)a", 0, "flags"),
        ("(?i-i:a)", 0, "contradict"),
        ("(?<n>a)", 0, "named group"),
        ("(?P<n>a)(?P<n>b)", 8, "already"),
        pytest.param("(" * 100_000, MAX_DEPTH, "nested", id="deep"),
    ],
)
def test_a_fault_is_reported_at_its_place(pattern, offset, reason):
    with pytest.raises(GrammarSyntaxError, match=reason) as caught:
        read_regex(pattern)
    assert caught.value.offset == offset


@pytest.mark.parametrize(
    "pattern",
    [
        "a{1000000}",
        "(a|b)*a(a|b){40}",
        "(^a{1000000}$|^(b$|c))",
        "(?!b)(?=.*a).{1000000}",
        r"\b[a-z.]{1,1000000}\b\.(a|b)*a(a|b){40}\b",
    ],
)
def test_counts_stay_counts(pattern):
    nodes = list(walk(read_regex(pattern)))
    assert len(nodes) < 40
    assert not any(isinstance(node, Automaton) for node in nodes)


@pytest.mark.parametrize("pattern", [r"(\Ba|^a|b)*a(a|b){40}", r"(?:\b|a){1000000}"])
def test_assertions_in_large_loops_are_refused(pattern):
    with pytest.raises(LimitError):
        read_regex(pattern)


@pytest.mark.parametrize("opening", ["(?:^|b?", "(?=b?|", "(?:(?=a)|b", "(?<!b"])
def test_the_deepest_nesting_works(opening):
    depth = MAX_DEPTH - 1
    assert Program(read_regex(opening * depth + ")?" * depth + "a")).matches("a")


def test_equal_classes_share_a_node_under_equal_flags():
    first, second, ascii_only = read_regex(r"[\w-][\w-](?a:[\w-])").items
    assert first is second
    assert ascii_only.ranges != first.ranges


def test_too_many_different_large_classes_are_refused(monkeypatch):
    monkeypatch.setattr("structgen.constraints.syntax.regex.parser.MAX_RANGES", 2000)
    assert Program(read_regex(r"[\w-]" * 10)).matches("é" * 10)
    with pytest.raises(GrammarSyntaxError, match="at most 2,000 ranges") as caught:
        read_regex(r"[\w-][\w.][\w,]")
    assert caught.value.offset == 10


def test_thousands_of_assertions_need_no_recursion():
    assert Program(read_regex(r"\ba\b " * 2000)).matches("a " * 2000)
