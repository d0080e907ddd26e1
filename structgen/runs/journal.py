"""The file beside an output that lets a run resume: a line on what the run is, then a line for each finished record."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from structgen._internal import exact_json
from structgen._internal.files import replacing
from structgen.documents.records import Record
from structgen.errors import OutputError
from structgen.runs.outcomes import Outcome

FORMAT = "structgen-extract"
VERSION = 1

Finished = tuple[Record, Outcome]


@dataclass(frozen=True)
class Entry:
    """`digest` stands for the record's content."""

    digest: str
    source: str
    outcome: Outcome


@dataclass(frozen=True)
class Checksum:
    """The digest of a workbook that holds the entries above this line."""

    workbook: str


_ENTRY, _CHECKSUM = TypeAdapter(Entry), TypeAdapter(Checksum)


def journal_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.resume")


def digest_of(record: Record) -> str:
    return _digest(exact_json.dumps([record.text, record.cells]))


@dataclass(frozen=True)
class Journal:
    """`run` is random. `settings` has a digest for each thing that must not change when the run resumes."""

    path: Path
    run: str
    settings: dict[str, str]

    @classmethod
    def create(cls, path: Path, settings: Mapping[str, str]) -> Journal:
        run, digests = secrets.token_hex(8), {name: _digest(text) for name, text in settings.items()}
        with replacing(path) as file:
            file.write(_line({"format": FORMAT, "version": VERSION, "run": run, "settings": digests}))
        return cls(path, run, digests)

    @classmethod
    def of(cls, output: Path) -> Journal:
        if not (path := journal_path(output)).is_file():
            raise OutputError(f"there is no {path.name} to say what made it.")
        return cls.load(path)

    @classmethod
    def load(cls, path: Path) -> Journal:
        try:
            with path.open("rb") as file:
                first = json.loads(line := file.readline(2**16))
            if first["format"] == FORMAT and line.endswith(b"\n"):
                if first["version"] != VERSION:
                    raise OutputError(f"{path} has version {first['version']}, and this structgen reads {VERSION}.")
                return TypeAdapter(cls).validate_python(first | {"path": path})
        except (ValueError, LookupError, TypeError, RecursionError):
            pass
        raise OutputError(f"{path} is damaged, or was not written by structgen extract.")

    def has_setting(self, name: str, text: str) -> bool:
        return self.settings.get(name) == _digest(text)

    def check_settings(self, settings: Mapping[str, str]) -> None:
        for name, text in settings.items():
            if not self.has_setting(name, text):
                raise OutputError(f"it was made with another {name}.")

    def __iter__(self) -> Iterator[Entry | Checksum]:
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

    def finished(self, records: Iterable[Record]) -> Iterator[Finished]:
        """The records that have outcomes here, which must be the first of `records`."""
        records = iter(records)
        for number, entry in enumerate(self.entries(), 1):
            if (record := next(records, None)) is None:
                raise OutputError(f"it comes from another input, with more than these {number - 1:,} records.")
            if entry.digest != digest_of(record):
                raise OutputError(
                    f"it comes from another input: record {number:,}, at {record.source}, is not the same."
                )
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


def _parse(line: bytes) -> Entry | Checksum:
    if "workbook" in (data := json.loads(line)):
        return _CHECKSUM.validate_python(data)
    entry = _ENTRY.validate_python(data)
    exact_json.loads(entry.outcome.json or "null")
    return entry


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


def _line(value: Any) -> bytes:
    return json.dumps(value).encode() + b"\n"
