"""Where a run's rows and its report go, and the checks that keep it from destroying anything there."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from structgen._internal.files import identity
from structgen.documents.encodings import Notify
from structgen.documents.inputs import Inputs
from structgen.documents.records import Record
from structgen.errors import Option, OptionError, OutputError, Place
from structgen.extraction.examples.corrections import corrections_path
from structgen.runs.correcting import RunCorrections
from structgen.runs.description import RunDescription
from structgen.runs.entries import Entry
from structgen.runs.journal import Journal, journal_path
from structgen.runs.layout import Layout
from structgen.runs.locks import locked
from structgen.runs.outcomes import Finished, Outcome
from structgen.runs.output import AddRow, RowWriter, find_earlier
from structgen.runs.report import is_report_of, write_report
from structgen.runs.workbook import WorkbookWriter
from structgen.runs.writers import OutputFormat, TextWriter

_SUFFIXES = {f".{format}": format for format in OutputFormat} | {".ndjson": OutputFormat.jsonl, "": OutputFormat.jsonl}
_DEVICES = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))

_Opened = tuple[Journal, AddRow]


def files_of(output: Path) -> list[Path]:
    return [output, journal_path(output), corrections_path(output)]


def writer_for(format: OutputFormat, layout: Layout, *, bom: bool, notify: Notify) -> RowWriter:
    if format == OutputFormat.parquet:
        from structgen.runs.parquet import ParquetWriter  # It needs an extra.

        return ParquetWriter(layout, notify)
    if format == OutputFormat.xlsx:
        return WorkbookWriter(layout, notify)
    return TextWriter(layout, format, bom)


class Destination:
    """Without a `path`, or with `-`, rows go to standard output."""

    def __init__(
        self, path: Path | None, format: OutputFormat | None, *, bom: bool, report: Path | None, overwrite: bool
    ) -> None:
        self.path = None if path == Path("-") else path
        self.report, self._overwrite, self._bom = report, overwrite, bom
        for file in filter(None, [self.path, report]):
            if file.is_dir():
                raise OutputError(f"{file} is a folder. Name a file to write.")
            if not file.parent.is_dir():
                raise OutputError(f"{file} cannot be written, since there is no folder {file.parent}.")
        if report and report.exists() and not report.is_file():
            raise OutputError(f"{report} is not a file that a report can replace.")
        if (format := format or _SUFFIXES.get(self.path.suffix.lower() if self.path else "")) is None:
            raise OptionError(
                Place(path),
                " is not a .xlsx, .csv, .tsv, .jsonl or .parquet file. Rename it, or pass ",
                Option("output_format"),
                ".",
            )
        self._format = format
        if bom and format not in (OutputFormat.csv, OutputFormat.tsv):
            raise OptionError(Option("bom"), " applies only to CSV and TSV.")
        if format in (OutputFormat.xlsx, OutputFormat.parquet) and not self.can_resume:
            kind = "A workbook" if format == OutputFormat.xlsx else "Parquet"
            raise OptionError(f"{kind} needs a file. Name one with ", Option("output"), ".")
        if len(set(map(identity, self.files))) < len(self.files):
            raise OptionError(f"The report needs a file of its own, not {report}.")

    @property
    def can_resume(self) -> bool:
        """Not a pipe or a device, nor a file that is reached as one, as through /dev/stdout."""
        path = self.path
        return path is not None and (path.is_file() or not path.exists()) and path.parent not in _DEVICES

    @property
    def files(self) -> list[Path]:
        rows = files_of(self.path) if self.path and self.can_resume else []
        return rows + ([self.report] if self.report else [])

    @contextmanager
    def claim(
        self,
        inputs: Inputs,
        layout: Layout,
        settings: Mapping[str, str],
        *,
        scratch: Path,
        notify: Notify,
        spares: Iterable[Entry] = (),
        description: RunDescription | None = None,
        corrections: RunCorrections | None = None,
    ) -> Iterator[Run]:
        """Takes the output for this process, and finds what an earlier run left. Nothing is written yet.

        If the run starts afresh, its journal keeps the `spares` until it is finished. It does so too in place of an
        earlier run that has not learned from the corrections that `description` names.
        """
        with ExitStack() as stack:
            earlier = outdated = None
            if self.path and self.can_resume:
                stack.enter_context(locked(self.path))
                writer = writer_for(self._format, layout, bom=self._bom, notify=notify)
                earlier = find_earlier(
                    self.path, settings, inputs, writer, scratch=scratch, notify=notify, overwrite=self._overwrite
                )
                settings = {**settings, **writer.settings}
                if earlier and description and description.reviewed not in ("", earlier.reviewed):
                    earlier, outdated = None, earlier
                name = outdated.run if outdated else None  # Its report stays the run's own.
                create = partial(
                    Journal.create, journal_path(self.path), settings, layout.optional, spares, description, name
                )
                output = _resumable(self.path, earlier, create, inputs, writer, description, corrections)
            else:
                stream = stack.enter_context(self.path.open("ab")) if self.path else sys.stdout.buffer
                output = _streaming(stream, TextWriter(layout, self._format, self._bom), scratch)
            is_in_the_way = self.report and self.report.exists() and self.report.stat().st_size and not self._overwrite
            own = earlier or outdated
            if self.report and is_in_the_way and not (own and is_report_of(self.report, own.run)):
                raise OutputError(f"{self.report} exists, and is not this run's report. Remove it or name another.")
            yield Run(self, inputs, layout, output, earlier, corrections, outdated)


@dataclass
class Run:
    """A claimed destination. Its files stay as they are until `finish` has the first of the `remaining` rows.

    `outdated` is the journal of the run that it repeats, in order to learn from new corrections.
    """

    _destination: Destination
    _inputs: Inputs
    _layout: Layout
    _output: AbstractContextManager[_Opened]
    _journal: Journal | None
    _corrections: RunCorrections | None
    outdated: Journal | None
    remaining: Iterable[Finished] = ()

    def __len__(self) -> int:
        return len(self._inputs)

    @property
    def is_continued(self) -> bool:
        """Whether an earlier run's rows are kept or repeated, when asked before `finish`."""
        return bool(self._journal or self.outdated)

    def spares(self) -> Iterator[Entry]:
        return self._journal.spares() if self._journal else iter(())

    def finished(self) -> Iterator[Finished]:
        return self._journal.finished(self._inputs) if self._journal else iter(())

    def finish(self, on_row: Callable[[Record, Outcome], object]) -> None:
        """Writes the remaining rows, and then the report. `on_row` sees each outcome as it was written."""
        rows = iter(self.remaining)
        first = list(itertools.islice(rows, 1))  # A bad option or model may show only in a Ray actor.
        with self._output as (journal, add_row):
            self._journal = journal
            for record, outcome in itertools.chain(first, rows):
                entry = Entry.of(record, self._layout.checked(outcome))
                entry = self._corrections.entry(entry) if self._corrections else entry
                journal.append(entry, durably=self._destination.can_resume)
                add_row(record, entry.outcome)
                on_row(record, entry.outcome)
        journal.drop_spares()
        self._inputs.end_notes()
        if path := self._destination.report:
            write_report(path, self.finished(), title=(self._destination.path or path).name, run=journal.run)


@contextmanager
def _resumable(
    path: Path,
    journal: Journal | None,
    create: Callable[[], Journal],
    inputs: Inputs,
    writer: RowWriter,
    description: RunDescription | None,
    corrections: RunCorrections | None,
) -> Iterator[_Opened]:
    try:
        with corrections.writing(path) if corrections else nullcontext():
            if not journal and path.exists():
                path.write_bytes(b"")  # First, since an empty output suits any journal.
            journal = journal or create()
            if description and not journal.description:
                journal = journal.described(journal_path(path), description, inputs)
            elif journal.path != journal_path(path):  # It is an upgraded copy.
                journal = journal.saved(journal_path(path), journal)
            journal.drop_torn_line()
            with writer.adding(path, journal, inputs) as add_row:
                yield journal, add_row
        if corrections:
            corrections.catch_up(path, journal, writer)
    except PermissionError as error:  # It is what Windows says of a file that Excel has open.
        raise OutputError(
            f"{path} cannot be written: {error.strerror}. If a spreadsheet has it open, close it and run the same "
            "command again."
        ) from None


@contextmanager
def _streaming(stream: BinaryIO, writer: TextWriter, scratch: Path) -> Iterator[_Opened]:
    """An output that cannot be read back, and so cannot resume. Its journal serves the report."""
    stream.write(writer.start())
    yield Journal.create(scratch / "journal", {}), writer.adder(stream)
