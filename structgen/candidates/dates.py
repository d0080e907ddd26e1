"""Dates that are written with a day and a month, and the order of the two where both are digits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date

from structgen.candidates.calendar_words import all_words, own_words
from structgen.candidates.conventions import (
    agreed,
    is_year_first,
    locale_order,
    looks_month_first,
    reference_day,
)
from structgen.candidates.number_words import ordinal
from structgen.candidates.reading import Reading, Span, readings
from structgen.candidates.search import END, GAP, SPACE, START, UNTIL, WORD, Hit, Search, folded, words

_ALONE = r"(?<!\d|\d[.,:])"
_DONE = r"(?:(?!\d|[.,:]\d)|(?=\d\d:\d\d)|(?=[:,]\d\d?:\d\d))"
_FULL_YEAR = r"(?P<year>(?=[^3-90])\d{4})"
_DAY = r"(?P<day>\d\d?+)(?:st|nd|rd|th|er|re|\.?[º°ª]|-?го|-?e\b)?"
_ORDINAL = r"\b(?P<day>(?:(?:twenty|thirty)[-\s]?)?(?:first|second|third|[efnst][a-z]{2,8}th))\b"
_MONTH = rf"(?P<month>{WORD})"
_JOINT = r"(?:\s{0,12}+[-–/.,]{1,2}+)?\s{0,12}+"
_OF = rf"(?:{GAP}(?:day{GAP})?(?:of|de|di){GAP}|{GAP}d['’]|{_JOINT})"
_YEAR = (
    rf"(?:(?:[.,]?{GAP}(?:of|del?){GAP}| \d\d:\d\d:\d\d(?: [a-z]{{3,4}})? |{_JOINT}){_FULL_YEAR}{_DONE}"
    rf"|\.?(?P<joint>[-/]|,? ?['’]|,? )?(?P<year>\d\d){_DONE}(?!{SPACE}?(?:[ap]\.?m\b|%|h\d|uhr)"
    r"|(?<= \d\d) (?!at\b)(?-i:\p{Ll})))?"
)
_DAY_FIRST = rf"{_ALONE}{_DAY}{_OF}{_MONTH}{_YEAR}"
_ORDINAL_FIRST = rf"{_ORDINAL}{_OF}{_MONTH}{_YEAR}"
_MONTH_FIRST = rf"{_MONTH}{_JOINT}(?:the{GAP})?(?:{_DAY}(?!\d|[.:]\d\d?(?!\d))|{_ORDINAL}){END}{_YEAR}"
_YEAR_FIRST = rf"{_ALONE}{_FULL_YEAR}(?:[-/]|\.? ){_MONTH}(?:[-/]|\.? ){_DAY}{_DONE}"
_EAST_ASIAN = rf"(?<!\d)(?:{_FULL_YEAR} ?[年년] ?)?(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?) ?[日일号]"
# `24.12.` looks like a price that ends a sentence, so it needs a range or a German preposition.
_DOTTED = (
    rf"(?=\d\d?\.\d\d?\.){_ALONE}(?:(?<=\b(?:am|vom|zum|bis|den) )|(?=[\d.]{{4,6}}{UNTIL}\d\d?\.\d))"
    r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?! ?\d)"
)
_SECOND_DAY = rf"{UNTIL}{_DAY}(?:,\s{{0,12}}|{GAP}){_FULL_YEAR}{_DONE}"
_WHOLE_DATE = r"(?:\d{4}-\d\d-\d\d|\d\d?[-/.]\d\d?[-/.]\d{4})"
_NUMERIC = (
    r"(?<!\d)(\d{1,4}+)( ?[-–/.] ?)(\d\d?+)( ?[-–/.] ?)(\d{4}|\d\d?)"
    rf"(?:(?=\d\d:\d\d|-{_WHOLE_DATE})|(?!\d|\2\d{{1,4}}+(?!:)|[.,]\d\d(?![\d:./])))"
)
_COMPACT = rf"{START}(?<!\d[.,])((?:19[5-9]|20[0-6])\d)([01]\d)([0-3]\d)(?:(?=T\d{{4}})|{END}(?![.,]\d))"


@dataclass
class WrittenDate:
    """A date before the document's conventions are applied. One without a year has no `values`."""

    span: Span
    values: dict[str, date]  # By the order that gives them: `dmy`, `mdy`, `ymd`, or `sure` where it is not in question.
    no_numbers: list[Span] = field(default_factory=list)
    month_day: tuple[int, int] | None = None
    is_loose: bool = False  # Its year is two digits after a space, which may as well start something else.


def absolute_dates(search: Search) -> Iterator[Reading]:
    written = search.once(written_dates)
    starts = {each.span[0]: each for each in written}
    ends = {each.span[1]: each for each in written}
    for each in written:
        values = _settled(search, each) if each.values else _with_year(search, each, starts, ends)
        yield from readings(each.span, values)
        if each.month_day and values:
            yield from _other_end(search, each, values, ends)


def written_dates(search: Search) -> list[WrittenDate]:
    """Where two overlap, the one with a year wins, and then the first."""
    found = [*_numeric(search), *_worded(search)]
    for hit in search.hits(_COMPACT):
        if day := _date(*map(int, hit.groups())):
            found.append(WrittenDate(hit.span(), {"sure": day}))
    kept, taken = [], search.covered([])
    for each in sorted(found, key=lambda each: (not each.values, each.is_loose, each.span[0], -each.span[1])):
        start, end = each.span
        if not any(taken[start:end]):
            taken[start:end] = b"\1" * (end - start)
            kept.append(each)
    return kept


def _numeric(search: Search) -> Iterator[WrittenDate]:
    for hit in search.hits(_NUMERIC, overlapped=True):
        first, mark, second, other_mark, third = hit.groups()
        start, has_full_year = hit.start(), 4 in (len(first), len(third))
        if mark.strip() != other_mark.strip() or len(first) == 3:
            continue
        is_continued = search.text[start - 1 : start] == mark and search.before(start - 1, rf"\d(?<!{_WHOLE_DATE})")
        is_spaced = len(mark + other_mark) > 2 and not (mark == other_mark == ". " and search.locale)
        is_code = is_spaced or search.before(start, r"\p{LC}|\b(?:version|section|clause|§) ?")
        if is_continued or (is_code and not has_full_year):
            continue
        a, b, c = int(first), int(second), int(third)
        if len(first) == 4 or (len(first) == 2 and is_year_first(search, mark.strip()) and _date(_year(first), b, c)):
            values = {"sure": _date(_year(first), b, c)}
        elif len(third) == 1:
            continue
        elif "." in mark:
            may_be_month_first = len(first) == 2 or has_full_year
            values = {"sure": _date(_year(third), b, a) or (_date(_year(third), a, b) if may_be_month_first else None)}
        else:
            values = {"dmy": _date(_year(third), b, a), "mdy": _date(_year(third), a, b)}
        if possible := {order: day for order, day in values.items() if day}:
            yield WrittenDate(hit.span(), possible, [hit.span()])


def _worded_hits(search: Search) -> Iterator[Hit | None]:
    """The patterns are slow, so they are tried only around the name of a month."""
    months = all_words(search.language).months
    for name, word in search.once(words):
        if name in months:
            yield search.after(word.start(), _MONTH_FIRST)
            if digits := search.before(word.start(), r"(?<!\d)\d{1,4}\D{0,30}"):
                yield search.after(digits.start(), _DAY_FIRST) or search.after(digits.start(), _YEAR_FIRST)
            if spelled := search.before(word.start(), rf"{_ORDINAL}\s{{1,12}}(?:day\s{{1,12}})?(?:of\s{{1,12}})?"):
                yield search.after(spelled.start(), _ORDINAL_FIRST)
    yield from search.hits(_EAST_ASIAN, needs="月 월")
    yield from search.hits(_DOTTED)


def _worded(search: Search) -> Iterator[WrittenDate]:
    for hit in filter(None, _worded_hits(search)):
        name, parts = folded(hit["month"]), hit.groupdict()
        if not (month := int(name) if name.isdecimal() else all_words(search.language).months.get(name)):
            continue
        day = int(hit["day"]) if hit["day"].isdecimal() else ordinal(hit["day"].lower()) or 0
        # Short names of other languages, such as `set` and `out`, are English words too.
        is_plain = name in own_words(search.language).months or len(name) > 3 or name.isdecimal()
        year, is_loose = parts.get("year"), parts.get("joint") in (" ", ", ")
        span = hit.span()
        if hit.start("month") < hit.start("day") and search.text[hit.start("day") - 1].isspace():
            second = search.after(hit.end("day"), rf"(?:st|nd|rd|th)?(){_SECOND_DAY}")
            if second and (last := _date(int(second["year"]), month, int(second["day"]))) and 0 < day < last.day:
                yield WrittenDate((hit.start(), second.start(1)), {"sure": last.replace(day=day)}, [hit.span("day")])
                yield WrittenDate((second.start("day"), second.end()), {"sure": last}, [second.span("day")])
                continue
            if parts.get("joint") and "'" not in hit["joint"].replace("’", "'"):
                year, span = None, (hit.start(), hit.start("joint"))  # `March 3-15` is a range of days.
        if year and (is_plain or not is_loose) and (value := _date(_year(year), month, day)):
            yield WrittenDate(span, {"sure": value}, _without_year(hit), (month, day), is_loose)
        elif not year and is_plain and _date(2000, month, day) and hit["month"] not in ("may", "mar"):
            yield WrittenDate(span, {}, [], (month, day))


def _without_year(hit: Hit) -> list[Span]:
    """A year that stands as a word of its own is a number as well."""
    start, end = hit.span("year")
    if end - start == 4 and (start == hit.start() or hit.string[start - 1].isspace()):
        return [(hit.start(), start), (end, hit.end())]
    return [hit.span()]


def _year(digits: str) -> int:
    """Two digits are read as POSIX reads them, which needs no clock."""
    return int(digits) + (0 if len(digits) > 2 else 2000 if int(digits) < 69 else 1900)


def _date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day) if 1000 <= year < 3000 else None
    except ValueError:
        return None


def _settled(search: Search, written: WrittenDate) -> list[date]:
    values = _shown(search, written)
    if len(set(values.values())) == 1:
        return list(values.values())
    for order in (search.whole.once(_shown_order), locale_order(search)):
        if order in values:
            return [values[order]]
    return [values[order] for order in (("mdy", "dmy") if search.whole.once(looks_month_first) else ("dmy", "mdy"))]


def _shown(search: Search, written: WrittenDate) -> dict[str, date]:
    """The readings that are left by a weekday beside the date, or else by the same date in a form beyond doubt."""
    values = written.values
    if len(values) > 1:
        weekdays = _weekdays_beside(search, written.span)
        values = {order: day for order, day in values.items() if day.weekday() in weekdays} or values
        values = {order: day for order, day in values.items() if day in search.whole.once(_sure_dates)} or values
    return values


def _sure_dates(search: Search) -> set[date]:
    return {written.values["sure"] for written in search.once(written_dates) if "sure" in written.values}


def _shown_order(search: Search) -> str | None:
    shown = (_shown(search, written) for written in search.once(written_dates))
    return agreed(Counter(order for values in shown if len(values) == 1 for order in values if order != "sure"))


def _weekdays_beside(search: Search, span: Span) -> set[int]:
    names = all_words(search.language).weekdays
    left = search.before(span[0], r"\b(\p{L}{2,20})\.?,? {0,3}(?:the |den |le )?\(?")
    right = search.after(span[1], rf",? {{0,3}}\(?({WORD})")
    return next(({names[name]} for hit in (left, right) if hit and (name := folded(hit[1])) in names), set())


def _with_year(
    search: Search, written: WrittenDate, starts: dict[int, WrittenDate], ends: dict[int, WrittenDate]
) -> list[date]:
    """The year is that of the range that the date stands in, or else one that brings it near the reference day."""
    assert written.month_day
    month, day = written.month_day
    right, left = search.after(written.span[1], UNTIL), search.before(written.span[0], UNTIL)
    for other, step in ((right and starts.get(right.end()), -1), (left and ends.get(left.start()), 1)):
        if other and (known := other.values.get("sure")):
            is_across_new_year = ((month, day) > (known.month, known.day)) == (step < 0)
            is_same_day = (month, day) == (known.month, known.day)
            value = _date(known.year + step * (is_across_new_year and not is_same_day), month, day)
            return [value] if value else []
    if not (today := search.whole.once(reference_day)):
        return []
    days = [value for year in range(today.year - 1, today.year + 2) if (value := _date(year, month, day))]
    days.sort(key=lambda value: abs(value - today))
    if fitting := [value for value in days[:2] if value.weekday() in _weekdays_beside(search, written.span)]:
        return fitting
    return days[:1] if days and abs(days[0] - today).days <= 92 else days[:2]


def _other_end(
    search: Search, written: WrittenDate, values: list[date], ends: dict[int, WrittenDate]
) -> Iterator[Reading]:
    """The bare day that starts a range, as in `3 to 5 March 2026`."""
    start = written.span[0]
    hit = search.text[start].isdecimal() and search.before(
        start, rf"{START}(?<!\d[-.,:/])((\d\d?)(?:st|nd|rd|th|er|\.)?){UNTIL}"
    )
    if hit and hit.end(1) not in ends and 0 < int(hit[2]) < values[0].day:
        yield from readings(hit.span(1), [value.replace(day=int(hit[2])) for value in values])
