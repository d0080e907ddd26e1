"""Folds the lines of a table's row into one, where a cell wraps or the cells stand at different heights."""

from __future__ import annotations

import math
import re
from bisect import bisect, insort
from itertools import pairwise
from typing import NamedTuple

from structgen.documents.layout.cells import Cell, Line, Placed, lines_of

_MOST_LINES = 12  # Of one row.
_WIDEST_LEADING = 0.75  # Between the lines of one cell.
_WORD = re.compile(r"[^\W\d]{4}")


class Row(NamedTuple):
    """Its `stacks` go from left to right, and each has the lines of one of the table's cells."""

    stacks: list[list[Cell]]
    top: float
    bottom: float
    height: float


def rows_of(block: list[Cell]) -> list[Row]:
    lines = lines_of(block)
    if has_cells := any(len(line) > 1 for line in lines):
        lefts = sorted(cell.left for line in lines if len(line) > 1 for cell in line)
        for index, line in enumerate(lines):  # In place, so that a heading's columns reach down a long table.
            if any(_spans(cell, lefts) for cell in line):
                lines[index] = _parted(line, _neighbours(lines, index))
    ends: dict[int, int] = {}  # The last line of each row, by its first.
    free = 0
    for index in range(len(lines)):
        if index >= free and (reach := _centred_reach(lines, index, free)):
            ends[index - reach], free = index + reach, index + reach + 1
    rows, start = [], 0
    while start < len(lines):
        stop = next((index for index in range(start + 1, start + _MOST_LINES) if index in ends), start + _MOST_LINES)
        end = ends.get(start) or _last_line(lines, start, min(stop if has_cells else start + 2, stop, len(lines)))
        rows.append(_row(lines[start : end + 1], _neighbours(lines, start) if end > start else []))
        start = end + 1
    return rows


def _neighbours(lines: list[Line], index: int) -> list[Line]:
    """The nearby lines that have cells."""
    nearby = lines[max(index - 4, 0) : index] + lines[index + 1 : index + 4]
    cell = lines[index][0]
    return [line for line in nearby if len(line) > 1 and abs(line[0].middle - cell.middle) < 8 * cell.height]


def _spans(cell: Cell, lefts: list[float]) -> bool:
    """Whether another cell starts beyond its first word. If none does, no column's edge goes through it."""
    return bisect(lefts, cell.words[0].right) < bisect(lefts, cell.right)


def _parted(line: Line, neighbours: list[Line]) -> Line:
    """Cells may be as close as words are. They part where the lines around have the edge of a column."""
    parted = []
    for cell in line:
        others = [it for row in neighbours for it in row if it.meets(cell)] if len(cell.words) > 1 else []
        pairs = enumerate(pairwise(cell.words), 1) if len(others) > 1 else ()
        starts = [index for index, pair in pairs if _is_edge(*pair, others, 1 if len(line) > 1 else 2)]
        spans = pairwise([0, *starts, len(cell.words)])
        parted += [Cell(cell.words[start:end]) for start, end in spans] if starts else [cell]
    return parted


def _is_edge(before: Placed, after: Placed, others: list[Cell], fewest: int) -> bool:
    """Whether at least `fewest` of the `others` end or start between these words, and none goes across."""
    x, height = (before.right + after.left) / 2, after.bottom - after.top
    near = 0.06 * height
    edges = [
        it
        for it in others
        if abs(it.left - after.left) < near or (abs(it.right - before.right) < near and it.is_number)
    ]
    is_between = any(it.right < x for it in others) and any(it.left > x for it in others)
    if after.left - before.right > 0.45 * height and after.word.text[-1].isdigit():
        # Two numbers, each under a heading or a number of its own, are not the groups of one.
        is_headed = is_between and any(it.right < after.left and it.aligns(Cell([before])) for it in others)
        if (edges and edges[0].is_number) or (is_headed and before.word.text.isdigit()):
            return True
    return len(edges) >= fewest and is_between and not any(it.left < x < it.right for it in others)


def _gap(lines: list[Line], index: int) -> float:
    """Above the line, in heights of the text."""
    if not 0 < index < len(lines):
        return math.inf
    above, below = lines[index - 1][0], lines[index][0]
    return (below.top - above.bottom) / min(above.height, below.height)


def _centred_reach(lines: list[Line], index: int, free: int) -> int:
    """How many lines above and below this one are those of a wrapped cell, beside which its own cells are centred."""
    line, reach = lines[index], 0
    middle, height = line[0].middle, line[0].height
    widest = -math.inf
    for step in range(1, min(index - free, len(lines) - index - 1, _MOST_LINES // 2) + 1):
        above, below = lines[index - step], lines[index + step]
        if abs(above[0].middle + below[0].middle - 2 * middle) > 0.5 * height or height > 1.5 * above[0].height:
            break
        if step == 1:
            is_between = not any(cell.meets(other) for cell in line for other in above + below)
            if not is_between and (len(line) < 2 * max(len(above), len(below)) or _meets(line[-1], above + below)):
                break
        elif _meets(line[-1], above + below) or len(above) > len(lines[index - 1]):
            break
        if step == 1 and is_between:
            widest = (below[0].top - above[0].bottom) / above[0].height
        else:
            widest = max(widest, _gap(lines, index - step + 1), _gap(lines, index + step))
        if widest > _WIDEST_LEADING or not _are_stacked(above, below):
            break
        is_apart = min(_gap(lines, index - step), _gap(lines, index + step + 1)) > widest + 0.08
        # Beside one other cell, the lines may be several labels, unless a phrase runs on through them.
        is_whole = len(line) > 2 or line[0].text[0].islower() or below[0].text[0].islower()
        if (is_between and step == 1) or (is_apart and (is_between or (_has_columns(line) and is_whole))):
            reach = step
        if is_apart:
            break
    return reach


def _has_columns(line: Line) -> bool:
    """As opposed to prose with a wide gap after a sentence, or with its words spread evenly."""
    gaps = [(cell.left - before.right) / cell.height for before, cell in pairwise(line)]
    is_spread = len(line) > 2 and max(gaps) < min(gaps) + 0.2 and not any(cell.is_number for cell in line[-2:])
    return line[-1].is_number or (max(gaps) > 1.8 and not is_spread) or sum(cell.is_number for cell in line) > 1


def _meets(cell: Cell, others: list[Cell]) -> bool:
    return any(map(cell.meets, others))


def _are_stacked(above: Line, below: Line) -> bool:
    """Whether they can be two lines of the same cells. A number under another is the next row's."""
    pairs = list(zip(above, below, strict=False))
    return len(above) == len(below) and all(a.aligns(b) and not (a.is_number and b.is_number) for a, b in pairs)


def _last_line(lines: list[Line], start: int, stop: int) -> int:
    """Where the row ends whose cells start on this line."""
    first = lines[start]
    is_offset = start + 1 < stop and _gap(lines, start + 1) < -0.1 and _gap(lines, start + 2) > 0
    if is_offset and not any(_meets(cell, first) for cell in lines[start + 1]):
        return start + 1
    if len(first) < 2:
        return _hanging_end(lines, start, stop)
    if not first[-2].is_marker and (end := _sentences_end(lines, start, stop)):
        return end
    if not _has_columns(first):
        return start
    is_item = len(first) > 2 and any(cell.is_number for cell in first[1:])
    end = start + 1
    while end < stop and _gap(lines, end) <= _WIDEST_LEADING and not _meets(first[-1], lines[end]):
        end += 1
    # Where rows have more space between them than their lines have, any line that is close belongs to its row.
    leading = _gap(lines, start + 1) + 0.15
    is_apart = is_item and _gap(lines, start) > leading and (_gap(lines, end) > leading or end == start + _MOST_LINES)
    cells = list(first)
    for index in range(start + 1, end):
        if _gap(lines, index) > leading or not _goes_on(cells, first, lines[index], is_item, is_apart):
            return index - 1
        cells += lines[index]
    return end - 1


def _sentences_end(lines: list[Line], start: int, stop: int) -> int | None:
    """A row of sentences may wrap in its last cell too. Then only the space around it tells where it ends."""
    first, leading = lines[start], _gap(lines, start + 1)
    end = next((index for index in range(start + 1, stop) if _gap(lines, index + 1) > leading + 0.25), None)
    if not end or leading > _WIDEST_LEADING or _gap(lines, start) <= leading + 0.25:
        return None
    for above, line in pairwise(lines[start : end + 1]):
        for cell in line:
            before = [other for other in above if other.meets(cell)]
            if len(before) != 1 or len(before[0].words) < 3 or before[0].text[-1] == ":" or not cell.aligns(before[0]):
                return None
    rest = [cell for line in lines[start + 1 : end + 1] for cell in line]
    runs_on = 2 * sum(cell.text[0].islower() for cell in rest) >= len(rest) and not first[0].text[0].islower()
    return end if runs_on and _meets(first[-1], rest) else None


def _goes_on(cells: list[Cell], first: Line, line: Line, is_item: bool, is_apart: bool) -> bool:
    """Whether a line has only more of the row's `cells`, or a number that stands lower than the rest."""
    for cell in line:
        above = [other for other in first if cell.meets(other)]
        if len(above) > 1 and not (is_apart and above[0] is not first[0] and cell.aligns(above[0])):
            return False
        if cell.is_number and any(other.is_number for other in cells if cell.meets(other)):
            return False
        if not above:
            is_alone = not any(_WORD.search(other.text) for other in line)
            if not (is_item and cell.is_number and is_alone and cell.left > first[-1].right):
                return False
        elif not is_apart:
            # At the margin, it may as well be a heading, or the name of the next item.
            is_inner = is_item and len(line) == 1 and above[0] is not first[0]
            if above[0].is_number or not cell.aligns(above[0]) or not (is_inner or cell.text[0].islower()):
                return False
    return True


def _hanging_end(lines: list[Line], start: int, stop: int) -> int:
    """A row may start with a wrapped cell alone, and have the others level with its last line."""
    cell = lines[start][0]
    for index in range(start + 1, stop):
        line, gap = lines[index], _gap(lines, index)
        below = [other for other in line if other.meets(cell)]
        if gap > _WIDEST_LEADING or len(below) != 1 or not below[0].aligns(cell) or not below[0].text[0].islower():
            break
        if len(line) > 1:
            return index if line[-1].is_number and not cell.text.endswith((":", ".")) else start
    return start


def _row(lines: list[Line], neighbours: list[Line]) -> Row:
    fullest = max(lines, key=len)
    cells = [cell for line in lines for cell in line]
    stacks = [[cell] for cell in fullest]
    for cell in (cell for line in lines if line is not fullest for cell in line):
        if stack := next((stack for stack in stacks if _meets(cell, stack)), None):
            stack.append(cell)
        else:
            insort(stacks, [cell], key=lambda stack: stack[0].left)
    for stack in (stack for stack in stacks if len(stack) > 1):
        stack.sort(key=lambda cell: cell.middle)
        right = max(cell.right for cell in stack)
        limit = min((it.left for line in [cells, *neighbours] for it in line if it.left > right), default=right)
        for cell in stack:
            # A long line shows the width of its column better than a far neighbour does.
            cell.limit = right if len(cell.words) > 3 else limit
    top, bottom = min(cell.top for cell in cells), max(cell.bottom for cell in cells)
    return Row(stacks, top, bottom, min(cell.height for cell in cells))
