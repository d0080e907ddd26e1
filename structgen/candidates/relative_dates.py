"""Dates that count from a reference day, such as `tomorrow`, `next Monday` and `3 days ago`."""

from __future__ import annotations

import calendar
from collections.abc import Iterator
from datetime import date, timedelta

import regex

from structgen.candidates.calendar_words import own_words
from structgen.candidates.conventions import reference_day
from structgen.candidates.dates import absolute_dates, written_dates
from structgen.candidates.durations import periods
from structgen.candidates.reading import Reading, Span, readings
from structgen.candidates.search import END, GAP, START, WORD, Search, folded

_ENGLISH_OFFSETS = {"day after tomorrow": 2, "day before yesterday": -2, "tonight": 0}
_ENGLISH_OFFSETS |= dict.fromkeys(["this morning", "this afternoon", "this evening"], 0)


def dates(search: Search) -> Iterator[Reading]:
    yield from absolute_dates(search)
    if not (today := search.whole.once(reference_day)):
        return
    for form in (_named_days, _weekdays, _distances):
        for span, offsets in form(search, today):
            days = [today.toordinal() + offset for offset in offsets]
            yield from readings(span, [date.fromordinal(day) for day in days if 0 < day <= date.max.toordinal()])


def _named_days(search: Search, today: date) -> Iterator[tuple[Span, list[int]]]:
    offsets = own_words(search.language).day_offsets | _ENGLISH_OFFSETS
    names = sorted(offsets, key=len, reverse=True)
    choices = "|".join("(" + GAP.join(map(regex.escape, name.split())).replace("'", "['’]") + ")" for name in names)
    for hit in search.hits(rf"{START}(?<!guten )(?:{choices}){END}"):
        yield hit.span(), [offsets[names[(hit.lastindex or 1) - 1]]]


def _weekdays(search: Search, today: date) -> Iterator[tuple[Span, list[int]]]:
    names = own_words(search.language).weekdays
    dated = search.covered(written.span for written in search.once(written_dates))
    for hit in search.hits(rf"{START}(?:(next|last|this|coming){GAP})?({WORD})(?:{GAP}(next|last|this){GAP}week\b)?"):
        name, (start, end) = folded(hit[2]), hit.span()
        # Short names are words as well: `sat`, `sun`, `wed`.
        if name not in names or len(name) < (3 if hit[1] else 5):
            continue
        following, preceding = search.after(end, r",?\s{0,3}(?:the |den |le )?\(?"), search.before(start, r",? ?\(?")
        if (following and dated[following.end()]) or (preceding and dated[preceding.start() - 1]):
            continue
        this_week = names[name] - today.weekday()
        ahead, behind = this_week % 7 or 7, -(-this_week % 7 or 7)
        if hit[3]:
            yield hit.span(), [this_week + {"next": 7, "last": -7}.get(folded(hit[3]), 0)]
            continue
        # On a Monday, people disagree about which day `next Friday` is.
        choices = {"next": [ahead, this_week + 7], "last": [behind], "this": [this_week % 7], "coming": [ahead]}
        yield hit.span(), choices.get(folded(hit[1] or ""), [ahead, behind if this_week else 0])


def _distances(search: Search, today: date) -> Iterator[tuple[Span, list[int]]]:
    directions = own_words(search.language).directions | {"within": 1}
    for period in search.once(periods):
        start, end = period.span
        if right := search.after(end, rf"{GAP}(?:(ago)|from{GAP}(?:now|today))\b"):
            span, sign = (start, right.end()), -1 if right[1] else 1
        elif (left := search.before(start, r"\b(il y a|\p{L}{2,12})\s{1,3}")) and folded(left[1]) in directions:
            # `before` and `after` count from some event, and not from today.
            if folded(left[1]) in ("before", "after", "ago"):
                continue
            span, sign = (left.start(), end), directions[folded(left[1])]
        else:
            continue
        if period.months:
            year, month = divmod(today.year * 12 + today.month - 1 + sign * period.months, 12)
            if date.min.year <= year <= date.max.year:
                day = min(today.day, calendar.monthrange(year, month + 1)[1])
                yield span, [(date(year, month + 1, day) - today).days]
        elif not period.is_working_time and not period.lengths[0] % timedelta(days=1):
            yield span, [sign * period.lengths[0].days]
