"""The words, numbers, dates and codes of a text, as a call might spell them. Each is found on first use."""

from __future__ import annotations

import bisect
import unicodedata
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import accumulate

import regex

from structgen.candidates import Finder, Kind, Reading

_PARSED = 8_000  # characters at each end of a text, in which words such as `two` and `tomorrow` are read
_MOMENTS: tuple[Kind, ...] = ("date", "time")
_LONGEST_MOMENT = 40  # characters
_WORD = regex.compile(r"\d+|\p{Han}|[^\W\d_]+")
_CODE = regex.compile(r"\w[\w.+@-]{2,127}+")
_CODED = regex.compile(r"[\d@]")
# Neither an exponent nor a group of thousands is a figure of its own.
_FIGURE = regex.compile(r"(?<![\d^])(?!(?<=\d,)\d{3}(?!\d))\d{1,30}(?:\.\d{1,30})?(?:[eE][-+]?\d{1,3}(?!\d))?")
_SCALED = regex.compile(r"\d\s?\p{L}+$")


class SourceText:
    """If `instructions` hold one date, it is taken for today's."""

    def __init__(self, text: str, instructions: str) -> None:
        self._text = text = unicodedata.normalize("NFKC", text)
        self._parsed = text if len(text) <= 2 * _PARSED else f"{text[:_PARSED]}\n{text[-_PARSED:]}"
        self._instructions = instructions

    def has_word(self, word: str) -> bool:
        """In any inflection."""
        return _stem(word) in self._stems

    def has_date(self, day: str) -> bool:
        return day in self._text or day in self.dates

    def has_moment(self, text: str) -> bool:
        """Whether `text` is a date or a time in another spelling, as `17:00` is for `5 pm`."""
        if len(text) > _LONGEST_MOMENT or not _CODED.search(text):
            return False
        own = Finder(text)
        return any(
            {it.value for it in own.find(kind)} & {it.value for it in self._finder.find(kind)} for kind in _MOMENTS
        )

    def has_id(self, text: str) -> bool:
        """A tool may spell the order 42 as `ORD-0042`, and a phone number with its country's code."""
        words = words_of(text)
        if self._has_run("".join(words)):
            return True
        if "@" in text:
            return {*words} <= {*self._words}
        figures = [word for word in words if word.isdecimal()]
        endings = ("".join(figures)[-length:] for length in range(7, 12) if len("".join(figures)) >= length)
        return (len(figures) == 1 and Decimal(figures[0]) in self.numbers) or any(map(self._has_run, endings))

    def is_scaled(self, number: Reading) -> bool:
        """Whether it is written as `50 million` is."""
        return bool(_SCALED.search(self._parsed[slice(*number.span)]))

    @cached_property
    def readings(self) -> list[Reading]:
        return self._finder.find("number")

    @cached_property
    def numbers(self) -> set[Decimal]:
        """Without their signs. Figures count even within something else, except before a word such as `million`."""
        figures = Counter(figures_of(self._text))
        for scaled in filter(self.is_scaled, self.readings):
            figures.subtract(figures_of(self._parsed[slice(*scaled.span)]))
        return {*+figures, *(abs(Decimal(str(it.value))) for it in self.readings)}

    @cached_property
    def dates(self) -> list[str]:
        return list(dict.fromkeys(str(it.value) for it in self._finder.find("date")))

    @cached_property
    def durations(self) -> dict[tuple[int, int], timedelta]:
        return {it.span: it.value for it in self._finder.find("duration") if isinstance(it.value, timedelta)}

    @cached_property
    def codes(self) -> list[str]:
        codes = (code.rstrip(".") for code in _CODE.findall(self._parsed))
        return [code for code in dict.fromkeys(codes) if _CODED.search(code)]

    def _has_run(self, letters: str) -> bool:
        """Whether some run of words has just these letters and digits."""
        (text, edges), start = self._joined, 0
        while letters and (at := text.find(letters, start)) >= 0:
            if all(edges[bisect.bisect_left(edges, edge)] == edge for edge in (at, at + len(letters))):
                return True
            start = edges[bisect.bisect_right(edges, at)]
        return False

    @cached_property
    def _words(self) -> list[str]:
        return words_of(self._text)

    @cached_property
    def _joined(self) -> tuple[str, list[int]]:
        return "".join(self._words), list(accumulate(map(len, self._words), initial=0))

    @cached_property
    def _stems(self) -> set[str]:
        return set(map(_stem, self._words))

    @cached_property
    def _finder(self) -> Finder:
        days = {it.value for it in Finder(self._instructions[:_PARSED]).find("date") if isinstance(it.value, date)}
        return Finder(self._parsed, today=days.pop() if len(days) == 1 else None)


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def figures_of(text: str) -> list[Decimal]:
    return [Decimal(figure) for figure in _FIGURE.findall(text)]


def _stem(word: str) -> str:
    return word if word.isdigit() else word.removesuffix("s").removesuffix("e")[:5]
