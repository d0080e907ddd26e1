"""What the look of a number, and the arithmetic around it, says about the field that it could fill."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal

from structgen.extraction.forms import Field
from structgen.extraction.passage import Passage
from structgen.extraction.values import Span
from structgen.extraction.words import name_words

_CODE = -3.0
_MONEY = 2.0
_SUM = 3.5
_ADDEND = -1.5
_PART = -2.0
_LOOK_BACK = 8  # amounts
_ROUNDING = Decimal("0.1")
_SUM_WORDS = {"total", "sum", "gross"}
_PART_WORDS = {"net", "sub", "subtotal", "before", "without", "excluding", "excl"}
_MONEY_WORDS = {*_SUM_WORDS, "subtotal", "amount", "price", "cost", "fee", "balance"}
_RATE_WORDS = {"percent", "percentage", "rate", "share"}
_CODE_LIKE = re.compile(r"0\d+|\d{8,}")
_CENTS = re.compile(r".*\d[.,]\d\d\W?")


def is_sum(field: Field) -> bool:
    """Whether its words say that a field is what other amounts come to."""
    words = field.words
    return bool(words & _SUM_WORDS) and not words & _PART_WORDS


def number_cues(passage: Passage, field: Field) -> dict[Span, float]:
    """A bonus for each number of the folded text."""
    text, words = passage.text, field.words
    numbers = {span: it.value for span, it in reversed(passage.readings("number")) if isinstance(it.value, Decimal)}
    signs = {at + gap for span, _ in passage.readings("currency") for at in span for gap in (-1, 0, 1)}
    amounts = {
        span: it for span, it in sorted(numbers.items()) if _CENTS.fullmatch(text[slice(*span)]) or signs & {*span}
    }
    cues = dict.fromkeys(numbers, 0.0)
    for start, end in numbers:
        is_rate = text[start : end + 2].replace(" ", "").rstrip(".,;:)").endswith("%")
        if words & _MONEY_WORDS and not words & _RATE_WORDS:
            is_other = is_rate or (bool(amounts) and not amounts.get((start, end)))
            cues[start, end] += -_MONEY * is_other + _CODE * bool(_CODE_LIKE.fullmatch(text[start:end]))
    if is_sum(field):
        sums, addends = _sums([*amounts.values()])
        for span, value in amounts.items():
            cues[span] += _ADDEND if value in addends else _SUM * (value in sums)
            cues[span] += _PART * bool(_PART_WORDS & {*name_words(passage.before(span[0]))})
    return cues


def is_product(numbers: Sequence[Decimal], index: int) -> bool:
    """Whether one of a row's numbers is, to the cent, two of those before it multiplied."""
    earlier = numbers[max(0, index - _LOOK_BACK) : index]
    products = (one * other for at, one in enumerate(earlier) for other in earlier[:at])
    return bool(numbers[index]) and any(abs(product - numbers[index]) <= Decimal("0.01") for product in products)


def _sums(amounts: list[Decimal]) -> tuple[set[Decimal], set[Decimal]]:
    """The amounts that two earlier ones add up to, and those two. Only a rounding may have the other sign."""
    sums, addends, seen = set(), set(), set()
    for index, total in enumerate(amounts):
        earlier = [
            it for it in amounts[max(0, index - _LOOK_BACK) : index] if it * total > 0 or 0 < abs(it) < _ROUNDING
        ]
        for at, one in enumerate(earlier if total not in seen else ()):
            if total - one in earlier[:at]:
                sums.add(total)
                addends |= {one, total - one}
        seen.add(total)
    return sums, addends
