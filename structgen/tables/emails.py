"""An email as a mail program shows it. On disk, accents and long lines are escaped, and attachments dwarf the text."""

from __future__ import annotations

import codecs
import email
import email.policy
from collections.abc import Callable
from email.errors import InvalidBase64LengthDefect, MissingHeaderBodySeparatorDefect
from email.message import EmailMessage
from typing import cast

from structgen.errors import InputError
from structgen.tables.decoding import unify_line_ends

Decoder = Callable[[bytes], str]

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_PREFERENCE = {"text/plain": 0, "text/html": 1}
# Programs declare the standard and write Windows' superset of it.
_SUPERSETS = {
    "iso8859-9": "cp1254",
    "tis-620": "cp874",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
}
# The same for Latin-1, as a table, since encoded headers reach us decoded already.
_WINDOWS = {code: bytes([code]).decode("cp1252", "ignore") or chr(code) for code in range(0x80, 0xA0)}


def email_text(data: bytes, undeclared: Decoder) -> str | None:
    """`None` if `data` is not laid out as an email. `undeclared` reads the bytes that come with no charset."""
    try:
        message = email.message_from_bytes(data.removeprefix(codecs.BOM_UTF8), policy=email.policy.default)
        # Without that empty line, a first line of the body such as `Order: 4711` would pass for a header.
        if any(isinstance(defect, MissingHeaderBodySeparatorDefect) for defect in message.defects):
            return None
        if not (headers := _headers(message, undeclared)) and "Content-Type" not in message:
            return None
        if not (texts := _texts(message, undeclared)):
            raise InputError(f"the email has no text part, only {message.get_content_type()}")
    except InputError:
        raise
    except Exception as error:  # The parser raises many kinds of error for malformed headers.
        raise InputError(f"the email is malformed: {error}") from None
    return _joined([headers, *texts])


def _headers(message: EmailMessage, undeclared: Decoder) -> str:
    lines = []
    for wanted in _HEADERS:
        for name, raw in message.raw_items():
            if name.lower() == wanted.lower():
                value = email.policy.default.header_fetch_parse(name, undeclared(raw.encode(errors="surrogateescape")))
                lines.append(f"{wanted}: {value}".translate(_WINDOWS))
    return "\n".join(lines)


def _texts(part: EmailMessage, undeclared: Decoder) -> list[str]:
    """Each text that is shown in place, in order. A forwarded message is one of them, attached or not."""
    if part.get_content_maintype() == "text":
        return [_decoded(part, undeclared)]
    if not part.is_multipart():
        if part.get_content_maintype() == "multipart":
            raise InputError(f"the email is damaged: no part starts with its boundary, {part.get_boundary()!r}")
        return []
    children = cast("list[EmailMessage]", part.get_payload())
    if part.get_content_type() == "message/rfc822":
        return [_joined([_headers(child, undeclared), *_texts(child, undeclared)]) for child in children]
    shown = [child for child in children if not child.is_attachment() or child.get_content_type() == "message/rfc822"]
    if part.get_content_subtype() != "alternative":
        return [text for child in shown for text in _texts(child, undeclared)]
    texts: list[str] = []
    for child in sorted(
        shown, key=lambda child: 1 if child.is_multipart() else _PREFERENCE.get(child.get_content_type(), 2)
    ):
        if not _joined(texts):
            texts += _texts(child, undeclared)
    return texts


def _decoded(part: EmailMessage, undeclared: Decoder) -> str:
    data = cast("bytes", part.get_payload(decode=True))
    if any(isinstance(defect, InvalidBase64LengthDefect) for defect in part.defects):
        raise InputError("the email is damaged: its base64 text is cut short")
    try:
        charset = codecs.lookup(part.get_content_charset("ascii")).name
    except LookupError:  # Such as `unknown-8bit`.
        charset = "ascii"
    if charset == "ascii":
        return undeclared(data)
    try:
        return data.decode(_SUPERSETS.get(charset, charset)).translate(_WINDOWS)
    except UnicodeDecodeError as error:
        raise InputError(
            f"the email declares {part.get_content_charset()}, in which the byte 0x{data[error.start]:02X} is not valid"
        ) from None


def _joined(texts: list[str]) -> str:
    return "\n\n".join(unify_line_ends(text).rstrip() for text in texts if text.strip())
