"""A file's text, and where each of its words stands on the page."""

from __future__ import annotations

import bisect
import math
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from structgen._internal.arguments import check_number

# A word's start and end in its page's text, its four edges, and its confidence. A long PDF has millions of words.
_PACKED = struct.Struct("<2I5f")


@dataclass(frozen=True)
class Box:
    """A rectangle on a `page`, which counts from 1.

    `left`, `top`, `right` and `bottom` are measured from the top left corner of the page as a viewer shows it: in
    points for a PDF, and in pixels for an image.
    """

    page: int
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Page:
    """One page of a `Document`. Its `number` counts from 1, and its text is `document.text[start:end]`.

    `width` and `height` are in the units of its boxes. One that `is_scanned` was read by OCR, in whole or in part.
    In an email or a Word file, `attachment` names the file within it that the page belongs to.
    """

    number: int
    start: int
    end: int
    width: float
    height: float
    is_scanned: bool = False
    attachment: str | None = None
    _words: bytes = field(default=b"", repr=False)


class Word(NamedTuple):
    """`edges` are as in `Box`: left, top, right and bottom. `confidence` is OCR's."""

    text: str
    edges: tuple[float, float, float, float]
    confidence: float = 1.0


@dataclass(frozen=True)
class Document:
    """What `structgen.read` found in a file: its `text`, and its `pages` if the format has any.

    `notes` say what was left out or guessed, such as an attachment that could not be read. An email's pages are those
    of its attachments.
    """

    text: str
    pages: tuple[Page, ...] = ()
    notes: tuple[str, ...] = ()

    def locate(self, start: int, end: int) -> list[Box]:
        """The boxes around the words that `text[start:end]` touches: one for each line, and none outside the pages.

        >>> document = structgen.read("invoice.pdf")
        >>> start = document.text.index("Total")
        >>> [box.page for box in document.locate(start, start + 5)]
        [1]
        """
        boxes: list[Box] = []
        previous_end = 0
        for page, word_start, word_end, word in words_in(self, start, end):
            left, top, right, bottom = (round(edge, 1) for edge in word.edges)
            if boxes and boxes[-1].page == page and "\n" not in self.text[previous_end:word_start]:
                line = boxes.pop()
                left, top = min(left, line.left), min(top, line.top)
                right, bottom = max(right, line.right), max(bottom, line.bottom)
            boxes.append(Box(page, left, top, right, bottom))
            previous_end = word_end
        return boxes

    def confidence(self, start: int, end: int) -> float:
        """How sure OCR is of all the words that `text[start:end]` touches, from 0 to 1. Any other text gives 1.

        >>> structgen.read("invoice.pdf").confidence(0, 7)
        1.0
        """
        return math.prod((word.confidence for *_, word in words_in(self, start, end)), start=1.0)


def words_in(document: Document, start: int, end: int) -> Iterator[tuple[int, int, int, Word]]:
    """The words that a span touches, each with its page, start and end."""
    check_number("end", end, int, check_number("start", start, int, 0))
    for page in document.pages[bisect.bisect_right(document.pages, start, key=lambda page: page.end) :]:
        if page.start >= end:
            return
        for first, last, left, top, right, bottom, confidence in _PACKED.iter_unpack(page._words):
            first, last = first + page.start, last + page.start
            if max(first, start) < min(last, end):
                yield page.number, first, last, Word(document.text[first:last], (left, top, right, bottom), confidence)


def single_page(pieces: Iterable[Word | str], width: float, height: float, *, is_scanned: bool = False) -> Document:
    """`pieces` are the page's words in reading order, and whatever stands between them."""
    texts, words, length = [], bytearray(), 0
    for piece in pieces:
        if isinstance(piece, str):
            text = piece
        else:
            text, edges, confidence = piece
            words += _PACKED.pack(length, length + len(text), *edges, confidence)
        texts.append(text)
        length += len(text)
    return Document("".join(texts), (Page(1, 0, length, width, height, is_scanned, _words=bytes(words)),))


def joined(parts: Iterable[Document | str]) -> Document:
    """The parts in turn, with an empty line between those that have text, and with their pages numbered through."""
    texts: list[str] = []
    pages: list[Page] = []
    notes: list[str] = []
    length = 0
    for part in (Document(part) if isinstance(part, str) else part for part in parts):
        start = length + 2 * bool(texts and part.text)
        for page in part.pages:
            pages.append(replace(page, number=len(pages) + 1, start=start + page.start, end=start + page.end))
        texts += [part.text] if part.text else []
        notes += part.notes
        length = start + len(part.text)
    return Document("\n\n".join(texts), tuple(pages), tuple(dict.fromkeys(notes)))
