"""Where a record's values stand on a document's pages, and what OCR's doubt takes from their confidence."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal

from structgen.documents.document import Box, Document
from structgen.extraction.places import is_free
from structgen.extraction.values import Leaf, Span

_NUMBER = re.compile(r'"?-?([0-9]{1,30}(?:\.[0-9]{1,30})?)"?')
_DATE = re.compile(r'"([0-9]{2})([0-9]{2})-(0[1-9]|1[0-2])-([0-9]{2})"')
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_THOUSANDS = "[.,'’ \xa0\u202f]?"


def box_values(values: Mapping[str, Leaf], document: Document) -> dict[str, list[Box]]:
    """By JSON Pointer, the boxes of each value on a page. Lowers the confidence of those that OCR doubts."""
    boxes = {}
    for pointer, leaf, span in _placed(values, document.text) if document.pages else ():
        leaf.confidence *= document.confidence(*span)
        if found := document.locate(*span):
            boxes[pointer] = found
    return boxes


def _placed(values: Mapping[str, Leaf], text: str) -> Iterator[tuple[str, Leaf, Span]]:
    """A number or a date has no span, so it is sought by its spellings. In a list, it is near the rest of its item."""
    taken = [leaf.span for leaf in values.values() if leaf.span]
    anchors = {pointer.rpartition("/")[0]: leaf.span[0] for pointer, leaf in values.items() if leaf.span}
    for pointer, leaf in values.items():
        if leaf.span:
            yield pointer, leaf, leaf.span
        elif (pattern := _spellings(leaf.json)) and (places := [it.span() for it in pattern.finditer(text)]):
            parent = pointer.rpartition("/")[0]
            anchor = anchors.get(parent, 0) if parent.rpartition("/")[2].isdigit() else 0
            taken.append(min((_cost(place, anchor, taken, text), place) for place in places)[1])
            yield pointer, leaf, taken[-1]


def _cost(place: Span, anchor: int, taken: list[Span], text: str) -> tuple[bool, int]:
    return not is_free(place, taken), text.count("\n", *sorted((anchor, place[0])))


def _spellings(json: str) -> re.Pattern[str] | None:
    if found := _NUMBER.fullmatch(json):
        whole, _, fraction = f"{Decimal(found[1]):,f}".partition(".")
        fraction = fraction.rstrip("0")
        pattern = whole.replace(",", _THOUSANDS) + (f"[.,]{fraction}0*" if fraction else "(?:[.,]00?)?")
    elif found := _DATE.fullmatch(json):
        year, month, day = f"(?:{found[1]})?{found[2]}", f"0?{int(found[3])}", f"0?{int(found[4])}"
        name, nth = rf"{_MONTHS[int(found[3]) - 1]}[a-z]*\.?", rf"{day}(?:st|nd|rd|th|\.)?"
        orders = [(day, month, year), (month, day, year), (year, month, day)]
        worded = [rf"{nth}[\s-]{name},?[\s-]{year}", rf"{name}\s{nth},?\s{year}"]
        pattern = "|".join([*("[./-]".join(order) for order in orders), *worded])
    else:
        return None
    return re.compile(rf"(?<![0-9])(?<![0-9][.,/:-])(?:{pattern})(?![.,/:-]?[0-9])", re.IGNORECASE)
