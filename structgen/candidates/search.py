"""A text under search, and the pieces that the parsers' patterns share.

Time is linear in the text because every repeat in a pattern is bounded, or is possessive and can start only once in a
run of its characters.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

import regex

from structgen.candidates.reading import Span

if TYPE_CHECKING:
    from babel import Locale

T = TypeVar("T")
Hit = regex.Match[str]

# Only letters with case make a word with what they touch. Chinese and Japanese put no spaces around a value.
START = r"(?<![\p{LC}\d_])"
END = r"(?![\p{LC}\d_])"
WORD = r"[\p{L}\p{M}]{2,20}+"
GAP = r"\s{1,12}+"
SPACE = r"[ \u00a0\u2009\u202f]"
UNTIL = r"\s{0,3}(?:[-–—&]|\b(?:to|and|through|thru|until|till|bis|und|au|et|al?|tot)\b)\s{0,3}"
# Before it tries a match, `regex` may look for one of the pattern's literals as far as it is allowed to.
_REACH = 200


class Search:
    """A text with the user's options. `whole` is the document that it is a part of, whose conventions hold for it."""

    def __init__(self, text: str, locale: Locale | None, today: date | None, whole: Search | None = None) -> None:
        self.text, self.locale, self.today, self._whole = text, locale, today, whole
        self.language = locale.language if locale else "en"
        self._results: dict[object, Any] = {}

    @property
    def whole(self) -> Search:
        return self._whole or self

    def once(self, work: Callable[[Search], T]) -> T:
        """`work(self)`, which is kept for the parsers that build on it."""
        if work not in self._results:
            self._results[work] = work(self)
        return cast("T", self._results[work])

    def hits(self, pattern: str, *, overlapped: bool = False, needs: str = "") -> Iterator[Hit]:
        """`needs` lists strings in lower case, of which each match holds one. Looking for them first is much faster."""
        if needs and not any(part in self.once(_lowered) for part in needs.split()):
            return iter(())
        return compiled(pattern).finditer(self.text, overlapped=overlapped)

    def after(self, offset: int, pattern: str) -> Hit | None:
        """The match that starts at `offset`."""
        return compiled(pattern).match(self.text, offset, offset + _REACH)

    def before(self, offset: int, pattern: str) -> Hit | None:
        """The match that ends at `offset`."""
        return compiled(pattern, regex.REVERSE).match(self.text, max(0, offset - _REACH), offset)

    def covered(self, spans: Iterable[Span]) -> bytearray:
        """For each character, whether it is in one of `spans`."""
        marks = bytearray(len(self.text) + 1)
        for start, end in spans:
            marks[start:end] = b"\1" * (end - start)
        return marks


def words(search: Search) -> list[tuple[str, Hit]]:
    """Each run of letters, with its `folded` form."""
    return [(folded(hit[0][:40]), hit) for hit in search.hits(r"[\p{L}\p{M}]++")]


@lru_cache(maxsize=8192)
def folded(word: str) -> str:
    """Without case and accents, which capitals and OCR often lose."""
    letters = unicodedata.normalize("NFKD", word.casefold().replace("ı", "i").replace("’", "'"))
    return "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f").rstrip(".")


def _lowered(search: Search) -> str:
    return search.text.lower()


@cache
def compiled(pattern: str, flags: int = 0) -> regex.Pattern[str]:
    """Patterns are compiled on first use, to keep the import quick. They ignore case unless they say `(?-i:…)`."""
    return regex.compile(pattern, flags | regex.IGNORECASE)
