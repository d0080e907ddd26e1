"""The outcomes of an earlier run, found by a record's content wherever that now stands in the input."""

from __future__ import annotations

import itertools
import pickle
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from structgen.constraints.grammar import Grammar
from structgen.documents.records import Record
from structgen.documents.texts import WholeFile, as_record
from structgen.errors import InvalidOutputError, OutputError, reframed
from structgen.extraction.boxes import boxes_of
from structgen.extraction.examples.corrections import corrections_path
from structgen.runs.entries import Entry, digest_of
from structgen.runs.journal import Journal
from structgen.runs.outcomes import Finished
from structgen.runs.typed_values import speller_of


class EarlierOutcomes:
    """A copy, so the journals that they came from may be replaced. Failures are left out, and get another try."""

    def __init__(self, grammar: Grammar) -> None:
        self._grammar, self._speller = grammar, speller_of(grammar)
        # Without a name, SQLite keeps a private database, which spills to disk and is deleted when it is closed.
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE entries (digest, fingerprint, entry, UNIQUE (digest, fingerprint))")
        self._database.execute("CREATE INDEX by_fingerprint ON entries (fingerprint)")

    def close(self) -> None:
        self._database.close()

    def add_run(self, output: Path, settings: Mapping[str, str]) -> None:
        try:
            journal = Journal.of(output)
            journal.check_settings(settings)
            entries = itertools.chain(journal.entries(), journal.spares())
            # Corrections are laid over the model's values again, so that they can still be undone.
            self.add(map(uncorrected, entries) if corrections_path(output).exists() else entries)
        except OutputError as error:
            raise reframed(error, f"{output} cannot be reused: ") from None

    def add(self, entries: Iterable[Entry]) -> None:
        kept = (entry for entry in entries if entry.outcome.error is None)
        rows = ((_key(it.digest), _key(it.fingerprint if it.is_final else None), pickle.dumps(it)) for it in kept)
        self._database.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?, ?)", rows)

    def __iter__(self) -> Iterator[Entry]:
        return (pickle.loads(entry) for (entry,) in self._database.execute("SELECT entry FROM entries"))

    def recall(self, item: Record | WholeFile) -> Finished | None:
        """A file whose bytes are known is not read. The value is validated anew, since the type may have changed."""
        if isinstance(item, WholeFile) and item.fingerprint and (entry := self._find("fingerprint", item.fingerprint)):
            record, boxes = entry.record_of(item), entry.outcome.boxes
            record = record and replace(record, document=entry.document)
        elif (record := as_record(item)).error is None and (entry := self._find("digest", digest_of(record))):
            boxes = boxes_of(entry.outcome.spans, record.document) if record.document else {}
        else:
            return None
        written = entry.outcome.written or entry.outcome.json or "null"
        try:
            value = self._speller.json(self._grammar.parse(written), written) if self._speller else written
        except InvalidOutputError:
            return None
        outcome = replace(entry.outcome, json=value, boxes=boxes, written=None if value == written else written)
        return (record, outcome) if record else None

    def _find(self, key: str, value: str) -> Entry | None:
        found = self._database.execute(f"SELECT entry FROM entries WHERE {key} = ? LIMIT 1", [_key(value)])
        return next((pickle.loads(entry) for (entry,) in found), None)


def uncorrected(entry: Entry) -> Entry:
    return replace(entry, outcome=entry.uncorrected or entry.outcome, correction="", uncorrected=None)


def _key(text: str | None) -> bytes:
    return (text or "").encode(errors="replace")
