"""The pages of a record's own file, as pictures with the places of their words."""

from __future__ import annotations

import struct
import tempfile
import zlib
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from structgen.documents.document import Document, words_in
from structgen.documents.files import File
from structgen.documents.formats import InputFormat
from structgen.documents.inputs import Inputs
from structgen.documents.isolation import isolated
from structgen.documents.ocr.images import page_pixels
from structgen.documents.reading import contents, read_file
from structgen.documents.records import Record
from structgen.documents.texts import WholeFile
from structgen.errors import InputError, StructgenError
from structgen.runs.description import RunDescription
from structgen.runs.entries import Entry

_PIXELS = 3_000_000  # A4 has about as many at 175 dpi.
_LONGEST_SIDE = 16_000
_REMEMBERED = 16


class PagePictures:
    """A file is shown only if it has the very bytes that were extracted from. `moved` are the inputs, if named."""

    def __init__(self, output: Path, description: RunDescription, moved: Iterable[Record | WholeFile]) -> None:
        self._output, self._description, self._moved = output, description, moved
        self._read = lru_cache(_REMEMBERED)(_read)
        self._drawn = lru_cache(_REMEMBERED)(_drawn)

    def document(self, entry: Entry) -> Document | None:
        """`None` unless its pages can be shown. An earlier release's entry has none, so its file is read again."""
        if not (file := self._file(entry)):
            return None
        with suppress(StructgenError):
            document = entry.document or self._read(file.path, file.format, file.fingerprint)
            return document if document.text == entry.text else None
        return None

    def picture(self, entry: Entry, number: int) -> bytes:
        """A PNG file."""
        if not (file := self._file(entry)):
            raise InputError(f"{entry.source} has changed, or is no longer there.")
        return self._drawn(file.path, file.format, file.fingerprint, number)

    def _file(self, entry: Entry) -> WholeFile | None:
        if not entry.fingerprint:
            return None
        places = (path for path in self._description.places_of(entry.source, self._output) if path.is_file())
        found = next((it for it in map(self._opened, places) if it and it.fingerprint == entry.fingerprint), None)
        found = found or self._by_fingerprint.get(entry.fingerprint)
        return found if found and found.format in (InputFormat.pdf, InputFormat.image) else None

    def _opened(self, path: Path) -> WholeFile | None:
        with tempfile.TemporaryDirectory(prefix="structgen-") as scratch, suppress(StructgenError):
            reading = self._description.reading
            [item, *_] = Inputs([str(path.absolute())], reading, scratch=Path(scratch), notify=lambda note: None)
            return item if isinstance(item, WholeFile) else None
        return None

    @cached_property
    def _by_fingerprint(self) -> dict[str | None, WholeFile]:
        return {item.fingerprint: item for item in self._moved if isinstance(item, WholeFile)}


def words_on(document: Document, number: int) -> list[list[float]]:
    """The start, the end and the four edges of each word of a page."""
    page = document.pages[number - 1]
    words = words_in(document, page.start, page.end)
    return [[start, end, *(round(edge, 1) for edge in word.edges)] for _, start, end, word in words]


def _read(path: Path, format: InputFormat | None, fingerprint: str | None) -> Document:
    """The fingerprint is for the cache, as in `_drawn`."""
    return read_file(File(contents(path, path.name), path.name), format)


def _drawn(path: Path, format: InputFormat | None, fingerprint: str | None, number: int) -> bytes:
    draw = _pdf_page if format == InputFormat.pdf else _image_page
    return isolated(draw, File(contents(path, path.name), path.name), number)


def _pdf_page(file: File, number: int) -> bytes:
    from pypdfium2 import PdfDocument

    with PdfDocument(file.data) as pdf:
        pdf.init_forms()
        with closing(pdf[number - 1]) as page:
            return _png(page.render(_zoom(*page.get_size()), rev_byteorder=True).to_numpy()[..., :3])


def _image_page(file: File, number: int) -> bytes:
    return _png(page_pixels(file, number, _zoom))


def _zoom(width: float, height: float) -> float:
    return float(min((_PIXELS / (width * height)) ** 0.5, _LONGEST_SIDE / max(width, height)))


def _png(pixels: np.ndarray) -> bytes:
    """Pillow belongs to an extra, which a PDF does not need."""
    height, width, _ = pixels.shape
    rows = np.hstack([np.zeros((height, 1), np.uint8), pixels.reshape(height, -1)])
    heading = struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0)
    chunks = b"IHDR" + heading, b"IDAT" + zlib.compress(rows.tobytes(), 1), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
