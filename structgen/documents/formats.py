"""The kinds of input, and how a file's name and first bytes tell them."""

from __future__ import annotations

import re
from enum import StrEnum
from pathlib import PurePath


class InputFormat(StrEnum):
    text = "text"
    lines = "lines"
    pdf = "pdf"
    image = "image"
    word = "word"
    workbook = "workbook"
    html = "html"
    email = "email"
    jsonl = "jsonl"
    csv = "csv"


START_BYTES = 1024
ZIP = b"PK\x03\x04"
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"

_SUFFIXES = {
    InputFormat.pdf: ".pdf",
    InputFormat.image: ".png .jpg .jpeg .tif .tiff .webp .bmp .gif .heic .heif",
    InputFormat.word: ".docx .docm .dotx .odt",
    InputFormat.workbook: ".xlsx .xlsm .xlsb .xls .ods",
    InputFormat.html: ".html .htm .xhtml",
    InputFormat.email: ".eml .mht .mhtml",
    InputFormat.jsonl: ".jsonl .ndjson",
    InputFormat.csv: ".csv .tsv .tab",
}
_BY_SUFFIX = {suffix: format for format, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_SIGNATURES = {
    InputFormat.pdf: re.compile(rb"[\xef\xbb\xbf \t\r\n]*%PDF-"),
    InputFormat.image: re.compile(rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|RIFF....WEBP|GIF8[79]a", re.DOTALL),
}
_WORKBOOK = (ZIP, OLE_SIGNATURE)


def format_of(name: str, start: bytes, chosen: InputFormat | None = None) -> InputFormat | None:
    """`start` is the file's first bytes, and `chosen` is the user's word. `None` if nothing tells."""
    suffix = PurePath(name).suffix.lower()
    format = chosen or _BY_SUFFIX.get(suffix)
    if format in (InputFormat.csv, InputFormat.jsonl, InputFormat.lines):
        return format
    if suffix == ".xls" and not chosen and not start.startswith(_WORKBOOK):
        # Many programs export a web page or a text under this name, since Excel opens those too.
        format = InputFormat.html if start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<") else None
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(start)), format)
