"""Brings a journal of version 1 up to date.

It knows a file only by the digest of its text, and PDFs, web pages and emails have been read otherwise since. A row
keeps the text that it was written with, which is taken back from the output.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePath

from structgen._internal.exact_json import leaves_of
from structgen.documents.formats import InputFormat
from structgen.documents.records import TEXT, Record
from structgen.documents.texts import WholeFile
from structgen.errors import json_pointer
from structgen.runs.entries import Entry, digest_of
from structgen.runs.journal import Items, Journal, Line
from structgen.runs.outcomes import Outcome

_READ_OTHERWISE = (InputFormat.pdf, InputFormat.html, InputFormat.email)


def upgraded(journal: Journal, items: Items, written: Iterable[str], scratch: Path) -> Journal:
    """A copy in `scratch`. `written` is the text in each row of the output, as far as that can be read back."""
    items, written = iter(items), iter(written)
    ended = journal.path.stat().st_mtime

    def lines() -> Iterator[Line]:
        for line in journal:
            if isinstance(line, Entry):
                item, cell = next(items, None), next(written, "")
                if isinstance(item, WholeFile) and item.fingerprint:
                    status = item.path.stat()  # A file that is moved into place keeps its time of change.
                    line = _entry(line, item, cell, is_untouched=max(status.st_mtime, status.st_ctime) <= ended)
            yield line

    return journal.saved(scratch / "upgraded", lines())


def _entry(entry: Entry, file: WholeFile, cell: str, *, is_untouched: bool) -> Entry:
    """`entry` with the file's fingerprint. One that seems to be another file's stays as it is, and will be refused."""
    kept = replace(entry, fingerprint=file.fingerprint, is_final=False)
    # A CSV cell may have been given an apostrophe.
    known = next((text for text in ("", cell, cell[1:]) if _digest_of(text) == entry.digest), None)
    has_its_name = PurePath(entry.source).name == PurePath(file.source).name
    if known == "" and has_its_name:  # It could not be read.
        return kept
    if digest_of(record := file.read()) == entry.digest:
        return replace(Entry.of(record, entry.outcome), source=entry.source)
    if not has_its_name or file.format not in _READ_OTHERWISE:
        return entry
    if known:
        return replace(kept, text=known) if is_untouched or _are_readings_of_one(known, record.text) else entry
    outcome = _moved(entry.outcome, record.text)
    is_alike = record.text and outcome.spans.keys() == entry.outcome.spans.keys()
    return replace(kept, text=record.text, outcome=outcome) if is_untouched or is_alike else entry


def _digest_of(text: str) -> str:
    return digest_of(Record("", {TEXT: text}, text))


def _are_readings_of_one(old: str, new: str) -> bool:
    """A better reader drops text, such as what is hidden, or finds more words. An edit mostly does both."""
    before, after = (Counter(filter(str.isalnum, text)) for text in (old, new))
    return Counter() < after <= before or (before < after and not "".join(after - before).isdigit())


def _moved(outcome: Outcome, text: str) -> Outcome:
    """With each span at its value's nearest place in another reading, if there is one."""
    spans = {}
    for path, value in leaves_of(json.loads(outcome.json or "null"), ()):
        if (span := outcome.spans.get(pointer := json_pointer(path))) and isinstance(value, str):
            places = re.finditer(r"\s*".join(map(re.escape, value.split())), text)
            if nearest := min(((abs(it.start() - span[0]), it.span()) for it in places), default=None):
                spans[pointer] = nearest[1]
    return replace(outcome, spans=spans)
