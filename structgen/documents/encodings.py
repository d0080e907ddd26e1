"""Turns a file into text, in whichever encoding and with whichever line ends it was saved.

chardet makes the guesses: on short Western files, charset-normalizer misread six times as many.
"""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import webencodings

from structgen.documents.document import Document
from structgen.documents.files import LONGEST_TEXT, File
from structgen.errors import InputError, Option, Place

if TYPE_CHECKING:
    from chardet import DetectionDict

Notify = Callable[[str], object]

_START_BYTES = 4096
_WIDE = ("utf-16", "utf-32")
# ASCII says little, UTF-8 needs no label, and the others are Python's own and no charsets.
_NO_LABELS = {"ascii", "utf-8", "charmap", "idna", "punycode", "raw-unicode-escape", "unicode-escape"}
# Each further one would be mistaken for these more often than it is met.
_CODE_PAGES = [f"cp{page}" for page in (*range(1250, 1257), 932, 949)]
_CODE_PAGES += ["big5hkscs", "euc_jis_2004", "gb18030", "koi8-r", "mac-roman"]
_SAMPLE_BYTES = 200_000  # chardet looks at no more.
# `surrogateescape` reads each byte that is not valid as one of these.
_STRAY = re.compile("[\udc80-\udcff]")
# Other encodings can be valid UTF-8 by accident, as `CAFÉ…` is, but then hardly ever as a usual accent or sign.
_ACCENTED_WORD = re.compile(r"[a-zA-Z0-9][\xa0-\u017f\u2010-\u20ac]|[\xa0-\u017f\u2010-\u20ac][a-zA-Z0-9]")


def unify_line_ends(text: str) -> str:
    # `\r\r\n` is what Windows makes of `\r\n` written in text mode.
    return re.sub(r"\r\r\n|\r\n?", "\n", text)


def decode(file: File, declared: str | None = None) -> Document:
    """The file's text. `declared` is the charset that an email or a page names, which comes before `file.encoding`."""
    notes: list[str] = []
    lines = io.TextIOWrapper(io.BytesIO(file.data), "utf-8", "surrogateescape")
    named = _codec(declared or "") or file.encoding
    encoding = _encoding(file.data[:_START_BYTES], lines, file.name, named, notes.append)
    text = unify_line_ends(decoded(file.data, encoding, file.name, ", or name its ", Option("encoding")))
    # Joined files have marks in the middle, DOS ended a file with Ctrl-Z, and UTF-7 can spell half a character.
    text = re.sub("(?m)^\ufeff+|\0", "", text.rstrip("\x1a\0"))
    return Document(re.sub("[\ud800-\udfff]", "\ufffd", text), notes=tuple(notes))


def decoded(data: bytes, encoding: str, name: str, *way_out: object) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        # Some codecs take the byte order mark off before they count.
        start = error.start + len(data) - len(error.object)
        line = unify_line_ends(data[:start].decode(encoding, "replace")).count("\n") + 1
        raise InputError(Place(name), f": line {line}: {_invalid(data[start], encoding)}", *way_out, ".") from None


def unicode_form(data: bytes) -> str | None:
    """The encoding that a byte order mark gives away, or the zero bytes of UTF-16 and UTF-32."""
    start = data[:_START_BYTES]
    if 0 not in start and not start.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return None
    found = _detected(start)["encoding"] or ""
    return found if found.startswith((*_WIDE, "utf-8-sig")) else None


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
                start = file.read(_START_BYTES)
        except OSError as error:
            raise InputError(Place(name), f": {error.strerror or error}.") from None
        return cls(path, name, _encoding(start, cls(path, name, "utf-8").lines(), name, legacy_encoding, notify))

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
                Place(self.name), f" is not valid {_shown(self.encoding)}: {reason}. Save it as UTF-8."
            ) from None

    def undecodable(self, text: str) -> str | None:
        """What is wrong with `text`, if it holds a byte that this file's encoding has no character for."""
        stray = _STRAY.search(text)
        return stray and f"{_invalid(ord(stray[0]) & 0xFF, self.encoding)}, or name its encoding"


def _codec(label: str) -> str | None:
    """The codec for a charset's label, as browsers take it: programs declare a standard and write Windows' superset."""
    name = ""
    with suppress(LookupError, ValueError):
        "".encode(known := codecs.lookup(label).name)  # Refuses such codecs as `hex`.
        name = known
    for spelling in filter(str.isascii, [label, name, name.replace("_", "-")]):
        # Browsers blank out some charsets that mail still uses.
        if (
            name != "ascii"
            and (web := webencodings.lookup(spelling))
            and web.name not in ("replacement", "x-user-defined")
        ):
            name = name if name.startswith(_WIDE) else web.codec_info.name
            break
    return None if name in _NO_LABELS else {"gbk": "gb18030"}.get(name, name) or None


def _encoding(start: bytes, lines: Iterable[str], name: str, named: str | None, notify: Notify) -> str:
    """`lines` are the file's, read as UTF-8. `named` is for a file that is not Unicode."""
    if form := unicode_form(start):
        return form
    if named and codecs.lookup(named).name.startswith(_WIDE):
        if 0 in start:
            return named
        named = None  # Without one zero byte, that cannot be true.
    if start.rstrip(b"\0").count(0) > 1:
        raise _binary(name, start)
    first = valid = stray = 0
    sample, has_utf_8_line = b"", False
    for number, line in enumerate(lines, 1):
        if not line.isascii():
            here = len(_STRAY.findall(line))
            valid, stray = valid + len(line) - len(line.encode("ascii", "ignore")) - here, stray + here
            has_utf_8_line = has_utf_8_line or (not here and bool(_ACCENTED_WORD.search(line)))
            if here and len(sample) < _SAMPLE_BYTES:  # A table streams, and its only accent may be in its last row.
                first, sample = first or number, sample + line.encode(errors="surrogateescape").rstrip(b"\0\x1a")
    if valid and not stray:
        return "utf-8"
    # UTF-8 that is damaged in places, or mixed with lines of another encoding, fails only in those records.
    if named or not stray or valid > stray or has_utf_8_line:
        return named or "utf-8"
    if not (encoding := _detected(sample, _CODE_PAGES)["encoding"]):
        raise _binary(name, start)
    word = next((word for word in sample.decode(encoding, "replace").split() if not word.isascii()), "")
    notify(
        f"{name}: it is not UTF-8, so it is read as {_shown(encoding)}, which gives {word[:40]!r} on line {first}. "
        "If that is wrong, name its encoding."
    )
    return encoding


def _detected(data: bytes, among: list[str] | None = None) -> DetectionDict:
    import chardet  # It is slow to import, and UTF-8 does not need it.

    return chardet.detect(data, include_encodings=among, compat_names=False)


def _binary(name: str, start: bytes) -> InputError:
    kind = _detected(start)["mime_type"]
    known = "" if kind in (None, "text/plain", "application/octet-stream") else f" ({kind})"
    return InputError(Place(name), f" is binary{known}, not text.")


def _invalid(byte: int, encoding: str) -> str:
    return f"the byte 0x{byte:02X} is not valid {_shown(encoding)}. Save the file as UTF-8"


def _shown(encoding: str) -> str:
    return encoding.upper().removesuffix("-SIG").replace("CP125", "Windows-125")
