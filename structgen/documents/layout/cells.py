"""Cells, which are words that follow each other closely, and the lines that they stand on."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from operator import attrgetter, sub
from statistics import median
from typing import NamedTuple

from structgen.documents.document import Word
from structgen.documents.layout.directions import has_right_to_left, reading_order

# Chinese and Japanese, with their punctuation.
UNSPACED = re.compile("[\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff]")

_WIDE_SPACE = 0.75
_WIDEST_SPACE = 1.3
_LARGE = 1.8  # Times the height of other text.
_ORDINALS = re.compile(r"(?:st|nd|rd|th|er|re|ère|e|ème)\W?")
_NUMBER = re.compile(r"(?:[A-Z]{3} |[A-Z]{1,2}\$)?[\W_]*\d[\d\W]*(?:[^\W\d]{1,3}\.?)?")
_AMOUNT = re.compile(r"\W*\d[\d.,']*[.,]\d\d")
_GROUP = re.compile(r"\d{3}[.,]\d\d$")
_MARKER = re.compile(r"[^\w\s]|\(?(?:\d{1,2}|[a-z]|[ivx]+)\)|\d{1,2}\.(?:\d\.?)?")

by_left = attrgetter("left")


class Placed(NamedTuple):
    """A word, and its edges once the page is turned so that its lines run level. They span the height of its line.

    Texts that are printed on each other differ in their `layer`.
    """

    word: Word
    left: float
    top: float
    right: float
    bottom: float
    layer: int = 0


class Cell:
    """One line of a table's cell, or of a column of prose. Its `words` go from left to right.

    `top` and `bottom` are those of its widest word, so that a footnote mark does not move it. `limit` is where the next
    column of its table starts.
    """

    def __init__(self, words: list[Placed]) -> None:
        self.words = words
        texts, lefts, tops, rights, bottoms, _ = zip(*words, strict=True)
        widths = list(map(sub, rights, lefts))
        widest = widths.index(max(widths))
        self.left: float = lefts[0]
        self.right: float = max(rights)
        self.top: float = tops[widest]
        self.bottom: float = bottoms[widest]
        self.height = max(self.bottom - self.top, 1e-6)
        self.middle = (self.top + self.bottom) / 2
        self.text = " ".join([word.text for word in texts])
        self.limit = math.inf

    @cached_property
    def is_number(self) -> bool:
        """An amount, a quantity or a date, with at most a short unit."""
        return len(self.text) < 40 and bool(_NUMBER.fullmatch(self.text))

    @property
    def is_marker(self) -> bool:
        """A bullet, or the number of a clause."""
        return bool(_MARKER.fullmatch(self.text))

    def meets(self, other: Cell) -> bool:
        """Whether one stands above the other, at least in part."""
        return self.left < other.right and other.left < self.right

    def aligns(self, other: Cell) -> bool:
        left, right = self.left - other.left, self.right - other.right
        return min(abs(left), abs(right), abs(left + right) / 2) < 0.6 * self.height

    def pieces(self, is_mirrored: bool) -> list[Word | str]:
        words = self.words
        if has_right_to_left(self.text):
            order = reading_order([text for word in words for text in (word.word.text, " ")], is_mirrored)
            words = [words[index // 2] for index in order if index % 2 == 0]
        pieces: list[Word | str] = [words[0].word]
        touching = 0.12 * self.height
        for before, word in pairwise(words):
            pieces += (_between(before, word) if word.left - before.right < touching else " ", word.word)
        return pieces


Line = list[Cell]


def _between(before: Placed, after: Placed) -> str:
    """What parts two words that touch."""
    last, text = before.word.text[-1], after.word.text
    is_unspaced = UNSPACED.match(last) or UNSPACED.match(text)
    if is_unspaced and not (last.isdigit() and text[0].isdigit()):
        return ""
    return "" if last.isdigit() and _ORDINALS.fullmatch(text) else " "


def cells_of(words: Iterable[Placed]) -> tuple[list[Cell], list[Cell]]:
    """Those of the text, and those of any stamps and watermarks."""
    cells = [cell for level in _levels(words) for cell in _split(level)]
    usual = median(word.bottom - word.top for cell in cells for word in cell.words[::4]) if cells else 0
    stamps = [cell for cell in cells if cell.height > _LARGE * usual and _is_stamp(cell, cells)]
    return _joined([cell for cell in cells if cell not in stamps]), _joined(stamps)


def _is_stamp(large: Cell, cells: list[Cell]) -> bool:
    """Whether it stands on much smaller text, or amid several rows of a table. A title or a total stands beside."""
    top, bottom = large.top + 0.1 * large.height, large.bottom - 0.15 * large.height
    small = [cell for cell in cells if top < cell.middle < bottom and _LARGE * cell.height < large.height]
    if any(min(cell.right, large.right) - max(cell.left, large.left) > 1.5 * cell.height for cell in small):
        return True
    rows = [line for line in lines_of(small) if line[0].left < large.left < line[-1].left and line[-1].is_number]
    return len(rows) > 1 and len(large.text) > 1 and not large.is_number


def _joined(cells: list[Cell]) -> list[Cell]:
    cells = _linked(cells)
    lines = lines_of(cells)
    for order in (lines, lines[::-1]):
        for index, line in enumerate(order):
            if len(line) > 1:  # The lines of other columns may come between.
                _join_justified(line, [cell for near in order[max(index - 3, 0) : index] for cell in near])
    return [cell for line in lines for cell in line]


def _levels(words: Iterable[Placed]) -> list[list[Placed]]:
    """Words at just the same height, which most lines are. `_linked` is slower, and deals with the rest."""
    levels: dict[tuple[float, float, int], list[Placed]] = {}
    for word in words:
        if word.word.text:
            levels.setdefault((word.top, word.bottom, word.layer), []).append(word)
    return [sorted(level, key=attrgetter("left", "word")) for level in levels.values()]


def _split(level: list[Placed]) -> list[Cell]:
    height = level[0].bottom - level[0].top
    narrow, wide = 0.14 * height, _WIDE_SPACE * height
    starts = [
        index
        for index, (before, word) in enumerate(pairwise(level), 1)
        if ((gap := word.left - before.right) > wide and _are_apart(before, word, height))
        or (word.word.text[-1].isdigit() and _are_two_numbers(before.word.text, word.word.text, gap < narrow))
    ]
    return [Cell(level[start:end]) for start, end in pairwise([0, *starts, len(level)])]


def _are_apart(before: Placed, after: Placed, height: float) -> bool:
    """A typewriter's space is as wide as its letters, and on a scan it seems wider."""
    letter = (before.right - before.left + after.right - after.left) / len(before.word.text + after.word.text)
    return after.left - before.right > min(max(_WIDE_SPACE * height, 1.6 * letter), _WIDEST_SPACE * height)


def _are_two_numbers(before: str, after: str, is_touching: bool) -> bool:
    """As opposed to the groups of one, such as 1 200.00."""
    if not (before[-1].isdigit() and after[0].isdigit()):
        return False
    return is_touching or bool(_AMOUNT.fullmatch(before) or (_AMOUNT.fullmatch(after) and not _GROUP.match(after)))


def _linked(cells: list[Cell]) -> list[Cell]:
    """Joins neighbours that differ in size or height: a raised mark, another font, or the uneven words of a scan."""
    cells.sort(key=lambda cell: (cell.left, cell.top, cell.bottom, cell.text))
    unit = median(cell.height for cell in cells) if cells else 1
    chains: list[list[Cell]] = []
    ends: defaultdict[int, list[list[Cell]]] = defaultdict(list)  # The chains in reach, by how far down the page.
    for cell in cells:
        first = int(cell.top // unit)
        bands = range(first, min(int(cell.bottom // unit), first + 20) + 1)
        near = []
        for band in bands:
            ends[band] = [it for it in ends[band] if it[-1].right + _WIDEST_SPACE * it[-1].height > cell.left]
            near += [it for it in ends[band] if it[-1].top < cell.bottom and cell.top < it[-1].bottom]
        if near := [chain for chain in near if _continues(chain[-1], cell)]:
            chain = min(near, key=lambda chain: abs(chain[-1].middle - cell.middle))
            chain.insert(len(chain) - (cell.right < chain[-1].right), cell)  # The last reaches furthest.
        else:
            chains.append(chain := [cell])
        for band in bands:
            if chain not in ends[band]:
                ends[band].append(chain)
    return [chain[0] if len(chain) == 1 else _merged(chain) for chain in chains]


def _continues(last: Cell, cell: Cell) -> bool:
    if last.words[0].layer != cell.words[0].layer:
        return False
    low, high = sorted((last.height, cell.height))
    before = next(word for word in reversed(last.words) if word.left <= cell.left)
    gap, overlap = cell.left - before.right, min(last.bottom, cell.bottom) - max(last.top, cell.top)
    if _are_apart(before, cell.words[0], low) or (gap < -low and high > 1.6 * low):
        return False
    if overlap > 0.85 * high:
        was_split = (last.top, last.bottom) == (cell.top, cell.bottom)
        return not (was_split or _are_two_numbers(before.word.text, cell.words[0].word.text, False))
    mark = cell.words[0] if cell.height < last.height else before
    is_mark = abs(gap) < 0.4 * low and low < 0.9 * high and len(mark.word.text) < 5 and high < 5 * low
    return overlap > (0.25 if is_mark else 0.55) * low and (high < 2.2 * low or is_mark)


def _merged(cells: list[Cell]) -> Cell:
    return Cell(sorted((word for cell in cells for word in cell.words), key=by_left))


def lines_of(cells: Iterable[Cell]) -> list[Line]:
    """From the top, and each from the left. A line's smallest cell sets its height, so a large one joins no two."""
    lines: list[Line] = []
    smallest = None
    for cell in sorted(cells, key=attrgetter("middle", "left", "text")):
        if smallest is None or not _is_level(smallest, cell):
            lines.append([])
            smallest = cell
        elif cell.height < 0.8 * smallest.height:
            smallest = cell
        lines[-1].append(cell)
    return [sorted(line, key=by_left) for line in lines]


def _is_level(one: Cell, other: Cell) -> bool:
    return min(one.bottom, other.bottom) - max(one.top, other.top) > 0.55 * min(one.height, other.height)


def _join_justified(line: Line, nearby: list[Cell]) -> None:
    """Words that are spread evenly to the width of the prose in the next line are no cells, however far apart."""
    for prose in nearby:
        if len(prose.words) < 3 or abs(line[0].middle - prose.middle) > 2.2 * prose.height:
            continue
        inside = [index for index, cell in enumerate(line) if cell.meets(prose)]
        if len(inside) < 2:
            continue
        cells, height = line[inside[0] : inside[-1] + 1], prose.height
        words = [word for cell in cells for word in cell.words]
        gaps = [word.left - before.right for before, word in pairwise(words)]
        if (
            abs(cells[-1].right - prose.right) < 0.3 * height
            and -0.3 * height < cells[0].left - prose.left < 3 * height
            and max(gaps) < min(min(gaps) + 0.8 * height, 6 * height)
            and cells[-1].is_number + sum(cell.is_number for cell in cells) <= len(words) / 2
        ):
            line[inside[0] : inside[-1] + 1] = [_merged(cells)]
