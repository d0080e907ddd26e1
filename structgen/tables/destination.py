"""Where a run's rows and its report go, and the checks that keep it from destroying anything there."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from structgen.errors import OptionError, OutputError
from structgen.tables.inputs import Inputs
from structgen.tables.journal import Journal
from structgen.tables.layout import Layout
from structgen.tables.outcomes import Outcome
from structgen.tables.output import Finished, Output, find_earlier, finished, journal_path, resumable, streaming
from structgen.tables.records import Record
from structgen.tables.report import is_report_of, write_report
from structgen.tables.writers import OutputFormat, Writer

_SUFFIXES = {f".{format}": format for format in OutputFormat} | {".ndjson": OutputFormat.jsonl, "": OutputFormat.jsonl}
_DEVICES = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


class Destination:
    """Without a `path`, or with `-`, rows go to standard output."""

    def __init__(
        self, path: Path | None, format: OutputFormat | None, *, bom: bool, report: Path | None, overwrite: bool
    ) -> None:
        self.path = None if path == Path("-") else path
        self.report, self.overwrite, self._bom = report, overwrite, bom
        for file in filter(None, [self.path, report]):
            if file.is_dir():
                raise OutputError(f"{file} is a folder. Name a file to write.")
            if not file.parent.is_dir():
                raise OutputError(f"{file} cannot be written, since there is no folder {file.parent}.")
        if report and report.exists() and not report.is_file():
            raise OutputError(f"{report} is not a file that a report can replace.")
        if (format := format or _SUFFIXES.get(self.path.suffix.lower() if self.path else "")) is None:
            raise OptionError(f"{path} is not a .jsonl, .csv or .tsv file. Rename it, or pass --output-format.")
        self._format = format
        if bom and format == OutputFormat.jsonl:
            raise OptionError("--bom applies only to CSV and TSV.")
        if len({os.path.realpath(file) for file in self.files}) < len(self.files):
            raise OptionError(f"The report needs a file of its own, not {report}.")

    @property
    def can_resume(self) -> bool:
        """Not a pipe or a device, nor a file that is reached as one, as through /dev/stdout."""
        path = self.path
        return path is not None and (path.is_file() or not path.exists()) and path.parent not in _DEVICES

    @property
    def files(self) -> list[Path]:
        rows = [self.path, journal_path(self.path)] if self.path and self.can_resume else []
        return rows + ([self.report] if self.report else [])

    @contextmanager
    def claim(self, inputs: Inputs, layout: Layout, settings: Mapping[str, str], scratch: Path) -> Iterator[Run]:
        """Takes the output for this process, and finds what an earlier run left. Nothing is written yet."""
        writer = Writer(layout, self._format, self._bom)
        with ExitStack() as stack:
            earlier = None
            if self.path and self.can_resume:
                stack.enter_context(_locked(self.path))
                earlier = find_earlier(self.path, settings, inputs, writer, overwrite=self.overwrite)
                output = resumable(self.path, earlier, settings, inputs, writer)
            else:
                stream = stack.enter_context(self.path.open("ab")) if self.path else sys.stdout.buffer
                output = streaming(stream, writer, scratch)
            is_in_the_way = self.report and self.report.exists() and self.report.stat().st_size and not self.overwrite
            if self.report and is_in_the_way and not (earlier and is_report_of(self.report, earlier.heading.run)):
                raise OutputError(f"{self.report} exists, and is not this run's report. Remove it or name another.")
            yield Run(self, inputs, output, earlier)


@dataclass
class Run:
    """A claimed destination. Its files stay as they are until `writing` begins."""

    _destination: Destination
    _inputs: Inputs
    _output: AbstractContextManager[Output]
    _journal: Journal | None

    def finished(self) -> Iterator[Finished]:
        return finished(self._journal, self._inputs) if self._journal else iter(())

    @contextmanager
    def writing(self) -> Iterator[Callable[[Record, Outcome], Outcome]]:
        with self._output as output:
            self._journal = output.journal
            yield output.add

    def write_report(self) -> None:
        if self._journal and (path := self._destination.report):
            title = (self._destination.path or path).name
            write_report(path, self.finished(), title=title, run=self._journal.heading.run)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    real = path.resolve()
    lock = FileLock(real.with_name(f".{real.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise OutputError(f"Another run is writing {path}.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows keeps an open file, and removes this one on release.
            os.unlink(lock.lock_file)
        lock.release()
