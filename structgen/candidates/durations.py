"""Lengths of time. A month is 30 days and a year 365, as Pydantic reads ISO 8601."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from structgen.candidates.calendar_words import all_words, own_words
from structgen.candidates.number_words import spelled_numbers
from structgen.candidates.numbers import figures, likely_values
from structgen.candidates.reading import Reading, Span, readings
from structgen.candidates.search import GAP, START, Search, compiled, folded

_DAY = 86400
_SECONDS = {"year": 365 * _DAY, "month": 30 * _DAY, "fortnight": 14 * _DAY, "week": 7 * _DAY, "day": _DAY}
_SECONDS |= {"hour": 3600, "minute": 60, "second": 1}
_SHORT = {"y": "year", "yrs": "year", "w": "week", "wks": "week", "d": "day", "h": "hour", "m": "minute", "s": "second"}
_SHORT |= {"fortnight": "fortnight", "fortnights": "fortnight", "mins": "minute", "secs": "second", "hrs": "hour"}
_HALF = rf"{GAP}and{GAP}a{GAP}half\b"
_UNIT = (
    rf"(?P<half>{_HALF})?(?:\s{{0,3}}\((?:\d{{1,4}}|[a-z -]{{3,30}})\))?(?:-|\s{{0,3}})"
    rf"(?:(?:(?P<working>business|working)|calendar|consecutive|full){GAP})?"
    rf"(?P<unit>\p{{L}}{{1,20}}+)(?:\(s\))?(?P<half>{_HALF})?"
)
_ARTICLES = rf"\b(?:(?P<half>half(?:{GAP}an?)?|a{GAP}half)|(?P<quarter>(?:a{GAP})?quarter{GAP}of{GAP}an)|an?)\b"
_AMOUNT = r"(\d{1,9}(?:[.,]\d{1,9})?)"
_ISO = rf"(?-i:\bP(?=T?\d)(?:{_AMOUNT}Y)?(?:{_AMOUNT}M)?(?:{_AMOUNT}W)?(?:{_AMOUNT}D)?" + (
    rf"(?:T(?=\d)(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?)\b"
)
_ISO_UNITS = ("year", "month", "week", "day", "hour", "minute", "second")
_GLUED = rf"{START}(?:\d{{1,4}}[wdhms]){{2,5}}\b|{START}\d\d?h[0-5]\d(?:min)?\b"
_LONGEST = 10_000 * _SECONDS["year"]


class Period(NamedTuple):
    span: Span
    lengths: list[timedelta]  # Two if the decimal mark is in doubt.
    unit: str  # The smallest.
    months: int = 0  # If it is a whole number of months, whose length a calendar can tell.
    is_working_time: bool = False


def durations(search: Search) -> Iterator[Reading]:
    for period in search.once(periods):
        yield from readings(period.span, period.lengths)
    for hit in search.hits(_ISO):
        parts = [(Decimal(n.replace(",", ".")), unit) for n, unit in zip(hit.groups(), _ISO_UNITS, strict=True) if n]
        if parts and (seconds := sum(count * _SECONDS[unit] for count, unit in parts)) < _LONGEST:
            yield Reading(hit.span(), timedelta(seconds=float(seconds)))
    for hit in search.hits(_GLUED):
        glued = compiled(r"(\d+)([wdhms]?)").findall(hit[0].lower())
        total = sum(int(count) * _SECONDS[_SHORT.get(unit, "minute")] for count, unit in glued)
        yield Reading(hit.span(), timedelta(seconds=total))


def periods(search: Search) -> list[Period]:
    """Counts with their units. Falling units that follow each other are one period: `1 hour and 30 minutes`."""
    found: list[Period] = []
    for part in sorted(_parts(search), key=lambda part: (part.span[0], -part.span[1])):
        last = found[-1] if found else None
        if last and part.span[0] < last.span[1]:
            continue
        joint = (
            last
            and _SECONDS[part.unit] < _SECONDS[last.unit]
            and search.after(last.span[1], r",? (?:(?:and|und|et|y) )?")
        )
        if last and joint and joint.end() == part.span[0]:
            months = last.months + part.months if last.months and part.months else 0
            lengths = [length + part.lengths[0] for length in last.lengths]
            found[-1] = Period((last.span[0], part.span[1]), lengths, part.unit, months)
        else:
            found.append(part)
    return found


def _parts(search: Search) -> Iterator[Period]:
    every, own = all_words(search.language).units | _SHORT, own_words(search.language).units | _SHORT
    for (start, end), counts in _counts(search):
        if not (hit := search.after(end, _UNIT)):
            continue
        name, is_digits = folded(hit["unit"]), search.text[start].isdecimal()
        unit = (every if is_digits else own).get(name)
        # Single letters are units only in lower case, after digits, and not after a currency: `$5m`.
        if len(name) < 3 and not (is_digits and hit["unit"].islower() and not search.before(start, r"\p{Sc}")):
            continue
        if not unit or search.after(hit.end(), r"\d") or max(counts) * _SECONDS[unit] > _LONGEST:
            continue
        if compiled(r"an?\ssecond|\d{3}0s").fullmatch(search.text, start, hit.end()):
            continue  # An ordinal, or a decade.
        counts = [count + Decimal("0.5") * bool(hit["half"]) for count in counts]
        months = counts[0] * {"year": 12, "month": 1}.get(unit, 0)
        lengths = [timedelta(seconds=float(count * _SECONDS[unit])) for count in counts]
        yield Period((start, hit.end()), lengths, unit, 0 if months % 1 else int(months), bool(hit["working"]))


def _counts(search: Search) -> Iterator[tuple[Span, list[Decimal]]]:
    for figure in search.once(figures):
        start, end = figure.start, figure.end
        if " " not in search.text[start:end] and not search.before(start, r"\d/"):
            is_bracketed = search.text[start - 1 : start] == "(" and search.text[end : end + 1] == ")"
            yield (start - is_bracketed, end + is_bracketed), likely_values(search, figure)
    for span, value in search.once(spelled_numbers).items():
        yield span, [value]
    for hit in search.hits(_ARTICLES):
        yield hit.span(), [Decimal("0.5" if hit["half"] else "0.25" if hit["quarter"] else 1)]
