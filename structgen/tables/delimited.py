"""Reads CSV and TSV as spreadsheets and people save them. The name of the text's column locates the header."""

from __future__ import annotations

import contextlib
import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from structgen.errors import InputError
from structgen.tables.decoding import LONGEST_TEXT, Notify, TextFile
from structgen.tables.records import FENCE, TEXT, Record, listing, matching

DELIMITERS = ",;\t|"
_SAMPLE_LINES = 200
_MOST_TITLE_ROWS = 30
_UNSPLIT = "\x1f"  # A delimiter that no text holds, for a table of one column.

Row = tuple[int, list[str]]  # The line that it starts on, and its cells.


@dataclass(frozen=True)
class _Header:
    delimiter: str
    line: int
    names: list[str]
    above: list[Row]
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
            raise InputError(f"{file.name}: line {self._header.line}: {len(found)} columns are named {wanted!r}.")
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

    def _rows(self) -> Iterator[Row]:
        assert self._header is not None
        header, line = self._header, self._header.line
        lines = itertools.islice(self._file.lines(), line - 1, None)
        quote = '"' if self._quoted else None
        reader = csv.reader(lines, delimiter=self._delimiter, quotechar=quote, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                # Files that were joined repeat their header. With one column, that cannot be told from a text.
                is_header = line == header.line or (len(cells) > 1 and cells == header.names)
                if not is_header and _is_filled(cells):
                    yield line, cells
                line = header.line + reader.line_num
        except csv.Error as error:
            is_unclosed = "expected after" not in str(error)
            raise InputError(
                f"{self._file.name}: line {line}: a quoted cell "
                + ("is never closed." if is_unclosed else "goes on after its closing quote.")
                + ' Inside quotes, write a quote twice, as "".'
            ) from None


def _find_header(file: TextFile, column: str | None, delimiter: str | None) -> tuple[_Header | None, str]:
    """The header, unless the file is empty, and the name of the text's column."""
    lines = list(itertools.islice(file.lines(), _SAMPLE_LINES))
    if lines and (hint := re.match(r'"?sep=(.)', lines[0], re.IGNORECASE)):  # Excel's way to name the delimiter.
        delimiter, lines[0] = delimiter or hint[1], "\n"
    samples = {mark: list(_sample(lines, mark)) for mark in delimiter or DELIMITERS}
    if not all(samples.values()):
        if any(line.strip(DELIMITERS + ' "\n') for line in itertools.islice(file.lines(), _SAMPLE_LINES, None)):
            raise InputError(f"{file.name} has no header in its first {_SAMPLE_LINES} lines.")
        return None, ""
    headers = [header for mark, rows in samples.items() for header in _headers(mark, rows)]
    wanted = column or TEXT
    named = [header for header in headers if matching(wanted, (name.strip() for name in header.names))]
    if best := _best(named):
        if _may_be_data(best, is_named=column is not None):
            raise InputError(
                f"{file.name}: line {best.line} has {wanted!r}, but may be data, since the line above looks alike. "
                "If it is the header, put an empty line above it. If not, name the text's column with --column."
            )
        return best, wanted
    likeliest = _best(headers)
    assert likeliest is not None
    names = [name.strip() for name in likeliest.names if name.strip()]
    way_out = "Name the one that holds the text with --column"
    if len(names) == 1:
        way_out += ", or if there is no header, pass --input-format lines"
    raise InputError(f"{file.name} has no column {wanted!r}. Line {likeliest.line} has {listing(names)}. {way_out}.")


def _may_be_data(header: _Header, *, is_named: bool) -> bool:
    """A title is narrower than the header, or set apart from it. In a single column, the user's word must do."""
    if not header.above or (is_named and _width(header.names) == 1):
        return False
    line, cells = header.above[-1]
    return line == header.line - 1 and _width(cells) >= _width(header.names) and not cells[0].startswith("#")


def _sample(lines: list[str], delimiter: str) -> Iterator[Row]:
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    with contextlib.suppress(csv.Error):  # Reading the rows reports it, with its line.
        for cells in reader:
            if _is_filled(cells):
                yield line, cells
            line = reader.line_num + 1


def _headers(delimiter: str, rows: list[Row]) -> Iterator[_Header]:
    for index, (line, cells) in enumerate(rows[: _MOST_TITLE_ROWS + 1]):
        below = [_width(row[len(cells) :]) == 0 and len(row) >= min(len(cells), 2) for _, row in rows[index + 1 :]]
        yield _Header(delimiter, line, cells, rows[:index], sum(below) / len(below) if below else float(index == 0))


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


def _is_filled(cells: list[str]) -> bool:
    return _width(cells) > 0 and not (len(cells) == 1 and FENCE.fullmatch(cells[0]))


def _width(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())
