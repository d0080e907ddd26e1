"""Reads what is no table: a text, a PDF, a web page or an email as one record, or each line as one."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from structgen.documents.emails import Readers, email_text
from structgen.documents.encodings import LONGEST_TEXT, Notify, TextFile, decode
from structgen.documents.pdfs import is_pdf, pdf_text
from structgen.documents.records import TEXT, InputFormat, Record
from structgen.documents.web_pages import declared_encoding, html_text
from structgen.errors import InputError, Place, worded

LARGEST_FILE = 2**27  # of those that must be read into memory whole


@dataclass(frozen=True)
class Lines:
    file: TextFile

    def __iter__(self) -> Iterator[Record]:
        for number, line in enumerate(self.file.lines(), 1):
            if text := line.strip():
                yield Record.of(f"{self.file.name}:{number}", {TEXT: text}, text, self.file.undecodable(text))


@dataclass(frozen=True)
class WholeFile:
    """A file that cannot be read is one failed record, so that a stray image does not stop a folder.

    A run reads its input several times, so a text that takes parsing is kept in the file `memo`.
    """

    path: Path
    name: str
    format: InputFormat
    legacy_encoding: str | None
    notify: Notify
    memo: Path

    def __iter__(self) -> Iterator[Record]:
        if self.memo.exists():
            yield Record(**json.loads(self.memo.read_bytes()))
            return
        format = self.format
        try:
            format = InputFormat.pdf if is_pdf(self._bytes(1024)) else format
            text = self._read(format).rstrip()
            if len(text) > LONGEST_TEXT:
                raise InputError(Place(self.name), f" has over {LONGEST_TEXT:,} characters.")
            record = Record.of(self.name, {TEXT: text}, text)
        except InputError as error:
            # The row has the file's name in a column of its own.
            record = Record(self.name, {TEXT: ""}, error=worded(error, place=lambda _: "the file"))
        if format != InputFormat.text:
            self.memo.write_text(json.dumps(dataclasses.asdict(record)), "ascii")
        yield record

    def _read(self, format: InputFormat) -> str:
        match format:
            case InputFormat.pdf:
                return pdf_text(self._bytes(), self.name, self.notify)
            case InputFormat.html:
                return html_text(self._text(declared_encoding(self._bytes(4096))))
            case InputFormat.email:
                text = email_text(self._bytes(), Readers(self._undeclared, self._attachment, self._skip))
                return self._text() if text is None else text
        return self._text()

    def _text(self, declared: str | None = None) -> str:
        file = TextFile.examine(self.path, self.name, declared or self.legacy_encoding, self.notify)
        lines, length = [], 0
        for number, line in enumerate(file.lines(), 1):
            if fault := file.undecodable(line):
                raise InputError(f"line {number}: {fault}")
            if (length := length + len(line)) > LONGEST_TEXT:
                raise InputError(Place(self.name), f" has over {LONGEST_TEXT:,} characters.")
            lines.append(line)
        return "".join(lines)

    def _undeclared(self, data: bytes) -> str:
        return decode(data, self.name, self.legacy_encoding, self.notify)

    def _attachment(self, data: bytes, name: str) -> str:
        """The email may hold all that is wanted, so a PDF that cannot be read does not fail it."""
        try:
            return pdf_text(data, f"{self.name}: {name}", self.notify)
        except InputError as error:
            self.notify(f"{error} The email is read without it.")
            return ""

    def _skip(self, name: str) -> None:
        self.notify(f"{self.name}: the attachment {name!r} is not read, since it is no PDF or email.")

    def _bytes(self, most: int | None = None) -> bytes:
        try:
            if most is None and self.path.stat().st_size > LARGEST_FILE:
                raise InputError(Place(self.name), f" is over {LARGEST_FILE >> 20} MiB.")
            with self.path.open("rb") as file:
                return file.read(most)
        except OSError as error:
            raise InputError(Place(self.name), f": {error.strerror or error}.") from None
