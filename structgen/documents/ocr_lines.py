"""Reads one level line of a scan, and says where each word is and how sure.

The recogniser passes over what it cannot read, and often over a space, with full confidence. So its reading is checked
against the ink: a wide gap parts words, and ink that no character accounts for casts doubt on its word.
"""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from structgen.documents.ocr_models import FRAME_WIDTH, STRIP_HEIGHT, alphabet, frames

FONT_SIZE = 0.76 * STRIP_HEIGHT  # The rest is the detector's margin.

_WIDE_GAP = 0.55 * FONT_SIZE  # Even a typewriter leaves less within a word.
_REACH = 0.45 * FONT_SIZE  # How far the middle of a glyph may be from where it was read.
_UNREAD = 0.2  # What a glyph that was passed over leaves of its word's confidence.


class LineWord(NamedTuple):
    """`left` and `right` are columns of the strip."""

    text: str
    left: float
    right: float
    confidence: float


class _Glyph(NamedTuple):
    """`symbol` is an index into the alphabet. It is the blank for ink that was not read."""

    middle: float
    symbol: int


def words_in(strip: np.ndarray) -> list[LineWord]:
    """A word of which nothing can be read is U+FFFD, with no confidence."""
    chances = frames(strip)
    ink, rules = _ink(strip)
    read = _glyphs(chances)
    letters = [glyph for glyph in read if not alphabet()[glyph.symbol].isspace()]
    spaces = [glyph.middle for glyph in read if alphabet()[glyph.symbol].isspace()]
    glyphs = sorted([*letters, *_unread(ink, letters)])
    words = []
    for group, left, right in _grouped(glyphs, spaces, ink, rules):
        symbols = [glyph.symbol for glyph in group if glyph.symbol]
        if symbols:
            first, last = _frames_of(group, glyphs, len(chances))
            confidence = _chance(symbols, chances[first:last]) * _UNREAD ** (len(group) - len(symbols))
            words.append(LineWord("".join(alphabet()[symbol] for symbol in symbols), left, right, confidence))
        elif right - left > FONT_SIZE:
            words.append(LineWord("\ufffd", left, right, 0.0))
    return words


def legibility(words: list[LineWord]) -> float:
    """How many characters are likely to be right."""
    return sum(len(word.text) * word.confidence for word in words)


def _glyphs(chances: np.ndarray) -> list[_Glyph]:
    """In CTC, a run of frames with the same best symbol stands for one character."""
    best = chances.argmax(axis=1)
    edges = np.flatnonzero(np.diff(best, prepend=-1, append=-1))
    return [_Glyph((start + end) / 2 * FRAME_WIDTH, int(best[start])) for start, end in pairwise(edges) if best[start]]


def _ink(strip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of the text, and the columns in which a table's rule crosses the line."""
    gray = cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY)
    ink = cv2.threshold(gray, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    if np.mean([ink[:6], ink[-6:]]) > 0.5:  # Light on dark.
        ink = 1 - ink
    rules = cv2.dilate(ink, np.ones((1, 3), np.uint8)).all(axis=0)
    ink &= 1 - cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones((1, 2 * STRIP_HEIGHT + 1), np.uint8), borderValue=0)
    ink[:, rules] = 0
    return ink.astype(bool), np.flatnonzero(rules)


def _runs(marks: np.ndarray) -> np.ndarray:
    """The start and end of each run of true values."""
    return np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2)


def _unread(ink: np.ndarray, letters: list[_Glyph]) -> Iterator[_Glyph]:
    middles = np.array([glyph.middle for glyph in letters])
    reaches = np.array([_REACH * (1.6 if _is_wide(glyph) else 1) for glyph in letters])
    for start, end in _runs(ink[STRIP_HEIGHT // 3 : -STRIP_HEIGHT // 3].any(axis=0)):
        if end - start < FONT_SIZE / 5 or start == 0 or end == ink.shape[1]:  # A speck, or part of a neighbour.
            continue
        count = math.ceil((end - start) / FONT_SIZE)  # Glyphs may touch.
        for middle in start + (np.arange(count) + 0.5) * (end - start) / count:
            if (abs(middles - middle) > reaches).all():
                yield _Glyph(middle, 0)


def _is_wide(glyph: _Glyph) -> bool:
    return bool(glyph.symbol) and unicodedata.east_asian_width(alphabet()[glyph.symbol]) in "WF"


def _grouped(
    glyphs: list[_Glyph], spaces: list[float], ink: np.ndarray, rules: np.ndarray
) -> Iterator[tuple[list[_Glyph], float, float]]:
    """Each word's glyphs, and its left and right edge."""
    if not glyphs:
        return
    gaps = _runs(~ink[STRIP_HEIGHT // 4 : -STRIP_HEIGHT // 6].any(axis=0))

    def widest_gap(low: float, high: float, otherwise: float) -> tuple[float, float]:
        between = gaps[(low < gaps.mean(axis=1)) & (gaps.mean(axis=1) < high)].tolist()
        return max(between, key=lambda gap: gap[1] - gap[0], default=(otherwise, otherwise))

    group, left = [glyphs[0]], widest_gap(0, glyphs[0].middle, 0)[1]
    for before, glyph in pairwise(glyphs):
        start, end = widest_gap(before.middle, glyph.middle, (before.middle + glyph.middle) / 2)
        is_far = end - start > _WIDE_GAP * (2 if _is_wide(before) or _is_wide(glyph) else 1)
        if is_far or any(before.middle < mark < glyph.middle for mark in (*spaces, *rules)):
            yield group, left, start
            group, left = [], end
        group.append(glyph)
    yield group, left, widest_gap(glyphs[-1].middle, ink.shape[1], ink.shape[1])[0]


def _frames_of(group: list[_Glyph], glyphs: list[_Glyph], count: int) -> tuple[int, int]:
    """From half way to the word before, to half way to the next."""
    before = [glyph.middle for glyph in glyphs if glyph.middle < group[0].middle]
    after = [glyph.middle for glyph in glyphs if glyph.middle > group[-1].middle]
    first = round((before[-1] + group[0].middle) / 2 / FRAME_WIDTH) if before else 0
    return first, round((group[-1].middle + after[0]) / 2 / FRAME_WIDTH) if after else count


def _chance(symbols: list[int], chances: np.ndarray) -> float:
    """The probability that these frames spell this word: CTC's forward algorithm, with spaces taken for blanks."""
    states = np.zeros(2 * len(symbols) + 1, int)
    states[1::2] = symbols
    emitted = chances[:, states].astype(float)
    emitted[:, ::2] += chances[:, -1:]
    may_skip = states[2:] != states[:-2]
    reached = np.eye(1, len(states))[0]
    for frame in emitted:
        following = reached.copy()
        following[1:] += reached[:-1]
        following[2:] += reached[:-2] * may_skip
        reached = following * frame
    return min(1.0, float(reached[-2:].sum()))
