"""Asks for one grounded value: a span of the passage, or one of the typed values that it holds."""

from __future__ import annotations

import bisect
import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from structgen.candidates import Kind
from structgen.constraints.schema.shapes import StringShape
from structgen.extraction.blanks import Blank
from structgen.extraction.forms import Field
from structgen.extraction.questions.amounts import number_cues
from structgen.extraction.questions.cues import BEST_END, is_code, without_polity
from structgen.extraction.questions.inquiry import Inquiry, Proposal, quoted
from structgen.extraction.questions.names import glossary_of, wants_name, wants_term
from structgen.extraction.values import Span
from structgen.extraction.words import name_words
from structgen.requests import Steps
from structgen.requests.answers import Answer, Path

_LONGEST_SPAN = 400  # characters
_LONGEST_NAME = 80
_KEPT = 24
_MARGIN = 2.5
_WIDE_MARGIN = 8.0
_HOPELESS = -4.0  # odds

# The log-probability at which an answer is as likely as not to be the value. A date, or a string that meets a pattern,
# is far less likely than plain words to be there by chance. The more words there are, the less each gets.
_EVEN_SPAN = -2.3
_EVEN_NUMBER = -3.0
_EVEN_TYPED = -6.0
_USUAL_STARTS = 12
_DILUTION = 0.5

_FIRST = 0.5
_OWN_DATE = 2.5
_NO_NAME = -6.5
_CODE = 3.0
_AMOUNT = re.compile(r"[\d,.]+[.,]\d\d")
_CODE_START = re.compile(r"\S*\d|\S{1,4} \S*\d")


def options(
    inquiry: Inquiry, field: Field, head: str, stretches: Sequence[Span], bonus: Callable[[int], float] = lambda _: 0.0
) -> Steps[list[Proposal]]:
    """The best values for `field` within `stretches` of the folded text, best first. `head` leads up to the value.

    `bonus` adds to the odds of a value by where it starts.
    """
    kinds = dict.fromkeys(blank.kind for blank in field.blanks if blank.kind)
    paths = [path for kind in kinds for path in _typed(inquiry, field, kind, stretches)]
    for blank in (blank for blank in field.blanks if not blank.kind):
        spans = _Spans(inquiry, field, blank)
        paths += [path for stretch in stretches for path in spans.within(*stretch)]
    for path in paths:
        path.bonus += bonus(path.key[0])
    is_wide = inquiry.is_second_look and not field.is_string
    floor = _HOPELESS if field.may_lack and not is_wide else -math.inf
    margin = _WIDE_MARGIN if is_wide else _MARGIN
    answers = yield from inquiry.asker.answers(f'{head}"', paths, margin=margin, floor=floor)
    return _options(inquiry, field, answers)


def _options(inquiry: Inquiry, field: Field, answers: list[Answer]) -> list[Proposal]:
    """The model may spell a typed value as the text does or as JSON would, and the better of the two counts."""
    found: dict[tuple[Span, str], Proposal] = {}
    for answer in answers:
        start, offer = answer.path.key
        words, end = answer.text if offer else without_polity(field, answer.text), start + answer.length
        span, text, weight = offer or ((end - len(words), end), quoted(words), 1.0)
        found.setdefault((span, text), Proposal(text, answer.score, inquiry.passage.unfold(span), words, weight))
    return list(found.values())[:_KEPT]


def _typed(inquiry: Inquiry, field: Field, kind: Kind, stretches: Sequence[Span]) -> Iterator[Path]:
    passage, offers = inquiry.passage, inquiry.offers(field, kind)
    if kind == "number":
        even, cues = _EVEN_NUMBER, {} if inquiry.is_second_look else number_cues(passage, field)
    else:  # The first date of a document is usually its own.
        is_own = name_words(field.key) == ["date"] or bool(field.words & {"issue", "issued"})
        even, cues = _EVEN_TYPED, {offer.span: _OWN_DATE if is_own else _FIRST for offer in offers[:1]}
    for offer in offers:
        start, end = offer.span
        if any(low <= start and end <= high for low, high in stretches):
            bonus = inquiry.cues.label(field, start) + math.log(offer.weight) + cues.get(offer.span, 0) - even
            for text in dict.fromkeys([passage.text[start:end], offer.json.strip('"')]):
                yield Path(text, bonus=bonus, key=(start, offer))


class _Spans:
    """A path from each place where a string could begin."""

    def __init__(self, inquiry: Inquiry, field: Field, blank: Blank) -> None:
        shape = blank.shape
        assert isinstance(shape, StringShape)
        self._passage, self._cues, self._field = inquiry.passage, inquiry.cues, field
        self._shape, self._glossary = shape, glossary_of(inquiry.passage.document)
        self._is_name, self._is_term = wants_name(inquiry.passage, field), wants_term(field)
        self._is_code = is_code(field) and len(inquiry.passage.lines) > 1  # In a sentence, a number may be a word.
        self._has_rules = bool(shape.languages or shape.forbidden or shape.excluded)
        self._dates = {span for span, _ in inquiry.passage.readings("date")} if self._is_code else set()
        self._even = _EVEN_TYPED if blank.is_strict else _EVEN_SPAN
        self._even -= _DILUTION * math.log(max(1, len(inquiry.passage.starts) / _USUAL_STARTS))

    def within(self, low: int, high: int) -> Iterator[Path]:
        passage, cues, shape = self._passage, self._cues, self._shape
        usual = _LONGEST_NAME if self._is_name else _LONGEST_SPAN
        longest = min(shape.most or math.inf, max(usual, 2 * shape.least))
        breaks = [end for _, end in passage.lines]
        for start in _within(passage.starts, low, high - 1):
            ends = _within(passage.ends, start + max(1, shape.least), int(min(start + longest, high)))
            if last := next((end for end in reversed(ends) if self._end(start, end - start) > -math.inf), None):
                label = cues.label(self._field, start) if start in cues.after_labels else 0
                label += _NO_NAME * (self._is_name and not passage.text[start].isupper())
                yield Path(
                    passage.text[start:last],
                    bonus=label + cues.starts[start] - self._even,
                    end=partial(self._end, start),
                    best_end=BEST_END + self._is_code * _CODE / 2,
                    breaks=[at - start for at in _within(breaks, start, last)],
                    key=(start, None),
                )

    def _end(self, start: int, length: int) -> float:
        words = self._passage.text[start : (end := start + length)]
        is_allowed = (
            end in self._cues.ends
            and length >= self._shape.least
            and (not self._has_rules or self._shape.surely_holds(words))
        )
        if not is_allowed:
            return -math.inf
        is_other = self._is_name and words[0].isupper() and not self._glossary.is_name(words)
        is_term = not self._is_term and self._glossary.is_term(words)
        return self._cues.end(start, end) + self._as_code(start, words) + _NO_NAME * (is_other or is_term)

    def _as_code(self, start: int, words: str) -> float:
        """An identifier has a digit near its start, and is no date or amount."""
        if not self._is_code:
            return 0.0
        if (start, start + len(words)) in self._dates or not _CODE_START.match(words) or _AMOUNT.fullmatch(words):
            return -_CODE
        return _CODE / 2 * (" " not in words and len(words) > 3)


def _within(ordered: list[int], low: int, high: int) -> list[int]:
    return ordered[bisect.bisect_left(ordered, low) : bisect.bisect_right(ordered, high)]
