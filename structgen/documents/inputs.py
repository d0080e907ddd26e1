"""A run reads all its inputs as one sequence of records.

| Input | Records |
|---|---|
| a folder | its files and those below it, by name, with `2` before `10`. Hidden files are left out |
| a document or a text | one, or with `--input-format lines` each line that is not blank |
| a workbook | each row if `--column` is given, and otherwise one |
| `.csv`, `.tsv`, `.tab` | each row. The delimiter is found from the header, which may follow up to 30 other rows |
| `.jsonl`, `.ndjson`, and `.json` outside a folder | each line, which is an object or a string |

Each table is checked before the model loads. A quote that is never closed refuses it, since no later row could be
trusted. An empty text, a bad row or a file that cannot be read is only an `_error` in that record's row.
"""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from structgen._internal.arguments import check_type
from structgen._internal.files import identity
from structgen.documents.delimited import Delimited
from structgen.documents.encodings import Notify, TextFile
from structgen.documents.files import File
from structgen.documents.formats import START_BYTES, InputFormat, format_of
from structgen.documents.json_lines import JsonLines, looks_like_json_lines
from structgen.documents.reading import check_options, contents
from structgen.documents.records import TEXT, Record
from structgen.documents.tables import NO_SUCH_COLUMN
from structgen.documents.texts import Lines, WholeFile, unreadable
from structgen.errors import InputError, Option, OptionError, Place

_TABLES = (InputFormat.csv, InputFormat.jsonl, InputFormat.workbook)
_MAY_HAVE_PAGES = (InputFormat.pdf, InputFormat.image, InputFormat.email)
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
_MOST_NOTES = 10


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """How to read the files. What is `None` is worked out for each."""

    format: InputFormat | None = None
    column: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        delimiter = self.delimiter
        if delimiter is not None and (len(check_type("delimiter", delimiter, str)) != 1 or delimiter in ' "\r\n'):
            raise OptionError(
                Option("delimiter"), f" takes one character, not a space or a quote, and not {delimiter!r}."
            )
        if self.column is not None and not check_type("column", self.column, str).strip():
            raise OptionError(Option("column"), " takes the name of a column.")
        if self.column and self.format and self.format not in _TABLES:
            raise OptionError(
                Option("column"), " applies to tables, not to ", Option("input_format", str(self.format)), "."
            )
        check_options(self.encoding, self.sheet)


class Inputs:
    """Reads every table through once when built, so that a bad one is refused before any work is done.

    A file that is one record is read when its turn comes. `scratch` takes copies of `-` and of pipes, and what has been
    parsed. `own` are the files that the run writes, which a folder may hold.
    """

    def __init__(
        self, names: Sequence[str], reading: InputOptions, *, scratch: Path, own: Collection[Path] = (), notify: Notify
    ) -> None:
        self._reading, self._scratch = reading, Path(tempfile.mkdtemp(prefix=".", dir=scratch))
        self._notify = notify
        self._notes: set[int] = set()
        self._sources: list[Iterable[Record] | WholeFile] = []
        self._formats: set[InputFormat | None] = set()
        excluded = set(map(identity, own))
        for index, name in enumerate(names):
            if name != "-" and identity(name) in excluded:
                raise OptionError(f"{name} is both read and written. Give the result another name.")
            if name != "-" and os.path.isdir(name):
                for path in _walk(Path(name)):
                    if identity(path) not in excluded:
                        self._sources.append(self._open(path, path.as_posix(), in_folder=True))
            else:
                path = _rereadable(name, self._scratch / f"input-{index}")
                self._sources.append(self._open(path, "stdin" if name == "-" else name, in_folder=False))
        if reading.sheet and InputFormat.workbook not in self._formats:
            raise OptionError(Option("sheet"), " applies to workbooks, and the input has none.")
        self._columns: dict[str, None] = {}
        self._count = 0
        for item in self._items():
            self._columns.update(dict.fromkeys(_columns_of(item)))
            self._count += 1
        if not self._count:
            raise InputError(f"There is no record in {', '.join(names)}.")

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    @property
    def may_have_pages(self) -> bool:
        return not self._formats.isdisjoint(_MAY_HAVE_PAGES)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Record | WholeFile]:
        count = 0
        for count, item in enumerate(self._items(), 1):
            if count > self._count or not self._columns.keys() >= set(_columns_of(item)):
                raise InputError(f"{item.source}: the input changed during the run.")
            yield item
        if count < self._count:
            raise InputError("The input lost records during the run.")

    def end_notes(self) -> None:
        if len(self._notes) > _MOST_NOTES:
            self._notify(f"and {len(self._notes) - _MOST_NOTES:,} more notes on how files were read.")

    def _note(self, text: str) -> None:
        if hash(text) not in self._notes:
            self._notes.add(hash(text))
            if len(self._notes) <= _MOST_NOTES:
                self._notify(text)

    def _items(self) -> Iterator[Record | WholeFile]:
        for source in self._sources:
            yield from [source] if isinstance(source, WholeFile) else source

    def _open(self, path: Path, name: str, *, in_folder: bool) -> Iterable[Record] | WholeFile:
        reading = self._reading
        format = format_of(name, _start_of(path), reading.format)
        if format is None and not in_folder:
            format = self._sniff(path, name)
        self._formats.add(format)
        if format == InputFormat.workbook and reading.column:
            return self._worksheet(path, name, reading.column, in_folder=in_folder)
        if format not in (InputFormat.csv, InputFormat.jsonl, InputFormat.lines):
            memo = self._scratch / f"text-{len(self._sources)}"
            return WholeFile(path, name, format, reading.encoding, reading.sheet, self._note, memo)
        file = TextFile.examine(path, name, reading.encoding, self._note)
        if format == InputFormat.csv:
            return Delimited(file, reading.column, reading.delimiter, self._note)
        return Lines(file) if format == InputFormat.lines else JsonLines(file, reading.column)

    def _worksheet(self, path: Path, name: str, column: str, *, in_folder: bool) -> Iterable[Record]:
        """One that cannot be read is a failed record. So is one without the column, unless the user named it."""
        from structgen.documents.office.spreadsheets import Worksheet

        try:
            file = File(contents(path, name), name, self._reading.encoding, self._reading.sheet)
            return Worksheet(file, column, self._scratch, self._note)
        except InputError as error:
            if error.code == NO_SUCH_COLUMN and not in_folder:
                raise
            return [unreadable(name, error)]

    def _sniff(self, path: Path, name: str) -> InputFormat | None:
        if Path(name).suffix.lower() == ".json":
            return InputFormat.jsonl
        try:
            if looks_like_json_lines(TextFile.examine(path, name, self._reading.encoding, lambda _: None)):
                return InputFormat.jsonl
        except InputError:
            pass  # The reader meets the same fault, and reports it in its own way.
        return InputFormat.csv if self._reading.column or self._reading.delimiter else None


def _columns_of(item: Record | WholeFile) -> Iterable[str]:
    return [TEXT] if isinstance(item, WholeFile) else item.cells


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(START_BYTES)
    except OSError:
        return b""  # The reader meets the same fault.


def _rereadable(name: str, copy: Path) -> Path:
    if name != "-" and os.path.isfile(name):
        return Path(name)
    try:
        with copy.open("wb") as target, open(name, "rb") if name != "-" else nullcontext(sys.stdin.buffer) as source:
            shutil.copyfileobj(source, target)
    except OSError as error:
        raise InputError(Place(name), f": {error.strerror or error}.") from None
    return copy


def _walk(folder: Path) -> list[Path]:
    """The files in and below `folder`, in an order that no file system changes, with 2 before 10."""

    def refuse(error: OSError) -> NoReturn:
        raise InputError(f"{error.filename}: {error.strerror}.")

    found = []
    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = filter(_is_wanted, folders)
        paths = (Path(parent, name) for name in files if _is_wanted(name))
        # A broken link gets its error, but opening a pipe or a device could wait for ever.
        found += [path for path in paths if path.is_file() or not path.exists()]
    return sorted(found, key=lambda path: [(re.sub("[0-9]+", lambda n: n[0].zfill(30), p), p) for p in path.parts])


def _is_wanted(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.lower() not in _CLUTTER
