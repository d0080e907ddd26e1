import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen.errors import GenerationError, OptionError
from structgen.sampling import Stops, StopScanner

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=1000)


def settled_after_each(stop, pieces):
    scanner, shown = StopScanner(Stops.of(stop, 10)), []
    for piece in pieces:
        scanner.feed(piece)
        shown.append(scanner.text[: scanner.settled])
    return shown, scanner.match


@pytest.mark.parametrize(
    ("stop", "pieces", "shown", "match"),
    [
        ("STOP", [b"a S", b"TO", b"P b"], ["a ", "a ", "a "], "STOP"),
        ("STOP", [b"a S", b"TO", b"RM"], ["a ", "a ", "a STORM"], None),
        ("STOP", [b"lastSTOPmore", b"ignored"], ["last", "last"], "STOP"),
        ("aab", [b"a", b"a", b"a", b"b"], ["", "", "a", "a"], "aab"),
        (["cd", "bcde"], [b"abcdef"], ["a"], "bcde"),
        ("a.c", [b"abc", b"a.c"], ["abc", "abc"], "a.c"),
        (None, [b"\xf0\x9f", b"\x98", b"\x80\xc3", b"\xa9"], ["", "", "😀", "😀é"], None),
        ("é", [b"a\xc3", b"\xa8\xc3", b"\xa9"], ["a", "aè", "aè"], "é"),
        (re.compile(r"\d{3}"), [b"a1", b"2b", b"123"], ["a", "a12b", "a12b"], "123"),
        (re.compile(r"\d+"), [b"a", b"12"], ["a", "a"], "12"),
        (re.compile("end", re.IGNORECASE), [b"the E", b"ND"], ["the ", "the "], "END"),
        (re.compile(r"\w!", re.ASCII), ["é!".encode(), b"e!"], ["é!", "é!"], "e!"),
        (re.compile(r"(?<=[.]) "), [b"a b.", b" c"], ["a b.", "a b."], " "),
        (re.compile("^#", re.MULTILINE), [b"a#\n", b"#"], ["a#\n", "a#\n"], "#"),
    ],
)
def test_text_is_shown_once_no_stop_can_include_it(stop, pieces, shown, match):
    assert settled_after_each(stop, pieces) == (shown, match)


PATTERNS = [
    r"a\B",
    r" \ba",
    r"[\b(?!]|b\Bé",
    r"a(?!$)",
    r"b $",
    r"a+b",
    r"a(?=bé)",
    r"(?<=a)bb",
    r"(a|bé)é",
    r"^ab",
    r"\bb a",
    r"a.*é",
    r"([ab])\1é",
    r"a{2,3}?b",
    r"a\b ",
]


@seeded
@given(
    st.lists(st.text("abé", min_size=1, max_size=3) | st.sampled_from(PATTERNS).map(re.compile), max_size=3),
    st.lists(st.text("abé ", min_size=1, max_size=3), min_size=1, max_size=8),
)
def test_the_scanner_agrees_with_searching_the_whole_text_after_each_token(stops, pieces):
    patterns = [re.compile(re.escape(stop)) if isinstance(stop, str) else stop for stop in stops]
    text, starts = "", []
    for piece in pieces:
        text += piece
        if starts := [match.start() for pattern in patterns if (match := pattern.search(text))]:
            text = text[: min(starts)]
            break
    shown, match = settled_after_each(stops, [piece.encode() for piece in pieces])
    assert (match is not None) == bool(starts)
    assert all(text.startswith(part) for part in shown)
    assert not starts or shown[-1] == text


@pytest.mark.parametrize("stop", ["", re.compile("a*"), re.compile(b"a"), b"a", 10, -1, True, 1.5, [None], [["a"]]])
def test_a_stop_that_makes_no_sense_is_refused(stop):
    with pytest.raises(OptionError, match="stop"):
        Stops.of(stop, 10)


def test_a_pattern_that_backtracks_for_too_long_is_given_up(monkeypatch):
    monkeypatch.setattr("structgen.sampling.stops._SEARCH_SECONDS", 0.01)
    with pytest.raises(GenerationError, match="backtracks for too long"):
        StopScanner(Stops.of(re.compile("(a|aa)+c"), 10)).feed(b"a" * 60)
