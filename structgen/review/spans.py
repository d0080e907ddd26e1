"""Where the text has a value that the user typed. Of several places, the nearest to the value that it replaces."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from pydantic_core import to_jsonable_python

from structgen.candidates import Finder, Kind
from structgen.extraction.examples.equality import canonical
from structgen.extraction.values import Span


def span_of_words(typed: str, text: str, near: Span | None) -> Span | None:
    """They must stand whole, in any case: 250 does not stand in 1,250.99."""
    if not (words := r"\s+".join(map(re.escape, typed.split()))):
        return None
    pattern = rf"(?<![0-9A-Za-z])(?<![0-9][.,]){words}(?![0-9A-Za-z]|[.,][0-9])"
    return _nearest((found.span() for found in re.finditer(pattern, text, re.IGNORECASE)), near)


def span_of_value(value: Any, kinds: Iterable[Kind], text: str, near: Span | None, locale: str | None) -> Span | None:
    """That of words which spell it in another way, as "3 March 2026" does a date."""
    finder, wanted = Finder(text, locale=locale), canonical(value)
    readings = (reading for kind in kinds for reading in finder.find(kind))
    return _nearest((it.span for it in readings if canonical(to_jsonable_python(it.value)) == wanted), near)


def _nearest(spans: Iterable[Span], near: Span | None) -> Span | None:
    return min(spans, key=lambda span: abs(span[0] - (near[0] if near else 0)), default=None)
