"""The one reader of users' text files, however their editor saved them, and the writer of results."""

from __future__ import annotations

import sys
from pathlib import Path

from structgen.errors import InputError
from structgen.tables.decoding import evident_encoding, unify_line_ends

__all__ = ["STANDARD_INPUT", "display_name", "read_text", "show", "unify_line_ends"]

STANDARD_INPUT = "-"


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


def _decode(data: bytes, name: str) -> str:
    encoding = evident_encoding(data) or "utf-8"
    try:
        return data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding).count("\n") + 1
        raise InputError(
            f"{name}: line {line}: the byte 0x{data[error.start]:02X} is not valid {encoding.upper()}. "
            "Save the file as UTF-8."
        ) from None
