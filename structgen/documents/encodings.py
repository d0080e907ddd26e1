"""Turns a file into lines of text, in whichever encoding and with whichever line ends it was saved."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from structgen.errors import InputError, Place

LONGEST_TEXT = 2**24

Notify = Callable[[str], object]

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
]
_SIGNATURES = {
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a zip archive, such as .xlsx or .docx",
    b"\xd0\xcf\x11\xe0": "an Office file, such as .xls, .doc or .msg",
    b"\x1f\x8b": "gzip-compressed",
    b"PAR1\x15": "a Parquet file",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}
# Programs declare the standard and write Windows' superset of it.
_SUPERSETS = {
    "iso8859-9": "cp1254",
    "tis-620": "cp874",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
}
# `surrogateescape` reads each byte that is not valid as one of these.
_STRAY = re.compile("[\udc80-\udcff]")
_STRAY_RUN = re.compile("[\udc80-\udcff]{3,}")
# Unused or very rare in Windows-1252, but accented letters in the Mac's and DOS's code pages.
_NOT_WESTERN = re.compile("[\udc81-\udc83\udc86-\udc88\udc8a\udc8d-\udc90\udc98\udc9d\udc9f]")
# In Windows-1252, an accented letter before punctuation can be valid UTF-8 by accident, as in `CAFÉ…` or `café »`.
_PUNCTUATION = rb"[\x85\x91-\x94\x96\x97\x99\xa0\xab\xae\xb0\xb4\xbb]"
_ACCIDENT = re.compile(
    rb"(?:(?<=[A-Z])[\xc4-\xde]|(?<=[a-z])\xdf|(?<=[a-z])[\xe1\xe4-\xec]" + _PUNCTUATION + rb")" + _PUNCTUATION
)


def evident_encoding(data: bytes) -> str | None:
    """What a file's start gives away: a byte order mark, or the zero half of each ASCII character in UTF-16."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    even, odd = data[0:4096:2], data[1:4096:2]
    for encoding, high, low in [("utf-16-le", odd, even), ("utf-16-be", even, odd)]:
        if len(data) % 2 == 0 and high.count(0) > len(high) / 2 > low.count(0):
            return encoding
    return None


def meant_encoding(declared: str) -> str | None:
    """The codec for a charset that an email or a page names. `None` if unknown, or for ASCII, which says little."""
    try:
        "".encode(name := codecs.lookup(declared).name)
    except (LookupError, ValueError):  # Such as `unknown-8bit`.
        return None
    return None if name == "ascii" else _SUPERSETS.get(name, name)


def unify_line_ends(text: str) -> str:
    # `\r\r\n` is what Windows makes of `\r\n` written in text mode.
    return re.sub(r"\r\r\n|\r\n?", "\n", text)


def decode(data: bytes, name: str, legacy_encoding: str | None, notify: Notify) -> str:
    """Bytes that name no encoding, read as a file of them would be."""
    lines = data.decode(errors="surrogateescape").split("\n")
    encoding = _unmarked_encoding(lines, name, legacy_encoding, notify)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise InputError(Place(name), f": {_invalid(data[error.start], encoding)}.") from None


@dataclass(frozen=True)
class TextFile:
    """A file that can be read any number of times. `name` is what messages call it."""

    path: Path
    name: str
    encoding: str

    @classmethod
    def examine(cls, path: Path, name: str, legacy_encoding: str | None, notify: Notify) -> TextFile:
        """Finds the encoding. `legacy_encoding` is for a file that turns out not to be Unicode."""
        try:
            with path.open("rb") as file:
                start = file.read(4096)
        except OSError as error:
            raise InputError(Place(name), f": {error.strerror or error}.") from None
        if encoding := evident_encoding(start):
            return cls(path, name, encoding)
        kind = next((kind for signature, kind in _SIGNATURES.items() if start.startswith(signature)), None)
        if kind or start.rstrip(b"\0").count(0) > 1:
            raise InputError(Place(name), f" is {kind or 'binary'}, not text. Convert it to text, PDF or CSV first.")
        return cls(path, name, _unmarked_encoding(cls(path, name, "utf-8").lines(), name, legacy_encoding, notify))

    def lines(self) -> Iterator[str]:
        """Lines that end in `\\n`. A byte that is not valid stays in its line, for `undecodable` to find."""
        number, previous = 0, ""
        try:
            with self.path.open(encoding=self.encoding, errors="surrogateescape", newline="") as file:
                while line := file.readline(LONGEST_TEXT + 1):
                    if len(line) > LONGEST_TEXT:
                        raise InputError(Place(self.name), f": line {number + 1} has over {LONGEST_TEXT:,} characters.")
                    if not (line == "\r\n" and previous.endswith("\r")):  # `\r\r\n` is one line end.
                        number += 1
                        # Files that were joined have marks in the middle, and DOS ended a file with Ctrl-Z.
                        bare = line.lstrip("\ufeff")
                        yield bare.rstrip("\r\n") + "\n" if line[-1] in "\r\n" else bare.rstrip("\x1a\0")
                    previous = line
        except OSError as error:
            raise InputError(Place(self.name), f": {error.strerror or error}.") from None
        except UnicodeError as error:
            reason = getattr(error, "reason", error)
            raise InputError(
                Place(self.name), f" is not valid {self.encoding.upper()}: {reason}. Save it as UTF-8."
            ) from None

    def undecodable(self, text: str) -> str | None:
        """What is wrong with `text`, if it holds a byte that this file's encoding has no character for."""
        stray = _STRAY.search(text)
        return stray and _invalid(ord(stray[0]), self.encoding)


def _invalid(byte: int, encoding: str) -> str:
    return (
        f"the byte 0x{byte & 0xFF:02X} is not valid {encoding.upper()}. "
        "Save the file as UTF-8, or name its encoding, as in --encoding cp1251"
    )


def _unmarked_encoding(lines: Iterable[str], name: str, legacy_encoding: str | None, notify: Notify) -> str:
    valid = stray = in_runs = 0
    first, is_western = None, True
    for number, line in enumerate(lines, 1):
        if not line.isascii():
            here = len(_STRAY.findall(line))
            stray += here
            valid += len(line) - len(line.encode("ascii", "ignore")) - here
            valid -= len(_ACCIDENT.findall(line.encode(errors="surrogateescape")))
            in_runs += sum(map(len, _STRAY_RUN.findall(line)))
            is_western = is_western and not _NOT_WESTERN.search(line)
            first = first or (here and (number, line)) or None
    if not first:
        return "utf-8" if valid else legacy_encoding or "utf-8"
    if legacy_encoding:
        return legacy_encoding
    number, line = first
    # Western languages scatter their accents, where other scripts have whole words of such bytes.
    is_western = is_western and in_runs <= stray / 2
    if is_western and not valid:
        word = next(filter(_STRAY.search, line.split()))[:40].encode(errors="surrogateescape").decode("cp1252")
        notify(
            f"{name} is not UTF-8, so it is read as Windows-1252, which gives {word!r} on line {number}. "
            "If that is wrong, pass --encoding."
        )
        return "cp1252"
    if valid >= stray or (valid and is_western):
        return "utf-8"  # Damaged in places, so only those records fail.
    raise InputError(Place(name), f": line {number}: {_invalid(ord(_STRAY.findall(line)[0]), 'utf-8')}.")
