"""Numbers: their digits, which mark is the decimal one, their sign, and a word such as `million` after them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple
from unicodedata import numeric

from structgen.candidates.contacts import emails, urls
from structgen.candidates.conventions import agreed, is_english_prose
from structgen.candidates.currencies import mentions
from structgen.candidates.dates import written_dates
from structgen.candidates.number_words import spelled_numbers
from structgen.candidates.reading import Reading, readings
from structgen.candidates.search import END, SPACE, Search, compiled
from structgen.candidates.times import times

_LONGEST = 60
_THIN = "\u00a0\u2009\u202f"
_SPACES = set(f" {_THIN}")
_MARKS = str.maketrans({"٫": ".", "．": ".", "，": ","} | dict.fromkeys(f"’٬ {_THIN}", "'"))
_RUN = rf"(?:(?<![\w.,)])\.)?\d++(?:[.,٫．]\d++|(?<!\d{{4}}|[.,]\d{{1,3}})['’٬，{_THIN}](?=\d{{3}}(?!\d))\d++)*+"
_SPECIAL = r"(?<![\w.,])(?:(?:(?P<whole>\d{1,4}) ?)?(?P<part>[¼½¾⅛⅜⅝⅞])|\d(?:\.\d{1,20}e[-+]?|e[-+])\d\d?\b)"
_SPECIAL_SIGNS = "¼ ½ ¾ ⅛ ⅜ ⅝ ⅞ " + " ".join(f"{digit}e" for digit in range(10))
_SHAPES = {
    mark: rf"(?:\d*|(?!0)\d{{1,3}}(?:([{group}'])\d{{3}})(?:\1\d{{3}})*|(?!0)\d\d?(?:,\d\d)+,\d{{3}})(?:[{mark}]\d+)?"
    for mark, group in (".,", ",.")
}
_IP_ADDRESS = r"(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.|$)){4}"
_POWERS = {"thousand": 3, "million": 6, "millions": 6, "millionen": 6, "millones": 6, "mio": 6, "mln": 6, "billion": 9}
_POWERS |= {"milliard": 9, "milliards": 9, "milliarden": 9, "mrd": 9, "bn": 9, "trillion": 12}
_POWERS |= {"hundred": 2, "lakh": 5, "lakhs": 5, "crore": 7, "crores": 7}
# Without a currency these are kilometres, metres and so on.
_MONEY_POWERS = {"k": 3, "m": 6, "mm": 6, "mn": 6, "b": 9}
_ENDING = rf"(?P<whole>[.,][-–—]{{1,2}}(?!\d))|{SPACE}?(?P<percent>[%％])|(?P<gap>\s?)(?P<word>[a-z]{{1,10}}+){END}"
_MINUS = rf"(?<![\p{{LC}}\p{{Sc}}\d_%)/–-])[-–]|−{SPACE}?"


class Figure(NamedTuple):
    """Digits with their marks. `values` holds what they mean under each decimal mark that they allow."""

    start: int
    end: int
    values: dict[str, Decimal]


def numbers(search: Search) -> Iterator[Reading]:
    money = search.once(mentions)
    before = {end + (search.text[end : end + 1] in _SPACES): start for start, end in money}
    after = {start - (search.text[start - 1 : start] in _SPACES): end for start, end in money}
    for figure in search.once(figures):
        yield from _amount(search, figure, before, after)
    taken = search.once(_other_values)
    for span, value in search.once(spelled_numbers).items():
        if not taken[span[0]]:
            yield Reading(span, value)


def figures(search: Search) -> list[Figure]:
    """The runs of digits that are numbers, and those that single spaces may join into one."""
    text, taken = search.text, bytearray(search.once(_other_values))
    money = {end for _, end in search.once(mentions)}
    found: list[Figure] = []
    special = []
    for hit in search.hits(_SPECIAL, needs=_SPECIAL_SIGNS):
        start, end = hit.span()
        if not taken[start]:
            taken[start:end] = b"\1" * (end - start)
            value = int(hit["whole"] or 0) + Decimal(str(numeric(hit["part"]))) if hit["part"] else Decimal(hit[0])
            special.append(Figure(start, end, dict.fromkeys(".,", value)))
    for hit in search.hits(_RUN):
        start, end = hit.span()
        if end - start > _LONGEST or taken[start] or taken[end - 1] or _is_in_code(search, start, end, start in money):
            continue
        if values := _values(hit[0]):
            found.append(Figure(start, end, values))
        elif compiled(r"\d+(?:\.\d+)?(?:,(?!\d{3}(?!\d))\d+(?:\.\d+)?)+").fullmatch(hit[0]):
            items = compiled("[^,]+").finditer(text, start, end)
            found += [Figure(*item.span(), _values(item[0])) for item in items]
    joined = []
    for index, first in enumerate(found):
        last = first
        if text[first.end : first.end + 1] != " " or first.end - first.start > 3:
            continue
        for following in found[index + 1 : index + 5]:
            if following.start != last.end + 1 or text[last.end] != " ":
                break
            if not (values := _values(text[first.start : following.end])):
                break
            joined.append(last := Figure(first.start, following.end, values))
    return found + joined + special


def likely_values(search: Search, figure: Figure) -> list[Decimal]:
    """One value, or two if nothing settles which mark is the decimal one."""
    if len(set(figure.values.values())) == 1:
        return [next(iter(figure.values.values()))]
    if mark := search.whole.once(_decimal_mark):
        return [figure.values[mark]]
    has_comma = "," in search.text[figure.start : figure.end]
    if has_comma and search.whole.once(is_english_prose):
        return [figure.values["."]]
    # A price seldom has three decimals.
    is_price = search.before(figure.start, r"(?:\p{Sc}|EUR|Rp\.?)\s?") or search.after(
        figure.end, r"\s?(?:\p{Sc}|EUR|,-)"
    )
    return [figure.values[mark] for mark in (",." if is_price and not has_comma else ".,")]


@lru_cache(maxsize=4096)
def _values(written: str) -> dict[str, Decimal]:
    digits = written.translate(_MARKS)
    if digits.isdecimal():
        return dict.fromkeys(".,", Decimal(digits))
    if compiled(_IP_ADDRESS).fullmatch(digits):
        return {}
    return {
        mark: Decimal("".join(char for char in digits if char.isdecimal() or char == mark).replace(",", "."))
        for mark, shape in _SHAPES.items()
        if compiled(shape).fullmatch(digits) and (digits.count(mark) < 2)
    }


def _other_values(search: Search) -> bytearray:
    """The characters of dates, times and addresses, whose digits are no numbers."""
    spans = [candidate.span for kind in (times, emails, urls) for candidate in search.once(kind)]
    return search.covered(spans + [span for written in search.once(written_dates) for span in written.no_numbers])


def _is_in_code(search: Search, start: int, end: int, follows_currency: bool) -> bool:
    """Whether the digits belong to an identifier or a version. An `x` between numbers multiplies them."""
    left, right = search.text[start - 1 : start], search.text[end : end + 1]
    if (left.isalpha() or left == "_") and not follows_currency and search.before(start, r"[\p{LC}_]"):
        is_factor = search.before(start, r"(?<!\p{LC})x")
        is_labelled_price = search.before(start, r"\p{L}{3}") and search.before(end, r"\d[.,]\d\d")
        if not is_factor and not is_labelled_price:
            return True
    return (right.isalpha() or right == "_") and bool(search.after(end, r"(?!x\d|[cdkm]?m[23]\b)[\p{LC}_]{1,20}+\d"))


def _decimal_mark(search: Search) -> str | None:
    from babel.numbers import get_decimal_symbol

    sure: Counter[str] = Counter()
    likely: Counter[str] = Counter()
    for start, end, values in search.once(figures):
        if len(values) == 1 and " " not in (written := search.text[start:end]):
            # `2.1` may number a section in any language, and `24.12.` is a German date.
            is_doubtful = compiled(r"\d+\.\d").fullmatch(written) or search.after(start, r"[0-3]\d\.[01]\d\.")
            (likely if is_doubtful else sure).update(values.keys())
    by_locale = search.locale and get_decimal_symbol(search.locale).translate(_MARKS)
    return agreed(sure) or by_locale or (None if sure else agreed(likely))


def _amount(search: Search, figure: Figure, before: dict[int, int], after: dict[int, int]) -> Iterator[Reading]:
    """The figure with its ending and its sign. `before` and `after` lead from an offset across a currency there."""
    text, (start, end, _) = search.text, figure
    values = likely_values(search, figure)
    left = before.get(start, start)
    is_money = left < start or end in after
    has_decimals = values[0].as_tuple().exponent != 0
    ending = search.after(end, _ENDING)
    if ending and ending["word"]:
        word = ending["word"].lower()
        is_short = left < start and not ending["gap"]
        if power := _POWERS.get(word) or (is_short and _MONEY_POWERS.get(word)):
            values, end = [Decimal(f"{Decimal(f'{value:f}e{power}'):f}") for value in values], ending.end()
    elif ending:
        end = ending.end()
    right = after.get(end, end)
    negated = [value.copy_negate() if value else value for value in values]

    # A hyphen after a currency is a minus in `$-5`, and none in `10€-12€`.
    if text[start - 1 : start] in ("-", "−") and start - 1 in before and end not in after:
        yield from readings((start - 1, end), negated)
    elif minus := search.before(left, _MINUS):
        yield from readings((minus.start(), end), negated)
        if not (has_decimals or is_money) and search.before(left, r"(?m)^ {0,8}[-–]") and search.after(end, r" ?\p{L}"):
            yield from readings((start, end), values)  # The hyphen may be a bullet.
    elif (has_decimals or is_money) and text[end : end + 1] in ("-", "−") and not search.after(end + 1, r"[\w\p{Sc}-]"):
        yield from readings((start, end + 1), negated)
    elif text[left - 1 : left] == "(" and text[right : right + 1] == ")" and not (ending and ending["percent"]):
        is_money = is_money or left - 1 in before
        # A contract repeats an amount in brackets after its words.
        if search.before(left - 1, r"\b(?:dollars?|euros?|pounds?|sterling|cents)\s{0,3}"):
            yield from readings((start, end), values)
        elif has_decimals or is_money:
            yield from readings((left - 1, right + 1), negated)
        elif not text[start:end].isdecimal():
            yield from readings((left - 1, right + 1), negated + values)
        else:
            yield from readings((start, end), values)
    else:
        yield from readings((start, end), values)
        if (has_decimals or is_money) and (minus := search.before(left, r"(?<=\t|  |: )[-–] ")):
            yield from readings((minus.start(), end), negated)  # A minus set apart in its cell, or only a dash.
