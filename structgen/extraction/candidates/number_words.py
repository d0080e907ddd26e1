"""Numbers that are spelled out."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

from structgen.extraction.candidates.calendar_words import folded
from structgen.extraction.candidates.candidate import Span
from structgen.extraction.candidates.scanning import GAP, Hit, Scan

_MOST_WORDS = 24
_JOINT = rf"(?:,?{GAP}|-\n?)(?:(?:and|y){GAP})?"


def spelled_numbers(scan: Scan) -> dict[Span, Decimal]:
    from number_parser.parser import SUPPORTED_LANGUAGES

    found: dict[Span, Decimal] = {}
    for language in dict.fromkeys(["en", scan.language]):
        if language in SUPPORTED_LANGUAGES:
            found.update(_numbers(scan, language))
    ends = {end: (start, value) for (start, end), value in found.items()}
    for hit in scan.hits(r"\bdozen\b"):
        lead = scan.before(hit.start(), rf"\b(?P<half>half(?:{GAP}a)?[ -])|\ba{GAP}|{GAP}")
        start, count = (lead.start() if lead and lead[0].strip() else hit.start()), Decimal(1)
        if lead and lead.start() in ends:
            start, count = ends[lead.start()]
            del found[start, lead.start()]
        found[start, hit.end()] = Decimal(6) if lead and lead["half"] else count * 12
    return found


def _numbers(scan: Scan, language: str) -> Iterator[tuple[Span, Decimal]]:
    """Each longest run of words that is one number, so that `two three` is two numbers."""
    known = _known_words(language)
    run: list[Hit] = []
    value = 0
    for word in scan.hits(r"[\p{L}\p{M}]++"):
        if folded(word[0][:40]) not in known:
            continue
        if run:
            joint = scan.after(run[-1].end(), _JOINT)
            # Only a round number goes on after a comma or `and`: `one hundred and two`, but not `twenty and two`.
            if joint and joint.end() == word.start() and (value % 100 == 0 or joint[0].strip() in ("", "-", "y")):
                longer = _value(" ".join(hit[0] for hit in [*run, word]), language)
                if longer is not None and len(run) < _MOST_WORDS:
                    run, value = [*run, word], longer
                    continue
            yield _span(scan, run, value), Decimal(value)
        alone = _value(word[0], language)
        run, value = ([], 0) if alone is None else ([word], alone)
    if run:
        yield _span(scan, run, value), Decimal(value)


def _span(scan: Scan, run: list[Hit], value: int) -> Span:
    article = value >= 100 and scan.before(run[0].start(), r"\ba ")
    is_power = run[0][0].lower().endswith(("hundred", "thousand", "illion"))
    return (article.start() if article and is_power else run[0].start()), run[-1].end()


@lru_cache(maxsize=1024)
def _value(words: str, language: str) -> int | None:
    from number_parser import parse_number

    value: int | None = parse_number(words, language)
    return value


@lru_cache(maxsize=8)
def _known_words(language: str) -> frozenset[str]:
    from number_parser.parser import LanguageData

    return frozenset(map(folded, LanguageData(language).all_numbers))


@lru_cache(maxsize=256)
def ordinal(words: str) -> int | None:
    """The value of English words such as `twenty-first`."""
    from number_parser import parse_ordinal

    value: int | None = parse_ordinal(words, "en")
    return value
