"""An email as a mail program shows it. On disk, accents and long lines are escaped, and attachments dwarf the text."""

from __future__ import annotations

import codecs
import email
import email.policy
import re
from collections.abc import Callable
from email.errors import InvalidBase64LengthDefect, MissingHeaderBodySeparatorDefect
from email.message import EmailMessage
from typing import NamedTuple, cast

from structgen.documents.encodings import meant_encoding, unify_line_ends
from structgen.documents.web_pages import html_text
from structgen.errors import InputError

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_TRANSFER = "Content-Transfer-Encoding"
_PREFERENCE = {"text/plain": 0, "text/html": 1}
# Python's decoder of quoted-printable keeps a soft break that has spaces after it, and drops all after `=\r`.
_ODD_SOFT_BREAK = re.compile(rb"=(?:[ \t]+(?:\r\n?|\n)|\r(?!\r?\n))")
# Programs declare Latin-1 and write Windows-1252. This is a table, since encoded headers reach us decoded already.
_WINDOWS = {code: bytes([code]).decode("cp1252", "ignore") or chr(code) for code in range(0x80, 0xA0)}


class Readers(NamedTuple):
    """`undeclared` reads bytes that come with no charset, `pdf` an attachment, and `skip` takes the name of another."""

    undeclared: Callable[[bytes], str]
    pdf: Callable[[bytes, str], str]
    skip: Callable[[str], object]


def email_text(data: bytes, read: Readers) -> str | None:
    """`None` if `data` is not laid out as an email."""
    data = _ODD_SOFT_BREAK.sub(b"=\n", data.removeprefix(codecs.BOM_UTF8))
    try:
        message = email.message_from_bytes(data, policy=email.policy.default)
        # Without that empty line, a first line of the body such as `Order: 4711` would pass for a header.
        if any(isinstance(defect, MissingHeaderBodySeparatorDefect) for defect in message.defects):
            return None
        for part in message.walk():
            if transfer := part.get(_TRANSFER):  # With a space after its name, Python would leave the text encoded.
                part.replace_header(_TRANSFER, transfer.cte)
        if not (headers := _headers(message, read)) and "Content-Type" not in message:
            return None
        if not (texts := _texts(message, read)):
            raise InputError(f"the email has no text part, only {message.get_content_type()}")
    except InputError:
        raise
    except Exception as error:  # The parser raises many kinds of error for malformed headers.
        raise InputError(f"the email is malformed: {error}") from None
    return _joined([headers, *texts])


def _headers(message: EmailMessage, read: Readers) -> str:
    lines = []
    for wanted in _HEADERS:
        for name, raw in message.raw_items():
            if name.lower() == wanted.lower():
                value = email.policy.default.header_fetch_parse(
                    name, read.undeclared(raw.encode(errors="surrogateescape"))
                )
                lines.append(f"{wanted}: {value}".translate(_WINDOWS))
    return "\n".join(lines)


def _texts(part: EmailMessage, read: Readers) -> list[str]:
    """Each text that is shown in place, in order. So is a forwarded message or a PDF, attached or not."""
    if _is_pdf(part):
        name = part.get_filename() or "a PDF"
        text = read.pdf(cast("bytes", part.get_payload(decode=True)), name)
        return [f"Attachment: {name}\n\n{text}"] if text else []
    if part.get_content_maintype() == "text":
        text = _decoded(part, read)
        return [html_text(text) if part.get_content_subtype() == "html" else text]
    if not part.is_multipart():
        if part.get_content_maintype() == "multipart":
            raise InputError(f"the email is damaged: no part starts with its boundary, {part.get_boundary()!r}")
        return []
    children = cast("list[EmailMessage]", part.get_payload())
    if part.get_content_type() == "message/rfc822":
        return [_joined([_headers(child, read), *_texts(child, read)]) for child in children]
    shown = [child for child in children if _is_read(child)]
    for child in children:
        if not _is_read(child) and not child.get_content_subtype().endswith("signature"):
            read.skip(child.get_filename() or child.get_content_type())
    if part.get_content_subtype() != "alternative":
        return [text for child in shown for text in _texts(child, read)]
    texts: list[str] = []
    for child in sorted(
        shown, key=lambda child: 1 if child.is_multipart() else _PREFERENCE.get(child.get_content_type(), 2)
    ):
        if not _joined(texts):
            texts += _texts(child, read)
        else:  # Apple Mail puts attachments within the HTML version.
            texts += [text for inner in child.walk() if _is_pdf(inner) for text in _texts(inner, read)]
    return texts


def _is_read(part: EmailMessage) -> bool:
    return not part.is_attachment() or part.get_content_type() == "message/rfc822" or _is_pdf(part)


def _is_pdf(part: EmailMessage) -> bool:
    # Many programs label every attachment `application/octet-stream`.
    is_named_so = part.get_content_maintype() == "application" and (part.get_filename() or "").lower().endswith(".pdf")
    return is_named_so or part.get_content_type() == "application/pdf"


def _decoded(part: EmailMessage, read: Readers) -> str:
    data = cast("bytes", part.get_payload(decode=True))
    if any(isinstance(defect, InvalidBase64LengthDefect) for defect in part.defects):
        raise InputError("the email is damaged: its base64 text is cut short")
    if not (encoding := meant_encoding(part.get_content_charset("ascii"))):
        return read.undeclared(data)
    try:
        return data.decode(encoding).translate(_WINDOWS)
    except UnicodeDecodeError as error:
        raise InputError(
            f"the email declares {part.get_content_charset()}, in which the byte 0x{data[error.start]:02X} is not valid"
        ) from None


def _joined(texts: list[str]) -> str:
    return "\n\n".join(unify_line_ends(text).rstrip() for text in texts if text.strip())
