"""One finished record, as a journal keeps it."""

from __future__ import annotations

import base64
import dataclasses
import hashlib
import zlib
from dataclasses import dataclass
from typing import TypeAlias

from structgen._internal import exact_json
from structgen.documents.document import Document, Page
from structgen.documents.records import TEXT, Record
from structgen.documents.texts import WholeFile, as_record
from structgen.runs.outcomes import Outcome

# The fields of a `Page`, with its packed words compressed and in base 64.
_StoredPage: TypeAlias = tuple[int, int, int, float, float, bool, str | None, str]


@dataclass(frozen=True)
class Entry:
    """`digest` stands for the record's content.

    A whole file also has its `fingerprint`, its `text` and its `pages`. So it need not be read again, and its row does
    not depend on whether a later release would read it alike. Unless that text `is_final`, a run that reuses the entry
    reads the file again, and may find more in it. Any other record has its `cells` as JSON, and either its `text` or
    the `column` that holds it. Earlier releases kept neither pages nor cells.

    `outcome` is what the row shows. If that has a correction, whose digest is `correction`, the model's own is
    `uncorrected`.
    """

    digest: str
    source: str
    outcome: Outcome
    fingerprint: str | None = None
    text: str = ""
    is_final: bool = True
    pages: tuple[_StoredPage, ...] = ()
    cells: str | None = None
    column: str | None = None
    correction: str = ""
    uncorrected: Outcome | None = None

    @classmethod
    def of(cls, record: Record, outcome: Outcome) -> Entry:
        document = record.document or Document("")
        entry = cls(digest_of(record), record.source, outcome, record.fingerprint, is_final=not document.notes)
        if record.fingerprint:
            return dataclasses.replace(entry, text=record.text, pages=tuple(map(_stored, document.pages)))
        return entry.with_cells(record)

    def with_cells(self, record: Record) -> Entry:
        column = next((name for name, cell in record.cells.items() if cell == record.text), None)
        text = record.text if column is None else ""
        return dataclasses.replace(self, cells=exact_json.dumps(record.cells), column=column, text=text)

    @property
    def record(self) -> Record:
        """Without its document."""
        if self.cells is None:
            return Record(self.source, {TEXT: self.text}, self.text, fingerprint=self.fingerprint)
        cells = exact_json.loads(self.cells)
        return Record(self.source, cells, self.text if self.column is None else cells[self.column])

    @property
    def document(self) -> Document | None:
        """`None` unless the entry has pages."""
        pages = (Page(*page[:7], zlib.decompress(base64.b64decode(page[7]))) for page in self.pages)
        return Document(self.text, tuple(pages)) if self.pages else None

    def record_of(self, item: Record | WholeFile) -> Record | None:
        """`item` as it was read for this entry, or `None` if it is another."""
        if isinstance(item, WholeFile) and self.fingerprint and self.fingerprint == item.fingerprint:
            return dataclasses.replace(self.record, source=item.source)
        if isinstance(item, Record) and self.fingerprint and self.fingerprint == item.fingerprint:
            return item
        return record if digest_of(record := as_record(item)) == self.digest else None


def digest_of(record: Record) -> str:
    return short_digest(exact_json.dumps([record.text, record.cells]))


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


def _stored(page: Page) -> _StoredPage:
    *_, words = dataclasses.astuple(page)
    packed = base64.b64encode(zlib.compress(words)).decode()
    return page.number, page.start, page.end, page.width, page.height, page.is_scanned, page.attachment, packed
