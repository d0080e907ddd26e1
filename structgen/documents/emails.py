"""An email as a mail program shows it. On disk, accents and long lines are escaped, and attachments dwarf the text."""

from __future__ import annotations

import base64
import codecs
import email
import email.header
import email.policy
import itertools
import mimetypes
import quopri
import re
from collections.abc import Iterator
from dataclasses import replace
from email.errors import CloseBoundaryNotFoundDefect, InvalidBase64LengthDefect, MissingHeaderBodySeparatorDefect
from email.message import EmailMessage, Message
from pathlib import PurePath
from typing import Any, cast

from structgen.documents.attachments import Attachments, Reader, left_out
from structgen.documents.document import Document, joined
from structgen.documents.encodings import decode
from structgen.documents.files import File
from structgen.documents.formats import START_BYTES, InputFormat, format_of
from structgen.documents.web_pages import html_text
from structgen.errors import MissingExtraError, StructgenError

MOST_PARTS = 1000
DEEPEST_PART = 50

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_TRANSFER = "Content-Transfer-Encoding"
_BODIES = ("text/plain", "text/html")
_TEXTS = (None, InputFormat.html, InputFormat.csv, InputFormat.jsonl)
# Python's decoder of quoted-printable keeps a soft break that has spaces after it, and drops all after `=\r`.
_ODD_SOFT_BREAK = re.compile(rb"=(?:[ \t]+(?:\r\n?|\n)|\r(?!\r?\n))")
_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bq]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bq]\?[^?]*\?=)*", re.IGNORECASE)
_SUFFIXES = mimetypes.MimeTypes()  # Python's own table, which is the same on every machine.


def read_email(file: File, read_attachment: Reader) -> Document:
    """A file that is not laid out as an email is read as a text."""
    message = _parsed(file)
    # Without that empty line, a first line of the body such as `Order: 4711` would pass for a header.
    if _has(message, MissingHeaderBodySeparatorDefect) or not any(
        key in message for key in (*_HEADERS, "Content-Type")
    ):
        return decode(file)
    return _Email(file, message, read_attachment).document()


def _parsed(file: File) -> Message:
    """Headers stay as they were written, since Python's newer policy knows too few charsets and fails on odd ones."""
    count = itertools.count()

    def part(policy: Any) -> Message:
        if next(count) > MOST_PARTS:
            raise file.fault(f"has over {MOST_PARTS:,} parts.")
        return Message(policy)

    data = file.data.removeprefix(codecs.BOM_UTF8)
    if re.match(rb"[^\n]*\r\r\n", data):
        data = data.replace(b"\r\r\n", b"\r\n")
    try:
        return email.message_from_bytes(data, policy=email.policy.compat32.clone(message_factory=part))
    except RecursionError:
        raise _too_deep(file) from None


class _Email:
    def __init__(self, file: File, message: Message, read_attachment: Reader) -> None:
        self._file, self._message = file, message
        self._attachments = Attachments(file, read_attachment)
        self._charset = next(filter(None, message.get_charsets()), None)
        self._notes: list[str] = []
        self._faults: list[StructgenError] = []
        self._image_faults: list[StructgenError] = []
        self._images: set[bytes] = set()
        self._texts = 0  # How many parts of the body have had any.

    def document(self) -> Document:
        parts = list(self._parts(self._message, 0))
        body = joined(parts)
        faults = self._faults + self._image_faults
        if not body.text and (faults or self._images or not parts):
            if missing := next((fault for fault in faults if isinstance(fault, MissingExtraError)), None):
                raise missing
            raise self._file.fault("has no text part.", *(f" {fault}" for fault in faults[:3]))
        headers = self._headers(self._message)
        notes = self._notes + [left_out(fault, "email") for fault in self._faults]
        if self._image_faults:
            others = f" and {len(self._image_faults) - 1} more of its images" * (len(self._image_faults) > 1)
            notes.append(left_out(self._image_faults[0], "email", others))
        return joined([headers, body, Document("", notes=tuple(notes))])

    def _parts(self, part: Message, depth: int, *, with_text: bool = True) -> Iterator[Document]:
        """All that is shown of `part`, in order. It is not `with_text` where another alternative has given that."""
        if depth > DEEPEST_PART:
            raise _too_deep(self._file)
        if _has(part, CloseBoundaryNotFoundDefect):
            self._notes.append(f"{self._file.name}: the email lacks its last line, so it may be cut off.")
        if part.get_content_type().endswith(("multipart/encrypted", "pkcs7-mime")) and part is self._message:
            raise self._file.fault("is encrypted, or sealed in its signature. Save it from a program that can open it.")
        kind, children = part.get_content_type(), cast("list[Message]", part.get_payload())
        if kind == "multipart/alternative" and part.is_multipart():
            for child in sorted(children, key=_preference):
                texts = self._texts
                yield from self._parts(child, depth + 1, with_text=with_text)
                with_text = with_text and self._texts == texts
        elif kind.startswith("multipart/"):
            if not part.is_multipart():
                raise self._file.fault(f"is damaged: no part starts with its boundary, {part.get_boundary()!r}.")
            for child in children:
                yield from self._parts(child, depth + 1, with_text=with_text)
        elif part.is_multipart():
            yield from self._forwarded(part, depth)
        elif part.get_content_maintype() == "text" and not self._is_attached(part):
            if with_text:
                yield self._text(part)
            elif kind not in _BODIES:
                self._notes.append(f"{self._file.name}: its version as {_printable(kind)} is not read.")
        elif not kind.endswith("signature"):
            yield from self._attachment(part)

    def _forwarded(self, part: Message, depth: int) -> Iterator[Document]:
        """Python parses every `message/` part as messages, even a report of delivery and one that is still encoded."""
        for message in cast("list[Message]", part.get_payload()):
            if _transfer(part) in ("base64", "quoted-printable"):
                encoded = Message()
                encoded["Content-Type"], encoded[_TRANSFER] = "message/rfc822", _transfer(part)
                encoded.set_payload(message.as_string().lstrip())
                yield from self._attachment(encoded, self._name(part))
                continue
            is_report = part.get_content_subtype().endswith(("status", "notification", "report"))
            yield Document(self._headers(message, tuple(dict.fromkeys(message.keys())) if is_report else _HEADERS))
            yield from self._parts(message, depth + 1)

    def _text(self, part: Message) -> Document:
        source = decode(replace(self._file, data=_content(part, self._file)), part.get_content_charset())
        text = source.text
        if part.get_content_subtype() == "html":
            text = html_text(text)
        elif str(part.get_param("format")).lower() == "flowed":
            text = _unflowed(text, deletes_space=str(part.get_param("delsp")).lower() == "yes")
        self._texts += bool(text.strip())
        return replace(source, text=text.rstrip())

    def _attachment(self, part: Message, name: str = "") -> Iterator[Document]:
        name = name or self._name(part) or "unnamed"
        if not PurePath(name).suffix:
            name += _SUFFIXES.guess_extension(part.get_content_type()) or ""
        # Outlook calls a signature's logo an attachment, and tells it by its id.
        is_placed = "Content-ID" in part or part.get_content_disposition() != "attachment"
        is_inline_image = is_placed and part.get_content_maintype() == "image"
        file = replace(self._file, name=f"{self._file.name}: {name}")
        try:
            data = _content(part, file)
            if is_inline_image and data in self._images:
                return
            self._images |= {data} if is_inline_image else set()
            if (charset := part.get_content_charset()) and format_of(name, data[:START_BYTES]) in _TEXTS:
                data = (
                    data
                    if charset in ("utf-8", "us-ascii")
                    else decode(replace(file, data=data), charset).text.encode()
                )
            document = self._attachments.read(data, name)
        except StructgenError as fault:
            (self._image_faults if is_inline_image else self._faults).append(fault)
            return
        if document.text.strip():
            yield joined([f"Attachment: {name}", document])
        elif not is_inline_image:
            self._faults.append(file.fault("has no text."))

    def _is_attached(self, part: Message) -> bool:
        is_named = part is not self._message and bool(self._name(part))
        return is_named or part.get_content_disposition() == "attachment"

    def _name(self, part: Message) -> str:
        modern = EmailMessage()
        for key, raw in part.raw_items():
            if key.lower() in ("content-type", "content-disposition"):
                modern.set_raw(key, self._in_unicode(raw))
        return " ".join(_printable(modern.get_filename("")).split())

    def _headers(self, message: Message, wanted: tuple[str, ...] = _HEADERS) -> str:
        found = [(name, raw) for name in wanted for key, raw in message.raw_items() if key.lower() == name.lower()]
        return "\n".join(f"{name}: {_header(name, self._in_unicode(raw))}" for name, raw in found).rstrip()

    def _in_unicode(self, header: str) -> str:
        """Its raw bytes decoded, and its encoded words in UTF-8."""
        return _ENCODED_WORDS.sub(self._in_utf8, self._decoded(header.encode(errors="surrogateescape"), self._charset))

    def _in_utf8(self, words: re.Match[str]) -> str:
        try:
            pieces = email.header.decode_header(words[0])
            text = "".join(self._decoded(data, charset and charset.split("*")[0]) for data, charset in pieces)
        except (email.errors.HeaderParseError, StructgenError, TypeError):
            return words[0]
        return f"=?utf-8?b?{base64.b64encode(text.encode()).decode()}?="

    def _decoded(self, data: bytes, charset: str | None) -> str:
        document = decode(replace(self._file, data=data), charset)
        self._notes += document.notes
        return document.text


def _header(name: str, raw: str) -> str:
    try:
        value = email.policy.default.header_fetch_parse(name, raw)
    except Exception:  # The parsers of addresses and dates raise many kinds of error. That of free text raises none.
        value = email.policy.default.header_fetch_parse("Comments", raw)
    return _printable(str(value))


def _printable(text: str) -> str:
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def _content(part: Message, file: File) -> bytes:
    transfer = _transfer(part)
    del part[_TRANSFER]
    if transfer == "quoted-printable":
        return quopri.decodestring(_ODD_SOFT_BREAK.sub(b"=\n", cast("bytes", part.get_payload(decode=True))))
    part[_TRANSFER] = transfer  # With a space after its name, Python would leave the part encoded.
    data = cast("bytes", part.get_payload(decode=True))
    if _has(part, InvalidBase64LengthDefect):
        raise file.fault("is damaged: its base64 text is cut short.")
    return data


def _transfer(part: Message) -> str:
    return "".join(re.findall(r"[\w-]+", str(part.get(_TRANSFER, "")).lower())[:1])


def _unflowed(text: str, *, deletes_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next, if that is quoted as deeply and is no `-- `."""
    pieces, open_quotes = [], None
    for line in text.split("\n"):
        words = line.lstrip(">")
        quotes, words = line[: len(line) - len(words)], words.removeprefix(" ")
        if quotes != open_quotes or words == "-- ":
            pieces.append(f"\n{quotes}{' ' * bool(quotes and words)}")
        open_quotes = quotes if words.endswith(" ") and words != "-- " else None
        pieces.append(words[:-1] if deletes_space and open_quotes is not None else words)
    return "".join(pieces)[1:]


def _preference(alternative: Message) -> int:
    kind = "text/html" if alternative.is_multipart() else alternative.get_content_type()
    return _BODIES.index(kind) if kind in _BODIES else len(_BODIES)


def _has(part: Message, defect: type[Exception]) -> bool:
    return any(isinstance(found, defect) for found in part.defects)


def _too_deep(file: File) -> StructgenError:
    return file.fault(f"has parts that are nested over {DEEPEST_PART} deep.")
