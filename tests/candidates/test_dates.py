from datetime import date

import pytest

from tests.candidates.cases import found, readings, values

WEDNESDAY = date(2026, 2, 4)


@pytest.mark.parametrize(
    "written",
    [
        *["2026-03-23", "2026/3/23", "2026.03.23", "20260323", "23/03/2026", "3/23/26", "23-03-26", "23.3.26"],
        *["23. 3. 2026", "23 / 03 / 2026", "23 March 2026", "March 23, 2026", "March 23rd,2026", "MAR 23 2026"],
        *["Mar. 23, 2026", "23-MAR-26", "23Mar2026", "23MAR26", "23 MAR 26", "23 Mar '26", "2026-Mar-23", "Mar-23-26"],
        *["23rd day of March, 2026", "twenty-third day of March 2026", "March twenty-third, 2026", "23 march\n  2026"],
        *["23. März 2026", "23. MARZ 2026", "23 mars 2026", "23 de marzo de 2026", "23 de março de 2026"],
        *["23 maart 2026", "23 marca 2026", "23 марта 2026", "23. března 2026", "23. maaliskuuta 2026"],
        *["23 Mac 2026", "2026. március 23", "2026年3月23日", "2026년 3월 23일", "٢٣/٠٣/٢٠٢٦"],
    ],
)
@pytest.mark.parametrize("frame", ["{}", "Signed on {}.", "DATE:{} 12:14", "({}), 5 pages"])
def test_a_date_is_found_whole(frame, written):
    assert found("date", frame.format(written)) == [(written, "2026-03-23")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1er août 2026", "2026-08-01"),
        ("the third day of March 2026", "2026-03-03"),
        ("31/12/99", "1999-12-31"),
        ("14/05/202612:14", "2026-05-14"),
        ("2026-03-03T10:00:00Z", "2026-03-03"),
        ("7 March 3, 2026", "2026-03-03"),
        ("01.03.2026-05.03.2026", "2026-03-01 2026-03-05"),
        ("2026-03-01/2026-03-05", "2026-03-01 2026-03-05"),
        ("13-03-2026-15-03-2026", "2026-03-13 2026-03-15"),
        ("3 to 5 March 2026", "2026-03-03 2026-03-05"),
        ("3.–5. März 2026", "2026-03-03 2026-03-05"),
        ("March 3-5, 2026", "2026-03-03 2026-03-05"),
        ("March 3 - April 5, 2026", "2026-03-03 2026-04-05"),
        ("28 December to 3 January 2026", "2025-12-28 2026-01-03"),
        ("01.03. - 15.03.2026", "2026-03-01 2026-03-15"),
        ("Tue Mar 3 14:05:00 2026", "2026-03-03"),
        ("30/02/2026, 31 April 2026, 2026-13-01, 20261301", ""),
        ("10.1.12.14, version 1.2.10, 01-02-03-04, 120260303", ""),
        ("March 2026", ""),
        ("3 March, tomorrow, next Monday, in two weeks", ""),
    ],
)
def test_the_dates_of_a_text(text, expected):
    assert values("date", text) == expected.split()


DAY_FIRST, MONTH_FIRST = "2026-04-03", "2026-03-04"


@pytest.mark.parametrize(
    ("text", "locale", "expected"),
    [
        ("{}", None, [DAY_FIRST, MONTH_FIRST]),
        ("{}", "en", [DAY_FIRST, MONTH_FIRST]),
        ("{}", "en_US", [MONTH_FIRST]),
        ("{}", "en_GB", [DAY_FIRST]),
        ("{}", "de", [DAY_FIRST]),
        ("{} or 25/04/2026", "en_US", [DAY_FIRST]),
        ("{} or 4/25/26", "de", [MONTH_FIRST]),
        ("{} or 25/04/2026 or 04/25/2026", None, [DAY_FIRST, MONTH_FIRST]),
        ("{}, that is March 4, 2026", "de", [MONTH_FIRST]),
        ("Wed {}", None, [MONTH_FIRST]),
        ("{} (Freitag)", "en_US", [DAY_FIRST]),
        ("{}, and Wednesday 05/06/2026", None, [MONTH_FIRST]),
        ("{} Salem, OR 97301", None, [MONTH_FIRST, DAY_FIRST]),
        ("{} $5", None, [MONTH_FIRST, DAY_FIRST]),
        ("{} $5 +61 2 5550 1234", None, [DAY_FIRST, MONTH_FIRST]),
        ("{} £5", None, [DAY_FIRST, MONTH_FIRST]),
    ],
)
@pytest.mark.parametrize("written", ["03/04/2026", "03-04-26"])
def test_what_settles_the_order_of_day_and_month(written, text, locale, expected):
    assert readings("date", text.format(written), written, locale=locale) == expected


@pytest.mark.parametrize(("text", "locale"), [("26/04/03", "ja"), ("26-04-03", "sv"), ("23/04/26", "sv")])
def test_a_short_year_is_first_only_as_the_locale_writes_it(text, locale):
    assert values("date", text, locale=locale)[0].startswith("2026-04")


def test_a_dotted_date_is_day_first_everywhere():
    assert values("date", "03.04.2026", locale="en_US") == [DAY_FIRST]


@pytest.mark.parametrize(
    ("written", "locale", "expected"),
    [
        ("today", None, "2026-02-04"),
        ("Tomorrow", None, "2026-02-05"),
        ("yesterday", None, "2026-02-03"),
        ("day after tomorrow", None, "2026-02-06"),
        ("next Monday", None, "2026-02-09"),
        ("next Friday", None, "2026-02-06 2026-02-13"),
        ("this Friday", None, "2026-02-06"),
        ("last Friday", None, "2026-01-30"),
        ("Friday next week", None, "2026-02-13"),
        ("Friday", None, "2026-02-06 2026-01-30"),
        ("in two weeks", None, "2026-02-18"),
        ("in a month", None, "2026-03-04"),
        ("3 days ago", None, "2026-02-01"),
        ("a year from now", None, "2027-02-04"),
        ("3 March", None, "2026-03-03"),
        ("Dec 20th", None, "2025-12-20"),
        ("July 1", None, "2026-07-01 2025-07-01"),
        ("übermorgen", "de", "2026-02-06"),
        ("vor 3 Tagen", "de", "2026-02-01"),
        ("aujourd’hui", "fr", "2026-02-04"),
        ("il y a 2 jours", "fr", "2026-02-02"),
    ],
)
def test_a_relative_date_counts_from_today(written, locale, expected):
    result = found("date", f"So: {written}.", today=WEDNESDAY, locale=locale)
    assert result == [(written, value) for value in expected.split()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Friday, 6 March 2026", "2026-03-06"),
        ("on 3 March 20 people came", "2026-03-03"),
        ("Tuesday 1 July", "2025-07-01"),
        ("these 2 may differ, she sat in the sun", ""),
        ("in 99999 years, in 5 business days, in 2 hours, after 3 days", ""),
    ],
)
def test_words_that_only_look_relative(text, expected):
    assert values("date", text, today=WEDNESDAY) == expected.split()


@pytest.mark.parametrize(
    ("top", "today", "expected"),
    [
        ("From: a@b.org\nDate: Wed, 04 Feb 2026 23:30:00 -0800\nSubject: Hi", None, ["2026-02-05"]),
        ("Date: 2026-02-04\nSubject: Hi", None, ["2026-02-05"]),
        ("From: a@b.org\nDate: Wed, 04 Feb 2026 09:00:00 +0000", date(2030, 1, 1), ["2030-01-02"]),
        ("From: a@b.org\nDate: soon", None, []),
        ("From: a@b.org\n\nDate: Wed, 04 Feb 2026 09:00:00 +0000", None, []),
        ("Date: 2026-02-04\nTotal: 5", None, []),
    ],
)
def test_a_mail_is_its_own_today(top, today, expected):
    assert readings("date", f"{top}\n\nSee you tomorrow.", "tomorrow", today=today) == expected
