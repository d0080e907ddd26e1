"""The file beside an output that lets a run resume: a line on what the run is, then a line for each finished record."""

from __future__ import annotations

import dataclasses
import json
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from pydantic import TypeAdapter

from structgen._internal import exact_json
from structgen._internal.files import replacing
from structgen.documents.records import Record
from structgen.documents.texts import WholeFile
from structgen.errors import OutputError
from structgen.extraction.examples.corrections import file_digest
from structgen.runs.description import RunDescription
from structgen.runs.entries import Entry as Entry
from structgen.runs.entries import short_digest
from structgen.runs.outcomes import Finished

FORMAT = "structgen-extract"
VERSION = 2
_START = json.dumps({"format": FORMAT})[:-1].encode()
_LINES_A_TURN = 32

Items: TypeAlias = Iterable[Record | WholeFile]


class CountedItems(Protocol):
    def __iter__(self) -> Iterator[Record | WholeFile]: ...

    def __len__(self) -> int: ...


@dataclass(frozen=True)
class Spare:
    """An entry of the run that this one reuses and has replaced. It is kept until this one is finished."""

    spare: Entry


@dataclass(frozen=True)
class Checksum:
    """The digest of an output that was written whole. It is up to date if this is the last line."""

    workbook: str

    @classmethod
    def of(cls, path: Path) -> Checksum:
        return cls(file_digest(path))


Line: TypeAlias = Entry | Spare | Checksum

_ENTRY, _SPARE, _CHECKSUM = TypeAdapter(Entry), TypeAdapter(Spare), TypeAdapter(Checksum)


def journal_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.resume")


@dataclass(frozen=True)
class Journal:
    """`run` is random. `settings` has a digest for each thing that must not change when the run resumes.

    `optional` are those of the output's columns that not every run has. Earlier releases wrote no `description`.
    """

    path: Path
    run: str
    settings: dict[str, str]
    optional: tuple[str, ...] = ()
    version: int = VERSION
    description: RunDescription | None = None

    @property
    def examples(self) -> tuple[str, ...]:
        """The `text_key` of each example that the run was given or took from corrections."""
        return self.description.examples if self.description else ()

    @property
    def reviewed(self) -> str:
        return self.description.reviewed if self.description else ""

    @classmethod
    def create(
        cls,
        path: Path,
        settings: Mapping[str, str],
        optional: Sequence[str] = (),
        spares: Iterable[Entry] = (),
        description: RunDescription | None = None,
        run: str | None = None,
    ) -> Journal:
        digests = {name: short_digest(text) for name, text in settings.items()}
        journal = cls(path, run or secrets.token_hex(8), digests, tuple(optional), description=description)
        return journal.saved(path, map(Spare, spares))

    @classmethod
    def of(cls, output: Path) -> Journal:
        if not (path := journal_path(output)).is_file():
            raise OutputError(f"there is no {path.name} to say what made it.")
        return cls.load(path)

    @classmethod
    def load(cls, path: Path) -> Journal:
        try:
            with path.open("rb") as file:
                line = file.readline(2**20)  # Another kind of file may be one line of any size.
                if line.startswith(_START) and not line.endswith(b"\n"):
                    line += file.readline()
            first = json.loads(line)
            if first["format"] == FORMAT and line.endswith(b"\n"):
                if first["version"] not in range(1, VERSION + 1):
                    raise OutputError(
                        f"{path} has version {first['version']}, and this structgen reads up to {VERSION}."
                    )
                return _JOURNAL.validate_python(first | {"path": path})
        except (ValueError, LookupError, TypeError, RecursionError):
            pass
        raise OutputError(f"{path} is damaged, or was not written by structgen extract.")

    def saved(self, path: Path, lines: Iterable[Line]) -> Journal:
        """This run's journal anew, with these lines, which may be read from the file that it replaces."""
        heading = {"format": FORMAT, "version": VERSION, "run": self.run, "settings": self.settings}
        with replacing(path) as file:
            file.write(_line(heading | {"optional": self.optional, "description": self.description}))
            file.writelines(_line(line) for line in lines)
        return dataclasses.replace(self, path=path, version=VERSION)

    def described(self, path: Path, description: RunDescription, items: Items) -> Journal:
        """An earlier release's journal anew, with all that a review needs. `items` must be the run's own."""
        records = (record for record, _ in self.finished(items))

        def completed(line: Line) -> Line:
            if not isinstance(line, Entry):
                return line
            record = next(records)
            return line if line.fingerprint else line.with_cells(record)

        return dataclasses.replace(self, description=description).saved(path, map(completed, self))

    def has_setting(self, name: str, text: str) -> bool:
        """A setting that the journal does not name was empty."""
        return self.settings.get(name, short_digest("")) == short_digest(text)

    def check_settings(self, settings: Mapping[str, str]) -> None:
        for name, text in settings.items():
            if not self.has_setting(name, text):
                raise OutputError(f"it was made with another {name}.")

    def __iter__(self) -> Iterator[Line]:
        with self.path.open("rb") as file:
            file.readline()
            for number, line in enumerate(file, 2):
                if not number % _LINES_A_TURN:
                    # Each read frees the GIL too briefly for another thread, so a review's page could wait seconds.
                    time.sleep(1e-4)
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
            file.write(_line(line))
            if durably:
                file.flush()
                os.fsync(file.fileno())


@dataclass(frozen=True)
class StoredRecords:
    """The records of a journal that has a description, which needs no input to spell its output."""

    journal: Journal

    def __iter__(self) -> Iterator[Record]:
        return (entry.record for entry in self.journal.entries())

    def __len__(self) -> int:
        return sum(1 for _ in self.journal.entries())


_JOURNAL = TypeAdapter(Journal)


def _parse(line: bytes) -> Line:
    if "workbook" in (data := json.loads(line)):
        return _CHECKSUM.validate_python(data)
    parsed = (_SPARE if "spare" in data else _ENTRY).validate_python(data)
    exact_json.loads((parsed.spare if isinstance(parsed, Spare) else parsed).outcome.json or "null")
    return parsed


def _line(value: Any) -> bytes:
    return json.dumps(value, default=_fields_of).encode() + b"\n"


def _fields_of(value: Any) -> dict[str, Any]:
    """Those of a dataclass, but for the ones that have their plain defaults."""
    return {it.name: item for it in dataclasses.fields(value) if (item := getattr(value, it.name)) != it.default}
