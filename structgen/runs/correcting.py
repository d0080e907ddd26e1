"""Brings corrections into an output that has been written. The caller holds the output's lock.

The journal is replaced first, and names the checksum of the output as it was. So after a kill between the two, the
output is still known for the run's own, and is written by whoever comes next.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from structgen._internal.files import identity, replacing
from structgen.constraints.grammar import Grammar
from structgen.documents.records import TEXT, Record
from structgen.documents.texts import WholeFile, as_record
from structgen.errors import OutputError
from structgen.extraction.examples.corrections import Correction, Corrections, document_key, file_digest
from structgen.extraction.examples.example import Example
from structgen.runs.corrector import Corrector
from structgen.runs.entries import Entry
from structgen.runs.journal import Checksum, Journal, Spare, StoredRecords
from structgen.runs.output import RowWriter


def write_corrections(
    path: Path, journal: Journal, writer: RowWriter, corrector: Corrector, corrections: Corrections
) -> str:
    """The output's digest afterwards. Raises `OutputError` if it has been edited by hand, and leaves it alone."""
    corrections.refresh()
    latest, before = dict(corrections.latest), Checksum.of(path)
    is_due = is_known = is_current = False
    for line in journal:
        is_due = is_due or (isinstance(line, Entry) and corrector.is_due(line, latest))
        is_known, is_current = is_known or line == before, line == before
    if not is_known:
        writer.check(path, journal, StoredRecords(journal))
    if not is_due and is_current == is_known:
        return before.workbook
    entries = (corrector.entry(entry, latest) for entry in journal.entries())
    journal = journal.saved(journal.path, itertools.chain(map(Spare, journal.spares()), [before], entries))
    corrections.note_output(before.workbook)
    with replacing(path) as file:
        writer.write(file, ((entry.record, entry.outcome) for entry in journal.entries()))
        file.flush()
        journal.append(after := Checksum.of(Path(file.name)), durably=True)
        corrections.note_output(after.workbook)
        if Checksum.of(path) != before:
            raise OutputError("it has been edited, or saved by a spreadsheet.")
    return after.workbook


@dataclass(frozen=True)
class RunCorrections:
    """The corrections that a run keeps to: its output's `own`, and those `carried` from the output that it reuses."""

    corrector: Corrector
    own: Corrections | None
    carried: Corrections | None

    @classmethod
    def of(cls, grammar: Grammar, output: Path | None, reuse: Path | None) -> RunCorrections:
        is_another = reuse and not (output and identity(reuse) == identity(output))
        carried = Corrections(reuse) if reuse and is_another else None
        return cls(Corrector(grammar), Corrections(output) if output else None, carried)

    @cached_property
    def latest(self) -> dict[str, Correction]:
        """As they were when the run began."""
        if self.own and self.carried:
            return self.own.latest | self.own.lacking(self.carried)
        return dict(either.latest) if (either := self.own or self.carried) else {}

    def examples(self) -> list[Example]:
        """Those that were made under another schema keep the labels that fit this one."""
        found = self.own.examples(self.carried) if self.own else self.carried.examples() if self.carried else []
        fitted = (self.corrector.fitted(it, self.latest[document_key(it.text)]) for it in found)
        return [example for example in fitted if example]

    def record(self, item: Record | WholeFile) -> Record:
        """A file keeps the text that it was checked in, though a later release or OCR may read it otherwise."""
        record = as_record(item)
        text = self._texts_of_files.get(record.fingerprint or "", record.text)
        if text == record.text or self.latest.get(document_key(record.text)):
            return record
        return Record(record.source, {TEXT: text}, text, fingerprint=record.fingerprint)

    @cached_property
    def _texts_of_files(self) -> dict[str, str]:
        return {key: text for it in (self.carried, self.own) if it for key, text in it.texts_of_files().items()}

    def is_whole(self, entry: Entry) -> bool:
        return self.corrector.is_whole(self.latest.get(document_key(entry.record.text)))

    def entry(self, entry: Entry) -> Entry:
        return self.corrector.entry(entry, self.latest)

    @contextmanager
    def writing(self, path: Path) -> Iterator[None]:
        """Tells the corrections, if there are any, that what the block makes of `path` is no edit by hand."""
        assert self.own
        if self.carried and self.carried.latest:
            self.own.adopt(self.carried)
        if self.own.path.exists():
            self.own.note_output(None)
        try:
            yield
        finally:
            if self.own.path.exists() and path.exists():
                self.own.note_output(file_digest(path))

    def catch_up(self, path: Path, journal: Journal, writer: RowWriter) -> None:
        """Writes those that a killed review left, and those that an open one has made during the run."""
        if self.own and self.own.path.exists():
            write_corrections(path, journal, writer, self.corrector, self.own)
