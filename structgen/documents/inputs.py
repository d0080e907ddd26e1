"""Everything that a run is given, as one sequence of records that can be read more than once."""

from __future__ import annotations

import codecs
import itertools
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

from structgen._internal.files import identity
from structgen.documents.delimited import Delimited
from structgen.documents.encodings import Notify, TextFile
from structgen.documents.json_lines import JsonLines, looks_like_json_lines
from structgen.documents.records import InputFormat, Record
from structgen.documents.texts import Lines, WholeFile
from structgen.errors import InputError, Option, OptionError, Place

_SUFFIXES = {
    ".pdf": InputFormat.pdf,
    ".html": InputFormat.html,
    ".htm": InputFormat.html,
    ".xhtml": InputFormat.html,
    ".eml": InputFormat.email,
    ".jsonl": InputFormat.jsonl,
    ".ndjson": InputFormat.jsonl,
    ".csv": InputFormat.csv,
    ".tsv": InputFormat.csv,
    ".tab": InputFormat.csv,
}
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
_MOST_NOTES = 10


@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """How to read the files. What is `None` is worked out for each."""

    format: InputFormat | None = None
    column: str | None = None
    delimiter: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in ' "\r\n'):
            raise OptionError(
                Option("delimiter"), f" takes one character, not a space or a quote, and not {self.delimiter!r}."
            )
        if self.column is not None and not self.column.strip():
            raise OptionError(Option("column"), " takes the name of a column.")
        if self.column and self.format not in (None, InputFormat.csv, InputFormat.jsonl):
            raise OptionError(
                Option("column"), " applies to tables, not to ", Option("input_format", str(self.format)), "."
            )
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except (LookupError, ValueError):
            raise OptionError(
                Option("encoding", self.encoding), " is no encoding that Python knows, such as cp1252."
            ) from None


class Inputs:
    """Reads every file through once when built, so that a bad one is refused before any work is done.

    `scratch` takes copies of `-` and of pipes, and the texts of PDFs.
    `own` are the files that the run writes, which a folder may hold.
    """

    def __init__(
        self, names: Sequence[str], reading: InputOptions, *, scratch: Path, own: Collection[Path] = (), notify: Notify
    ) -> None:
        self._reading, self._scratch = reading, Path(tempfile.mkdtemp(prefix=".", dir=scratch))
        self._notes: dict[str, None] = {}
        self._sources: list[Iterable[Record]] = []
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
        self._columns: dict[str, None] = {}
        self._count = 0
        for source in self._sources:
            for record in source:
                self._columns.update(dict.fromkeys(record.cells))
                self._count += 1
        for note in itertools.islice(self._notes, _MOST_NOTES):
            notify(note)
        if len(self._notes) > _MOST_NOTES:
            notify(f"and {len(self._notes) - _MOST_NOTES:,} more notes on how files were read.")
        if not self._count:
            raise InputError(f"There is no record in {', '.join(names)}.")

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Record]:
        count = 0
        for source in self._sources:
            for record in source:
                if (count := count + 1) > self._count or not record.cells.keys() <= self._columns.keys():
                    raise InputError(f"{record.source}: the input changed during the run.")
                yield record
        if count < self._count:
            raise InputError("The input lost records during the run.")

    def _open(self, path: Path, name: str, *, in_folder: bool) -> Iterable[Record]:
        reading = self._reading
        format = reading.format or _SUFFIXES.get(Path(name).suffix.lower())
        if format is None and not in_folder:
            format = self._sniff(path, name)
        if format not in (InputFormat.csv, InputFormat.jsonl, InputFormat.lines):
            memo = self._scratch / f"text-{len(self._sources)}"
            return WholeFile(path, name, format or InputFormat.text, reading.encoding, self._notes.setdefault, memo)
        file = TextFile.examine(path, name, reading.encoding, self._notes.setdefault)
        if format == InputFormat.csv:
            return Delimited(file, reading.column, reading.delimiter, self._notes.setdefault)
        return Lines(file) if format == InputFormat.lines else JsonLines(file, reading.column)

    def _sniff(self, path: Path, name: str) -> InputFormat:
        if Path(name).suffix.lower() == ".json":
            return InputFormat.jsonl
        try:
            if looks_like_json_lines(TextFile.examine(path, name, self._reading.encoding, lambda _: None)):
                return InputFormat.jsonl
        except InputError:
            pass  # The reader meets the same fault, and reports it in its own way.
        return InputFormat.csv if self._reading.column or self._reading.delimiter else InputFormat.text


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
