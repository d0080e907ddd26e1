"""The outcomes of an earlier run, found by a record's content wherever that now stands in the input."""

from __future__ import annotations

import pickle
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from structgen.documents.records import Record
from structgen.errors import OutputError, reframed
from structgen.runs.journal import Journal, digest_of
from structgen.runs.outcomes import Outcome, Recall


@contextmanager
def recalling(output: Path, settings: Mapping[str, str]) -> Iterator[Recall]:
    """Failures are not recalled, so they get another try. `output` and its journal may be replaced meanwhile."""
    # Without a name, SQLite keeps a private database, which spills to disk and is deleted when it is closed.
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE outcomes (digest BLOB PRIMARY KEY, outcome BLOB)")
        try:
            journal = Journal.of(output)
            journal.check_settings(settings)
            rows = (
                (entry.digest.encode(errors="replace"), pickle.dumps(entry.outcome))
                for entry in journal.entries()
                if entry.outcome.error is None
            )
            database.executemany("INSERT OR IGNORE INTO outcomes VALUES (?, ?)", rows)
        except OutputError as error:
            raise reframed(error, f"{output} cannot be reused: ") from None

        def recall(record: Record) -> Outcome | None:
            found = database.execute("SELECT outcome FROM outcomes WHERE digest = ?", [digest_of(record).encode()])
            return next((pickle.loads(outcome) for (outcome,) in found), None)

        yield recall
