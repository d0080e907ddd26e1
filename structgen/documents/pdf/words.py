"""Joins a page's glyphs into words. Distances are in ems, which is to say in the size of the font."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from structgen.documents.document import Word
from structgen.documents.layout import Placed
from structgen.documents.layout.cells import UNSPACED
from structgen.documents.layout.directions import has_right_to_left, is_right_to_left, reading_order
from structgen.documents.pdf.glyphs import UNKNOWN, Flags, Floats, Glyphs, Indices

_NARROWEST_SPACE = 0.15
_ASCENT = 0.8
# Fonts may give a shape in place of its letters: a Chinese radical, a ligature or a joined form of Arabic. A search for
# "office" would miss "oﬃce", and the model has hardly seen them.
_SHAPES = re.compile("[\u2f00-\u2fd5\ufb00-\ufdef\ufe70-\ufefc]+")
_COMBINING = "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328"
_ACCENTS = dict(zip("`´ˆ^˜~¯˘˙¨˚˝ˇ¸˛", _COMBINING, strict=True))
_OPENING, _CLOSING = str.maketrans(")]}", "([{"), str.maketrans("([{", ")]}")
_LEADER = re.compile(r"\.{4,}|_{4,}")
_TWO_AMOUNTS = re.compile(r"\d([.,])\d\d(?=-?\d[\d.,]{0,12}\1\d\d)")


class Direction(NamedTuple):
    """The words whose lines run at one `angle`, clockwise in degrees."""

    angle: float
    words: list[Placed]


class _Level(NamedTuple):
    """Where glyphs stand once they are turned level. `spread` is how far to the right each is printed again."""

    left: Floats
    right: Floats
    base: Floats
    spread: Floats

    def at(self, chosen: Indices | Flags) -> _Level:
        return _Level(*(values[chosen] for values in self))


def directions_of(layers: list[Glyphs]) -> list[Direction]:
    """The one with the most text comes first."""
    directions: list[Direction] = []
    for layer, glyphs in enumerate(layers):
        for angle, own in by_angle(glyphs):
            if same := next((it for it in directions if layer and abs(it.angle - angle) < 1), None):
                same.words.extend(_words(own, same.angle, layer))
            else:
                directions.append(Direction(angle, _words(own, angle, layer)))
    return directions


def by_angle(glyphs: Glyphs) -> Iterator[tuple[float, Glyphs]]:
    while glyphs:
        turns = (glyphs.angle - np.bincount(np.rint(glyphs.angle).astype(int) % 360).argmax() + 180) % 360 - 180
        is_along = np.abs(turns) < 4
        angle = float(glyphs.angle[is_along][np.argsort(turns[is_along])[is_along.sum() // 2]])
        yield angle, glyphs[is_along]
        glyphs = glyphs[~is_along]


def axes(angle: float) -> Floats:
    """The matrix that turns points so that lines at this angle run level."""
    cosine, sine = round(math.cos(math.radians(angle)), 9), round(math.sin(math.radians(angle)), 9)
    return np.array([[cosine, -sine], [sine, cosine]])


def _words(glyphs: Glyphs, angle: float, layer: int) -> list[Placed]:
    level = levelled(glyphs, angle)
    kept = _printed_once(glyphs, level)
    glyphs, level = glyphs[kept], level.at(kept)
    kept = _with_accents(glyphs, level)
    order = np.flatnonzero(kept)[_along_lines(glyphs[kept], level.at(kept))]
    glyphs, level = glyphs[order], level.at(order)
    is_start, is_new_phrase = _word_starts(glyphs, level)
    if has_right_to_left("".join(glyphs.text.tolist())):
        for start, end in pairwise([*np.flatnonzero(is_new_phrase).tolist(), len(glyphs)]):
            _put_as_read(glyphs.text[start:end], is_start[start:end])
    starts = np.flatnonzero(is_start)
    edges = np.hstack(
        [np.minimum.reduceat(glyphs.edges[:, :2], starts), np.maximum.reduceat(glyphs.edges[:, 2:], starts)]
    )
    size, base = np.maximum.reduceat(glyphs.size, starts), level.base[starts]
    left, right = np.minimum.reduceat(level.left, starts), np.maximum.reduceat(level.right, starts)
    places = np.round([left, base - _ASCENT * size, right, base + (1 - _ASCENT) * size], 2).tolist()
    words = map(Word, _texts(glyphs, is_start), map(tuple, edges.tolist()))
    return list(map(Placed, words, *places, repeat(layer)))


def levelled(glyphs: Glyphs, angle: float) -> _Level:
    turn = axes(angle)
    middle = (glyphs.edges[:, :2] + glyphs.edges[:, 2:]) / 2 @ turn[:, 0]
    # PDFium gives the upright box around a turned glyph, which the glyph's height widens.
    shares = np.abs(turn[:, 0])
    axis = int(shares.argmax())
    width = (glyphs.edges[:, 2 + axis] - glyphs.edges[:, axis] - glyphs.size * shares[1 - axis]) / shares[axis]
    # An ideograph fills a square, though its box may be only that of its ink.
    width = np.maximum(width, np.where((glyphs.code >= 0x3400) & (glyphs.code < 0xA000), glyphs.size, 0))
    return _Level(middle - width / 2, middle + width / 2, glyphs.origin @ turn[:, 1], np.zeros(len(glyphs)))


def clusters(values: Floats, tolerances: Floats) -> Indices:
    """A number for each value, which it shares with those that a chain of small steps leads to."""
    order = np.argsort(values, kind="stable")
    numbers = np.empty(len(values), np.intp)
    steps = np.diff(values[order]) > np.minimum(tolerances[order][1:], tolerances[order][:-1])
    numbers[order] = np.cumsum(np.r_[False, steps])
    return numbers


def _printed_once(glyphs: Glyphs, level: _Level) -> Flags:
    """Leaves out the copies that make a shadow or a false bold. A true double is level, and a whole width on."""
    left, right, base, spread = level
    group = glyphs.code * len(glyphs) + clusters(base, 0.3 * glyphs.size)
    order = np.lexsort((np.round(left, 1), group))
    step, size = np.diff(left[order]), glyphs.size[order][1:]
    is_double = (np.diff(base[order]) == 0) & (step > 0.95 * (right - left)[order][1:])
    is_near = (np.diff(group[order]) == 0) & (step < 0.33 * size)
    if not (is_near & ~is_double).any():
        return np.ones(len(glyphs), bool)
    kept = np.ones(len(glyphs), bool)
    near = np.flatnonzero(np.r_[is_near, False] | np.r_[False, is_near])
    # The widest come first, since they show how far the copies of their line are moved.
    crowd = np.cumsum(np.r_[True, ~is_near])[near]
    widths = (right - left)[order[near]][np.searchsorted(crowd, crowd)]
    suspects = order[near][np.lexsort((np.round(base[order[near]], 1), crowd, -np.round(widths, 1)))]
    moved: dict[int, float] = {}
    originals: dict[int, list[tuple[int, float, float, float, float]]] = {}
    columns = (
        suspects,
        group[suspects],
        left[suspects],
        (right - left)[suspects],
        base[suspects],
        glyphs.size[suspects],
    )
    for index, key, x, width, y, size in zip(*(column.tolist() for column in columns), strict=True):
        for other, other_x, other_width, other_y, other_size in originals.setdefault(key, [])[-8:]:
            across, down = abs(x - other_x), abs(y - other_y)
            narrower, known = min(width, other_width), moved.get(round(other_y), 0) + 0.01 * size
            if down > 0.03 * size:
                reach = max(0.75 * narrower, known)
            else:  # An italic f is twice as wide as its step.
                reach = max(min(0.75 * narrower, 0.2 * size), min(0.95 * narrower, known))
            is_alike = abs(size - other_size) < 0.1 * size and glyphs.text[index] == glyphs.text[other]
            if across <= reach and down < 0.3 * size and is_alike:
                kept[index] = False
                moved[round(other_y)] = max(moved.get(round(other_y), 0), across)
                spread[other] = max(spread[other], x - other_x, key=abs)
                break
        else:
            originals[key].append((index, x, width, y, size))
    return kept


def _with_accents(glyphs: Glyphs, level: _Level) -> Flags:
    """Adds each accent that is drawn by itself to the letter under it. Gives the glyphs that are left."""
    marks = [code for code in np.unique(glyphs.code).tolist() if chr(code) in _ACCENTS or _is_mark(chr(code))]
    kept = np.ones(len(glyphs), bool)
    is_mark = np.isin(glyphs.code, marks)
    for index in np.flatnonzero(is_mark).tolist():
        x, accent = (level.left[index] + level.right[index]) / 2, glyphs.text[index]
        rises = np.abs(level.base - level.base[index]) / glyphs.size
        under = np.flatnonzero((level.left < x) & (x < level.right) & (rises < 0.6) & ~is_mark)
        if len(under) and glyphs.text[letter := under[np.abs(under - index).argmin()]][0].isalpha():
            glyphs.text[letter] = glyphs.text[letter].replace("ı", "i") + _ACCENTS.get(accent, accent)
            kept[index] = False
    return kept


def _is_mark(character: str) -> bool:
    return unicodedata.category(character) == "Mn"


def _along_lines(glyphs: Glyphs, level: _Level) -> Indices:
    """Line by line from the left. Glyphs drawn in a run stay together, so texts that overlap are not shuffled."""
    gaps = (level.left[1:] - level.right[:-1]) / glyphs.size[1:]
    goes_on = (
        (np.abs(np.diff(level.base)) < 0.02 * glyphs.size[1:])
        & (gaps < 0.1)
        & (np.diff(level.left) > -0.01)
        & (gaps > -0.5)
    )
    is_first = np.r_[True, ~goes_on]
    run = np.cumsum(is_first) - 1
    line = clusters(level.base[is_first], 0.15 * glyphs.size[is_first])
    return np.lexsort((level.left[is_first][run], line[run]))


def _word_starts(glyphs: Glyphs, level: _Level) -> tuple[Flags, Flags]:
    """Which glyphs start a word, and which a phrase."""
    size = np.maximum(glyphs.size[1:], glyphs.size[:-1])
    gap = (level.left[1:] - level.right[:-1]) / size
    # PDFium has dropped the copies of some glyphs itself, and not always the same one.
    other = gap + np.diff(level.spread) / size
    gap = np.where(np.abs(other) < np.abs(gap), other, gap)
    is_over = gap * size < -0.5 * np.minimum(glyphs.size[1:], glyphs.size[:-1])
    is_far = (np.abs(np.diff(level.base)) > 0.15 * size) | (gap > 1.2) | is_over
    # A space counts between the glyphs that it was drawn between. PDFium turns right-to-left text around.
    step = np.diff(np.searchsorted(np.sort(glyphs.rank), glyphs.rank))
    is_shaped = (glyphs.code >= 0x590) & (glyphs.code < 0x1100)
    are_shaped = is_shaped[1:] & is_shaped[:-1]
    is_turned = (step == -1) & (glyphs.space[:-1] == 2) & (are_shaped | (gap > 0.1))
    space = np.where(step == 1, glyphs.space[1:], 2 * is_turned)

    codes, inverse = np.unique(glyphs.code, return_inverse=True)
    characters = list(map(chr, codes.tolist()))
    is_digit, is_letter, is_unspaced = (
        np.array([bool(test(character)) for character in characters])[inverse]
        for test in (str.isdigit, str.isalpha, UNSPACED.match)
    )
    are_digits = is_digit[1:] & is_digit[:-1]
    is_start = is_far | (space == 2) | is_unspaced[1:] | is_unspaced[:-1]
    # A stamp may share a line's baseline. A large initial is a single letter.
    growth = glyphs.size[1:] / glyphs.size[:-1]
    is_start |= ((growth > 1.8) & is_letter[1:]) | ((growth < 0.55) & is_letter[:-1] & np.r_[False, ~is_start][:-1])
    # The dots that lead to a value are no part of it, or of its label.
    text = np.minimum(glyphs.code, 127).astype(np.uint8).tobytes().decode()
    for found in _LEADER.finditer(text):
        is_start[[end - 1 for end in found.span() if 0 < end < len(text)]] = True
    tracking = _tracking(gap, is_start, is_letter[1:] & is_letter[:-1], space == 1)
    gap -= tracking
    # In the scripts whose letters change shape, a box may be only that of the ink.
    is_loose = (np.abs(np.diff(glyphs.index)) == 1) & are_shaped & ~are_digits
    is_start |= (gap > np.where(is_loose, 0.3, _NARROWEST_SPACE)) | ((space == 1) & (tracking < 0.05))
    is_start |= are_digits & ((gap > 0.1) | (gap < -0.2) | (np.abs(np.diff(glyphs.size)) > 0.1 * size))

    suspects = np.where(are_digits, gap > 0.02, (is_digit[1:] | is_digit[:-1]) & (gap > 0.06))
    suspects[[found.end() - 1 for found in _TWO_AMOUNTS.finditer(text)]] = True
    # Cells that almost touch are drawn one by one, each in a piece.
    is_joined = np.r_[False, np.diff(glyphs.string) == 0, False]
    is_start |= suspects & ~is_joined[1:-1] & ((gap > 0.08) | is_joined[:-2] | is_joined[2:])
    return np.r_[True, is_start], np.r_[True, is_far]


def _tracking(gap: Floats, is_start: Flags, are_letters: Flags, is_inferred: Flags) -> Floats:
    """For each gap, the usual one between the letters around it, which in a heading may be as wide as a space."""
    tracking = np.zeros(len(gap))
    if not (gap[~is_start] > 0.02).any():
        return tracking
    _, firsts, run, counts = np.unique(
        np.cumsum(is_start)[~is_start], return_index=True, return_inverse=True, return_counts=True
    )
    gaps = gap[~is_start]
    usual = gaps[np.lexsort((gaps, run))][firsts + (counts - 1) // 2]
    is_word = 2 * np.add.reduceat(are_letters[~is_start].astype(int), firsts) > counts
    is_one_piece = ~np.logical_or.reduceat(is_inferred[~is_start], firsts)
    # Single digits that stand apart may well be cells.
    widest = np.where(counts > 1, np.where(is_word | is_one_piece, 0.75, 0.2), np.where(is_word, 0.4, 0))
    tracking[~is_start] = np.where((usual > 0) & (usual < widest), usual, 0)[run]
    return tracking


def _texts(glyphs: Glyphs, is_start: Flags) -> list[str]:
    texts = glyphs.text.copy()
    texts[is_start] = "\n" + texts[is_start]
    text = "".join(texts.tolist())
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = _SHAPES.sub(lambda shapes: unicodedata.normalize("NFKC", shapes[0]), text)
        text = unicodedata.normalize("NFC", text)
    return [word.strip() or UNKNOWN for word in text.split("\n")[1:]]


def _put_as_read(texts: NDArray[np.object_], is_start: Flags) -> None:
    """Puts the glyphs of each word of a phrase in the order in which they are read. The words stay where they are."""
    if not has_right_to_left(phrase := "".join(texts.tolist())):
        return
    spaced = np.insert(np.arange(len(texts)), np.flatnonzero(is_start), -1)
    order = spaced[reading_order([texts[index] if index >= 0 else " " for index in spaced], is_right_to_left(phrase))]
    indices, words = order[order >= 0], np.empty(len(texts), np.intp)
    words[indices] = np.cumsum(order < 0)[order >= 0]
    is_start[1:] |= np.diff(words) != 0  # A full stop may stand beside one word and follow another.
    texts[:] = texts[indices[np.argsort(np.cumsum(is_start)[indices], kind="stable")]]
    # Some fonts name a mirrored bracket by its shape and some by its meaning, so only its place tells.
    for start, end in pairwise([*np.flatnonzero(is_start).tolist(), len(texts)]):
        if letters := [index for index in range(start, end) if texts[index][0].isalnum()]:
            for index in [*range(start, letters[0]), *range(letters[-1] + 1, end)]:
                texts[index] = texts[index].translate(_OPENING if index < letters[0] else _CLOSING)
