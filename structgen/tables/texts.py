"""Reads plain text: a whole file as one record, an email as one, or each line as one."""

from __future__ import annotations

import email
import email.policy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from structgen.errors import InputError
from structgen.tables.decoding import LONGEST_TEXT, Notify, TextFile, unify_line_ends
from structgen.tables.records import TEXT, Record

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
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
        """What a mail program shows: on disk, accents and long lines are escaped, and attachments dwarf the text."""
        try:
            if self.path.stat().st_size > _LARGEST_EMAIL:
                raise InputError(f"{self.name} is over {_LARGEST_EMAIL // 2**20} MB.")
            data = self.path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror or error}.") from None
        try:
            message = email.message_from_bytes(data, policy=email.policy.default)
            headers = [f"{name}: {message[name]}\n" for name in _HEADERS if name in message]
            body = message.get_body(("plain", "html"))
            # With no charset declared, the standard says ASCII, but programs write UTF-8.
            payload = body.get_payload(decode=True) if body else b""
            assert isinstance(payload, bytes)
            text = payload.decode((body and body.get_content_charset()) or self.legacy_encoding or "utf-8")
        except Exception as error:  # The parser raises many kinds of error for malformed headers.
            raise InputError(f"{self.name} cannot be read as an email: {error}") from None
        return "".join([*headers, "\n", unify_line_ends(text)]) if headers else self._text()
