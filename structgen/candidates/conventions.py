"""What the locale says about a document, and what the document lets on about where and when it was written."""

from __future__ import annotations

from collections import Counter
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING

from structgen.candidates.search import Search, compiled
from structgen.errors import Option, OptionError

if TYPE_CHECKING:
    from babel import Locale

_NAME = r"([a-z]{2,3}(?:[-_][a-z]{4})?(?:[-_](?:[a-z]{2}|[0-9]{3}))?)(?:\.[\w-]+)?(?:@\w+)?"
_STATES = (
    "A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ADLN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|PA|RI|S[CD]|T[NX]|UT|V[AT]|W[AIVY]"
)
_ZIP_CODE = rf"(?-i:\b(?:{_STATES})),? {{1,2}}\d{{5}}\b"
_MONTH_FIRST = r"\$(?<!\p{L}\$)|\+1[ (.-]"
_DAY_FIRST = (
    r"[€£₹₽₺]|\+[2-79]\d[\d (-]{6}|\b\d\d\.\d\d\.\d{4}\b"
    r"|(?-i:\b(?:EUR|GBP|CHF|INR|AUD|NZD|SGD|MYR|PLN|BRL|RM|Rs|zł)(?!\p{L}))"
)
_ENGLISH = r"\b(?:the|and|of|with|that|this|for|from|you|your|are|were|have|has|is|to|we|it|please)\b"
_HEADERS = r"(?:[a-z][\w-]{0,40}+:.*+\n(?:[ \t].*+\n){0,20}+){0,60}?Date:(.{1,100})"


def check_locale(locale: object) -> str:
    """The usual spelling of a locale's name, such as `de_DE` for `de-de` or `de_DE.UTF-8`."""
    if not isinstance(locale, str):
        raise OptionError(Option("locale"), f" must be a string such as 'de' or 'en_GB', not {locale!r}.")
    return str(load_locale(locale))


@lru_cache(maxsize=64)
def load_locale(name: str) -> Locale:
    from babel import Locale, UnknownLocaleError

    if not (match := compiled(_NAME).fullmatch(name)):
        raise OptionError(
            Option("locale"), f" must be a language with an optional country, such as 'de' or 'en_GB', not {name!r}."
        )
    try:
        return Locale.parse(match[1].replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise OptionError(
            Option("locale"), f" is {name!r}, which is not a known locale. Use one such as 'de' or 'en_GB'."
        ) from None


def country(search: Search) -> str | None:
    """The locale's country, or the one where most speakers of its language live."""
    from babel.core import get_global, parse_locale

    if not search.locale:
        return None
    return search.locale.territory or parse_locale(get_global("likely_subtags").get(search.language, "und"))[1]


def locale_order(search: Search) -> str | None:
    """`dmy`, `mdy` or `ymd`. English without a country says nothing, since its countries differ."""
    if not search.locale or str(search.locale) == "en":
        return None
    pattern = search.locale.date_formats["short"].pattern.lower()
    return "".join(sorted("dmy", key=pattern.find))


def is_year_first(search: Search, mark: str) -> bool:
    """Swedes write `26-03-04` with the year first, and `04/03/26` as their neighbours do."""
    return bool(search.locale and locale_order(search) == "ymd" and mark in search.locale.date_formats["short"].pattern)


def looks_month_first(search: Search) -> bool:
    """A guess, which orders the readings of a date and never removes one."""
    if any(search.hits(_ZIP_CODE)):
        return True
    return not any(search.hits(_DAY_FIRST)) and any(search.hits(_MONTH_FIRST))


def is_english_prose(search: Search) -> bool:
    opening = search.text[:5000]
    words = [word.lower() for word in compiled(_ENGLISH).findall(opening)]
    return len(set(words)) >= 2 and len(words) * 10 >= len(opening.split())


def agreed(votes: Counter[str]) -> str | None:
    """The convention that a document keeps to. A stray code that looks like another one does not spoil it."""
    return next((choice for choice, count in votes.items() if count >= 0.8 * votes.total()), None)


def reference_day(search: Search) -> date | None:
    """The day that `tomorrow` counts from: the user's, or else that on which a mail was sent."""
    from email.utils import parsedate_to_datetime

    if search.today or not (header := compiled(_HEADERS).match(search.text, 0, 20_000)):
        return search.today
    # A form or a receipt may start with `Date:` too, and that need not be the day of writing.
    if not compiled(r"(?m)^(?:From|To|Subject):").search(search.text[: header.end() + 1000].partition("\n\n")[0]):
        return None
    try:
        return parsedate_to_datetime(header[1]).date()
    except (ValueError, OverflowError):
        pass
    try:
        return date.fromisoformat(header[1].strip()[:10])
    except ValueError:
        return None
