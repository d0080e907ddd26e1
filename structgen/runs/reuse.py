"""The outcomes of an earlier run, found by a record's content wherever that now stands in the input."""

from __future__ import annotations

import itertools
import pickle
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from structgen.constraints.grammar import Grammar
from structgen.documents.document import Document
from structgen.documents.records import Record
from structgen.documents.texts import WholeFile, as_record
from structgen.errors import InvalidOutputError, OutputError, reframed
from structgen.runs.journal import Entry, Journal, digest_of
from structgen.runs.outcomes import Finished, Outcome
from structgen.runs.typed_values import speller_of


class EarlierOutcomes:
    """A copy, so the journals that they came from may be replaced. Failures are left out, and get another try."""

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        # Without a name, SQLite keeps a private database, which spills to disk and is deleted when it is closed.
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE entries (digest BLOB, fingerprint BLOB, entry BLOB)")
        for key in ("digest", "fingerprint"):
            self._database.execute(f"CREATE INDEX by_{key} ON entries ({key})")

    def close(self) -> None:
        self._database.close()

    def add_run(self, output: Path, settings: Mapping[str, str]) -> None:
        try:
            journal = Journal.of(output)
            journal.check_settings(settings)
            self.add(itertools.chain(journal.entries(), journal.spares()))
        except OutputError as error:
            raise reframed(error, f"{output} cannot be reused: ") from None

    def add(self, entries: Iterable[Entry]) -> None:
        kept = (entry for entry in entries if entry.outcome.error is None)
        rows = ((_key(entry.digest), _key(entry.fingerprint), pickle.dumps(entry)) for entry in kept)
        self._database.executemany("INSERT INTO entries VALUES (?, ?, ?)", rows)

    def __iter__(self) -> Iterator[Entry]:
        return (pickle.loads(entry) for (entry,) in self._database.execute("SELECT entry FROM entries"))

    def recall(self, item: Record | WholeFile) -> Finished | None:
        """A file whose bytes are known is not read."""
        if isinstance(item, WholeFile) and (entry := self._find("fingerprint", item.fingerprint)):
            record, outcome = entry.record_of(item), entry.outcome
        elif (record := as_record(item)).error is None and (entry := self._find("digest", digest_of(record))):
            locate = (record.document or Document("")).locate  # The same text may stand elsewhere on the pages.
            boxes = {pointer: found for pointer, span in entry.outcome.spans.items() if (found := locate(*span))}
            outcome = replace(entry.outcome, boxes=boxes)
        else:
            return None
        return (record, validated) if record and (validated := self._validated(outcome)) else None

    def _find(self, key: str, value: str | None) -> Entry | None:
        found = self._database.execute(f"SELECT entry FROM entries WHERE {key} = ? LIMIT 1", [_key(value)])
        return next((pickle.loads(entry) for (entry,) in found), None)

    def _validated(self, outcome: Outcome) -> Outcome | None:
        if outcome.is_validated or outcome.json is None or not (speller := speller_of(self._grammar)):
            return outcome
        try:
            value = self._grammar.parse(outcome.json)
        except InvalidOutputError:
            return None
        return replace(outcome, json=speller.json(value, outcome.json), is_validated=True)


def _key(text: str | None) -> bytes | None:
    return text.encode(errors="replace") if text else None
