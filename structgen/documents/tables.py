"""Finds a table's header by the name of its text's column, in CSV and in a sheet alike."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from structgen.documents.records import FENCE, TEXT, listing, matching
from structgen.errors import InputError, Option, Place

NO_SUCH_COLUMN = "no_such_column"
SAMPLE_ROWS = 200
MOST_TITLE_ROWS = 30
_NUMERIC = re.compile(r"[-+]?[0-9][0-9.,:/T -]*")  # A number, a date or a time.


class TableRow(NamedTuple):
    line: int
    cells: list[str]
    is_set_apart: bool  # By an empty row above it.


@dataclass(frozen=True)
class Header:
    delimiter: str
    line: int
    names: list[str]
    is_set_apart: bool
    above: list[TableRow]
    below: list[TableRow]
    fit: float  # The share of the rows below that have as many cells.

    def heads(self, line: int, cells: list[str]) -> bool:
        """Whether this is a row of data."""
        # Files that were joined repeat their header. With one column, that cannot be told from a text.
        return line > self.line and _is_filled(cells) and not (len(cells) > 1 and _are_alike(cells, self.names))

    def columns(self, used: set[int]) -> dict[int, str]:
        """A distinct name for each column that has a name or any content."""
        columns: dict[int, str] = {}
        taken = {name.strip() for name in self.names}
        seen: set[str] = set()
        for index, name in enumerate(name.strip() for name in self.names):
            if name or index in used:
                if not name or name in seen:
                    name = f"{name or 'column'}_{index + 1}"
                    while name in taken:
                        name += "_"
                seen.add(name)
                taken.add(name)
                columns[index] = name
        return columns

    def notes(self, place: str, unit: str) -> list[str]:
        return [f"{place}: the header is on {unit} {self.line}, and what is above it is skipped."] if self.above else []


def filled_rows(rows: Iterable[tuple[int, int, list[str]]]) -> Iterator[TableRow]:
    """Each of `rows` has its first line, its last line and its cells."""
    previous = 0
    for first, last, cells in rows:
        if _is_filled(cells):
            yield TableRow(first, cells, first > previous + 1)
            previous = last


def find_header(place: str, samples: Mapping[str, list[TableRow]], column: str | None, unit: str) -> tuple[Header, int]:
    """The header, and the index of the text's column in it.

    `samples` are the first rows as each delimiter splits them. `unit` is what messages call a row.
    """

    def refusal(*cause: object) -> InputError:
        return InputError(Place(place), *cause, code=NO_SUCH_COLUMN)

    headers = [header for mark, rows in samples.items() for header in _headers(mark, rows)]
    wanted = column or TEXT
    if not (best := _best(header for header in headers if matching(wanted, (name.strip() for name in header.names)))):
        likeliest = _best(headers)
        assert likeliest is not None
        names = [name.strip() for name in likeliest.names if name.strip()]
        way_out = ["Name the one that holds the text with ", Option("column")]
        if len(names) == 1 and likeliest.delimiter:
            way_out += [", or if there is no header, pass ", Option("input_format", "lines")]
        raise refusal(
            f" has no column {wanted!r}. {unit.title()} {likeliest.line} has {listing(names)}. ", *way_out, "."
        )
    # In a single column, the user's word must do.
    if (column is None or width(best.names) > 1) and (rival := _rival(best, wanted)):
        raise refusal(
            f": {unit} {best.line} has {wanted!r}, but may be data under {unit} {rival.line}, which has "
            f"{listing(cell.strip() for cell in rival.cells)}. Name the text's column with ",
            Option("column"),
            f", or if {unit} {best.line} is the header, remove the {unit}s above it.",
        )
    names = [name.strip() for name in best.names]
    if len(found := matching(wanted, names)) > 1:
        raise refusal(f": {unit} {best.line}: {len(found)} columns are named {wanted!r}.")
    return best, names.index(found[0])


def width(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _rival(header: Header, wanted: str) -> TableRow | None:
    """A row above that may be the true header. A title is narrower than the header, set apart from it, or a comment."""
    if _looks_like_data(header, wanted):
        return next((row for row in header.above if width(row.cells) >= min(2, width(header.names))), None)
    is_double_spaced = all(row.is_set_apart for row in header.below)
    rival, is_set_apart = None, header.is_set_apart
    for row in reversed(header.above):
        if is_set_apart and not is_double_spaced:
            break
        is_comment = row.cells[0].startswith("#") and row.cells[0].strip() != "#"
        # An index column often has no name.
        named = width(row.cells) + (width(row.cells) > 1 and not row.cells[0].strip())
        if named >= width(header.names) and not is_comment:
            rival = row
        is_set_apart = row.is_set_apart
    return rival


def _looks_like_data(header: Header, wanted: str) -> bool:
    """It starts with an id or a date, as the rows below do, or the supposed name is one of its column's values."""
    below = [row.cells for row in header.below if not _are_alike(row.cells, header.names)]
    for index, name in enumerate(header.names):
        cells = [row[index].strip() for row in below if index < len(row)]
        if index == 0 and _NUMERIC.fullmatch(name) and all(map(_NUMERIC.fullmatch, cells)):
            return True
        if matching(wanted, [name]) and name.strip() in cells:
            return True
    return False


def _headers(delimiter: str, rows: list[TableRow]) -> Iterator[Header]:
    for index, (line, cells, is_set_apart) in enumerate(rows[: MOST_TITLE_ROWS + 1]):
        below = rows[index + 1 :]
        fits = [width(row.cells[len(cells) :]) == 0 and len(row.cells) >= min(len(cells), 2) for row in below]
        fit = sum(fits) / len(fits) if fits else float(index == 0)
        yield Header(delimiter, line, cells, is_set_apart, rows[:index], below, fit)


def _best(headers: Iterable[Header]) -> Header | None:
    """For each delimiter the first candidate, unless that is a title, and then the delimiter that splits best."""
    firsts: dict[str, Header] = {}
    for header in headers:
        first = firsts.setdefault(header.delimiter, header)
        if width(first.names) == 1 < width(header.names) and header.fit > 0.5:
            firsts[header.delimiter] = header
    return max(firsts.values(), key=lambda each: (width(each.names) > 1, each.fit, width(each.names)), default=None)


def _are_alike(cells: list[str], names: list[str]) -> bool:
    return len(cells) == len(names) and all(matching(name, [cell]) for name, cell in zip(names, cells, strict=True))


def _is_filled(cells: list[str]) -> bool:
    return width(cells) > 0 and not (len(cells) == 1 and FENCE.fullmatch(cells[0]))
