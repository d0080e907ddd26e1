"""Reads the words in a picture of a page."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from structgen._internal.extras import missing_extra
from structgen.documents import isolation
from structgen.documents.document import Word
from structgen.documents.layout import Placed, arranged

LONGEST_SIDE = 4000
_PAGE_SECONDS = 120


def recognized(pixels: np.ndarray, *, scale: float = 1.0) -> list[Word | str]:
    """The words of an RGB picture in reading order. Their edges are in its pixels, times `scale`."""
    isolation.allow(_PAGE_SECONDS)
    found = _engine()(np.ascontiguousarray(pixels[..., ::-1]), use_cls=False, return_word_box=True)
    words = []
    for line in found.word_results if found.txts else ():
        for text, confidence, corners in line:
            (left, top), (right, bottom) = np.min(corners, 0) * scale, np.max(corners, 0) * scale
            words.append(Placed(Word(text, (left, top, right, bottom), confidence), left, top, right, bottom))
    return arranged(words)


@functools.cache
def _engine() -> Any:
    try:
        import onnxruntime  # noqa: F401
        from rapidocr import RapidOCR
    except ImportError as error:
        raise missing_extra("Reading scans and photos", "ocr") from error
    return RapidOCR(params={"Global.log_level": "critical"})
