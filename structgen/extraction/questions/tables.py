"""Finds the tables of a passage by their look alone."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from structgen.extraction.passage import Passage
from structgen.extraction.values import Span, overlap

_LONGEST_UNIT = 6  # characters beside a number in its cell, such as ` pcs` or `EUR `
_FEWEST_NUMBERS = 2
_FEWEST_CELLS = 3


@dataclass(frozen=True)
class TextRow:
    """A line in the folded text. Its last `numbers` cells each hold a number."""

    cells: list[Span]
    numbers: int

    @property
    def span(self) -> Span:
        return self.cells[0][0], self.cells[-1][1]

    def column(self, at: int) -> int:
        """Of the cell that holds an offset, counted from the right, since cells at the left are more often empty."""
        return sum(start > at for start, _ in self.cells)


@dataclass
class Table:
    """`header` has the text of each column's heading, from the right."""

    header: list[str]
    rows: list[TextRow] = field(default_factory=list)

    def takes(self, row: TextRow) -> bool:
        if not self.rows:
            return True
        first = self.rows[0]
        if first.numbers >= _FEWEST_NUMBERS:
            return row.numbers >= max(_FEWEST_NUMBERS, first.numbers - 1)
        return len(row.cells) == len(first.cells)


def tables(passage: Passage) -> list[Table]:
    """Rows that look alike are one table up to the next header. Other lines may stand between them."""
    found: dict[tuple[str, ...], list[Table]] = {}
    header: tuple[str, ...] = ()
    above: TextRow | None = None
    for row in _rows(passage):
        texts = tuple(passage.text[slice(*cell)] for cell in reversed(row.cells))
        is_wide, has_digits = len(texts) >= _FEWEST_CELLS, any(re.search(r"\d", text) for text in texts)
        if not any(character.isalnum() for text in texts for character in text):
            continue
        if is_wide and not has_digits and not (above and not above.numbers and len(above.cells) == len(texts)):
            header = texts
        elif row.numbers < len(texts) and (row.numbers >= _FEWEST_NUMBERS or (is_wide and len(texts) == len(header))):
            under = found.setdefault(header, [])
            if not (table := next((table for table in under if table.takes(row)), None)):
                under.append(table := Table(list(header)))
            table.rows.append(row)
        above = row
    return [table for under in found.values() for table in under if table.header or len(table.rows) > 1]


def _rows(passage: Passage) -> list[TextRow]:
    phones = [span for span, _ in passage.readings("phone") if passage.text[span[0]] in "+(0"]
    numbers = [span for span, _ in passage.readings("number") if not any(overlap(span, it) for it in phones)]
    rows = []
    for start, end in passage.lines:
        own = [span for span in numbers if start <= span[0] < end]
        cells = [cell for cell in passage.cells if start <= cell[0] < end] or [(start, end)]
        cells = cells if len(cells) > 1 else _at_numbers(passage.text, cells[0], own)
        count = 0
        while count < len(cells) and _is_number(cells[-1 - count], own):
            count += 1
        rows.append(TextRow(cells, count))
    return rows


def _is_number(cell: Span, numbers: list[Span]) -> bool:
    inside = (end - start for start, end in numbers if cell[0] <= start and end <= cell[1])
    return any(cell[1] - cell[0] - length <= _LONGEST_UNIT for length in inside)


def _at_numbers(text: str, line: Span, numbers: list[Span]) -> list[Span]:
    """A line with only single spaces, cut before each of the numbers that end it."""
    (start, end), cells = line, []
    for first, last in reversed(numbers):
        first = max(start, text.rfind(" ", start, first) + 1)
        if start < first < last <= end and re.fullmatch(r" ?[^\s\d.,;]{0,4}", text[last:end]):
            cells.append((first, end))
            end = first - 1
    return [(start, end), *reversed(cells)]
