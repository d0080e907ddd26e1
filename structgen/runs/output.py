"""An output that a kill at any moment cannot spoil.

A record's outcome reaches the journal, and the disk, before its row reaches the output. So the input and the journal
together always say what the output should hold. Resuming checks that against what is there, and adds the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, Protocol

from structgen.documents.encodings import Notify
from structgen.documents.inputs import Inputs
from structgen.documents.records import Record
from structgen.errors import Option, OutputError, reframed
from structgen.runs.journal import VERSION, CountedItems, Items, Journal, journal_path
from structgen.runs.outcomes import Finished, Outcome
from structgen.runs.version_1 import upgraded

AddRow = Callable[[Record, Outcome], object]


class RowWriter(Protocol):
    """One format of output."""

    @property
    def settings(self) -> dict[str, str]:
        """What must not change when a run resumes, under the names that a refusal uses."""

    def texts(self, path: Path) -> Iterator[str]:
        """The text of each row in `path`, as far as it can be read back."""

    def check(self, path: Path, journal: Journal, items: CountedItems) -> bool:
        """Whether `path` has a row for each of `items`. Raises `OutputError` if it holds any but the journal's."""

    def write(self, file: BinaryIO, rows: Iterable[Finished]) -> None:
        """The whole output."""

    def adding(self, path: Path, journal: Journal, items: Items) -> AbstractContextManager[AddRow]:
        """Takes the rows that join the journal. By the end of the block, `path` holds them all."""


def find_earlier(
    path: Path,
    settings: Mapping[str, str],
    inputs: Inputs,
    writer: RowWriter,
    *,
    scratch: Path,
    notify: Notify,
    overwrite: bool,
) -> Journal | None:
    """The journal of the run that this one continues, or `None` if it may start afresh. Changes nothing.

    `overwrite` spares an unfinished run of this very job, so that a command resumes whatever its flags.
    """
    is_empty = not path.exists() or path.stat().st_size == 0
    if is_empty and not overwrite:
        _refuse_foreign(journal_path(path))
    if not path.exists():
        return None
    way_on = ["\nChoose another name, or pass ", Option("overwrite", True), " to start again."]
    try:
        journal = Journal.of(path)
        journal.check_settings(settings)
        way_on += [" With ", Option("reuse", str(path)), " too, unchanged records need not be extracted again."]
        journal.check_settings(writer.settings)
        if journal.version < VERSION:
            journal = upgraded(journal, inputs, writer.texts(path), scratch)
        is_finished = writer.check(path, journal, inputs)
    except OutputError as error:
        if overwrite or is_empty:
            return None
        raise reframed(error, f"{path} exists and cannot be continued: ", after=way_on) from None
    if overwrite and is_finished:
        return None
    if journal.path != journal_path(path) and (kept := sum(not entry.is_final for entry in journal.entries())):
        notify(f"{kept:,} of the rows keep an earlier release's reading of their files. To renew them, reuse {path}.")
    return journal


def _refuse_foreign(path: Path) -> None:
    """Starting afresh replaces the journal, so a file of its name must be one."""
    if path.exists() and path.stat().st_size:
        try:
            Journal.load(path)
        except OutputError as error:
            raise reframed(error, after=["\nChoose another name, or pass ", Option("overwrite", True), "."]) from None
