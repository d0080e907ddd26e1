"""Puts a page's words into reading order, from where they stand and whatever order they come in.

Words join into cells, gutters part the cells into blocks, and the lines of each block fold into rows. Distances are
measured in the height of the text, so the units do not matter.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

from structgen.documents.document import Word
from structgen.documents.layout.cells import Cell, Placed, cells_of
from structgen.documents.layout.columns import blocks_of
from structgen.documents.layout.directions import has_right_to_left, is_right_to_left
from structgen.documents.layout.rows import Row, rows_of

__all__ = ["Placed", "arranged_apart"]


def arranged_apart(groups: Iterable[Iterable[Placed]]) -> list[Word | str]:
    """The words, with a space between those of a phrase, two between cells, and an empty line between blocks.

    Each group, such as the words that run in one direction, stands by itself. A stamp follows the text under it.
    """
    parts = (cells for words in groups for cells in cells_of(words) if cells)
    return [piece for cells in parts for piece in ("\n\n", *_pieces(cells))][1:]


def _pieces(cells: list[Cell]) -> list[Word | str]:
    is_mirrored = is_right_to_left("".join(cell.text for cell in cells))
    pieces: list[Word | str] = []
    bottom = -math.inf
    for block in blocks_of(cells, is_mirrored):
        rows = rows_of(block)
        runs_on = rows[0].top < bottom and rows[0].stacks[0][0].text[0].islower()  # From the column before.
        for row, line_end in zip(rows, ["\n" if runs_on else "\n\n", *_line_ends(rows)], strict=True):
            pieces.append(line_end)
            pieces += _row(row, is_mirrored)
        bottom = rows[-1].top
    return pieces[1:]


def _line_ends(rows: list[Row]) -> Iterator[str]:
    """What goes between the rows: an empty line where the gap is wide, or wider than the one before or after it."""
    pairs = list(pairwise(rows))
    gaps = [
        math.inf,
        *((below.top - above.bottom) / min(above.height, below.height) for above, below in pairs),
        math.inf,
    ]
    for index, (above, below) in enumerate(pairs):
        before, gap, after = gaps[index : index + 3]
        is_table = len(above.stacks) > 1 and len(below.stacks) > 1
        usual = max(min(before, after), 0.1)
        yield "\n\n" if gap > min(usual + (0.8 if is_table else 0.45), 4 if is_table else 1.35) else "\n"


def _row(row: Row, is_mirrored: bool) -> list[Word | str]:
    if is_mirrored or any(has_right_to_left(cell.text) for stack in row.stacks for cell in stack):
        text = "".join(cell.text for stack in row.stacks for cell in stack)
        is_mirrored = has_right_to_left(text) and (is_mirrored or is_right_to_left(text))
    pieces: list[Word | str] = []
    for stack in row.stacks[:: -1 if is_mirrored else 1]:
        for index, cell in enumerate(stack):
            pieces.append(_within(stack[index - 1], cell) if index else "  ")
            pieces += cell.pieces(is_mirrored)
    return pieces[1:]


def _within(above: Cell, below: Cell) -> str:
    """What stands for the end of a line within a table's cell. Lines that were broken on purpose stay apart."""
    if above.text[-1] == "-" and above.text[-2:-1].isalnum():
        return ""
    first = below.words[0]
    is_full = above.right + first.right - first.left + 2 * above.height > above.limit
    return " " if below.text[0].islower() or (is_full and ": " not in below.text) else "  "
