"""The one reader of users' text files, however their editor saved them, and the writer of results."""

from __future__ import annotations

import codecs
import re
import sys
from pathlib import Path

from structgen.errors import InputError

STANDARD_INPUT = "-"

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
]


def display_name(path: str | Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def read_text(path: str | Path, *, keep_line_ends: bool = False) -> str:
    """The text of a file, or of standard input for `-`, without a byte order mark and with `\\n` ending its lines."""
    try:
        data = sys.stdin.buffer.read() if path == STANDARD_INPUT else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from None
    text = _decode(data, display_name(path))
    return text if keep_line_ends else unify_line_ends(text)


def show(text: str, end: str = "\n") -> None:
    """Print a result as UTF-8 whatever the locale, since that is what llama.cpp and `read_text` read back."""
    sys.stdout.buffer.write((text + end).encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def unify_line_ends(text: str) -> str:
    # `\r\r\n` is what Windows makes of `\r\n` written in text mode.
    return re.sub(r"\r\r\n|\r\n?", "\n", text)


def _decode(data: bytes, name: str) -> str:
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None) or _unmarked(data)
    try:
        return data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding).count("\n") + 1
        raise InputError(
            f"{name}: line {line}: the byte 0x{data[error.start]:02X} is not valid {encoding.upper()}. "
            "Save the file as UTF-8."
        ) from None


def _unmarked(data: bytes) -> str:
    """UTF-16 without a mark shows in its ASCII characters, whose other byte is zero."""
    even, odd = data[0:4096:2], data[1:4096:2]
    for encoding, high, low in [("utf-16-le", odd, even), ("utf-16-be", even, odd)]:
        if len(data) % 2 == 0 and high.count(0) > len(high) / 2 > low.count(0):
            return encoding
    return "utf-8"
