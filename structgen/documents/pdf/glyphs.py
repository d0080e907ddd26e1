"""The glyphs that a PDF's page draws, as arrays. A call to PDFium costs more than all else that is done for a glyph."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pypdfium2 import PdfPage, PdfTextPage, raw

from structgen.documents.layout.cells import UNSPACED
from structgen.documents.layout.directions import has_right_to_left

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

UNKNOWN = "\ufffd"

_STRIDE = 8
_NO_LETTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffe\uffff]")
# Word draws its bullets and ticks in Symbol and Wingdings, whose glyphs have only private codes.
_SIGNS = {
    0xAD: "-",
    0xF0B7: "•",
    0xF0A7: "▪",
    0xF0D8: "➢",
    0xF0FC: "✓",
    0xF0A8: "☐",
    0xF0FE: "☑",
    0xF0FD: "☒",
    0xF020: " ",
}
_SPELLED_OUT = re.compile("\u0644[\u0622-\u0627]|\u0627\u0644\u0644\u0647|.[\u05b0-\u05c7\u064b-\u0652]+")
_BLANKS = [*b"\t\n\r \xa0", *range(0x2000, 0x2010), *range(0x2028, 0x2030), 0x205F, 0x2060, 0x3000, 0xFEFF]
_SPACES = [*b"\t \xa0", *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000]


@dataclass(frozen=True)
class View:
    """A page as a viewer shows it. `matrix` and `offset` lead there from the PDF's own coordinates."""

    width: float
    height: float
    matrix: Floats
    offset: Floats

    @classmethod
    def of(cls, page: PdfPage, unit: float) -> View:
        left, bottom, right, top = page.get_bbox()
        matrix = unit * np.array([[1.0, 0], [0, -1]])
        for _ in range(page.get_rotation() // 90):
            matrix = matrix @ np.array([[0, 1], [-1, 0]])
        corners = np.array([[left, bottom], [right, top]]) @ matrix
        width, height = np.ptp(corners, axis=0).tolist()
        return cls(width, height, matrix, -corners.min(axis=0))

    def points(self, points: Floats) -> Floats:
        return points @ self.matrix + self.offset

    def edges(self, corners: Floats) -> Floats:
        """The left, top, right and bottom of rectangles, each given by two opposite corners."""
        one, other = self.points(corners[:, :2]), self.points(corners[:, 2:])
        return np.hstack([np.minimum(one, other), np.maximum(one, other)])


@dataclass
class Glyphs:
    """In PDFium's order, without spaces. A ligature is one glyph, whose `text` has several letters.

    `index` is PDFium's for its first character, and `rank` counts the glyphs. Those that one operator drew have the
    same `string`. `origin` is a point on its baseline, and `angle` the direction of that, clockwise in degrees. `space`
    tells what precedes it: 2 for a space that was drawn, 1 for one that PDFium inferred, or else 0.
    """

    text: NDArray[np.object_]
    code: Indices
    index: Indices
    rank: Indices
    string: Indices
    edges: Floats
    origin: Floats
    angle: Floats
    size: Floats
    space: Indices

    def __getitem__(self, chosen: Indices | Flags) -> Glyphs:
        if chosen.dtype == bool and chosen.all():
            return self
        return Glyphs(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.code)


def glyphs_of(page: PdfTextPage, view: View) -> Glyphs | None:
    text = _characters(page)
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.intp)
    if not len(index := np.flatnonzero(~np.isin(codes, _BLANKS))):
        return None
    boxes = _filled(raw.FPDFText_GetLooseCharBox, page, index, raw.FS_RECTF)
    strings = _strings(page, index)
    texts = np.array(list(text), object)[index]
    _mark_unmapped(page, index, texts, codes)

    # The letters of a ligature, and the halves of a surrogate pair, each have the whole glyph's box.
    is_first = np.r_[True, (boxes[1:] != boxes[:-1]).any(axis=1) | (strings[1:] != strings[:-1])]
    for later in np.flatnonzero(~is_first)[::-1].tolist():
        texts[later - 1] += texts[later]
    is_ligature = np.r_[~is_first[1:], False][is_first]
    index, boxes, texts, strings = index[is_first], boxes[is_first], texts[is_first], strings[is_first]
    texts[is_ligature] = np.array(list(map(_as_written, texts[is_ligature])), object)

    spaces = np.flatnonzero(np.isin(codes, _SPACES))
    space = np.zeros(len(index) + 1, np.intp)
    np.maximum.at(
        space,
        np.searchsorted(index, spaces),
        2 - np.array(list(_each(raw.FPDFText_IsGenerated, page, spaces)), np.intp),
    )
    ranks, placement = np.arange(len(index)), _placement(page, index, boxes, view)
    glyphs = Glyphs(texts, codes[index], index, ranks, strings, view.edges(boxes), *placement, space[:-1])
    if UNSPACED.search(text):
        _turn_vertical_writing(glyphs)
    return glyphs[np.isfinite(glyphs.edges.sum(axis=1) + glyphs.origin.sum(axis=1) + glyphs.size) & (glyphs.size > 0)]


def _as_written(ligature: str) -> str:
    """PDFium turns right-to-left letters around even within a glyph, unless it spelled the glyph out itself."""
    return ligature[::-1] if has_right_to_left(ligature) and not _SPELLED_OUT.fullmatch(ligature) else ligature


def addresses(objects: Iterable[Any]) -> Indices:
    """PDFium's handles as numbers, which can be compared."""
    return np.frombuffer(b"".join(objects), np.intp)


def _strings(page: PdfTextPage, index: Indices) -> Indices:
    """The string of each character. PDFium lists a string's characters together, so most need not be asked for."""
    ends = np.r_[index[::_STRIDE], index[-1]]
    at_ends = addresses(_each(raw.FPDFText_GetTextObject, page, ends))
    strings = at_ends[:-1].repeat(_STRIDE)[: len(index)]
    is_mixed = (at_ends[:-1] != at_ends[1:]).repeat(_STRIDE)[: len(index)]
    strings[is_mixed] = addresses(_each(raw.FPDFText_GetTextObject, page, index[is_mixed]))
    return strings


def _each(function: Any, page: PdfTextPage, indices: Indices, *more: Any) -> Iterator[Any]:
    return map(function, repeat(page.raw), indices.tolist(), *more)


def _filled(function: Any, page: PdfTextPage, indices: Indices, structure: Any) -> Floats:
    """A row for each character, of the floats that `function` puts in a `structure`."""
    results = (structure * len(indices))()
    list(_each(function, page, indices, results))
    return np.frombuffer(results, np.float32).reshape(len(indices), -1).astype(float)


def _characters(page: PdfTextPage) -> str:
    """One for each of PDFium's indices."""
    count = page.count_chars()
    text: str = page.get_text_range(errors="surrogatepass") if count > 0 else ""
    if len(text) != count:  # It leaves out control characters, and joins surrogates.
        codes = _each(raw.FPDFText_GetUnicode, page, np.arange(count))
        text = "".join(chr(code) if code < 0x110000 else UNKNOWN for code in codes)

    def replacement(found: re.Match[str]) -> str:
        is_hyphen = raw.FPDFText_IsHyphen(page.raw, found.start()) == 1  # PDFium marks one that ends a line.
        return "-" if is_hyphen else _SIGNS.get(ord(found[0]), UNKNOWN)

    return _NO_LETTER.sub(replacement, text.replace("\xad", "-"))


def _mark_unmapped(page: PdfTextPage, index: Indices, texts: NDArray[np.object_], codes: Indices) -> None:
    """Where a font does not name a glyph, PDFium gives its number, which may look like any letter."""
    _, firsts = np.unique(codes[index], return_index=True)
    if any(_each(raw.FPDFText_HasUnicodeMapError, page, np.union1d(index[firsts], index[::12]))):
        texts[np.array(list(_each(raw.FPDFText_HasUnicodeMapError, page, index))) == 1] = UNKNOWN


def _placement(page: PdfTextPage, index: Indices, boxes: Floats, view: View) -> tuple[Floats, Floats, Floats]:
    """Each glyph's origin, angle and size. One that goes on from the last at just its height shares them."""
    left, top, right, bottom = boxes.T
    goes_on = (top[1:] == top[:-1]) & (bottom[1:] == bottom[:-1]) & (np.abs(left[1:] - right[:-1]) < (top - bottom)[1:])
    is_new = np.r_[True, ~goes_on]
    matrices = _filled(raw.FPDFText_GetMatrix, page, index[is_new], raw.FS_MATRIX)
    sizes = np.array(list(_each(raw.FPDFText_GetFontSize, page, index[is_new])))
    along, up = (matrices[:, axis] @ view.matrix * np.sign(sizes)[:, None] for axis in (slice(0, 2), slice(2, 4)))
    # The height across the baseline, which slanting and stretching do not change.
    sizes = np.abs(sizes * (along[:, 0] * up[:, 1] - along[:, 1] * up[:, 0])) / np.maximum(np.hypot(*along.T), 1e-9)
    angles = np.degrees(np.arctan2(along[:, 1], along[:, 0]))
    # A Type 3 font has a scale of its own, which PDFium's size leaves out.
    extents = np.maximum(right - left, top - bottom) * np.abs(view.matrix).max()
    largest = np.maximum.reduceat(extents, np.flatnonzero(is_new))
    sizes = np.where((largest > 5 * sizes) | ((sizes > 25 * largest) & (largest > 0)), largest, sizes)
    run = np.cumsum(is_new) - 1
    return view.points(matrices[:, 4:])[run], angles[run], sizes[run]


def _turn_vertical_writing(glyphs: Glyphs) -> None:
    """Upright Chinese or Japanese characters that follow each other downwards are a line that runs down."""
    centres = (glyphs.edges[:, :2] + glyphs.edges[:, 2:]) / 2
    across, down = (np.diff(centres, axis=0) / np.maximum(glyphs.size[1:, None], 1e-9)).T
    is_wide = glyphs.code >= 0x2E80
    is_stop = np.isin(glyphs.code, (0x3001, 0x3002))  # It stands in a corner of its square.
    slack = np.where(is_stop[1:] | is_stop[:-1], 0.6, 0.18)
    is_below = (np.abs(across) < slack) & (np.abs(down - 0.97) < slack) & is_wide[1:] & is_wide[:-1]
    is_inner = np.r_[False, is_below] & np.r_[is_below, False]
    chosen = (is_inner | np.r_[is_inner[1:], False] | np.r_[False, is_inner[:-1]]) & (np.abs(glyphs.angle) < 1)
    stops = np.flatnonzero((chosen & is_stop)[1:]) + 1
    centres[stops] = centres[stops - 1] + glyphs.size[stops, None] * [0, 1]
    half = glyphs.size[chosen, None] / 2
    glyphs.angle[chosen] = 90
    glyphs.origin[chosen] = centres[chosen] - half * [0.6, 0]
    glyphs.edges[chosen] = np.hstack([centres[chosen] - half, centres[chosen] + half])
