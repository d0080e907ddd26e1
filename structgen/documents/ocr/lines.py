"""Reads one level line of a scan, and says where each word is and how sure.

The recogniser passes over what it cannot read, and often over a space, with full confidence. So its reading is checked
against the ink: a wide gap parts words, and ink that no character accounts for casts doubt on its word.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from structgen.documents.ocr.models import FRAME_WIDTH, STRIP_HEIGHT, alphabet, frames

FONT_SIZE = 0.76 * STRIP_HEIGHT  # The rest is the detector's margin.

_BODY = slice(STRIP_HEIGHT // 4, -STRIP_HEIGHT // 6)  # The rows that the lines above and below do not reach.
_WIDE_GAP = 0.55  # In font sizes. Even a typewriter leaves less within a word.
_REACH = 0.45 * FONT_SIZE  # How far the middle of a glyph may be from where it was read.
_BROAD = "@%mwMW—…"
_IN_PIECES = '"“”„«»%‰…№™'
_UNREAD = 0.3  # What a glyph that was passed over leaves of its word's confidence.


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
    ink = _ink(strip)
    letters = [glyph for glyph in _glyphs(chances) if not alphabet()[glyph.symbol].isspace()]
    _space_numbers(chances, letters, ink)
    glyphs = sorted([*letters, *_unread(ink, letters)])
    words = []
    for group, left, right in _grouped(glyphs, chances[:, -1], ink):
        symbols = [glyph.symbol for glyph in group if glyph.symbol]
        if symbols:
            first, last = _frames_of(group, glyphs, len(chances))
            text = "".join(alphabet()[symbol] for symbol in symbols)
            unread = max(len(group) - len(symbols), _lacks_a_glyph(text, group, ink, left, right))
            words.append(LineWord(text, left, right, _chance(symbols, chances[first:last]) * _UNREAD**unread))
        elif right - left > FONT_SIZE or not letters:  # A small mark beside words is a bullet or an icon.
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


def _ink(strip: np.ndarray) -> np.ndarray:
    """The pixels that stand out from their row, which leaves out shadows, shading and underlining."""
    gray, row = cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY), np.ones((1, 4 * STRIP_HEIGHT + 1), np.uint8)
    # The text is the lesser part of the strip, be it dark or light.
    contrast = min((cv2.morphologyEx(gray, hat, row) for hat in (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT)), key=np.sum)
    full = float(contrast[_BODY].max())
    ink = (contrast > 0.38 * full).astype(np.uint8)
    # A smudge is paler, and broader than the edge of a stroke.
    is_pale = (contrast > full / 7) & (cv2.dilate(ink, np.ones((5, 5), np.uint8)) == 0)
    smudges = cv2.morphologyEx(is_pale.astype(np.uint8), cv2.MORPH_OPEN, np.ones((13, 9), np.uint8))
    return (ink > 0) | (smudges > 0)


def _marks(ink: np.ndarray) -> np.ndarray:
    """The start and end of each run of columns that have ink."""
    return np.flatnonzero(np.diff(ink.any(axis=0), prepend=False, append=False)).reshape(-1, 2)


def _space_numbers(chances: np.ndarray, letters: list[_Glyph], ink: np.ndarray) -> None:
    """Tells 345,10 from 345, 10 by the comma's place. The recogniser errs both ways, above all on receipts."""
    marks = _marks(ink[_BODY])
    text = "".join(alphabet()[glyph.symbol] for glyph in letters)
    for found in re.finditer(r"(?<=\d)[.,:](?=\d)", text if len(marks) else ""):
        middles = np.array([glyph.middle for glyph in letters[found.start() - 1 : found.end() + 1]])
        three = marks[abs(marks.mean(axis=1)[:, None] - middles).argmin(axis=0)] / FONT_SIZE
        (step, next_step), (gap, next_gap) = np.diff(three.mean(axis=1)), three[1:, 0] - three[:-1, 1]
        first, comma, last = (middles / FRAME_WIDTH).astype(int)
        if 0.3 < step < 0.8 and 0.75 < next_step / step < 1.4:
            chances[first:last, 0] += chances[first:last, -1]
            chances[first:last, -1] = 0
        elif gap > 0 and next_gap > 0.3 and next_step > 1.55 * step and chances[comma:last, -1].max(initial=0) > 0.05:
            chances[(comma + last + 1) // 2, -1] = 1


def _unread(ink: np.ndarray, letters: list[_Glyph]) -> Iterator[_Glyph]:
    middles = np.array([glyph.middle for glyph in letters])
    reaches = np.array(
        [_REACH * (1.6 if _is_wide(glyph) or alphabet()[glyph.symbol] in _BROAD else 1) for glyph in letters]
    )
    for start, end in _marks(ink[STRIP_HEIGHT // 3 : -STRIP_HEIGHT // 3]):
        if end - start < FONT_SIZE / 5 or start == 0 or end == ink.shape[1]:  # A speck, or part of a neighbour.
            continue
        count = math.ceil((end - start) / FONT_SIZE)  # Glyphs may touch.
        for middle in start + (np.arange(count) + 0.5) * (end - start) / count:
            if (abs(middles - middle) > reaches).all():
                yield _Glyph(middle, 0)


def _lacks_a_glyph(text: str, group: list[_Glyph], ink: np.ndarray, left: float, right: float) -> bool:
    """Whether the word has more marks than characters, and one as wide as a letter was not read."""
    if any(character in _IN_PIECES for character in text) or any(map(_is_wide, group)):
        return False
    marks = int(left) + _marks(ink[_BODY, int(left) : int(right)])
    return len(marks) > len(text) and any(
        end - start > FONT_SIZE / 3 and not any(start - 2 <= glyph.middle <= end + 2 for glyph in group)
        for start, end in marks
    )


def _is_wide(glyph: _Glyph) -> bool:
    return bool(glyph.symbol) and unicodedata.east_asian_width(alphabet()[glyph.symbol]) in "WF"


def _grouped(glyphs: list[_Glyph], spaces: np.ndarray, ink: np.ndarray) -> Iterator[tuple[list[_Glyph], float, float]]:
    """Each word's glyphs, and its left and right edge. `spaces` is each frame's probability of being a space."""
    if not glyphs:
        return
    gaps = np.concatenate([[0], _marks(ink[_BODY]).ravel(), [ink.shape[1]]]).reshape(-1, 2)

    def widest_gap(low: float, high: float, otherwise: float) -> tuple[float, float]:
        between = gaps[(low < gaps.mean(axis=1)) & (gaps.mean(axis=1) < high)].tolist()
        return max(between, key=lambda gap: gap[1] - gap[0], default=(otherwise, otherwise))

    group, left = [glyphs[0]], widest_gap(0, glyphs[0].middle, 0)[1]
    for before, glyph in pairwise(glyphs):
        start, end = widest_gap(before.middle, glyph.middle, (before.middle + glyph.middle) / 2)
        space = spaces[math.ceil(before.middle / FRAME_WIDTH) : int(glyph.middle / FRAME_WIDTH)].max(initial=0)
        # A faint glyph leaves no ink, but takes room.
        gap = min(end - start, glyph.middle - before.middle - 0.4 * FONT_SIZE) / FONT_SIZE
        if _are_apart(before, glyph, gap, space, ink):
            yield group, left, start
            group, left = [], end
        group.append(glyph)
    yield group, left, widest_gap(glyphs[-1].middle, ink.shape[1], ink.shape[1])[0]


def _are_apart(before: _Glyph, glyph: _Glyph, gap: float, space: float, ink: np.ndarray) -> bool:
    """`gap` is in font sizes, and `space` is the probability that the recogniser gives to one."""
    if not (before.symbol and glyph.symbol):  # The recogniser may take a smudge for a space.
        return gap > 0.25
    if space > 0.45:
        return True
    if _is_wide(before) or _is_wide(glyph):
        return gap > 2 * _WIDE_GAP
    if alphabet()[before.symbol].isdecimal() and alphabet()[glyph.symbol].isdecimal():
        # Two numbers that run together make a wrong one, so a gap between digits needs little support.
        return gap > (0.2 if space > 0.05 else _WIDE_GAP) or _is_raised(before, glyph, ink)
    return gap > _WIDE_GAP


def _is_raised(before: _Glyph, glyph: _Glyph, ink: np.ndarray) -> bool:
    """Whether a digit stands well above the foot of the digit before, as the cents of a price may."""
    marks = cv2.connectedComponentsWithStats(ink.astype(np.uint8))[2][1:]
    # What touches the top belongs to the line above.
    is_glyph = (marks[:, cv2.CC_STAT_HEIGHT] > FONT_SIZE / 4) & (marks[:, cv2.CC_STAT_TOP] > 0)
    lefts, tops, widths, heights, _ = marks[is_glyph].T
    if not len(lefts):
        return False
    nearest = [abs(lefts + widths / 2 - digit.middle).argmin() for digit in (before, glyph)]
    (top, next_top), (height, next_height) = tops[nearest], heights[nearest]
    return bool(next_top + next_height < top + 0.7 * height and height < FONT_SIZE and next_top < top + 0.15 * height)


def _frames_of(group: list[_Glyph], glyphs: list[_Glyph], count: int) -> tuple[int, int]:
    """From half way to the word before, to half way to the next."""
    before = [glyph.middle for glyph in glyphs if glyph.middle < group[0].middle]
    after = [glyph.middle for glyph in glyphs if glyph.middle > group[-1].middle]
    first = round((before[-1] + group[0].middle) / 2 / FRAME_WIDTH) if before else 0
    return first, round((group[-1].middle + after[0]) / 2 / FRAME_WIDTH) if after else count


def _chance(symbols: list[int], chances: np.ndarray) -> float:
    """The probability that these frames spell this word: CTC's forward algorithm, with any spaces around it."""
    states = np.zeros(2 * len(symbols) + 1, int)
    states[1::2] = symbols
    emitted = chances[:, states].astype(float)
    emitted[:, [0, -1]] += chances[:, -1:]
    may_skip = states[2:] != states[:-2]
    reached = np.eye(1, len(states))[0]
    for frame in emitted:
        following = reached.copy()
        following[1:] += reached[:-1]
        following[2:] += reached[:-2] * may_skip
        reached = following * frame
    return min(1.0, float(reached[-2:].sum()))
