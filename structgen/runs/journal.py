"""The file beside an output that lets a run resume: a line on what the run is, then a line for each finished record."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import TypeAdapter

from structgen._internal import exact_json
from structgen._internal.files import replacing
from structgen.documents.records import TEXT, Record
from structgen.documents.texts import WholeFile, as_record
from structgen.errors import OutputError
from structgen.runs.outcomes import Finished, Outcome

FORMAT = "structgen-extract"
VERSION = 2

Items: TypeAlias = Iterable[Record | WholeFile]


@dataclass(frozen=True)
class Entry:
    """`digest` stands for the record's content.

    A whole file also has its `fingerprint` and its `text`. So it need not be read again, and its row does not depend on
    whether a later release would read it alike. Unless that text `is_final`, a run that reuses the entry reads the file
    again, and may find more in it.
    """

    digest: str
    source: str
    outcome: Outcome
    fingerprint: str | None = None
    text: str = ""
    is_final: bool = True

    @classmethod
    def of(cls, record: Record, outcome: Outcome) -> Entry:
        text = record.text if record.fingerprint else ""
        has_notes = record.document and record.document.notes
        return cls(digest_of(record), record.source, outcome, record.fingerprint, text, not has_notes)

    def record_of(self, item: Record | WholeFile) -> Record | None:
        """`item` as it was read for this entry, or `None` if it is another."""
        if isinstance(item, WholeFile) and self.fingerprint and self.fingerprint == item.fingerprint:
            return Record(item.source, {TEXT: self.text}, self.text, fingerprint=self.fingerprint)
        return record if digest_of(record := as_record(item)) == self.digest else None


@dataclass(frozen=True)
class Spare:
    """An entry of the run that this one reuses and has replaced. It is kept until this one is finished."""

    spare: Entry


@dataclass(frozen=True)
class Checksum:
    """The digest of a workbook or a Parquet file that holds the entries above this line."""

    workbook: str


Line: TypeAlias = Entry | Spare | Checksum

_ENTRY, _SPARE, _CHECKSUM = TypeAdapter(Entry), TypeAdapter(Spare), TypeAdapter(Checksum)


def journal_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.resume")


def digest_of(record: Record) -> str:
    return _digest(exact_json.dumps([record.text, record.cells]))


@dataclass(frozen=True)
class Journal:
    """`run` is random. `settings` has a digest for each thing that must not change when the run resumes.

    `optional` are those of the output's columns that not every run has.
    """

    path: Path
    run: str
    settings: dict[str, str]
    optional: tuple[str, ...] = ()
    version: int = VERSION

    @classmethod
    def create(
        cls, path: Path, settings: Mapping[str, str], optional: Sequence[str] = (), spares: Iterable[Entry] = ()
    ) -> Journal:
        digests = {name: _digest(text) for name, text in settings.items()}
        return cls(path, secrets.token_hex(8), digests, tuple(optional)).saved(path, map(Spare, spares))

    @classmethod
    def of(cls, output: Path) -> Journal:
        if not (path := journal_path(output)).is_file():
            raise OutputError(f"there is no {path.name} to say what made it.")
        return cls.load(path)

    @classmethod
    def load(cls, path: Path) -> Journal:
        try:
            with path.open("rb") as file:
                first = json.loads(line := file.readline(2**20))
            if first["format"] == FORMAT and line.endswith(b"\n"):
                if first["version"] not in range(1, VERSION + 1):
                    raise OutputError(
                        f"{path} has version {first['version']}, and this structgen reads up to {VERSION}."
                    )
                return TypeAdapter(cls).validate_python(first | {"path": path})
        except (ValueError, LookupError, TypeError, RecursionError):
            pass
        raise OutputError(f"{path} is damaged, or was not written by structgen extract.")

    def saved(self, path: Path, lines: Iterable[Line]) -> Journal:
        """This run's journal anew, with these lines, which may be read from the file that it replaces."""
        heading = {"format": FORMAT, "version": VERSION, "run": self.run, "settings": self.settings}
        with replacing(path) as file:
            file.write(_line(heading | {"optional": self.optional}))
            file.writelines(_line(dataclasses.asdict(line)) for line in lines)
        return dataclasses.replace(self, path=path, version=VERSION)

    def has_setting(self, name: str, text: str) -> bool:
        """A setting that the journal does not name was empty."""
        return self.settings.get(name, _digest("")) == _digest(text)

    def check_settings(self, settings: Mapping[str, str]) -> None:
        for name, text in settings.items():
            if not self.has_setting(name, text):
                raise OutputError(f"it was made with another {name}.")

    def __iter__(self) -> Iterator[Line]:
        with self.path.open("rb") as file:
            file.readline()
            for number, line in enumerate(file, 2):
                if line.endswith(b"\n"):  # A kill may have cut the last one short.
                    try:
                        yield _parse(line)
                    except (ValueError, TypeError, RecursionError):
                        raise OutputError(f"{self.path} is damaged at line {number}.") from None

    def entries(self) -> Iterator[Entry]:
        return (line for line in self if isinstance(line, Entry))

    def spares(self) -> Iterator[Entry]:
        """They come before all other lines."""
        for line in self:
            if not isinstance(line, Spare):
                return
            yield line.spare

    def drop_spares(self) -> None:
        if any(self.spares()):
            self.saved(self.path, (line for line in self if not isinstance(line, Spare)))

    def finished(self, items: Items) -> Iterator[Finished]:
        """The records that have outcomes here, which must be the first of `items`."""
        items = iter(items)
        for number, entry in enumerate(self.entries(), 1):
            if (item := next(items, None)) is None:
                raise OutputError(f"it comes from another input, with more than these {number - 1:,} records.")
            if (record := entry.record_of(item)) is None:
                raise OutputError(f"it comes from another input: record {number:,}, at {item.source}, is not the same.")
            # The same file may be reached by another path this time.
            yield dataclasses.replace(record, source=entry.source), entry.outcome

    def drop_torn_line(self) -> None:
        with self.path.open("r+b") as file:
            file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))

    def append(self, line: Entry | Checksum, *, durably: bool) -> None:
        with self.path.open("ab") as file:
            file.write(_line(dataclasses.asdict(line)))
            if durably:
                file.flush()
                os.fsync(file.fileno())


def _parse(line: bytes) -> Line:
    if "workbook" in (data := json.loads(line)):
        return _CHECKSUM.validate_python(data)
    parsed = (_SPARE if "spare" in data else _ENTRY).validate_python(data)
    exact_json.loads((parsed.spare if isinstance(parsed, Spare) else parsed).outcome.json or "null")
    return parsed


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


def _line(value: Any) -> bytes:
    return json.dumps(value).encode() + b"\n"
