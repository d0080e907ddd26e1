from datetime import date, timedelta

import pytest

from tests.candidates.cases import found, values


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("14:05", "14:05:00"),
        ("2:05 pm", "14:05:00"),
        ("2.05 p.m.", "14:05:00"),
        ("2pm", "14:00:00"),
        ("12 AM", "00:00:00"),
        ("12:14:08 PM", "12:14:08"),
        ("14:05 PM", "14:05:00"),
        ("14:05:01.25", "14:05:01.250000"),
        ("14h30", "14:30:00"),
        ("14.30 Uhr", "14:30:00"),
        ("9 o'clock", "09:00:00"),
        ("0930 hrs", "09:30:00"),
        ("noon", "12:00:00"),
        ("midnight", "00:00:00"),
        ("午後3時5分", "15:05:00"),
        ("14:05Z", "14:05:00+00:00"),
        ("14:05:00-05:00", "14:05:00-05:00"),
        ("14:05 +0530", "14:05:00+05:30"),
        ("14:05 UTC+2", "14:05:00+02:00"),
        ("2pm EST", "14:00:00-05:00"),
    ],
)
def test_a_time_is_found_whole(written, value):
    assert found("time", f"At {written}, then.") == [(written, value)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2-4pm", "14:00:00 16:00:00"),
        ("11 to 1 pm", "11:00:00 13:00:00"),
        ("2:30-4pm", "14:30:00 16:00:00"),
        ("9 bis 17 Uhr", "09:00:00 17:00:00"),
        ("09:00-12:00", "09:00:00 12:00:00"),
        ("09:00:00-12:00:00", "09:00:00 12:00:00"),
        ("14/05/202612:14", "12:14:00"),
        ("25:00, 12:61, 14.30, 5 amps, 1:100, 00:11:22:33:44:55", ""),
    ],
)
def test_the_times_of_a_text(text, expected):
    assert values("time", text) == expected.split()


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("2026-03-23T14:05:00", "2026-03-23 14:05:00"),
        ("2026-03-23T14:05-05:00", "2026-03-23 14:05:00-05:00"),
        ("20260323T140500Z", "2026-03-23 14:05:00+00:00"),
        ("23 Mar 2026 14:05:00 -0800", "2026-03-23 14:05:00-08:00"),
        ("23/03/2026\t2:05 PM", "2026-03-23 14:05:00"),
        ("March 23, 2026, at 2pm", "2026-03-23 14:00:00"),
        ("23. März 2026 um 14.05 Uhr", "2026-03-23 14:05:00"),
        ("14:05 23/03/2026", "2026-03-23 14:05:00"),
        ("2pm on Monday, 23 March 2026", "2026-03-23 14:00:00"),
        ("Mar 23 14:05:00 2026", "2026-03-23 14:05:00"),
        ("tomorrow at 3pm", "2026-02-05 15:00:00"),
        ("noon tomorrow", "2026-02-05 12:00:00"),
    ],
)
def test_a_date_and_a_time_that_stand_together(written, value):
    assert found("datetime", f"When: {written}.", today=date(2026, 2, 4)) == [(written, value)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("03/04/2026 14:05", ["2026-04-03 14:05:00", "2026-03-04 14:05:00"]),
        ("2026-03-23 10:00 2026-03-24 11:00", ["2026-03-23 10:00:00", "2026-03-24 11:00:00"]),
        ("10:00 2026-03-23\n11:00 2026-03-24", ["2026-03-23 10:00:00", "2026-03-24 11:00:00"]),
        ("2026-03-23, 22:00-01:00", ["2026-03-24 01:00:00", "2026-03-23 22:00:00"]),
        ("2026-03-23 was the day, and 14:05 the time", []),
    ],
)
def test_which_time_goes_with_which_date(text, expected):
    assert values("datetime", text) == expected


@pytest.mark.parametrize(
    ("written", "length"),
    [
        ("90 minutes", timedelta(minutes=90)),
        ("1h 30m", timedelta(minutes=90)),
        ("1h30m", timedelta(minutes=90)),
        ("1 hour and 30 minutes", timedelta(minutes=90)),
        ("1.5 hrs", timedelta(minutes=90)),
        ("an hour and a half", timedelta(minutes=90)),
        ("two and a half hours", timedelta(minutes=150)),
        ("half an hour", timedelta(minutes=30)),
        ("two weeks", timedelta(days=14)),
        ("a fortnight", timedelta(days=14)),
        ("thirty (30) days", timedelta(days=30)),
        ("30 (thirty) calendar days", timedelta(days=30)),
        ("30-day", timedelta(days=30)),
        ("30 Tagen", timedelta(days=30)),
        ("30 jours", timedelta(days=30)),
        ("6 MONTHS", timedelta(days=180)),
        ("two (2)\nyears", timedelta(days=730)),
        ("PT5M", timedelta(minutes=5)),
        ("P1Y2M3DT4H", timedelta(days=428, hours=4)),
    ],
)
def test_a_duration_is_found_whole(written, length):
    assert found("duration", f"For {written}.") == [(written, str(length))]


@pytest.mark.parametrize("text", ["$5m", "the 1990s", "a second time", "one time", "1 jam", "P", "2\ndays2"])
def test_what_is_no_duration(text):
    assert found("duration", text) == []
