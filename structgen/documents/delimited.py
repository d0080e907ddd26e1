"""Reads CSV and TSV as spreadsheets and people save them.

No dialect is guessed: the delimiter is the one that sets the name of the text's column apart. Sniffers, which go by
statistics, split a single column at its commas and are misled by titles and by short rows.
"""

from __future__ import annotations

import contextlib
import csv
import itertools
import re
from collections.abc import Iterator

from structgen.documents.encodings import Notify, TextFile
from structgen.documents.files import LONGEST_TEXT
from structgen.documents.records import Record
from structgen.documents.tables import SAMPLE_ROWS, Header, TableRow, filled_rows, find_header
from structgen.errors import InputError, Place

DELIMITERS = ",;\t|"
_UNSPLIT = "\x1f"  # A delimiter that no text holds, for a table of one column.
_MARKDOWN_RULE = re.compile(r"[|\s]*:?-+:?(?:\s*\|\s*:?-+:?)*[|\s]*")


class Delimited:
    def __init__(self, file: TextFile, column: str | None, delimiter: str | None, notify: Notify) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_TEXT))
        self._file = file
        self._header: Header | None = None
        if not (samples := _samples(file, delimiter)):
            return
        self._header, self._index = find_header(file.name, samples, column, "line")
        names = self._header.names
        for note in self._header.notes(file.name, "line"):
            notify(note)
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
        self._columns = self._header.columns(used)

    def __iter__(self) -> Iterator[Record]:
        if self._header is None:
            return
        width = len(self._header.names)
        for line, cells in self._rows():
            fault = self._file.undecodable("".join(cells))
            if any(map(str.strip, cells[width:])):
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
                if line == header.line + 1 and self._delimiter == "|" and _MARKDOWN_RULE.fullmatch("|".join(cells)):
                    is_markdown = True
                elif header.heads(line, cells):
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


def _samples(file: TextFile, delimiter: str | None) -> dict[str, list[TableRow]]:
    """The first rows as each delimiter splits them, or nothing if the file is empty."""
    lines = list(itertools.islice(file.lines(), SAMPLE_ROWS))
    if lines and (hint := re.match(r'"?sep=(.)', lines[0], re.IGNORECASE)):  # Excel's way to name the delimiter.
        delimiter, lines[0] = delimiter or hint[1], "\n"
    samples = {mark: list(filled_rows(_split(lines, mark))) for mark in delimiter or DELIMITERS}
    if all(samples.values()):
        return samples
    if any(line.strip(DELIMITERS + ' "\n') for line in itertools.islice(file.lines(), SAMPLE_ROWS, None)):
        raise InputError(Place(file.name), f" has no header in its first {SAMPLE_ROWS} lines.")
    return {}


def _split(lines: list[str], delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    with contextlib.suppress(csv.Error):  # Reading the rows reports it, with its line.
        for cells in reader:
            yield line, reader.line_num, cells
            line = reader.line_num + 1
