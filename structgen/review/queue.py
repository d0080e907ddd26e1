"""The records of a journal in the order of their doubt, of which memory holds only the names and the figures."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from structgen.extraction.examples.corrections import document_key
from structgen.runs.entries import Entry


@dataclass(frozen=True)
class Standing:
    """`least` is the lowest confidence in a record, and 0 if it has an error."""

    least: float
    has_error: bool
    is_whole: bool


@dataclass
class QueuedRecord:
    """It stands for all the `copies` that have its text."""

    key: str
    source: str
    standing: Standing
    offset: int
    copies: int = 1
    position: int = 0


class RecordQueue:
    """The order stays as it is while records are corrected. Those that are `textless` offer nothing to check."""

    def __init__(self, entries: Iterable[Entry], standing_of: Callable[[str, Entry], Standing]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  # It lasts until `close`.
        self.by_key: dict[str, QueuedRecord] = {}
        self.textless = 0
        for entry in entries:
            if not (text := entry.record.text).strip():
                self.textless += 1
            elif known := self.by_key.get(key := document_key(text)):
                known.copies += 1
            else:
                self.by_key[key] = QueuedRecord(key, entry.source, standing_of(key, entry), self._file.tell())
                pickle.dump(entry, self._file)
        self.records = sorted(
            self.by_key.values(), key=lambda it: (it.standing.is_whole, not it.standing.has_error, it.standing.least)
        )
        for position, record in enumerate(self.records):
            record.position = position

    def close(self) -> None:
        self._file.close()

    def entry(self, record: QueuedRecord) -> Entry:
        self._file.seek(record.offset)
        entry: Entry = pickle.load(self._file)
        return entry

    def after(self, position: int, is_wanted: Callable[[QueuedRecord], bool]) -> QueuedRecord | None:
        """The next that is wanted, going round at the end."""
        return next(filter(is_wanted, self.records[position + 1 :] + self.records[: position + 1]), None)
