"""Mends what the detector gets wrong on an upright page, by looking at the ink.

It takes a digit between two rules of a table for part of them, runs cells together, and misses a minus sign or a
digit that stands apart. Everywhere here, `line` is the usual height of the detector's boxes, and boxes are level.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np


def erase_rules(page: np.ndarray, line: float) -> np.ndarray:
    """Paints over the rules between a table's columns, and returns the pixels where they were."""
    thin = _ink(page, line / 5, contrast=25)
    # Each is thickened, so that a slightly slanted one counts as straight.
    upright = cv2.morphologyEx(cv2.dilate(thin, _kernel(1, 3)), cv2.MORPH_OPEN, _kernel(0.9 * line, 1))
    level = cv2.morphologyEx(cv2.dilate(thin, _kernel(3, 1)), cv2.MORPH_OPEN, _kernel(1, 3 * line))
    level = cv2.dilate(level, _kernel(3, line / 4))
    _, labels, strokes, _ = cv2.connectedComponentsWithStats(upright)
    left, top, width, height = strokes[:, :4].T
    # A short one could be the stem of a large letter, unless it hangs from a level rule.
    is_rule = (height > 3 * line) | (level[top, left + width // 2] > 0)
    is_rule[0] = False  # The background.
    rules = cv2.dilate(is_rule[labels].astype(np.uint8), _kernel(3, 3))
    cv2.copyTo(cv2.morphologyEx(page, cv2.MORPH_CLOSE, _kernel(1, line / 5)), rules, page)
    return rules


def mended(boxes: np.ndarray, page: np.ndarray, rules: np.ndarray, line: float) -> np.ndarray:
    """The boxes with the marks that they missed. No two share a character, and none spans two cells."""
    ink = _ink(page, line / 2)
    found = [_squared(box, line) for box in boxes]
    large = boxes[np.ptp(boxes, axis=1).max(axis=1) > 0.7 * line]
    marks = _missed(large, ink, line) if len(large) else ()
    extra = [box for mark in marks if (box := _box_for(mark, large, line)) is not None]
    return np.array([cell for box in _merged([*found, *extra]) for cell in _cells(box, rules, ink)]).reshape(-1, 4, 2)


def rectangle(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], np.float32)


def _squared(box: np.ndarray, line: float) -> np.ndarray:
    """A short box has a slope by chance, and a dash that fills its box reads as a Chinese numeral."""
    (x, y), (width, height) = box.mean(axis=0), np.linalg.norm(box[[1, 3]] - box[0], axis=1)
    if max(width, height) > 2.5 * min(width, height) and max(width, height) > line:
        return box
    height = line if width < line and height < 0.7 * line else height
    return rectangle(x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def _box_for(mark: tuple[int, int, int, int], boxes: np.ndarray, line: float) -> np.ndarray | None:
    """A box as high as the nearest in the mark's row, which it touches if that is close. A lone dash is dirt."""
    left, top, right, bottom = mark
    (lefts, tops), (rights, bottoms) = boxes.min(axis=1).T, boxes.max(axis=1).T
    heights = bottoms - tops
    is_beside = (abs(top + bottom - tops - bottoms) < 0.4 * heights) & (heights < 2 * line)
    gaps = np.where(is_beside, np.maximum(lefts - right, left - rights), np.inf)
    near = gaps.argmin()
    start, end = left - heights[near] / 4, right + heights[near] / 4
    if gaps[near] < heights[near]:
        return rectangle(min(start, rights[near] - 1), tops[near], max(end, lefts[near] + 1), bottoms[near])
    is_character = is_beside[near] and bottom - top > 0.4 * heights[near]
    return rectangle(start, tops[near], end, bottoms[near]) if is_character else None


def _merged(boxes: list[np.ndarray]) -> list[np.ndarray]:
    """Boxes that overlap end to end become one."""
    merged: list[np.ndarray] = []
    ends = np.empty((len(boxes), 3))  # Of each merged box: its right, and its top and bottom there.
    for box in sorted(boxes, key=lambda box: box[0, 0]):
        (left, top), (right, _), _, (_, bottom) = box
        rights, tops, bottoms = ends[: len(merged)].T
        shared = np.minimum(bottoms, bottom) - np.maximum(tops, top)
        touched = np.flatnonzero((left < rights) & (shared > 0.65 * np.maximum(bottoms - tops, bottom - top)))
        index = touched[0] if len(touched) else len(merged)
        if index == len(merged):
            merged.append(box)
        elif right > rights[index]:
            merged[index] = np.array([merged[index][0], box[1], box[2], merged[index][3]])
        ends[index] = *merged[index][1], merged[index][2, 1]
    return merged


def _missed(boxes: np.ndarray, ink: np.ndarray, line: float) -> Iterator[tuple[int, int, int, int]]:
    """The edges of each mark outside the boxes that has the size of a character."""
    covered = np.zeros_like(ink)
    for box in boxes:
        cv2.fillConvexPoly(covered, box.round().astype(np.int32), (1,))
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(ink)[2][1:].tolist():
        is_dash = width > max(line / 7, 1.8 * height)
        is_covered = covered[top + height // 2, left + width // 2]
        if (is_dash or height > line / 3) and max(width, height) < 0.8 * line and not is_covered:
            yield left, top, left + width, top + height


def _cells(box: np.ndarray, rules: np.ndarray, ink: np.ndarray) -> list[np.ndarray]:
    (left, top), (right, bottom) = np.maximum(box.min(axis=0), 0).astype(int), box.max(axis=0).astype(int)
    middle = np.s_[top + (bottom - top) // 4 : bottom - (bottom - top) // 4, left : max(left, right)]
    is_crossed, is_inked = rules[middle].min(axis=0, initial=1) > 0, ink[middle].max(axis=0, initial=0) > 0
    crossings = np.flatnonzero(np.diff(is_crossed, prepend=False, append=False)).reshape(-1, 2)
    cuts = [(start + end) // 2 for start, end in crossings if not is_inked[start:end].all()]
    if not cuts or bottom - top > right - left:
        return [box]
    spans = pairwise([0, *cuts, right - left])
    return [_spanning(box, left + start, left + end) for start, end in spans if is_inked[start:end].any()]


def _spanning(box: np.ndarray, left: float, right: float) -> np.ndarray:
    """The box, lengthened or shortened along its own slope."""
    along = (box[1] - box[0]) / (box[1, 0] - box[0, 0])
    return np.asarray(box + np.outer([left, right, right, left] - box[:, 0], along))


def _ink(page: np.ndarray, thickest: float, contrast: int | None = None) -> np.ndarray:
    """The strokes that are darker than their surroundings, whatever the light. By default they are as dark as text."""
    gray = cv2.cvtColor(page, cv2.COLOR_RGB2GRAY)
    darkness = cv2.morphologyEx(gray, cv2.MORPH_BLACKHAT, _kernel(thickest, thickest))
    return cv2.threshold(darkness, contrast or 0, 1, cv2.THRESH_BINARY if contrast else cv2.THRESH_OTSU)[1]


def _kernel(height: float, width: float) -> np.ndarray:
    return np.ones((int(height) | 1, int(width) | 1), np.uint8)
