"""Brings corrections into the output in the background, and notices when `extract` has run meanwhile."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from pathlib import Path

from structgen.documents.encodings import Notify
from structgen.errors import OutputError, StructgenError
from structgen.extraction.examples.corrections import Corrections
from structgen.runs.correcting import write_corrections
from structgen.runs.corrector import Corrector
from structgen.runs.description import RunDescription
from structgen.runs.destination import writer_for
from structgen.runs.journal import Journal, journal_path
from structgen.runs.layout import Layout
from structgen.runs.locks import IN_USE, locked_briefly
from structgen.runs.output import RowWriter
from structgen.runs.writers import OutputFormat

_PAUSE_SECONDS = 0.5
_REST = 5  # After writing, the saver rests this many times as long, so that a large output leaves the page quick.


def writer_of(journal: Journal, layout: Layout) -> RowWriter:
    """That of the format which the journal names."""
    for format in OutputFormat:
        for setting, bom in (format.value, False), (f"{format} False", False), (f"{format} True", True):
            if journal.has_setting("output format", setting):
                return writer_for(format, layout, bom=bom, notify=lambda note: None)
    raise OutputError(f"{journal.path} names no output format.")


class OutputSaver:
    """`digest` is the output's as structgen wrote it, if that is known. `problem` is why it cannot be written."""

    def __init__(
        self, path: Path, description: RunDescription, corrector: Corrector, corrections: Corrections, notify: Notify
    ) -> None:
        self._path, self._description, self._corrector, self._corrections = path, description, corrector, corrections
        self._notify = notify
        self.digest: str | None = None
        self.problem: str | None = None
        self._saved = len(corrections.changes)
        self._journal_stamp: object = None
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def is_behind(self) -> bool:
        return self._saved != len(self._corrections.changes)

    def save(self, on_new_run: Callable[[Journal], None]) -> None:
        """`on_new_run` is called first if another process has changed the journal. Raises unless a run is the cause."""
        try:
            with locked_briefly(self._path):
                journal = Journal.of(self._path)
                if not (described := journal.description) or described.schema != self._description.schema:
                    raise OutputError("it has been made anew, with another schema. Start the review again.")
                if self._stamp() != self._journal_stamp:
                    on_new_run(journal)
                self._journal_stamp, count = self._stamp(), len(self._corrections.changes)
                writer = writer_of(journal, described.layout(journal.optional))
                self.digest = write_corrections(self._path, journal, writer, self._corrector, self._corrections)
                self._journal_stamp, self._saved, self.problem = self._stamp(), count, None
        except OutputError as error:
            if error.code != IN_USE:
                raise
            self.digest, self.problem = None, self._explained("structgen extract is writing it, and will add them.")

    def try_to_save(self, on_new_run: Callable[[Journal], None]) -> None:
        try:
            self.save(on_new_run)
        except (StructgenError, OSError) as error:
            advice = ". If a spreadsheet has it open, close it." if isinstance(error, PermissionError) else "."
            self.problem = self._explained(f"{error.strerror}{advice}" if isinstance(error, OSError) else str(error))

    def start(self, on_new_run: Callable[[Journal], None]) -> None:
        self._thread = threading.Thread(target=self._keep_saving, args=[on_new_run], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread:
            self._thread.join()

    def _keep_saving(self, on_new_run: Callable[[Journal], None]) -> None:
        rest = 0.0
        while not self._stopped.wait(_PAUSE_SECONDS + rest):
            began, before = time.monotonic(), self.problem
            if self.is_behind or self.problem or self._stamp() != self._journal_stamp:
                self.try_to_save(on_new_run)
            if self.problem and self.problem != before:
                self._notify(self.problem)
            rest = _REST * (time.monotonic() - began)

    def _explained(self, cause: str) -> str:
        return f"Corrections are safe in {self._corrections.path}, but cannot reach {self._path} now: {cause}"

    def _stamp(self) -> object:
        try:
            status = journal_path(self._path).stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
