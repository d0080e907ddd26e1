"""Reads CSV and TSV as spreadsheets and people save them. The name of the text's column locates the header."""

from __future__ import annotations

import contextlib
import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from structgen.documents.encodings import LONGEST_TEXT, Notify, TextFile
from structgen.documents.records import FENCE, TEXT, Record, listing, matching
from structgen.errors import InputError, Option, Place

DELIMITERS = ",;\t|"
_SAMPLE_LINES = 200
_MOST_TITLE_ROWS = 30
_UNSPLIT = "\x1f"  # A delimiter that no text holds, for a table of one column.
_MARKDOWN_RULE = re.compile(r"[|\s]*:?-+:?(?:\s*\|\s*:?-+:?)*[|\s]*")
_NUMERIC = re.compile(r"[-+]?[0-9][0-9.,:/T -]*")  # A number, a date or a time.


class _Row(NamedTuple):
    line: int
    cells: list[str]
    is_set_apart: bool  # By an empty row above it.


@dataclass(frozen=True)
class _Header:
    delimiter: str
    line: int
    names: list[str]
    is_set_apart: bool
    above: list[_Row]
    below: list[_Row]
    fit: float  # The share of the rows below that have as many cells.

    @property
    def rank(self) -> tuple[bool, float, int]:
        return _width(self.names) > 1, self.fit, _width(self.names)


class Delimited:
    def __init__(self, file: TextFile, column: str | None, delimiter: str | None, notify: Notify) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_TEXT))
        self._file = file
        self._header, wanted = _find_header(file, column, delimiter)
        if self._header is None:
            return
        names = self._header.names
        if len(found := matching(wanted, (name.strip() for name in names))) > 1:
            raise InputError(
                Place(file.name), f": line {self._header.line}: {len(found)} columns are named {wanted!r}."
            )
        self._index = [name.strip() for name in names].index(found[0])
        if self._header.above:
            notify(f"{file.name}: the header is on line {self._header.line}, and what is above it is skipped.")
        self._delimiter = self._header.delimiter if len(names) > 1 else _UNSPLIT
        self._quoted = True
        try:
            used = self._survey(notify)
        except InputError:
            # Databases write TSV without quoting, so a quote there may be part of the text.
            self._quoted = False
            if self._delimiter != "\t" or any(len(cells) != len(names) for _, cells in self._rows()):
                raise
            used = self._survey(notify)
        if self._delimiter == "\t":
            self._refuse_swallowed_rows(len(names))
        self._columns = _named(names, used)

    def __iter__(self) -> Iterator[Record]:
        if self._header is None:
            return
        width = len(self._header.names)
        for line, cells in self._rows():
            fault = self._file.undecodable("".join(cells))
            if _width(cells[width:]):
                fault = (
                    f"the row has {len(cells)} cells and the header {width}, so a {self._delimiter!r} may lack its "
                    f"quotes. Left over: {self._delimiter.join(cells[width:])!r}"
                )
            elif len(cells) <= self._index:
                fault = f"the row ends after {len(cells)} of {width} cells, before the text"
            cells += [""] * (width - len(cells))
            named = {name: cells[index] for index, name in self._columns.items()}
            yield Record.of(f"{self._file.name}:{line}", named, cells[self._index], fault)

    def _survey(self, notify: Notify) -> set[int]:
        """The columns that hold anything."""
        assert self._header is not None
        width = max(index for index, name in enumerate(self._header.names) if name.strip()) + 1
        used: set[int] = set()
        short = first_short = 0
        for line, cells in self._rows():
            used.update(index for index, cell in enumerate(cells) if cell.strip())
            if len(cells) < width:
                short, first_short = short + 1, first_short or line
        if short:
            notify(
                f"{self._file.name}: {short:,} of the rows, the first on line {first_short}, end before the last "
                "column. The missing cells count as empty. Check that no line break lacks its quotes."
            )
        return used

    def _refuse_swallowed_rows(self, width: int) -> None:
        """In TSV without quoting, a text that starts with a quote would take in the rows up to the next quote."""
        first = None
        for line, cells in self._rows():
            if len(lines := "\t".join(cells).split("\n")) > 1:
                rows = [each for each in lines if each]
                if len(rows) == 1 or any(row.count("\t") != width - 1 for row in rows):
                    return  # A true line break within quotes, so the file does use them.
                first = first or (line, line + len(lines) - 1)
        if first:
            raise InputError(
                Place(self._file.name),
                f": lines {first[0]} to {first[1]} may be one row with a quoted cell, or a row each "
                "with quotes in their texts. Save the table as CSV or JSON Lines, which leave no doubt.",
            )

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """The line that each starts on, and its cells."""
        assert self._header is not None
        header, line = self._header, self._header.line
        lines = itertools.islice(self._file.lines(), line - 1, None)
        quote = '"' if self._quoted else None
        reader = csv.reader(lines, delimiter=self._delimiter, quotechar=quote, skipinitialspace=True, strict=True)
        is_markdown = False
        try:
            for cells in reader:
                # Files that were joined repeat their header. With one column, that cannot be told from a text.
                is_header = line == header.line or (len(cells) > 1 and _are_alike(cells, header.names))
                if line == header.line + 1 and self._delimiter == "|" and _MARKDOWN_RULE.fullmatch("|".join(cells)):
                    is_markdown = True
                elif not is_header and _is_filled(cells):
                    yield line, [cell.strip() for cell in cells] if is_markdown else cells
                line = header.line + reader.line_num
        except csv.Error as error:
            is_unclosed = "expected after" not in str(error)
            raise InputError(
                Place(self._file.name),
                f": line {line}: a quoted cell "
                + ("is never closed." if is_unclosed else "goes on after its closing quote.")
                + ' Inside quotes, write a quote twice, as "".',
            ) from None


def _find_header(file: TextFile, column: str | None, delimiter: str | None) -> tuple[_Header | None, str]:
    """The header, unless the file is empty, and the name of the text's column."""
    lines = list(itertools.islice(file.lines(), _SAMPLE_LINES))
    if lines and (hint := re.match(r'"?sep=(.)', lines[0], re.IGNORECASE)):  # Excel's way to name the delimiter.
        delimiter, lines[0] = delimiter or hint[1], "\n"
    samples = {mark: list(_sample(lines, mark)) for mark in delimiter or DELIMITERS}
    if not all(samples.values()):
        if any(line.strip(DELIMITERS + ' "\n') for line in itertools.islice(file.lines(), _SAMPLE_LINES, None)):
            raise InputError(Place(file.name), f" has no header in its first {_SAMPLE_LINES} lines.")
        return None, ""
    headers = [header for mark, rows in samples.items() for header in _headers(mark, rows)]
    wanted = column or TEXT
    named = [header for header in headers if matching(wanted, (name.strip() for name in header.names))]
    if best := _best(named):
        # In a single column, the user's word must do.
        if (column is None or _width(best.names) > 1) and (rival := _rival(best, wanted)):
            raise InputError(
                Place(file.name),
                f": line {best.line} has {wanted!r}, but may be data under line {rival.line}, which has "
                f"{listing(cell.strip() for cell in rival.cells)}. Name the text's column with ",
                Option("column"),
                f", or if line {best.line} is the header, remove the lines above it.",
            )
        return best, wanted
    likeliest = _best(headers)
    assert likeliest is not None
    names = [name.strip() for name in likeliest.names if name.strip()]
    way_out = ["Name the one that holds the text with ", Option("column")]
    if len(names) == 1:
        way_out += [", or if there is no header, pass ", Option("input_format", "lines")]
    raise InputError(
        Place(file.name), f" has no column {wanted!r}. Line {likeliest.line} has {listing(names)}. ", *way_out, "."
    )


def _rival(header: _Header, wanted: str) -> _Row | None:
    """A row above that may be the true header. A title is narrower than the header, set apart from it, or a comment."""
    if _looks_like_data(header, wanted):
        return next((row for row in header.above if _width(row.cells) >= min(2, _width(header.names))), None)
    is_double_spaced = all(row.is_set_apart for row in header.below)
    rival, is_set_apart = None, header.is_set_apart
    for row in reversed(header.above):
        if is_set_apart and not is_double_spaced:
            break
        is_comment = row.cells[0].startswith("#") and row.cells[0].strip() != "#"
        # An index column often has no name.
        width = _width(row.cells) + (_width(row.cells) > 1 and not row.cells[0].strip())
        if width >= _width(header.names) and not is_comment:
            rival = row
        is_set_apart = row.is_set_apart
    return rival


def _looks_like_data(header: _Header, wanted: str) -> bool:
    """It starts with an id or a date, as the rows below do, or the supposed name is one of its column's values."""
    below = [row.cells for row in header.below if not _are_alike(row.cells, header.names)]
    for index, name in enumerate(header.names):
        cells = [row[index].strip() for row in below if index < len(row)]
        if index == 0 and _NUMERIC.fullmatch(name) and all(map(_NUMERIC.fullmatch, cells)):
            return True
        if matching(wanted, [name]) and name.strip() in cells:
            return True
    return False


def _sample(lines: list[str], delimiter: str) -> Iterator[_Row]:
    reader, line, is_set_apart = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1, False
    with contextlib.suppress(csv.Error):  # Reading the rows reports it, with its line.
        for cells in reader:
            if _is_filled(cells):
                yield _Row(line, cells, is_set_apart)
            line, is_set_apart = reader.line_num + 1, not _is_filled(cells)


def _headers(delimiter: str, rows: list[_Row]) -> Iterator[_Header]:
    for index, (line, cells, is_set_apart) in enumerate(rows[: _MOST_TITLE_ROWS + 1]):
        below = rows[index + 1 :]
        fits = [_width(row.cells[len(cells) :]) == 0 and len(row.cells) >= min(len(cells), 2) for row in below]
        fit = sum(fits) / len(fits) if fits else float(index == 0)
        yield _Header(delimiter, line, cells, is_set_apart, rows[:index], below, fit)


def _best(headers: Iterable[_Header]) -> _Header | None:
    """For each delimiter the first candidate, unless that is a title, and then the delimiter that splits best."""
    firsts: dict[str, _Header] = {}
    for header in headers:
        first = firsts.setdefault(header.delimiter, header)
        if _width(first.names) == 1 < _width(header.names) and header.fit > 0.5:
            firsts[header.delimiter] = header
    return max(firsts.values(), key=lambda header: header.rank, default=None)


def _named(names: list[str], used: set[int]) -> dict[int, str]:
    """A distinct name for each column that has a name or any content."""
    columns: dict[int, str] = {}
    taken = {name.strip() for name in names}
    seen: set[str] = set()
    for index, name in enumerate(name.strip() for name in names):
        if name or index in used:
            if not name or name in seen:
                name = f"{name or 'column'}_{index + 1}"
                while name in taken:
                    name += "_"
            seen.add(name)
            taken.add(name)
            columns[index] = name
    return columns


def _are_alike(cells: list[str], names: list[str]) -> bool:
    return len(cells) == len(names) and all(matching(name, [cell]) for name, cell in zip(names, cells, strict=True))


def _is_filled(cells: list[str]) -> bool:
    return _width(cells) > 0 and not (len(cells) == 1 and FENCE.fullmatch(cells[0]))


def _width(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())
