"""A date and a time that stand together."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta

from structgen.candidates.reading import Reading
from structgen.candidates.relative_dates import dates
from structgen.candidates.search import UNTIL, Search
from structgen.candidates.times import times

_DATE_TO_TIME = (
    r"(?: ?г\.| r\.)?[^\S\n]{0,12}+[-–,@|:T]?\s{0,12}+"
    r"(?:(?:at|from|between|by|time ?:?|um|von|ab|à|a las?|alle(?: ore)?|às|om|kl\.?|klo|o|в)\s{1,12}+)?"
)
_TIME_TO_DATE = r"[^\S\n]{0,12}+[-–,|]?[^\S\n]{0,12}+(?:(?:on|am|le|el)\s{1,3})?(?:\p{L}{3,6}day,? )?(?:the )?"


def datetimes(search: Search) -> Iterator[Reading]:
    """Each date and each time is in one pair at most, and a pair on one line goes before one across lines."""
    days: dict[int, list[Reading]] = {}
    for day in dates(search):
        days.setdefault(day.span[0], []).append(day)
    clocks = {clock.span[0]: clock for clock in search.once(times)}
    pairs = []
    for start, (day, *_) in days.items():
        # C's `ctime` puts the time before the year, and so inside the date.
        pairs += [(False, start, start, inside) for inside in range(*day.span) if inside in clocks]
        if (joint := search.after(day.span[1], _DATE_TO_TIME)) and joint.end() in clocks:
            pairs.append(("\n" in joint[0], start, start, joint.end()))
    for start, clock in clocks.items():
        if (joint := search.after(clock.span[1], _TIME_TO_DATE)) and joint.end() in days:
            pairs.append((False, start, joint.end(), start))
    dated_clocks = {clock_start for *_, clock_start in pairs}
    used_days, used_clocks = set(), set()
    for _, _, day_start, clock_start in sorted(pairs):
        if day_start in used_days or clock_start in used_clocks:
            continue
        used_days.add(day_start)
        used_clocks.add(clock_start)
        clock = clocks[clock_start]
        yield from _combined(days[day_start], clock, clock)
        until = search.after(clock.span[1], UNTIL)
        if until and until.end() in clocks and until.end() not in dated_clocks and day_start < clock_start:
            yield from _combined(days[day_start], clocks[until.end()], clock)


def _combined(days: list[Reading], clock: Reading, opening: Reading) -> Iterator[Reading]:
    """A range that ends at an earlier hour than its `opening` ends on the next day."""
    assert isinstance(clock.value, time)
    assert isinstance(opening.value, time)
    for day in days:
        assert isinstance(day.value, date)
        span = min(day.span[0], clock.span[0]), max(day.span[1], clock.span[1])
        is_overnight = clock.value.hour < opening.value.hour and day.value < date.max
        yield Reading(span, datetime.combine(day.value + timedelta(days=is_overnight), clock.value), day.weight)
