"""The one reader of users' text files, however their editor saved them, and the writer of results."""

from __future__ import annotations

import glob
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

from structgen.documents.encodings import decoded, unicode_form, unify_line_ends
from structgen.errors import InputError, OptionError

STANDARD_INPUT = "-"
# Far more than any constraint or prompt needs, and far less than a model's file that was named by mistake.
MAX_FILE_BYTES = 32 * 2**20


def display_name(path: str | Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def check_piped_once(*names: object) -> None:
    if names.count(STANDARD_INPUT) > 1:
        raise OptionError("Standard input can be read only once, but - is given twice.")


def expanded(names: Iterable[str]) -> list[str]:
    """The files that patterns such as `*.txt` match, on Windows, whose shells leave that to the program."""
    is_left_to_us = sys.platform == "win32"
    return [path for name in names for path in (is_left_to_us and sorted(glob.glob(name))) or [name]]


def read_text(path: str | Path) -> str:
    """The text of a file, or of standard input for `-`, without a byte order mark and with `\\n` ending its lines."""
    if len(data := _read(path, MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise InputError(f"{display_name(path)} is over the limit of {MAX_FILE_BYTES >> 20} MiB. Is it the right file?")
    return unify_line_ends(_decode(data, display_name(path)))


def read_whole(path: str | Path) -> str:
    """As `read_text`, but of any size, and with the file's own line ends."""
    return _decode(_read(path, -1), display_name(path))


def show(text: str, end: str = "\n") -> None:
    """Print a result as UTF-8 whatever the locale, since that is what llama.cpp and `read_text` read back."""
    sys.stdout.buffer.write((text + end).encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def _read(path: str | Path, most: int) -> bytes:
    try:
        with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb") as file:
            return file.read(most)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from None


def _decode(data: bytes, name: str) -> str:
    # A wrong guess would change what a constraint allows, so only Unicode is read.
    return decoded(data, unicode_form(data) or "utf-8", name).lstrip("\ufeff")
