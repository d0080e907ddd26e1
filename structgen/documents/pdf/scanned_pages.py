"""Tells which pages of a PDF are pictures of text, and has OCR read them."""

from __future__ import annotations

import math
from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray
from pypdfium2 import PdfObject, PdfPage, raw

from structgen.documents.document import Word
from structgen.documents.layout import Placed, arranged
from structgen.documents.ocr import scans
from structgen.documents.pdf.glyphs import View

_DPI = 200
_PREVIEW = 800  # Pixels along the longer side, at which small print still shows.
_STAMP = 60  # Characters.
_LITTLE_TEXT = 600
_LEAST_COVER = 0.2
_FEWEST_OUTLINES = 200
_LEAST_INK = 150  # Pixels of the preview: a word or two.


def is_scan(page: PdfPage, view: View, words: list[Word], *, has_entries: bool) -> bool:
    """Whether it shows text that is not among its `words`, or the entries of its form."""
    length = sum(len(word.text) for word in words)
    if length > _LITTLE_TEXT or not (raw.FPDFPage_CountObjects(page) or raw.FPDFPage_GetAnnotCount(page)):
        return False
    if (words or has_entries) and not _is_pictured(page, length):
        return False
    pixels, scale = _rendered(page, view, _PREVIEW)
    shades = pixels.min(axis=2).astype(np.int16)
    if not words:
        return bool(np.ptp(shades) > 8)
    ink = np.abs(np.diff(shades)) > 40
    for word in words:
        left, top, right, bottom = (edge / scale for edge in word.edges)
        ink[max(int(top) - 2, 0) : int(bottom) + 3, max(int(left) - 2, 0) : int(right) + 3] = False
    # A letter on a letterhead has its text between the head and the foot, and the image has none there.
    body = sum(len(word.text) for word in words if 0.1 < word.edges[1] / view.height < 0.9)
    if body > _STAMP:
        return bool(ink[len(ink) // 5 : -len(ink) // 7].sum() > 10 * _LEAST_INK)
    return bool(ink.sum() > _LEAST_INK)


def _is_pictured(page: PdfPage, length: int) -> bool:
    """Whether images cover much of it, or outlines make up nearly all. Invisible text is an earlier OCR's."""
    cover = 0.0
    for drawn in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_TEXT]):
        if drawn.type == raw.FPDF_PAGEOBJ_IMAGE:
            cover += _area(drawn)
        elif raw.FPDFTextObj_GetTextRenderMode(drawn) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            return False
    has_outlines = length <= _STAMP and raw.FPDFPage_CountObjects(page) > _FEWEST_OUTLINES + length
    return bool(has_outlines or cover > _LEAST_COVER * math.prod(page.get_size()))


def _area(drawn: PdfObject) -> float:
    """An image is a unit square, which its own matrix scales, and those of the forms around it."""
    a, b, c, d, *_ = drawn.get_matrix().get()
    return float(abs(a * d - b * c) * (_area(drawn.container) if drawn.container else 1))


def _rendered(page: PdfPage, view: View, longest: float) -> tuple[NDArray[np.uint8], float]:
    """Its pixels, and the points that each is wide."""
    bitmap = page.render(longest / max(page.get_size()), rev_byteorder=True)
    pixels = bitmap.to_numpy().copy()
    bitmap.close()
    return pixels, max(view.width, view.height) / max(pixels.shape[:2])


def recognized_page(page: PdfPage, view: View, known: list[Placed]) -> list[Word | str]:
    """What OCR reads. The words that are `known` replace its guesses at them, or else follow."""
    # A small page may be a large scan that was given the wrong resolution.
    longest = min(max(max(view.width, view.height) * _DPI / 72, 2 * _PREVIEW), scans.LONGEST_SIDE)
    pixels, scale = _rendered(page, view, longest)
    pieces = scans.recognized(pixels, scale=scale)
    rest = []
    for placed in known:
        word = placed.word
        guesses = [(index, it) for index, it in enumerate(pieces) if isinstance(it, Word) and _touch(it, word)]
        for index, guess in guesses:
            if guess.text != word.text and word.text in guess.text:
                break
            if SequenceMatcher(None, guess.text, word.text).ratio() > 0.7:
                pieces[index] = word
                break
        else:
            rest.append(placed)
    return [*pieces, *["\n\n"] * bool(pieces and rest), *arranged(rest)]


def _touch(one: Word, other: Word) -> bool:
    return all(one.edges[axis] < other.edges[axis + 2] and other.edges[axis] < one.edges[axis + 2] for axis in (0, 1))
