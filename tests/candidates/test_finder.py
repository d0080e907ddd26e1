import subprocess
import sys
from collections import Counter
from datetime import date
from decimal import Decimal
from typing import get_args

import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen.candidates import Finder, Kind, Reading, check_locale
from structgen.errors import OptionError

KINDS = get_args(Kind)
COMMON = "en_US en_GB en_IN de de_AT de_CH fr es it pt pt_PT nl pl ru uk cs sk sv da nb fi tr id ms ro hu el ja zh ko"
LOCALES = st.sampled_from(COMMON.split())
PIECES = (
    "0 1 3 12 31 000 234 2026 9999 ٣ ² ½ . , : - − / ( ) ' % $ € + @ T Z h m x e P am pm RM kr EUR May März "
    "of to in ago two hundred dozen million third days years half a next Friday today noon www. http:// x.org"
    " 年 月 日 İ ſ \ud800"
)
TEXTS = st.lists(st.sampled_from([*PIECES.split(), *"    \n\t\u00a0"]) | st.characters(), max_size=25).map("".join)
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("name", "usual"),
    [("de", "de"), ("de_DE", "de_DE"), ("de-DE", "de_DE"), ("en_gb", "en_GB"), ("de_DE.UTF-8", "de_DE")],
)
def test_a_locale_has_several_spellings(name, usual):
    assert check_locale(name) == usual


@pytest.mark.parametrize(
    ("name", "cause"),
    [(5, "must be a string"), ("", "must be a language"), ("German", "must be a language"), ("xx", "not a known")],
)
def test_a_bad_locale_is_refused_with_the_cause(name, cause):
    with pytest.raises(OptionError, match=cause) as error:
        check_locale(name)
    assert error.value.option == "locale"


def test_doubt_shows_in_the_weights():
    assert Finder("1,234").find("number") == [Reading((0, 5), 1234, 0.7), Reading((0, 5), Decimal("1.234"), 0.3)]


@pytest.mark.parametrize(
    ("kind", "text", "span", "expected"),
    [
        ("number", "A1.234B5 12,50", (1, 6), [1234]),
        ("number", "Sum: 12.50", (0, 10), []),
        ("number", "12.50", (0, 9), []),
        ("number", "12.50", (2, 2), []),
        ("date", "A03-04-26 and 04/25/2026", (1, 9), [date(2026, 3, 4)]),
    ],
)
def test_any_span_is_read_under_the_conventions_of_the_document(kind, text, span, expected):
    assert Finder(text).parse(kind, span) == [Reading(span, value) for value in expected]


def test_the_libraries_are_imported_on_first_use():
    code = (
        "import sys; from structgen.candidates import Finder; Finder('5');"
        "assert not {'babel', 'dateparser', 'number_parser', 'phonenumbers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@quick
@given(st.decimals(-(10**9), 10**9, places=3), LOCALES)
def test_a_formatted_number_is_found_again(number, locale):
    written = format_decimal(number, locale=locale)
    assert Finder(f"x: {written}.", locale=locale).find("number") == [Reading((3, 3 + len(written)), number)]


@quick
@given(st.decimals(-(10**7), 10**7, places=2), st.sampled_from(["EUR", "GBP", "CHF"]), LOCALES)
def test_a_formatted_price_is_found_again(amount, code, locale):
    finder = Finder(format_currency(amount, code, locale=locale), locale=locale)
    assert [each.value for each in finder.find("number")] == [amount]
    assert [each.value for each in finder.find("currency")] == [code]


@quick
@given(st.dates(date(1970, 1, 1), date(2060, 1, 1)), st.sampled_from(["short", "medium", "long", "full"]), LOCALES)
def test_a_formatted_date_is_found_again(day, style, locale):
    written = format_date(day, style, locale)
    assert [each.value for each in Finder(written, locale=locale).find("date")] == [day], written


@pytest.mark.parametrize("locale", COMMON.split())
def test_the_months_of_common_languages_need_no_locale(locale):
    days = [date(2026, month, 3) for month in range(1, 13)]
    text = "; ".join(format_date(day, "long", locale) for day in days)
    assert [each.value for each in Finder(text).find("date")] == days, text


@quick
@given(TEXTS, st.none() | LOCALES, st.sampled_from([None, date(2026, 2, 4), date.min, date.max]))
def test_any_text_gives_ordered_candidates_that_parse_again(text, locale, today):
    for kind in KINDS:
        candidates = Finder(text, locale=locale, today=today).find(kind)
        other, weights = Finder(text, locale=locale, today=today), Counter()
        assert candidates == sorted(candidates, key=lambda each: each.span[0])
        for candidate in candidates:
            assert candidate in other.parse(kind, candidate.span)
            weights[candidate.span] += candidate.weight
        assert list(weights.values()) == pytest.approx([1] * len(weights))


@pytest.mark.parametrize("piece", ["1", ".", " ", "1.", "1,", "a", "a.", "(", "@", "www.", "\u00a0"])
def test_a_long_run_is_no_value(piece):
    finder = Finder(piece * 20_000)
    assert all(len(finder.find(kind)) <= 1 for kind in KINDS)
