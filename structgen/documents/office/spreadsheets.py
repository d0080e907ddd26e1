"""Reads a workbook as one document, or one of its sheets as a table of records."""

from __future__ import annotations

import itertools
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from structgen.documents import tables
from structgen.documents.document import Document
from structgen.documents.encodings import Notify
from structgen.documents.files import LONGEST_TEXT, File
from structgen.documents.isolation import isolated
from structgen.documents.office.pictures import is_caption
from structgen.documents.office.workbooks import Sheets
from structgen.documents.records import TEXT, Record, listing, matching
from structgen.errors import InputError, Option, Place

_ERROR_VALUE = re.compile(r"#N/A|#[A-Z][A-Z_/0]+[!?]")


def read_workbook(file: File) -> Document:
    """A row is a line, and an empty line stands for any number of empty rows. Several sheets each follow their name."""
    sheets, texts, length, has_text_column = Sheets(file), {}, 0, False
    has_sizeable_picture = False
    for name in sheets.names:
        lines: list[str] = []
        previous = 0
        for number, cells in sheets.rows(name):
            line = "  ".join(re.sub(r"\s*\n\s*", " ", cell.strip()) for cell in cells if cell.strip())
            if (length := length + len(line) + 1) > LONGEST_TEXT:
                raise file.fault(
                    f"has over {LONGEST_TEXT:,} characters. To read each row as a record, name a ",
                    Option("column"),
                    ".",
                )
            has_text_column = has_text_column or (len(lines) <= tables.MOST_TITLE_ROWS and bool(matching(TEXT, cells)))
            lines.append(f"\n{line}" if lines and number > previous + 1 else line)
            previous = number
        if text := "\n\n".join(filter(None, [sheets.formats.above, "\n".join(lines), *sheets.formats.below])):
            texts[name] = text
        has_sizeable_picture |= sheets.formats.has_sizeable_picture
    if has_text_column:
        sheets.notes.append(
            f"{file.name}: it is read as one document. To read each row as a record, name the column {TEXT!r}."
        )
    text = "\n\n".join(f"{name}\n{text}" if len(texts) > 1 else text for name, text in texts.items())
    if has_sizeable_picture or (sheets.has_pictures and is_caption(text)):
        sheets.notes.append(f"{file.name}: its pictures are not read. To read them, save it as a PDF.")
    return Document(text, notes=tuple(sheets.notes))


class Worksheet:
    """The rows of the sheet that has `column`. They wait in `scratch`, since a run reads them several times."""

    def __init__(self, file: File, column: str, scratch: Path, notify: Notify) -> None:
        descriptor, path = tempfile.mkstemp(prefix="sheet-", dir=scratch)
        os.close(descriptor)
        self._path = Path(path).absolute()
        self._table = isolated(_saved_table, file, column, self._path)
        for note in self._table.notes:
            notify(note)

    def __iter__(self) -> Iterator[Record]:
        place, index, columns, _ = self._table
        with self._path.open("rb") as rows:
            for number, cells in map(json.loads, rows):
                text = cells[index]
                fault = f"the cell holds {text} in place of a text" if _ERROR_VALUE.fullmatch(text) else None
                yield Record.of(f"{place}:{number}", {name: cells[at] for at, name in columns.items()}, text, fault)


class _SavedTable(NamedTuple):
    place: str
    text_index: int
    columns: dict[int, str]
    notes: list[str]


def _saved_table(file: File, column: str, path: Path) -> _SavedTable:
    sheets = Sheets(file)
    found: dict[str, _SavedTable] = {}
    refusals: dict[str, InputError] = {}
    for name in sheets.names:
        place = f"{file.name}[{name}]" if sheets.are_several else file.name
        rows = sheets.rows(name, as_records=True)
        first_rows = list(itertools.islice(rows, tables.SAMPLE_ROWS))
        if not (sample := list(tables.filled_rows((number, number, cells) for number, cells in first_rows))):
            continue
        try:
            header, index = tables.find_header(place, {"": sample}, column, "row")
        except InputError as error:
            refusals[name] = error
            continue
        header = _whole(header, index, sheets.formats.merged.get(header.line - 1, []))
        columns = header.columns(_save(header, itertools.chain(first_rows, rows), path))
        found[name] = _SavedTable(place, index, columns, header.notes(place, "row"))
    if len(found) > 1:
        raise _choose_a_sheet(file, f" has a column {column!r} in each of the sheets {listing(found)}. Name one with ")
    if not found and len(refusals) == 1:
        raise next(iter(refusals.values()))
    if not found and refusals:
        raise _choose_a_sheet(
            file,
            f" has no column {column!r} in the sheets {listing(refusals)}. To see a sheet's columns, name it with ",
        )
    if refusals:
        sheets.notes.append(f"{file.name}: only {listing(found)} is read, and not {listing(refusals)}.")
    table = next(iter(found.values()), _SavedTable(file.name, 0, {}, []))
    return table._replace(notes=sheets.notes + table.notes)


def _whole(header: tables.Header, index: int, merged: list[tuple[int, range]]) -> tables.Header:
    """A header with merged cells may have several rows. Each column takes its lowest name."""
    last, names = max((end for end, _ in merged), default=header.line), header.names
    for row in itertools.takewhile(lambda row: row.line <= last, header.below):
        if row.cells[index] != header.names[index]:
            break
        names = [lower or upper for upper, lower in zip(names, row.cells, strict=True)]
        header = replace(header, line=row.line, names=names)
    return header


def _save(header: tables.Header, rows: Iterable[tuple[int, list[str]]], path: Path) -> set[int]:
    """Writes the rows of data, and returns the columns that hold anything."""
    used: set[int] = set()
    with path.open("w", encoding="utf-8") as saved:
        for number, cells in rows:
            if header.heads(number, cells):
                used.update(index for index, cell in enumerate(cells) if cell.strip())
                saved.write(json.dumps([number, cells], ensure_ascii=False) + "\n")
    return used


def _choose_a_sheet(file: File, cause: str) -> InputError:
    return InputError(Place(file.name), cause, Option("sheet"), ".", code=tables.NO_SUCH_COLUMN)
