"""Turns a scanned page upright and level, and reads its lines.

A *view* is a 3 x 3 matrix that takes the picture's points to those of the page as one would hold it to read.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from structgen.documents.document import Word
from structgen.documents.layout import Placed
from structgen.documents.ocr.ink import erase_rules, mended, rectangle
from structgen.documents.ocr.lines import FONT_SIZE, LineWord, legibility, words_in
from structgen.documents.ocr.models import STRIP_HEIGHT, text_boxes

# Areas of what the detector is shown, to which its time is proportional. A4 has about a million pixels at 100 dpi.
_GLANCE, _USUAL_AREA, _LARGEST_AREA = 700_000, 1_500_000, 10_000_000
_LOWEST_BOX = 20  # In pixels. The detector misses lower lines, or runs them together.
_DETAIL = 1.7  # The recogniser wants this many times the detector's resolution.
_WIDEST_STRIP = 200 * STRIP_HEIGHT
_SAMPLE = 8  # The lines that decide which way is up.


def placed_words(pixels: np.ndarray, scale: float) -> list[list[Placed]]:
    """The page's words, and then those that run up or down it, as in a margin. Each group is level in its own view."""
    rough = _glance(pixels)
    if not len(rough):
        return []
    heights = _sides(rough).min(axis=1)
    zoom = max(_LOWEST_BOX / np.quantile(heights, 0.2), min(1, math.sqrt(_USUAL_AREA / pixels[..., 0].size)))
    page, onto_page, zoom = _drawn(pixels, _upright(pixels, rough), zoom * _DETAIL, _LARGEST_AREA * _DETAIL**2)
    rules = erase_rules(page, float(np.median(heights)) * zoom)
    boxes = _seen(np.eye(3), _boxes(page, 1 / _DETAIL))
    if len(boxes):
        boxes = mended(boxes, page, rules, float(np.median(_sides(boxes).min(axis=1))))
    return _groups(page, boxes, np.linalg.inv(onto_page), pixels.shape, scale) if len(boxes) else []


def _glance(pixels: np.ndarray) -> np.ndarray:
    """Enough boxes to tell how large the text is and how it is turned. A long receipt keeps some width."""
    area, narrowest = pixels[..., 0].size, min(pixels.shape[:2])
    zoom = min(1, max(math.sqrt(_GLANCE / area), 300 / narrowest))
    boxes = _boxes(pixels, zoom)
    return boxes if len(boxes) or zoom == 1 else _boxes(pixels, min(1, 2.5 * zoom))


def _boxes(pixels: np.ndarray, zoom: float) -> np.ndarray:
    size = np.array(pixels.shape[1::-1])
    smaller = np.ceil(size * zoom).astype(int)
    return np.asarray(text_boxes(cv2.resize(pixels, smaller.tolist(), interpolation=cv2.INTER_AREA)) * size / smaller)


def _drawn(pixels: np.ndarray, view: np.ndarray, zoom: float, most: float) -> tuple[np.ndarray, np.ndarray, float]:
    """The picture in this view with at most `most` pixels, the matrix that takes its points there, and the zoom."""
    corners = _moved(view, rectangle(0, 0, *pixels.shape[1::-1]))
    (left, top), extent = corners.min(axis=0), np.ptp(corners, axis=0)
    zoom = min(zoom, math.sqrt(most / extent.prod()))
    matrix = np.array([[zoom, 0, -left * zoom], [0, zoom, -top * zoom], [0, 0, 1]]) @ view
    return _warped(pixels, matrix, np.ceil(extent * zoom), zoom), matrix, zoom


def _groups(
    page: np.ndarray, boxes: np.ndarray, from_page: np.ndarray, shape: tuple[int, ...], scale: float
) -> list[list[Placed]]:
    views = [_turn(angle) @ _level(boxes) for angle in (0, math.pi / 2, -math.pi / 2)]
    groups: list[list[Placed]] = [[] for _ in views]
    usual = np.median(_sides(boxes).min(axis=1))
    for box, (width, height) in zip(boxes, _sides(boxes), strict=True):
        readings = [_read(page, view, box) for view in views[: 3 if height > 2 * width else 1]]
        # A narrow character such as 1 makes a tall box too, and gets the benefit of the doubt.
        best = int(np.argmax([legibility(words) - 0.7 * bool(turn) for turn, (words, _) in enumerate(readings)]))
        words, from_strip = readings[best]
        # Boxes around one font differ in height by chance, which the layout would take for a change of font.
        share = usual / (width if best else height)
        margin = (STRIP_HEIGHT - FONT_SIZE * (share if 0.8 < share < 1.25 else 1)) / 2
        for word in words:
            corners = _moved(from_strip, rectangle(word.left, margin, word.right, STRIP_HEIGHT - margin))
            edges = _bounds(np.clip(_moved(from_page, corners), 0, shape[1::-1]) * scale)
            groups[best].append(Placed(Word(word.text, edges, word.confidence), *_bounds(_moved(views[best], corners))))
    return [group for group in groups if group]


def _upright(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The page is turned as a whole, since a short line such as 86 reads well either way up."""
    lengths, heights = np.sort(_sides(boxes), axis=1).T[::-1]
    along = np.where((np.diff(_sides(boxes)) <= 0), boxes[:, 1] - boxes[:, 0], boxes[:, 3] - boxes[:, 0]) @ [1, 1j]
    # Doubling the angles makes opposite directions equal.
    angle = np.angle(np.sum((along / abs(along)) ** 2 * np.maximum(lengths - 1.5 * heights, 0))) / 2
    turned = _turn(-angle)
    level: np.ndarray = _level(_seen(turned, boxes)) @ turned
    sample = boxes[np.argsort(heights / lengths)[:_SAMPLE]]

    def score(view: np.ndarray) -> float:
        return sum(legibility(_read(pixels, view, box)[0]) for box in sample)

    over = _turn(math.pi) @ level
    # Most pages are the right way up, so it takes clear evidence to turn one over.
    return over if score(over) > score(level) * (1.2 if abs(angle) < math.pi / 4 else 1) + 0.5 else level


def _level(boxes: np.ndarray) -> np.ndarray:
    """The view in which lines that are roughly level are quite so. In a photo they fan out from one point."""
    widths, heights = _sides(boxes).T
    across, down = (boxes[:, 1] + boxes[:, 2] - boxes[:, 0] - boxes[:, 3]).T
    slopes, middles = down / across, boxes.mean(axis=1)
    x, y = middles.mean(axis=0)
    span = np.ptp(boxes, axis=(0, 1)).max()
    terms = np.column_stack([np.ones(len(boxes)), (middles[:, 1] - y) / span])
    trust = np.where(widths > 2 * heights, widths / heights, 0)
    fit = np.zeros(2)
    # Least squares, which heeds a stray line such as a stamp's less in each round, and leans to level if lines are few.
    for tolerance in (0.2, 0.05, 0.02, 0.01, 0.01):
        weighted = terms.T * (trust / (1 + ((slopes - terms @ fit) / tolerance) ** 2)) ** 2
        fit = np.linalg.solve(weighted @ terms + np.diag([0.1, 1]), weighted @ slopes)
    fan = np.array([[1, 0, 0], [0, 1, 0], [np.clip(fit[1], -0.3, 0.3) / span, 0, 1]])
    return np.asarray(fan @ _turn(-math.atan(fit[0])) @ [[1, 0, -x], [0, 1, -y], [0, 0, 1]])


def _read(pixels: np.ndarray, view: np.ndarray, box: np.ndarray) -> tuple[list[LineWord], np.ndarray]:
    """The words in a box, as seen in this view, and the matrix that takes points of their strip to the picture."""
    [box] = _seen(view, box[None])
    width, height = _sides(box[None])[0]
    size = np.array([np.clip(round(width / height * STRIP_HEIGHT), STRIP_HEIGHT // 3, _WIDEST_STRIP), STRIP_HEIGHT])
    onto_strip = cv2.getPerspectiveTransform(box.astype(np.float32), rectangle(0, 0, *size)) @ view
    return words_in(_warped(pixels, onto_strip, size, STRIP_HEIGHT / height)), np.linalg.inv(onto_strip)


def _warped(pixels: np.ndarray, matrix: np.ndarray, size: np.ndarray, zoom: float) -> np.ndarray:
    """Warping alone would skip pixels where it shrinks, and with them thin strokes."""
    factor = max(1, math.ceil(0.8 / zoom))
    width, height = map(int, size)
    large = cv2.warpPerspective(
        pixels,
        np.diag([factor, factor, 1]) @ matrix,
        (width * factor, height * factor),
        flags=cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return cv2.resize(large, (width, height), interpolation=cv2.INTER_AREA)


def _seen(view: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The boxes in this view, each from its top left corner."""
    moved = _moved(view, boxes)
    rightward = (np.roll(moved, -1, axis=1) - moved) @ [1, 1j]
    first = abs(np.angle(rightward)).argmin(axis=1)
    return np.take_along_axis(moved, ((first[:, None] + np.arange(4)) % 4)[..., None], axis=1)


def _moved(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    projected = points @ matrix[:, :2].T + matrix[:, 2]
    return np.asarray(projected[..., :2] / projected[..., 2:])


def _sides(boxes: np.ndarray) -> np.ndarray:
    """Each box's width and height."""
    return np.asarray(np.linalg.norm(boxes[:, [1, 3]] - boxes[:, :1], axis=2))


def _turn(angle: float) -> np.ndarray:
    return np.array([[math.cos(angle), -math.sin(angle), 0], [math.sin(angle), math.cos(angle), 0], [0, 0, 1]])


def _bounds(corners: np.ndarray) -> tuple[float, float, float, float]:
    (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    return left, top, right, bottom
