"""The table of kinds, and the object that searches one text for them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import date, datetime

from structgen.candidates.contacts import emails, phones, urls
from structgen.candidates.conventions import check_locale, load_locale
from structgen.candidates.currencies import currencies
from structgen.candidates.datetimes import datetimes
from structgen.candidates.durations import durations
from structgen.candidates.numbers import numbers
from structgen.candidates.reading import Kind, Reading, Span
from structgen.candidates.relative_dates import dates
from structgen.candidates.search import Search
from structgen.candidates.times import times

# A parser gives the readings of one span together, the likeliest first. The spans may come in any order.
PARSERS: dict[Kind, Callable[[Search], Iterable[Reading]]] = {
    "number": numbers,
    "date": dates,
    "time": times,
    "datetime": datetimes,
    "duration": durations,
    "currency": currencies,
    "email": emails,
    "url": urls,
    "phone": phones,
}


class Finder:
    """The typed values of one text. Each kind is searched for on first use, and only once.

    `locale` settles what the text itself leaves in doubt. `today` is the day that relative dates count from.
    """

    def __init__(self, text: str, *, locale: str | None = None, today: date | None = None) -> None:
        day = today.date() if isinstance(today, datetime) else today
        self._scan = Search(text, None if locale is None else load_locale(check_locale(locale)), day)
        self._found: dict[Kind, dict[Span, list[Reading]]] = {}

    def find(self, kind: Kind) -> list[Reading]:
        """Every value of this kind in the order of the text, with the likelier reading of a span first."""
        return [candidate for same_span in self._by_span(kind).values() for candidate in same_span]

    def parse(self, kind: Kind, span: Span) -> list[Reading]:
        """The readings of exactly this span, under the conventions of the whole text.

        A value that `find` gives is read with its neighbours, as the `2` of `2-4pm` must be. Any other span is read
        as if its words stood alone.
        """
        start, end = span
        search = self._scan
        if not 0 <= start < end <= len(search.text):
            return []
        if found := self._by_span(kind).get((start, end)):
            return list(found)
        alone = _spans(kind, Search(search.text[start:end], search.locale, search.today, search))
        return [Reading((start, end), each.value, each.weight) for each in alone.get((0, end - start), [])]

    def _by_span(self, kind: Kind) -> dict[Span, list[Reading]]:
        if kind not in self._found:
            self._found[kind] = _spans(kind, self._scan)
        return self._found[kind]


def _spans(kind: Kind, search: Search) -> dict[Span, list[Reading]]:
    """Where two forms read the same span, the first stands."""
    found: dict[Span, list[Reading]] = {}
    for candidate in PARSERS[kind](search):
        same_span = found.setdefault(candidate.span, [])
        if not same_span or sum(each.weight for each in same_span) + candidate.weight < 1.001:
            same_span.append(candidate)
    return {span: found[span] for span in sorted(found, key=lambda span: (span[0], -span[1]))}
