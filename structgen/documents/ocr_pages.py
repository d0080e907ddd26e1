"""Turns a scanned page upright and level, and reads its lines.

A *view* is a 3 x 3 matrix that takes the picture's points to those of the page as one would hold it to read.
"""

from __future__ import annotations

import math

import cv2
import numpy as np

from structgen.documents.document import Word
from structgen.documents.layout import Placed
from structgen.documents.ocr_lines import FONT_SIZE, LineWord, legibility, words_in
from structgen.documents.ocr_models import STRIP_HEIGHT, text_boxes

_FIRST_AREA = 2_300_000  # A4 at 150 dpi. The detector's time grows with the area.
_LARGEST_AREA = 10_000_000
_LOWEST_BOX, _GOOD_BOX = 18, 24  # In pixels. The detector misses lower lines, or runs them together.
_WIDEST_STRIP = 200 * STRIP_HEIGHT
_SAMPLE = 8  # The lines that decide which way is up.


def placed_words(pixels: np.ndarray, scale: float) -> list[list[Placed]]:
    """The page's words, and then those that run up or down it, as in a margin. Each group is level in its own view."""
    zoom = min(1.0, math.sqrt(_FIRST_AREA / pixels[..., 0].size))
    boxes = _boxes(pixels, np.eye(3), zoom)
    if not len(boxes):
        return []
    view = _upright(pixels, boxes)
    height = float(np.median(_sides(boxes).min(axis=1)))
    if height * zoom < _LOWEST_BOX or abs(_angle(view)) > math.radians(1):
        boxes = _boxes(pixels, view, max(zoom, _GOOD_BOX / height))
        view = _level(_seen(view, boxes)) @ view
    views = [view, _turn(math.pi / 2) @ view, _turn(-math.pi / 2) @ view]
    groups: list[list[Placed]] = [[] for _ in views]
    for box, (width, height) in zip(boxes, _sides(_seen(view, boxes)), strict=True):
        readings = [_read(pixels, view, box) for view in views[: 3 if height > 2 * width else 1]]
        # A narrow character such as 1 makes a tall box too, and gets the benefit of the doubt.
        best = int(np.argmax([legibility(words) - 0.7 * bool(turn) for turn, (words, _) in enumerate(readings)]))
        words, from_strip = readings[best]
        groups[best] += [_placed(word, from_strip, views[best], pixels.shape, scale) for word in words]
    return [group for group in groups if group]


def _boxes(pixels: np.ndarray, view: np.ndarray, zoom: float) -> np.ndarray:
    """The stretches of text that the detector finds in this view, in the picture's own coordinates."""
    height, width = pixels.shape[:2]
    corners = _moved(view, _rectangle(0, 0, width, height))
    (left, top), extent = corners.min(axis=0), np.ptp(corners, axis=0)
    zoom = min(zoom, math.sqrt(_LARGEST_AREA / extent.prod()))
    onto_canvas = np.array([[zoom, 0, -left * zoom], [0, zoom, -top * zoom], [0, 0, 1]]) @ view
    canvas = _warped(pixels, onto_canvas, np.ceil(extent * zoom), zoom)
    return _moved(np.linalg.inv(onto_canvas), text_boxes(canvas))


def _upright(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The page is turned as a whole, since a short line such as 86 reads well either way up."""
    lengths, heights = np.sort(_sides(boxes), axis=1).T[::-1]
    along = np.where((np.diff(_sides(boxes)) <= 0), boxes[:, 1] - boxes[:, 0], boxes[:, 3] - boxes[:, 0]) @ [1, 1j]
    # Doubling the angles makes opposite directions equal.
    angle = np.angle(np.sum((along / abs(along)) ** 2 * np.maximum(lengths - 1.5 * heights, 0))) / 2
    turned = _turn(-angle)
    level = _level(_seen(turned, boxes)) @ turned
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
    return fan @ _turn(-math.atan(fit[0])) @ np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1]])


def _placed(word: LineWord, from_strip: np.ndarray, view: np.ndarray, shape: tuple[int, ...], scale: float) -> Placed:
    margin = (STRIP_HEIGHT - FONT_SIZE) / 2
    corners = _moved(from_strip, _rectangle(word.left, margin, word.right, STRIP_HEIGHT - margin))
    edges = _bounds(np.clip(corners, 0, shape[1::-1]) * scale)
    return Placed(Word(word.text, edges, word.confidence), *_bounds(_moved(view, corners) * scale))


def _read(pixels: np.ndarray, view: np.ndarray, box: np.ndarray) -> tuple[list[LineWord], np.ndarray]:
    """The words in a box, as seen in this view, and the matrix that takes points of their strip to the picture."""
    [box] = _seen(view, box[None])
    width, height = _sides(box[None])[0]
    size = np.array([np.clip(round(width / height * STRIP_HEIGHT), STRIP_HEIGHT // 3, _WIDEST_STRIP), STRIP_HEIGHT])
    onto_strip = cv2.getPerspectiveTransform(box.astype(np.float32), _rectangle(0, 0, *size)) @ view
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


def _angle(view: np.ndarray) -> float:
    return math.atan2(view[1, 0], view[0, 0])


def _rectangle(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], np.float32)


def _bounds(corners: np.ndarray) -> tuple[float, float, float, float]:
    (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    return left, top, right, bottom
