"""Strings that are drawn on each other: a value over the one that it corrects, or a cell that runs into the next.

PDFium drops a glyph that stands on an equal one. So such strings are put in layers, and each layer is read by itself.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import fields
from itertools import count

import numpy as np
from pypdfium2 import raw

from structgen.documents.pdf.drawings import Drawing, area
from structgen.documents.pdf.glyphs import Flags, Glyphs, glyphs_of
from structgen.documents.pdf.words import by_angle, clusters, levelled

_MOST_LAYERS = 4
_PIXELS = 1600  # Along the longer side, at which a full stop still shows.


def layers_of(drawing: Drawing) -> tuple[list[Glyphs], bool]:
    """The page's glyphs, and whether any are left out: those that are covered or clipped, of strings that collide."""
    if not (glyphs := _glyphs(drawing, set())):
        return [], False
    layer = _layered(_collisions(glyphs)) | dict.fromkeys(_swallowed(drawing, glyphs), _MOST_LAYERS)
    if not layer:
        return [glyphs], False
    layers = [{it for it in drawing.texts if layer.get(it, 0) == number} for number in sorted({0, *layer.values()})]
    glyphs = _joined([part for strings in layers if (part := _glyphs(drawing, drawing.texts.keys() - strings))])
    if not (pairs := _collisions(glyphs)):
        return [glyphs], False
    is_shown = _shown(drawing, glyphs, layers, {string for pair in pairs for string in pair})
    # Where neither shows, they are an earlier OCR's.
    shown = set(glyphs.string[is_shown].tolist())
    is_kept = is_shown | ~np.isin(glyphs.string, [pair for pair in pairs if shown.intersection(pair)])
    glyphs = glyphs[is_kept]
    # A shadow that is drawn glyph by glyph may fall on the next glyph.
    lengths = Counter(glyphs.string.tolist())
    layer = _layered([pair for pair in _collisions(glyphs) if max(map(lengths.__getitem__, pair)) > 1])
    numbers = np.array([layer.get(string, 0) for string in glyphs.string.tolist()])
    return [glyphs[numbers == number] for number in np.unique(numbers)], not is_kept.all()


def _glyphs(drawing: Drawing, without: set[int]) -> Glyphs | None:
    with drawing.without(without), closing(drawing.page.get_textpage()) as text_page:
        return glyphs_of(text_page, drawing.view)


def _joined(parts: list[Glyphs]) -> Glyphs:
    glyphs = Glyphs(*(np.concatenate([getattr(part, it.name) for part in parts]) for it in fields(Glyphs)))
    glyphs.rank = np.arange(len(glyphs))
    return glyphs


def _collisions(glyphs: Glyphs) -> list[tuple[int, int]]:
    """The pairs of strings whose letters stand on each other, unless one is a copy of the whole other."""
    angle, glyphs = next(by_angle(glyphs))
    (left, right, base, _), size, string = levelled(glyphs, angle), glyphs.size, glyphs.string
    order = np.lexsort((left + right, clusters(base, 0.45 * size)))
    one, other = np.r_[order[:-1], order[:-2]], np.r_[order[1:], order[2:]]
    overlap = np.minimum(right[one], right[other]) - np.maximum(left[one], left[other])
    are_crossed = (
        (string[one] != string[other])
        & (overlap > 0.5 * np.minimum((right - left)[one], (right - left)[other]))
        & (np.abs(base[one] - base[other]) < 0.6 * np.minimum(size[one], size[other]))
        & (np.abs(size[one] - size[other]) < 0.45 * np.maximum(size[one], size[other]))
    )
    evidence: Counter[tuple[int, int]] = Counter()
    for pair in np.c_[one, other][are_crossed]:
        a, b = glyphs.text[pair]
        if a.isalnum() and b.isalnum():  # An italic letter may lean over one other.
            evidence[min(string[pair].tolist()), max(string[pair].tolist())] += 1 + (a == b or not (a + b).isalpha())

    def is_copy(pair: tuple[int, int]) -> bool:
        a, b = (np.flatnonzero(string == it) for it in pair)
        return bool(np.array_equal(glyphs.text[a], glyphs.text[b]) and abs(left[a[0]] - left[b[0]]) < 0.4 * size[a[0]])

    return [pair for pair, weight in evidence.items() if weight > 1 and not is_copy(pair)]


def _swallowed(drawing: Drawing, glyphs: Glyphs) -> list[int]:
    """The strings of which PDFium left nothing though they are no copies, as 500.00 on the end of 1,500.00."""

    def size(string: int) -> tuple[float, float]:
        left, bottom, right, top = drawing.bounds(drawing.texts[string])
        return round(right - left, 1), round(top - bottom, 1)

    read = set(glyphs.string.tolist())
    # Marked content may have one text for several strings.
    unread = (it for it, drawn in drawing.texts.items() if it not in read and not raw.FPDFPageObj_CountMarks(drawn))
    lost = {string: extent for string in unread if min(extent := size(string)) > 1}
    sizes = set(map(size, read)) if lost else set()
    return [string for string, extent in lost.items() if extent not in sizes]


def _layered(pairs: list[tuple[int, int]]) -> dict[int, int]:
    """A number for each string, which differs from those of the strings that it collides with."""
    others = defaultdict(list)
    for one, other in pairs:
        others[one].append(other)
        others[other].append(one)
    layer: dict[int, int] = {}
    for string in sorted(others, key=lambda string: -len(others[string])):
        taken = set(map(layer.get, others[string]))
        layer[string] = min(next(number for number in count() if number not in taken), _MOST_LAYERS)
    return layer


def _shown(drawing: Drawing, glyphs: Glyphs, layers: list[set[int]], strings: set[int]) -> Flags:
    """Which glyphs of these strings change the look of the page."""
    is_shown = np.zeros(len(glyphs), bool)
    modes = {raw.FPDFTextObj_GetTextRenderMode(drawing.texts[string]) for string in strings}
    if modes == {raw.FPDF_TEXTRENDERMODE_INVISIBLE}:
        return is_shown
    bare, scale = drawing.rendered(_PIXELS, without=strings)
    middles = glyphs.edges + 0.2 * (np.roll(glyphs.edges, 2, axis=1) - glyphs.edges)
    for own in filter(None, (layer & strings for layer in layers)):
        is_changed = drawing.rendered(_PIXELS, without=strings - own)[0] != bare
        for index in np.flatnonzero(np.isin(glyphs.string, list(own))):
            is_shown[index] = is_changed[area(middles[index], scale)].any()
    return is_shown
