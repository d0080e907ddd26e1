"""The file beside an output that lets a run resume: a line on what the run is, then a line for each finished record."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from structgen.errors import OutputError
from structgen.files import replacing
from structgen.tables.outcomes import Outcome

FORMAT = "structgen-extract"
VERSION = 1


@dataclass(frozen=True)
class Entry:
    """`digest` stands for the record's content."""

    digest: str
    source: str
    outcome: Outcome


@dataclass(frozen=True)
class Heading:
    """`settings` has a digest for each thing that must not change between sittings. `run` is random."""

    run: str
    settings: dict[str, str]


_ENTRY, _HEADING = TypeAdapter(Entry), TypeAdapter(Heading)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


class Journal:
    def __init__(self, path: Path, heading: Heading) -> None:
        self.path, self.heading = path, heading

    @classmethod
    def create(cls, path: Path, settings: dict[str, str]) -> Journal:
        heading = Heading(secrets.token_hex(8), settings)
        with replacing(path) as file:
            file.write(_line({"format": FORMAT, "version": VERSION} | dataclasses.asdict(heading)))
        return cls(path, heading)

    @classmethod
    def load(cls, path: Path) -> Journal:
        try:
            with path.open("rb") as file:
                first = json.loads(file.readline(2**16))
            if first["format"] == FORMAT:
                if first["version"] != VERSION:
                    raise OutputError(f"{path} has version {first['version']}, and this structgen reads {VERSION}.")
                return cls(path, _HEADING.validate_python(first))
        except (ValueError, LookupError, TypeError, RecursionError):
            pass
        raise OutputError(f"{path} is damaged, or was not written by structgen extract.")

    def __iter__(self) -> Iterator[Entry]:
        with self.path.open("rb") as file:
            file.readline()
            for number, line in enumerate(file, 2):
                if line.endswith(b"\n"):  # A kill may have cut the last one short.
                    try:
                        yield _ENTRY.validate_python(json.loads(line))
                    except (ValueError, RecursionError):
                        raise OutputError(f"{self.path} is damaged at line {number}.") from None

    def drop_torn_line(self) -> None:
        with self.path.open("r+b") as file:
            file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))

    def append(self, entry: Entry, *, durably: bool) -> None:
        with self.path.open("ab") as file:
            file.write(_line(dataclasses.asdict(entry)))
            if durably:
                file.flush()
                os.fsync(file.fileno())


def _line(value: Any) -> bytes:
    return json.dumps(value).encode() + b"\n"
