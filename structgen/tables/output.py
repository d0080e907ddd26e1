"""An output that a kill at any moment cannot spoil.

A record's outcome reaches the journal, and the disk, before its row reaches the output. The output is therefore always
the start of what the input and the journal spell out together. Resuming spells that out again, checks it against what
is there, and adds the rest.
"""

from __future__ import annotations

import dataclasses
import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from structgen.errors import OutputError
from structgen.tables import exact_json
from structgen.tables.inputs import Inputs
from structgen.tables.journal import Entry, Journal, digest
from structgen.tables.outcomes import Outcome
from structgen.tables.records import Record
from structgen.tables.writers import Writer

Finished = tuple[Record, Outcome]


@dataclass(frozen=True)
class Output:
    journal: Journal
    stream: BinaryIO
    writer: Writer
    is_durable: bool = True

    def add(self, record: Record, outcome: Outcome) -> Outcome:
        """Returns the outcome as it was written."""
        outcome = self.writer.layout.checked(outcome)
        self.journal.append(Entry(_digest(record), record.source, outcome), durably=self.is_durable)
        self.stream.write(self.writer.row(record, outcome))
        self.stream.flush()
        return outcome


def journal_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.resume")


def finished(journal: Journal, inputs: Inputs) -> Iterator[Finished]:
    """The records that `journal` has outcomes for, which must be the first of `inputs`."""
    records = iter(inputs)
    for number, entry in enumerate(journal, 1):
        if (record := next(records, None)) is None:
            raise OutputError(f"it comes from another input, with more than these {len(inputs):,} records.")
        if entry.digest != _digest(record):
            raise OutputError(f"it comes from another input: record {number:,}, at {record.source}, is not the same.")
        # The same file may be reached by another path this time.
        yield dataclasses.replace(record, source=entry.source), entry.outcome


@contextmanager
def streaming(stream: BinaryIO, writer: Writer, scratch: Path) -> Iterator[Output]:
    """An output that cannot be read back, and so cannot resume. Its journal serves the report."""
    stream.write(writer.start())
    yield Output(Journal.create(scratch / "journal", {}), stream, writer, is_durable=False)


def find_earlier(
    path: Path, settings: Mapping[str, str], inputs: Inputs, writer: Writer, *, overwrite: bool
) -> Journal | None:
    """The journal of the run that this one continues, or `None` if it may start afresh. Changes nothing.

    `overwrite` spares an unfinished run of this very job, so that a command resumes whatever its flags.
    """
    is_empty = not path.exists() or path.stat().st_size == 0
    if is_empty and not overwrite:
        _refuse_foreign(journal_path(path))
    if not path.exists():
        return None
    try:
        if not journal_path(path).exists():
            raise OutputError(f"there is no {journal_path(path).name} to say what made it.")
        journal = Journal.load(journal_path(path))
        expected = _settings(settings, writer)
        if changed := [name for name in expected if journal.heading.settings.get(name) != expected[name]]:
            raise OutputError(f"it was made with another {changed[0]}.")
        count = 0
        with path.open("rb") as file:
            for count, piece in enumerate(_pieces(journal, inputs, writer)):
                if not piece.startswith(file.read(len(piece))):
                    raise OutputError(f"it has been edited, at {f'record {count:,}' if count else 'its start'}.")
            if file.read(1):
                raise OutputError(f"it has been edited, after record {count:,}.")
    except OutputError as error:
        if overwrite or is_empty:
            return None
        raise OutputError(
            f"{path} exists and cannot be continued: {error}\nChoose another name, or pass --overwrite to start again."
        ) from None
    return None if overwrite and count == len(inputs) else journal


@contextmanager
def resumable(
    path: Path, earlier: Journal | None, settings: Mapping[str, str], inputs: Inputs, writer: Writer
) -> Iterator[Output]:
    if earlier is None:
        if path.exists():
            path.write_bytes(b"")  # First, since an empty output suits any journal.
        journal = Journal.create(journal_path(path), _settings(settings, writer))
    else:
        (journal := earlier).drop_torn_line()
    with path.open("ab") as file:
        written = file.seek(0, io.SEEK_END)
        for piece in _pieces(journal, inputs, writer):
            file.write(piece[written:])
            written = max(0, written - len(piece))
        file.flush()
        yield Output(journal, file, writer)


def _refuse_foreign(path: Path) -> None:
    """Starting afresh replaces the journal, so a file of its name must be one."""
    if path.exists() and path.stat().st_size:
        try:
            Journal.load(path)
        except OutputError as error:
            raise OutputError(f"{error}\nChoose another name for the output, or pass --overwrite.") from None


def _pieces(journal: Journal, inputs: Inputs, writer: Writer) -> Iterable[bytes]:
    yield writer.start()
    for record, outcome in finished(journal, inputs):
        yield writer.row(record, outcome)


def _settings(settings: Mapping[str, str], writer: Writer) -> dict[str, str]:
    shape = {
        "output format": f"{writer.format} {writer.bom}",
        "input, with other columns": writer.start().decode() + exact_json.dumps(writer.layout.renamed),
    }
    return {name: digest(text) for name, text in {**settings, **shape}.items()}


def _digest(record: Record) -> str:
    return digest(exact_json.dumps([record.text, record.cells]))
