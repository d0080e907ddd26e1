"""Reads plain text: a whole file as one record, an email as one, or each line as one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from structgen.errors import InputError
from structgen.tables.decoding import LONGEST_TEXT, Notify, TextFile, decode
from structgen.tables.emails import email_text
from structgen.tables.records import TEXT, Record

_LARGEST_EMAIL = 2**27


@dataclass(frozen=True)
class Lines:
    file: TextFile

    def __iter__(self) -> Iterator[Record]:
        for number, line in enumerate(self.file.lines(), 1):
            if text := line.strip():
                yield Record.of(f"{self.file.name}:{number}", {TEXT: text}, text, self.file.undecodable(text))


@dataclass(frozen=True)
class WholeFile:
    """A file that cannot be read is one failed record, so that a stray image does not stop a folder."""

    path: Path
    name: str
    is_email: bool
    legacy_encoding: str | None
    notify: Notify

    def __iter__(self) -> Iterator[Record]:
        try:
            text = (self._email() if self.is_email else self._text()).rstrip()
        except InputError as error:
            yield Record(self.name, {TEXT: ""}, error=str(error).replace(self.name, "the file", 1))
        else:
            yield Record.of(self.name, {TEXT: text}, text)

    def _text(self) -> str:
        file = TextFile.examine(self.path, self.name, self.legacy_encoding, self.notify)
        lines, length = [], 0
        for number, line in enumerate(file.lines(), 1):
            if fault := file.undecodable(line):
                raise InputError(f"line {number}: {fault}")
            if (length := length + len(line)) > LONGEST_TEXT:
                raise InputError(f"{self.name} has over {LONGEST_TEXT:,} characters.")
            lines.append(line)
        return "".join(lines)

    def _email(self) -> str:
        try:
            if self.path.stat().st_size > _LARGEST_EMAIL:
                raise InputError(f"{self.name} is over {_LARGEST_EMAIL // 2**20} MB.")
            data = self.path.read_bytes()
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror or error}.") from None
        text = email_text(data, lambda part: decode(part, self.name, self.legacy_encoding, self.notify))
        return self._text() if text is None else text
