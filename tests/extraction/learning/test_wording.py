import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from structgen.extraction.examples.equality import canonical, letters
from structgen.extraction.learning.wording import Wording
from tests.extraction.passages import passage_of


def found(text, label):
    wording = Wording(passage_of(text))
    return [wording.text(run) for run in wording.find(label)]


@pytest.mark.parametrize(
    ("text", "label", "expected"),
    [
        ("by ACME, Inc., a firm", "Acme Inc.", ["ACME, Inc."]),
        ("by Acme, Inc., a firm", "Acme Inc", ["Acme, Inc"]),
        ("12 Dock Road,\n  Hull", "12 dock road hull", ["12 Dock Road, Hull"]),
        ("Tools (UK) and (UK) Tools", "Tools (UK)", ["Tools (UK)"]),
        ('say "Hi" and Hi', '"Hi"', ['"Hi"', "Hi"]),
        ("1,250.99", "250", []),
        ("Annabel", "Anna", []),
        ("住在北京市", "北京", ["北京"]),
        ("a + b", "+", ["+"]),
        ("", "a", []),
    ],
)
def test_a_label_is_found_as_whole_words_whatever_its_case_and_punctuation(text, label, expected):
    assert found(text, label) == expected


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text("abÉß北1.,-() \n\u0301\u200d", min_size=1, max_size=30), st.data())
def test_any_run_of_words_is_found_again(text, data):
    wording = Wording(passage_of(f"x {text}"))
    first = data.draw(st.integers(0, len(wording) - 1))
    label = wording.text((first, data.draw(st.integers(first + 1, len(wording)))))
    assume(" \u0301" not in label and " \u200d" not in label)  # These belong to no word.
    assert {letters(wording.text(run)) for run in wording.find(label)} == {letters(label)}
    assert wording.surroundings.shape[0] == len(wording)


@pytest.mark.parametrize(
    ("one", "other"), [("8.50", 8.5), (100, "100.0"), ("Acme, Inc.", "ACME inc"), ({"a": None}, {})]
)
def test_spellings_of_one_value_are_equal(one, other):
    assert canonical(one) == canonical(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1.50", "15.0"),
        (-5, 5),
        ("A+", "A-"),
        ("BBB-", "BBB"),
        ("1.25 mg", "12.5 mg"),
        ("3/4 inch", "34 inch"),
        ("-5 mg", "5 mg"),
        ("C#", "C"),
        ("<100 kg", ">100 kg"),
        (True, 1),
        (None, "None"),
        ("007", 7),
    ],
)
def test_other_values_are_not(one, other):
    assert canonical(one) != canonical(other)
