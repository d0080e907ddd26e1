"""Reads the words in a picture of a page. What needs the `ocr` extra is imported on first use."""

from __future__ import annotations

from importlib.util import find_spec

import numpy as np

from structgen._internal.extras import missing_extra
from structgen.documents import isolation
from structgen.documents.document import Document, Word, words_in
from structgen.documents.files import File
from structgen.documents.layout import arranged_apart

LONGEST_SIDE = 6000
PAGE_SECONDS = 120


def recognized(pixels: np.ndarray, *, scale: float = 1.0) -> list[Word | str]:
    """The words of an RGB picture in reading order, however it is turned. Their edges are its pixels times `scale`."""
    require_ocr()
    isolation.allow(PAGE_SECONDS)
    from structgen.documents.ocr.pages import placed_words

    return arranged_apart(placed_words(np.ascontiguousarray(pixels), scale))


def require_ocr() -> None:
    if not all(map(find_spec, ["cv2", "onnxruntime", "PIL", "rapidocr"])):
        raise missing_extra("Reading a scan or a photo", "ocr")


def doubts(file: File, document: Document) -> list[str]:
    """A note that names the scanned pages on which OCR doubts over a third of the words."""
    numbers = []
    for page in document.pages:
        words = [word for *_, word in words_in(document, page.start, page.end)] if page.is_scanned else []
        if 3 * sum(word.confidence < 0.5 for word in words) > len(words):
            numbers.append(str(page.number))
    cause = "It may be blurred, handwritten, or in another script than Latin, Chinese or Japanese."
    return [f"{file.name}: OCR could not read much of page {', '.join(numbers)}. {cause}"] if numbers else []
