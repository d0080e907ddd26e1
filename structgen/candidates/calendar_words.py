"""The words for months, weekdays and units of time, from dateparser's tables.

Those hold CLDR's names and their inflections, and load much faster than as many of Babel's locales.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from structgen.candidates.search import folded

LANGUAGES = "en de fr es it pt nl pl ru uk cs sk sv da nb fi tr id ms ro hu el"
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_UNITS = "second minute hour day week month year"
# Units in some language, and everyday words in English.
_FALSE_UNITS = {"den", "god", "jam", "let", "nap", "sat", "tag", "time", "timer"}
_DAY_OFFSETS = {"2 day ago": -2, "1 day ago": -1, "0 day ago": 0, "in 1 day": 1, "in 2 day": 2}


@dataclass(frozen=True)
class CalendarWords:
    """Each table's keys are `folded`. Monday is 0."""

    months: dict[str, int]
    weekdays: dict[str, int]
    units: dict[str, str]
    day_offsets: dict[str, int]
    directions: dict[str, int]  # `in` is 1 and `ago` is -1.


@lru_cache(maxsize=64)
def own_words(language: str) -> CalendarWords:
    """The words of this language and of English, however short."""
    tables = [_table("en"), _table(language)]

    def named(names: str) -> dict[str, int]:
        return {folded(w): i for table in tables for i, name in enumerate(names.split()) for w in table.get(name, ())}

    return CalendarWords(
        months={word: index + 1 for word, index in named(_MONTHS).items()},
        weekdays=named(_WEEKDAYS),
        units={word: _UNITS.split()[index] for word, index in named(_UNITS).items()},
        day_offsets={
            word.lower(): offset
            for table in tables
            for name, offset in _DAY_OFFSETS.items()
            for word in table.get("relative-type", {}).get(name, ())
        },
        directions={word: 1 - 2 * index for word, index in named("in ago").items()},
    )


@lru_cache(maxsize=64)
def all_words(language: str) -> CalendarWords:
    """With those words of the common languages that are long enough to tell. The given language wins a clash."""
    own = own_words(language)
    others = [own_words(other) for other in reversed(LANGUAGES.split())]
    months = {word: month for other in others for word, month in other.months.items() if len(word) > 2}
    weekdays = {word: day for other in others for word, day in other.weekdays.items() if len(word) > 4}
    units = {w: unit for other in others for w, unit in other.units.items() if len(w) > 2 and w not in _FALSE_UNITS}
    return CalendarWords(
        months | own.months, weekdays | own.weekdays, units | own.units, own.day_offsets, own.directions
    )


@lru_cache(maxsize=64)
def _table(language: str) -> dict[str, Any]:
    from dateparser.languages.loader import default_loader

    try:
        return dict(default_loader.get_locale("nb" if language == "no" else language).info)
    except ValueError:
        return {}
