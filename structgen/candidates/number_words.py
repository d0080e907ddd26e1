"""Numbers that are spelled out."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

from structgen.candidates.reading import Span
from structgen.candidates.search import GAP, WORD, Hit, Search, folded, words

_MOST_WORDS = 24
_POWERS = ("hundred", "thousand", "illion")
_JOINT = rf"(?:,?{GAP}|-\n?)(?:(?:and|y){GAP})?"


def spelled_numbers(search: Search) -> dict[Span, Decimal]:
    from number_parser.parser import SUPPORTED_LANGUAGES

    found: dict[Span, Decimal] = {}
    for language in dict.fromkeys(["en", search.language]):
        if language in SUPPORTED_LANGUAGES:
            found.update(_numbers(search, language))
    ends = {end: (start, value) for (start, end), value in found.items()}
    for hit in search.hits(r"\bdozen\b", needs="dozen"):
        lead = search.before(hit.start(), rf"\b(?P<half>half(?:{GAP}a)?[ -])|\ba{GAP}|{GAP}")
        start, count = (lead.start() if lead and lead[0].strip() else hit.start()), Decimal(1)
        if lead and lead.start() in ends:
            start, count = ends[lead.start()]
            found.pop((start, lead.start()), None)
        found[start, hit.end()] = Decimal(6) if lead and lead["half"] else count * 12
    return found


def _numbers(search: Search, language: str) -> Iterator[tuple[Span, Decimal]]:
    """Each longest run of words that is one number, so that `two three` is two numbers."""
    known = _known_words(language)
    run: list[Hit] = []
    value = 0
    for name, word in search.once(words):
        if name not in known:
            continue
        if word[0].lower().endswith(_POWERS) and search.before(word.start(), r"\d\s?"):
            continue  # It belongs to the digits: `2 million`.
        if run:
            if _goes_on(search, run, value, word) and (longer := _value((*(hit[0] for hit in run), word[0]), language)):
                run, value = [*run, word], longer
                continue
            yield _span(search, run), Decimal(value)
        alone = _value((word[0],), language)
        run, value = ([], 0) if alone is None else ([word], alone)
    if run:
        yield _span(search, run), Decimal(value)


def _goes_on(search: Search, run: list[Hit], value: int, word: Hit) -> bool:
    joint = search.after(run[-1].end(), _JOINT)
    if not joint or joint.end() != word.start() or len(run) >= _MOST_WORDS or not value:
        return False
    if joint[0].strip() in ("", "-", "y"):
        return True
    # `one hundred and two` is one number. `twenty and two` and `one hundred and two hundred` are two.
    following = search.after(word.end(), rf"{GAP}({WORD})")
    return value % 100 == 0 and not (following and following[1] == run[-1][0])


def _span(search: Search, run: list[Hit]) -> Span:
    article = run[0][0].lower().endswith(_POWERS) and search.before(run[0].start(), r"\ba ")
    return (article or run[0]).start(), run[-1].end()


@lru_cache(maxsize=1024)
def _value(spelled: tuple[str, ...], language: str) -> int | None:
    from number_parser import parse_number

    value: int | None = parse_number(" ".join(spelled), language)
    return value


@lru_cache(maxsize=8)
def _known_words(language: str) -> frozenset[str]:
    from number_parser.parser import LanguageData

    return frozenset(map(folded, LanguageData(language).all_numbers))


@lru_cache(maxsize=256)
def ordinal(spelled: str) -> int | None:
    """The value of English words such as `twenty-first`."""
    from number_parser import parse_ordinal

    value: int | None = parse_ordinal(spelled, "en")
    return value
