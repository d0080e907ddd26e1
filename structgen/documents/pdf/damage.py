"""Finds damaged pages. PDFium draws what it can of one, and does not tell."""

from __future__ import annotations

import re
import zlib

_STREAM = re.compile(rb">>\s*stream\r?\n")
_DEFLATED = re.compile(rb"/Filter\s*\[?\s*/FlateDecode")
_NO_DRAWING = re.compile(rb"/Length1|/Subtype\s*/(?!Form)|/N\s")  # Fonts, images, attachments and colour profiles.
_MOST_BYTES = 2**24  # That are checked of one stream.
_BLANK_PAGE = 500  # Bytes. A page that draws nothing may still set a font and a scale.


def has_broken_stream(data: bytes) -> bool:
    """Whether a compressed drawing in this PDF, which is not encrypted, stops short or fails its checksum."""
    view, end = memoryview(data), 0
    while found := _STREAM.search(data, end):
        head = data[end : found.start()].rpartition(b" obj")[2]
        if (end := data.find(b"endstream", found.end())) < 0:
            return True
        if _DEFLATED.search(head) and not _NO_DRAWING.search(head) and end > found.end() + 2:
            inflater = zlib.decompressobj()
            try:
                if len(inflater.decompress(view[found.end() : end], _MOST_BYTES)) < _MOST_BYTES and not inflater.eof:
                    return True
            except zlib.error:
                return True
    return False


def has_content(page: bytes) -> bool:
    """Whether a page that PDFium saved by itself, with no broken stream, has other content than a blank one."""
    number = re.search(rb"/Contents\s*\[?\s*(\d+) 0 R", page)
    if not (found := number and re.search(rb"(?s)\n%s 0 obj\s*(<<.*?)>>stream\s+(.*?)endstream" % number[1], page)):
        return False
    content = found[2]
    if _DEFLATED.search(found[1]) and not _NO_DRAWING.search(found[1]):
        content = zlib.decompressobj().decompress(content, _MOST_BYTES)
    return len(content) > _BLANK_PAGE or bytes(4) in content
