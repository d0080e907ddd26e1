"""Email addresses, URLs and phone numbers."""

from __future__ import annotations

from collections.abc import Iterator

from structgen.candidates.conventions import country
from structgen.candidates.dates import written_dates
from structgen.candidates.reading import Reading, Span
from structgen.candidates.search import SPACE, Search, compiled
from structgen.candidates.times import times

_LABELS = r"(?:[\p{LC}\d][\p{LC}\d-]{0,62}+\.){1,8}"
_URL = r"(?<![\p{LC}\d@.-])(?:(?:https?|ftp)://(?=[\w\[])|www\.(?=\w[\w-]{0,62}\.\w))[^\s<>\"“”«»，。、）|`]++"
_ENDINGS = "com|org|net|gov|edu|io|info|co|eu|de|fr|uk|nl|ch"
_BARE_HOST = rf"(?<![\w@./-]){_LABELS}(?-i:{_ENDINGS})(?:\.[a-z]{{2}})?(?![\w@-]|\.\w)"
_BETWEEN_DIGITS = rf"\){SPACE}?[-.]?|{SPACE}?[-–/]{SPACE}?|\.|{SPACE}{{0,2}}\(|{SPACE}"
_PHONE = rf"(?<![\p{{LC}}\d+]|\d[.,/-])(?:\+ ?|\(\+?)?\d++(?:(?:{_BETWEEN_DIGITS})\d++)*+"
_PHONE_LABEL = r"\b(?:tel|tele(?:phone|fon|fono|fax)|tél|phone|ph|fax|mobile?|cell|call|whatsapp)\b[^\d\n]{0,12}"
_NATIONAL = (
    r"\(?\+.*|(?:1[-. ])?(?:\(\d{3}\) ?-?|\d{3}[-. ])\d{3}[-. ]\d{4}|[2-9]\d\d-\d{4}"
    r"|(?!\d{5}-\d{4}$)\(?0\d{1,4}(?:\) ?| ?[-–/] ?| )\d{2,8}(?:[- ]\d{2,5}){0,3}"
    r"|0\d(?:\.\d\d){4}|1-?[38]00(?:[- ]\d{2,4}){2}"
)
_EXTENSION = r",? ?(?:ext\.?|extension|x) ?\d{1,5}\b"


def emails(search: Search) -> list[Reading]:
    found = []
    for at in search.hits(rf"@{_LABELS}\p{{LC}}{{2,24}}(?![\p{{LC}}\d])"):
        if name := search.before(at.start(), r"[\p{LC}\d_](?:[\p{LC}\d_%+'-]|\.(?!\.)){0,63}"):
            found.append(Reading((name.start(), at.end()), name[0] + at[0]))
    return found


def urls(search: Search) -> list[Reading]:
    found = []
    for hit in search.hits(_URL, needs=":// www."):
        url = _trimmed(hit[0])
        value = f"https://{url}" if url[:4].lower() == "www." else url
        found.append(Reading((hit.start(), hit.start() + len(url)), value))
    taken = search.covered(candidate.span for candidate in found + search.once(emails))
    for hit in search.hits(rf"{_BARE_HOST}(?:/[^\s<>\"]{{0,2000}}+)?", needs="." + _ENDINGS.replace("|", " .")):
        if not taken[hit.start()]:
            url = _trimmed(hit[0])
            found.append(Reading((hit.start(), hit.start() + len(url)), f"https://{url}"))
    return found


def _trimmed(url: str) -> str:
    """Without the sentence's punctuation. A bracket that the URL itself opened stays."""
    spare = {close: url.count(close) - url.count(opening) for opening, close in ("()", "[]", "{}")}
    end = len(url)
    while url[end - 1] in ".,;:!?'’*…" or spare.get(url[end - 1], 0) > 0:
        end -= 1
        spare[url[end]] = spare.get(url[end], 0) - 1
    return url[:end]


def phones(search: Search) -> Iterator[Reading]:
    spans = [span for written in search.once(written_dates) for span in written.no_numbers]
    taken = search.covered(spans + [each.span for kind in (times, emails, urls) for each in search.once(kind)])
    for hit in search.hits(_PHONE):
        if len(hit[0]) > 100 or search.after(hit.end(), r",\d\d?\b|%"):
            continue
        for start, end in _phones_in(search, *hit.span(), taken):
            if extension := search.after(end, _EXTENSION):
                end = extension.end()
            yield Reading((start, end), " ".join(search.text[start:end].split()))


def _phones_in(search: Search, start: int, end: int, taken: bytearray) -> Iterator[Span]:
    """A run of digits may hold several numbers, or one beside a postcode. The longest from each group on is taken."""
    groups = [group.span() for group in compiled(r"[^\s/]+").finditer(search.text, start, end)]
    reached = start
    for index, (left, _) in enumerate(groups):
        if left < reached or (index and not search.after(left, r"[(0]|\d++[-.]\d")):
            continue
        for _, right in reversed(groups[index : index + 7]):
            is_free = search.text[left] == "+" or not any(taken[left:right])
            if is_free and _is_phone(search, left, right, is_alone=(left, right) == (start, end)):
                yield left, right
                reached = right
                break


def _is_phone(search: Search, start: int, end: int, *, is_alone: bool) -> bool:
    import phonenumbers

    written = " ".join(search.text[start:end].split())
    digits = sum(map(str.isdecimal, written))
    if not 7 <= digits <= 15 or not written[-1].isdecimal() or written.count("(") != written.count(")"):
        return False
    if compiled(r"[^.]*\.\d\d?|\d{1,3}(?:\.\d{3})+(?<!^.{12})|(?:(?:19|20)\d\d ?[-–/]? ?){2}").fullmatch(written):
        return False  # An amount, or a range of years.
    if search.before(start, r"\p{Sc} ?") or search.after(end, r" ?\p{Sc}(?! ?\d)"):
        return False
    region = search.once(country)
    if (region or written[0] == "+") and any(
        match.raw_string == written for match in phonenumbers.PhoneNumberMatcher(written, region)
    ):
        return True
    if is_alone and search.before(start, _PHONE_LABEL):
        return True
    return (
        bool(compiled(_NATIONAL).fullmatch(written))
        and (is_alone or digits <= 11)
        and (digits > 8 or written[0] != "0")
    )
