"""Tells which pages of a PDF have pictures of text, and has OCR read them."""

from __future__ import annotations

from difflib import SequenceMatcher
from typing import Literal

import numpy as np
from pypdfium2 import raw

from structgen.documents.document import Word
from structgen.documents.layout import Placed, arranged_apart
from structgen.documents.ocr import scans
from structgen.documents.pdf.drawings import Drawing, Edges, area
from structgen.documents.pdf.glyphs import Flags

_DPI = 200
_PREVIEW = 800  # Pixels along the longer side, at which small print still shows.
_STAMP = 60  # Characters.
_LITTLE_TEXT = 600
_LOGO = 0.04  # Of the page.
_MUCH_COVER = 0.2
_FEWEST_OUTLINES = 200
_LEAST_INK = 150  # Pixels of the preview: a word or two.


def pictured(drawing: Drawing, words: list[Word], *, has_entries: bool) -> Literal["page", "text", "other"] | None:
    """What it shows besides its `words` and its form's entries: a whole page, pictures of text, or other pictures."""
    count = raw.FPDFPage_CountObjects(drawing.page)
    if not (words or has_entries):
        is_drawn = count or raw.FPDFPage_GetAnnotCount(drawing.page)
        return "page" if is_drawn and np.ptp(drawing.rendered(_PREVIEW)[0].min(axis=2)) > 8 else None
    view, length = drawing.view, _length(words)
    has_outlines = length <= _STAMP and count > _FEWEST_OUTLINES + length
    pictures = [(0, 0, view.width, view.height)] if has_outlines else drawing.pictures
    pictures = [it for it in pictures if _share([it], drawing) < _MUCH_COVER or not _is_backdrop(it, words)]
    body = [word for word in words if 0.1 < word.edges[1] / view.height < 0.9]
    is_bare = _length(body) <= _STAMP and _share(pictures, drawing) > _MUCH_COVER
    if not is_bare:  # A letterhead has its print at the head and the foot.
        head, foot = view.height / 5, view.height * 6 / 7
        pictures = [(left, max(top, head), right, min(bottom, foot)) for left, top, right, bottom in pictures]
    if _share(pictures, drawing) < _LOGO:
        return None

    pixels, scale = drawing.rendered(_PREVIEW, without=drawing.texts)
    shades = np.minimum.reduce([*np.moveaxis(pixels, 2, 0)]).astype(np.int16)
    inside = _within(pictures, shades.shape, scale, -2)
    ink = (np.abs(np.diff(shades, prepend=shades[:, :1])) > 40) & inside
    unread = (ink & ~_within([word.edges for word in words], shades.shape, scale, 2)).sum()
    if unread < 0.6 * ink.sum():  # The words are an earlier OCR's.
        return None
    if unread <= _LEAST_INK:
        return "other" if not _is_paper(shades[inside]) and _length(_over(pictures, words)) <= _STAMP else None
    if is_bare or (unread > 10 * _LEAST_INK and (length <= _LITTLE_TEXT or _is_paper(shades[inside]))):
        return "page" if has_outlines else "text"
    return "other"


def _length(words: list[Word]) -> int:
    return sum(len(word.text) for word in words)


def _share(pictures: list[Edges], drawing: Drawing) -> float:
    cover = sum((right - left) * max(bottom - top, 0) for left, top, right, bottom in pictures)
    return cover / (drawing.view.width * drawing.view.height)


def _over(pictures: list[Edges], words: list[Word]) -> list[Word]:
    return [word for word in words if any(_touch(word.edges, picture) for picture in pictures)]


def _is_backdrop(picture: Edges, words: list[Word]) -> bool:
    """Whether much text is spread over it, as opposed to a stamp or a disclaimer."""
    over = _over([picture], words)
    tenths = {int(10 * (word.edges[1] - picture[1]) / (picture[3] - picture[1])) for word in over}
    return _length(over) > _LITTLE_TEXT and len(tenths.intersection(range(1, 9))) > 3


def _is_paper(shades: np.ndarray) -> bool:
    """As opposed to a photo, it is mostly of one shade."""
    return not shades.size or bool(np.mean(np.abs(shades - np.median(shades)) < 25) > 0.6)


def _within(rectangles: list[Edges], shape: tuple[int, ...], scale: float, margin: int = 0) -> Flags:
    inside = np.zeros(shape[:2], bool)
    for edges in rectangles:
        inside[area(edges, scale, margin)] = True
    return inside


def recognized_page(drawing: Drawing, known: list[list[Placed]], *, is_whole: bool) -> list[Word | str]:
    """What OCR reads on the page, or in its pictures. The `known` words replace its guesses, or stand around them."""
    # A small page may be a large scan that was given the wrong resolution.
    longest = min(max(max(drawing.view.width, drawing.view.height) * _DPI / 72, 2 * _PREVIEW), scans.LONGEST_SIDE)
    pixels, scale = drawing.rendered(longest, without=() if is_whole else drawing.texts)
    if not is_whole:
        pixels[~_within(drawing.pictures, pixels.shape, scale)] = 255
    pieces = scans.recognized(pixels, scale=scale)
    top = min((piece.edges[1] for piece in pieces if isinstance(piece, Word)), default=0)
    rest = arranged_apart([placed for placed in group if not _replaces(placed.word, pieces)] for group in known)
    if not (pieces and rest):
        return pieces or rest
    for index, (before, word) in enumerate(zip(["\n", *rest], rest, strict=False)):
        if before in ("\n", "\n\n") and isinstance(word, Word) and word.edges[3] > top:
            return [*rest[: max(index - 1, 0)], *["\n\n"] * bool(index), *pieces, "\n\n", *rest[index:]]
    return [*rest, "\n\n", *pieces]


def _replaces(word: Word, pieces: list[Word | str]) -> bool:
    """Puts it in the place of OCR's guess at it, if there is one."""
    for index, guess in enumerate(pieces):
        if isinstance(guess, Word) and _touch(guess.edges, word.edges):
            if guess.text != word.text and word.text in guess.text:
                return True
            if SequenceMatcher(None, guess.text, word.text).ratio() > 0.7:
                pieces[index] = word
                return True
    return False


def _touch(one: Edges, other: Edges) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]
