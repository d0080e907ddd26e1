"""A date and a time that stand together."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date, datetime, time

from structgen.extraction.candidates.candidate import Candidate
from structgen.extraction.candidates.relative_dates import dates
from structgen.extraction.candidates.scanning import UNTIL, Scan
from structgen.extraction.candidates.times import times

_DATE_TO_TIME = (
    r"(?: ?г\.| r\.)?[^\S\n]{0,12}+[-–,@|:T]?\s{0,12}+"
    r"(?:(?:at|from|between|by|time ?:?|um|von|ab|à|a las?|alle(?: ore)?|às|om|kl\.?|klo|o|в)\s{1,12}+)?"
)
_TIME_TO_DATE = r"[^\S\n]{0,12}+[-–,|]?[^\S\n]{0,12}+(?:(?:on|am|le|el)\s{1,3})?(?:\p{L}{3,6}day,? )?(?:the )?"


def datetimes(scan: Scan) -> Iterator[Candidate]:
    days: dict[int, list[Candidate]] = {}
    for day in dates(scan):
        days.setdefault(day.span[0], []).append(day)
    clocks = {clock.span[0]: clock for clock in scan.once(times)}
    paired = set()
    for same_span in days.values():
        joint = scan.after(same_span[0].span[1], _DATE_TO_TIME)
        if joint and (clock := clocks.get(joint.end())):
            paired |= {clock.span, same_span[0].span}
            yield from _combined(same_span, clock)
            if (until := scan.after(clock.span[1], UNTIL)) and (closing := clocks.get(until.end())):
                yield from _combined(same_span, closing)
    for clock in clocks.values():
        joint = scan.after(clock.span[1], _TIME_TO_DATE)
        following = days.get(joint.end()) if joint else None
        if following and not (clock.span in paired and following[0].span in paired):
            yield from _combined(following, clock)


def _combined(days: list[Candidate], clock: Candidate) -> Iterator[Candidate]:
    for day in days:
        assert isinstance(day.value, date)
        assert isinstance(clock.value, time)
        span = min(day.span[0], clock.span[0]), max(day.span[1], clock.span[1])
        yield Candidate(span, datetime.combine(day.value, clock.value), day.weight)
