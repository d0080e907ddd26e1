"""The passages that show a mistake: around the value's span, and around the label."""

from __future__ import annotations

import re
from datetime import date
from decimal import Decimal
from typing import Any

import regex

from structgen._internal.exact_json import Number
from structgen.candidates import Finder, Kind
from structgen.evaluation.results import Excerpt
from structgen.extraction.examples.equality import canonical
from structgen.extraction.values import Span

_MARGIN = 60
_LONGEST_LABEL = 400
_SPELLINGS: dict[Kind, str] = {"number": r"-?\d+(\.\d+)?([eE][-+]?\d+)?", "date": r"\d{4}-\d\d-\d\d"}


def excerpt(text: str, span: Span | None) -> Excerpt | None:
    if span is None:
        return None
    start, end = span
    return Excerpt(start, text[max(0, start - _MARGIN) : start], text[start:end], text[end : end + _MARGIN])


def label_span(text: str, label: Any, finder: Finder) -> Span | None:
    """The first place where `text` gives the label, as a number, as a date or by its letters."""
    if not isinstance(spelling := label.spelling if isinstance(label, Number) else label, str):
        return None
    for kind, pattern in _SPELLINGS.items():
        for reading in finder.find(kind) if re.fullmatch(pattern, spelling) else ():
            if isinstance(found := reading.value, Decimal | date) and canonical(str(found)) == canonical(label):
                return reading.span
    letters = regex.findall(r"[\p{L}\p{M}\p{N}]", spelling)
    if isinstance(label, Number) or not 0 < len(letters) <= _LONGEST_LABEL:
        return None
    # Scripts without case mostly have no spaces to end a word either.
    words = r"(?<![\p{Cased}\p{N}])" + r"[^\p{L}\p{M}\p{N}]{0,20}+".join(letters) + r"(?![\p{Cased}\p{N}])"
    match = regex.search(words, text, regex.IGNORECASE) or regex.search(regex.escape(spelling), text)
    return match.span() if match else None
