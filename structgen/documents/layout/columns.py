"""Parts a page at its gutters, where what stands on each side is read by itself: columns of prose, or addresses.

Tables and labelled values have gutters too, and to part them loses what belongs to what. So a gutter needs evidence.
"""

from __future__ import annotations

import math
import re
from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from structgen.documents.layout.cells import Cell, Line, by_left, lines_of

_NARROWEST_GUTTER = 0.75
_ADDRESS = re.compile(
    r"^(?:[A-Z]{1,2}[- ])?(?:\d{4,6}|\d\d-\d{3}|\d{3} \d\d) [^\W\d]{2}"  # 10115 Berlin
    r"|\b[A-Z]{2,3},? \d{4,5}(?:-\d{4})?$|\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z][A-Z\d]\b"  # IL 62704, SW1A 1AA
    r"|(?i:^\d+\w?,? (?:.+ )?(?:street|st|road|rd|avenue|ave|lane|drive|way|boulevard|blvd|rue|chemin|place)\b)"
    r"|(?i:(?:stra(?:ß|ss)e|str\.|weg|platz|allee|gasse|straat|gatan|vej|^(?:via|calle|rua|ul\.) \D+) ?\d+\w?$)"
)
_PRICE = re.compile(r"\d[.,]\d\d(?![\d.,])")


class _Strip(NamedTuple):
    """Cells with a clear band across the page above and below them. `gap` is the one above, in heights of the text."""

    cells: list[Cell]
    clear: list[tuple[float, float]]
    height: float
    gap: float


class _Gutter(NamedTuple):
    """It runs down the strips from `start` to just before `end`."""

    start: int
    end: int
    x: float


def blocks_of(cells: list[Cell], is_mirrored: bool) -> Iterator[list[Cell]]:
    """In reading order. A page that `is_mirrored` starts at the right."""
    strips = _strips(cells)
    done = 0
    for gutter in _gutters(strips):
        for start, end, x in _partings(strips, gutter._replace(start=max(gutter.start, done))):
            if above := [cell for strip in strips[done:start] for cell in strip.cells]:
                yield from blocks_of(above, is_mirrored)
            for side in _sides(strips[start:end], x)[:: -1 if is_mirrored else 1]:
                yield from blocks_of(side, is_mirrored)
            done = end
    if done:
        yield from blocks_of([cell for strip in strips[done:] for cell in strip.cells], is_mirrored)
    elif cells:
        yield cells


def _strips(cells: list[Cell]) -> list[_Strip]:
    groups: list[list[Cell]] = []
    reach = -math.inf
    for cell in sorted(cells, key=attrgetter("top")):
        if cell.top + 0.3 * cell.height > reach:
            groups.append([])
        groups[-1].append(cell)
        reach = max(reach, cell.bottom)
    strips: list[_Strip] = []
    bottom = -math.inf
    for group in groups:
        clear, right = [], -math.inf
        for cell in sorted(group, key=by_left):
            clear += [(right, cell.left)] if cell.left > right else []
            right = max(right, cell.right)
        height = min(cell.height for cell in group)
        strips.append(_Strip(group, [*clear, (right, math.inf)], height, (group[0].top - bottom) / height))
        bottom = max(cell.bottom for cell in group)
    return strips


def _gutters(strips: list[_Strip]) -> Iterator[_Gutter]:
    """Each gap between two cells, followed up and down for as long as it stays clear."""
    passed: list[list[float]] = [[] for _ in strips]
    usual = median(strip.height for strip in strips) if strips else 0
    for index, strip in enumerate(strips):
        narrowest = _NARROWEST_GUTTER * max(strip.height, usual)  # The gaps in a line of small print are none.
        for left, right in strip.clear[1:-1]:
            if right - left < narrowest or any(left < x < right for x in passed[index]):
                continue
            ends = []
            for step in (1, -1):
                end = index
                while 0 <= end + step < len(strips):
                    if not (span := _clear_span(strips[end + step], left, right, narrowest)):
                        break
                    (left, right), end = span, end + step
                ends.append(end)
            for crossed in passed[index : ends[0] + 1]:
                crossed.append((left + right) / 2)
            yield _Gutter(ends[1], ends[0] + 1, (left + right) / 2)


def _clear_span(strip: _Strip, left: float, right: float, narrowest: float) -> tuple[float, float] | None:
    """The last between `left` and `right`, since columns are flush at their left."""
    for start, stop in reversed(strip.clear[: bisect(strip.clear, (right,))]):
        if stop < left:
            break
        if (stop := min(stop, right)) - (start := max(start, left)) >= narrowest:
            return start, stop
    return None


def _sides(strips: list[_Strip], x: float) -> tuple[list[Cell], list[Cell]]:
    cells = [cell for strip in strips for cell in strip.cells]
    return [cell for cell in cells if cell.left < x], [cell for cell in cells if cell.left >= x]


def _partings(strips: list[_Strip], gutter: _Gutter) -> Iterator[_Gutter]:
    """The stretches of a gutter at which to part the page. It is judged between one empty line and the next."""
    start, end, x = gutter
    if start >= end:
        return
    usual = min((strip.gap for strip in strips[start + 1 : end]), default=0)
    cuts = [index for index in range(start + 1, end) if strips[index].gap > max(0.9, min(usual, 1.3) + 0.4)]
    runs: list[list[_Gutter]] = [[]]
    for first, last in pairwise([start, *cuts, end]):
        if (is_table := _is_table(*_sides(strips[first:last], x))) or strips[first].gap > 4:
            runs.append([])
        if not is_table:
            runs[-1].append(_Gutter(first, last, x))
    for run in filter(None, runs):
        body = _without_margins(strips, run)
        if _are_prose(*(sides := _sides(strips[body.start : body.end], x))):
            yield from [body] * (not _have_rows(*sides))
        elif sections := list(_sections(strips, run)):
            yield from sections
        elif len(run) > 1 and body.end - body.start < 12 and all(_is_address(lines_of(side)) for side in sides):
            yield body  # An address may have empty lines.


def _sections(strips: list[_Strip], run: list[_Gutter]) -> Iterator[_Gutter]:
    """Those to part by themselves, each with the line of headings above it."""
    for before, section in zip([None, *run], run, strict=False):
        left, right = _sides(strips[section.start : section.end], section.x)
        if _are_prose(left, right) or _are_blocks(left, right):
            is_close = before and before.end - before.start == 1 and strips[section.start].gap < 2
            has_headings = is_close and _are_headings(strips[section.start - 1].cells, left + right)
            yield section._replace(start=section.start - bool(has_headings))


def _without_margins(strips: list[_Strip], run: list[_Gutter]) -> _Gutter:
    """A running head or foot has a gap in its middle too, and belongs to neither column."""
    start, end, x = run[0].start, run[-1].end, run[0].x
    right = _sides(strips[start:end], x)[1]

    def is_margin(strip: _Strip, gap: float) -> bool:
        edge = min((cell.left for cell in right), default=x)
        own = min((cell.left for cell in strip.cells if cell.left >= x), default=edge)
        return len(lines_of(strip.cells)) == 1 and (gap > 2 or (gap > 0.4 and own - edge > 3 * strip.height))

    if end - start > 2:
        start += is_margin(strips[start], strips[start + 1].gap)
        end -= is_margin(strips[end - 1], strips[end - 1].gap)
    return _Gutter(start, end, x)


def _is_table(left: list[Cell], right: list[Cell]) -> bool:
    """Whether one side is nothing without the other: bare numbers, or bare labels."""
    return bool(left and right) and (
        any(sum(cell.is_number for cell in side) > 0.6 * len(side) for side in (left, right))
        or sum(cell.text[-1] == ":" for cell in left) > 0.6 * len(left) > 0.6 * len(right) - 1 > 0
    )


def _are_prose(left: list[Cell], right: list[Cell]) -> bool:
    # The last column may end early.
    return (_is_prose(left, 3) and _is_prose(right, 2)) or (_is_prose(left, 2) and _is_prose(right, 3))


def _have_rows(*sides: list[Cell]) -> bool:
    """Whether short paragraphs start level on both sides, time after time, as the cells of a table of sentences do."""
    left, right = map(lines_of, sides)
    ones, others = _paragraph_starts(left), _paragraph_starts(right)
    pairs = [(a, b) for a in ones for b in others if abs(a.middle - b.middle) < 0.3 * a.height]
    # Clauses are numbered on from one column to the next.
    rows = sum(not (a.text[0].isdigit() and b.text[0].isdigit() and a.text[:3] != b.text[:3]) for a, b in pairs)
    return rows > 1 and rows > 0.6 * max(len(ones), len(others)) and min(len(left), len(right)) < 8 * (rows + 1)


def _paragraph_starts(lines: list[Line]) -> list[Cell]:
    gaps = [(below[0].top - above[0].bottom) / below[0].height for above, below in pairwise(lines)]
    usual = max(min(gaps, default=0), 0)
    return [line[0] for line, gap in zip(lines[1:], gaps, strict=True) if gap > usual + 0.3]


def _is_prose(side: list[Cell], fewest: int) -> bool:
    """Whether most lines are long and as wide as each other, and sentences run on from one to the next."""
    long = [cell for cell in side if len(cell.text) >= 16 and len(cell.words) > 2 and cell.text[-1] != ":"]
    if len(long) < fewest or sum(cell.is_number and not cell.is_marker for cell in side) > 0.35 * len(long):
        return False
    width = sorted(cell.right - cell.left for cell in long)[len(long) * 3 // 4]
    full = [cell for cell in long if cell.right - cell.left > 0.72 * width]
    if len(full) < fewest or sum(len(cell.text) for cell in full) < 0.6 * sum(len(cell.text) for cell in side):
        return False
    if sum(cell.text[0].isalpha() and not cell.text[0].isupper() for cell in side) >= 0.25 * len(full):
        return True
    # In capitals, or with a sentence on each line, only length and close spacing tell it from a table.
    pitches = [(below[0].middle - above[0].middle) / above[0].height for above, below in pairwise(lines_of(side))]
    return len(full) > 3 and median(len(cell.words) for cell in full) >= 5 and median(pitches or [2]) < 1.55


def _are_blocks(left_cells: list[Cell], right_cells: list[Cell]) -> bool:
    if min(len(left_cells), len(right_cells)) < 2:
        return False
    left, right = lines_of(left_cells), lines_of(right_cells)
    if min(len(left), len(right)) < 2:
        return False
    for one, other in ((left, right), (right, left)):
        if _is_address(one) and (_is_address(other) or _is_headed(other) or _is_labelled(other, beside_address=True)):
            return True
    if _is_headed(left) and _is_headed(right):
        return True
    # The cells of a table share their lines. Blocks that were set apart do so only by chance.
    fewer, more = sorted((left, right), key=len)
    are_whole = all(_is_labelled(side) or _is_stack(side) for side in (left, right))
    return are_whole and sum(_has_row(line[0], more) for line in fewer) < 0.65 * len(fewer)


def _has_row(cell: Cell, lines: list[Line]) -> bool:
    """Whether it is level with one of the lines, or centred beside two."""
    near, index = 0.2 * cell.height, bisect(lines, cell.middle, key=lambda line: line[0].middle)
    lines = lines[max(index - 1, 0) : index + 1]
    return any(min(abs(cell.bottom - it.bottom), abs(cell.middle - it.middle)) < near for it, *_ in lines) or any(
        abs(above[0].middle + below[0].middle - 2 * cell.middle) < near for above, below in pairwise(lines)
    )


def _has_prices(lines: list[Line]) -> bool:
    return any(cell.is_number and _PRICE.search(cell.text) for line in lines for cell in line)


def _is_address(lines: list[Line]) -> bool:
    """A name, and then a street or a postcode. A table's column of addresses has one in each line."""
    found = [index for index, line in enumerate(lines) if _ADDRESS.search(line[0].text)]
    return len(lines) > 2 and 0 < len(found) <= 2 and found[0] > 0 and not _has_prices(lines)


def _is_headed(lines: list[Line]) -> bool:
    """As by "Bill to:"."""
    has_colon = [line[-1].text[-1] == ":" for line in lines]
    return has_colon[0] and not any(has_colon[1:]) and not _has_prices(lines)


def _is_labelled(lines: list[Line], *, beside_address: bool = False) -> bool:
    """Whether its lines have both a label and a value. Labels of an address may be meant for the next one too."""
    if beside_address and any(_ADDRESS.search(cell.text) for line in lines for cell in line[1:]):
        return False
    pairs = sum(": " in line[0].text or (len(line) > 1 and not line[0].is_number) for line in lines)
    return pairs > 0.6 * len(lines)


def _is_stack(lines: list[Line]) -> bool:
    """Three or more lines of plain text, close together."""
    close = sum(below[0].top - above[0].bottom < 0.7 * above[0].height for above, below in pairwise(lines))
    return close >= max(2, 0.6 * len(lines)) and all(len(line) == 1 for line in lines) and not _has_prices(lines)


def _are_headings(cells: list[Cell], below: list[Cell]) -> bool:
    return all(not cell.is_number and any(map(cell.aligns, below)) for cell in cells)
