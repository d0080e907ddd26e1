"""Records from what is no table: a whole file as one, or each line of a text as one."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from structgen.documents.encodings import Notify, TextFile
from structgen.documents.files import File
from structgen.documents.formats import InputFormat
from structgen.documents.reading import contents, read_file
from structgen.documents.records import TEXT, Record
from structgen.errors import InputError, MissingExtraError, StructgenError, worded


@dataclass(frozen=True)
class Lines:
    file: TextFile

    def __iter__(self) -> Iterator[Record]:
        for number, line in enumerate(self.file.lines(), 1):
            if text := line.strip():
                yield Record.of(f"{self.file.name}:{number}", {TEXT: text}, text, self.file.undecodable(text))


@dataclass(slots=True)
class WholeFile:
    """A record that has not been read yet. A scan takes seconds to read, and a resumed run may have no need to.

    A run goes through its input several times, so what has been read is kept in the file `memo`.
    """

    path: Path
    source: str
    format: InputFormat | None
    encoding: str | None
    sheet: str | None
    notify: Notify
    memo: Path
    _fingerprint: str | None = None

    @property
    def fingerprint(self) -> str | None:
        """Stands for the file's bytes and the way to read them. A file that cannot be opened has none."""
        try:
            self._fingerprint = self._fingerprint or self._digest(contents(self.path, self.source))
        except InputError:
            return None
        return self._fingerprint

    def read(self) -> Record:
        """A file that cannot be read is one failed record, so that it does not stop a folder."""
        if self.memo.exists():
            record: Record = pickle.loads(self.memo.read_bytes())
            return record
        fingerprint = None
        try:
            fingerprint = self._fingerprint = self._digest(data := contents(self.path, self.source))
            document = read_file(File(data, self.source, self.encoding, self.sheet), self.format)
        except (InputError, MissingExtraError) as error:
            record = unreadable(self.source, error, fingerprint)
        else:
            record = Record.of(self.source, {TEXT: document.text}, document.text)
            record = replace(record, document=document, fingerprint=fingerprint)
            for note in document.notes:
                self.notify(note)
        self.memo.write_bytes(pickle.dumps(record))
        return record

    def forget(self) -> None:
        """Once the journal has its text."""
        self.memo.unlink(missing_ok=True)

    def _digest(self, data: bytes) -> str:
        digest = hashlib.sha256(f"{self.format} {self.encoding!a} {self.sheet!a}\n".encode())
        digest.update(data)
        return digest.hexdigest()[:24]


def unreadable(name: str, error: StructgenError, fingerprint: str | None = None) -> Record:
    # The row has the file's name in a column of its own.
    reason = worded(error, place=lambda place: "the file" if place == name else place)
    return Record(name, {TEXT: ""}, error=reason, fingerprint=fingerprint)


def as_record(item: Record | WholeFile) -> Record:
    return item.read() if isinstance(item, WholeFile) else item
