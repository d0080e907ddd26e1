"""One review: what the page may ask of it, as plain data. Any number of threads may call it."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from structgen._internal import exact_json
from structgen.errors import InputError
from structgen.extraction.examples.corrections import CheckedDocument, Correction, Corrections
from structgen.extraction.examples.expected import expected_of
from structgen.review.edits import Edit, Editor
from structgen.review.form import blank
from structgen.review.pictures import PagePictures, words_on
from structgen.review.queue import QueuedRecord, RecordQueue, Standing
from structgen.review.saving import OutputSaver
from structgen.review.views import shown_rows, stamp_of
from structgen.runs.corrector import AS_CORRECTED, Corrector
from structgen.runs.entries import Entry
from structgen.runs.journal import Journal
from structgen.runs.outcomes import Outcome
from structgen.runs.pointers import is_within

OUTDATED = "outdated_page"
_LISTED = 40


class ReviewSession:
    """A record is named by the key of its text, which outlasts a new run. Doubt is a confidence below `threshold`."""

    def __init__(
        self,
        output: Path,
        corrector: Corrector,
        corrections: Corrections,
        saver: OutputSaver,
        pictures: PagePictures,
        *,
        locale: str | None,
        threshold: float,
    ) -> None:
        self._output, self._corrector, self._corrections, self._saver = output, corrector, corrections, saver
        self._pictures, self._locale, self._threshold = pictures, locale, threshold
        self._expected = expected_of(corrector.grammar)
        self._mutex = threading.RLock()
        self._queue = RecordQueue((), self._standing)
        self._changes, self._known = corrections.changes, 0
        self._loads = 0

    def load(self, journal: Journal) -> None:
        """Takes the records from the journal, at first and whenever another process has changed it."""
        changes, known = self._corrections.changes, len(self._corrections.changes)
        queue = RecordQueue(journal.entries(), self._standing)
        with self._mutex:
            self._queue.close()
            self._queue, self._changes, self._known, self._loads = queue, changes, known, self._loads + 1

    def __len__(self) -> int:
        return len(self._queue.records)

    def close(self) -> None:
        self._saver.stop()
        self._queue.close()

    def finish(self) -> str | None:
        """Writes the output for the last time, and gives the reason if it cannot."""
        self._saver.stop()
        with self._current():
            if self._saver.is_behind:
                self._saver.try_to_save(lambda journal: None)
            return self._saver.problem if self._saver.is_behind else None

    def summary(self) -> str:
        with self._current():
            if not (count := sum(bool(self._corrections.latest.get(key)) for key in self._queue.by_key)):
                return "Nothing has been checked."
            counted = f"{count:,} of {len(self):,} records have checked values."
            return f"{counted} Run the same extract command again, and it learns from them."

    def status(self, around: str | None) -> dict[str, Any]:
        """The figures, and the records near the one whose key is `around`."""
        with self._current():
            records, middle = self._queue.records, self._queue.by_key.get(around or "")
            start = max(0, min((middle.position if middle else 0) - _LISTED // 2, len(records) - _LISTED))
            return {
                "name": self._output.name,
                "threshold": self._threshold,
                "total": len(records),
                "whole": sum(it.standing.is_whole for it in records),
                "doubtful": sum(map(self._is_doubtful, records)),
                "textless": self._queue.textless,
                "canUndo": self._corrections.can_undo,
                "isWritten": not self._saver.is_behind,
                "problem": self._saver.problem,
                "version": f"{self._loads} {self._known}",
                "records": [self._listed(it) for it in records[start : start + _LISTED]],
            }

    def record(self, key: str) -> dict[str, Any]:
        with self._current():
            queued = self._queued(key)
            outcome, record = self._state(key, self._queue.entry(queued))
            return self._listed(queued) | {
                "error": outcome.error,
                "stamp": stamp_of(exact_json.loads(record.json), ""),
                "rows": shown_rows(record, self._expected),
            }

    def following(self, key: str | None, step: str, source: str = "") -> dict[str, Any] | None:
        """The record `after` or `before` this one, the next one that is `doubtful`, or the next from a `source`."""
        with self._current():
            queue, here = self._queue, self._queue.by_key.get(key or "")
            position = here.position if here else -1
            if step == "doubtful":
                found = queue.after(position, self._is_doubtful)
                found = found or queue.after(position, lambda it: not it.standing.is_whole)
            elif step == "source":
                found = queue.after(position, lambda it: source.casefold() in it.source.casefold())
            else:
                position += -1 if step == "before" else 1
                found = queue.records[position] if position in range(len(self)) else None
            return self.record(found.key) if found else None

    def document(self, key: str) -> dict[str, Any]:
        entry = self._entry(key)
        pages = document.pages if (document := self._pictures.document(entry)) else ()
        return {
            "text": entry.record.text,
            "pages": [{"start": it.start, "end": it.end, "width": it.width, "height": it.height} for it in pages],
            "isFileMissing": bool(entry.pages and not pages and not any(page[6] for page in entry.pages)),
        }

    def words(self, key: str, page: int) -> list[list[float]]:
        entry = self._entry(key)
        if not (document := entry.document or self._pictures.document(entry)) or not 0 < page <= len(document.pages):
            raise InputError(f"{entry.source} has no page {page}.")
        return words_on(document, page)

    def picture(self, key: str, page: int) -> bytes:
        return self._pictures.picture(self._entry(key), max(page, 1))

    def edit(self, key: str, stamp: str, edit: Edit) -> dict[str, Any]:
        """The record afterwards, by when its correction is on the disk. `stamp` is that of what the page showed."""
        with self._mutex, self._corrections.locked(), self._current():
            entry = self._queue.entry(self._queued(key))
            text, record = entry.record.text, self._state(key, entry)[1]
            if stamp != stamp_of(exact_json.loads(record.json), edit.pointer):
                raise InputError("This value has changed elsewhere meanwhile. Look at it again.", code=OUTDATED)
            edited = Editor(record, text, self._corrector, self._locale).edited(edit)
            if edit.action == "accept_record":
                error = self._corrector.outcome(entry.uncorrected or entry.outcome, edited).error
                if error:
                    raise InputError(f"The record cannot be accepted, since {error.removeprefix(AS_CORRECTED)}")
            if (edited.json, set(edited.checked), edited.spans) != (record.json, set(record.checked), record.spans):
                if not self._corrections.path.exists():
                    self._corrections.note_output(self._saver.digest)
                self._corrections.add(CheckedDocument(text, entry.source, entry.fingerprint), edited)
            return self.record(key) | {"pointer": edited.pointer}

    def undo(self) -> dict[str, Any] | None:
        """The record whose correction was taken back. `None` if the output no longer has it."""
        with self._current():
            if not (undone := self._corrections.undo()):
                raise InputError("There is nothing to undo.")
            key, pointer = undone
            return self.record(key) | {"pointer": pointer} if key in self._queue.by_key else None

    @contextmanager
    def _current(self) -> Iterator[None]:
        """Takes in the corrections that have been made since, here or in another process."""
        with self._mutex:
            self._corrections.refresh()
            count = len(changes := self._corrections.changes)
            keys = changes[self._known : count] if changes is self._changes else [*self._changes, *changes]
            self._changes, self._known = changes, count
            for queued in filter(None, map(self._queue.by_key.get, set(keys))):
                queued.standing = self._standing(queued.key, self._queue.entry(queued))
            yield

    def _queued(self, key: str) -> QueuedRecord:
        if (queued := self._queue.by_key.get(key)) is None:
            raise InputError(f"{self._output.name} no longer has this record.", code=OUTDATED)
        return queued

    def _entry(self, key: str) -> Entry:
        with self._mutex:
            return self._queue.entry(self._queued(key))

    def _state(self, key: str, entry: Entry) -> tuple[Outcome, Correction]:
        """The record as it stands: its outcome, and the same as the start of the next correction."""
        found, correction = entry.uncorrected or entry.outcome, self._corrections.latest.get(key) or Correction()
        outcome = self._corrector.outcome(found, correction) if correction else found
        places = self._corrector.places(found, correction)
        is_alike = correction.schema == self._corrector.schema_digest
        checked, shaped = (
            tuple(it for it in pointers if is_alike or any(is_within(it, place) for place in places))
            for pointers in (correction.checked, correction.shaped)
        )
        empty = exact_json.dumps(blank(self._expected) if self._expected.fields else None)
        return outcome, replace(
            correction,
            json=outcome.written or outcome.json or empty,
            checked=checked,
            shaped=shaped,
            spans=outcome.spans,
            confidences=outcome.confidences,
            alternatives=outcome.alternatives,
            schema=self._corrector.schema_digest,
        )

    def _standing(self, key: str, entry: Entry) -> Standing:
        correction = self._corrections.latest.get(key)
        is_written = (correction.digest if correction else "") == entry.correction
        outcome = entry.outcome if is_written else self._state(key, entry)[0]
        has_error = outcome.error is not None
        least = 0.0 if has_error else 1.0 if outcome.confidence is None else outcome.confidence
        return Standing(least, has_error, self._corrector.is_whole(correction) and not has_error)

    def _is_doubtful(self, record: QueuedRecord) -> bool:
        return record.standing.has_error or record.standing.least < self._threshold

    def _listed(self, record: QueuedRecord) -> dict[str, Any]:
        standing = record.standing
        return {
            "key": record.key,
            "position": record.position,
            "source": record.source,
            "copies": record.copies,
            "least": standing.least,
            "hasError": standing.has_error,
            "isWhole": standing.is_whole,
        }
