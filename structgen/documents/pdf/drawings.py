"""What a PDF's page draws, and how it looks with some of that left out."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pypdfium2 import PdfMatrix, PdfObject, PdfPage, raw

from structgen.documents.pdf.glyphs import View, addresses

Edges = tuple[float, float, float, float]


@dataclass
class Drawing:
    """A page's `texts` are the strings that it draws, by their `Glyphs.string`. Its `pictures` are cut to the page."""

    page: PdfPage
    view: View
    texts: dict[int, Any] = field(default_factory=dict)
    pictures: list[Edges] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._add(raw.FPDFPage_GetObject, self.page.raw, raw.FPDFPage_CountObjects(self.page), PdfMatrix())

    def _add(self, get: Any, parent: Any, count: int, matrix: PdfMatrix) -> None:
        """pypdfium2's own walk wraps every object, which is several times slower."""
        objects = list(map(get, repeat(parent), range(count)))
        kinds = np.array(list(map(raw.FPDFPageObj_GetType, objects)))
        texts = list(compress(objects, kinds == raw.FPDF_PAGEOBJ_TEXT))
        self.texts.update(zip(addresses(texts).tolist(), texts, strict=True))
        for image in compress(objects, kinds == raw.FPDF_PAGEOBJ_IMAGE):
            edges = self.view.edges(np.array([matrix.on_rect(*self.bounds(image))]))[0]
            self.pictures.append(tuple(np.nan_to_num(edges).clip(0, [self.view.width, self.view.height] * 2).tolist()))
        for form in compress(objects, kinds == raw.FPDF_PAGEOBJ_FORM):
            inner = PdfObject(form, page=self.page).get_matrix().multiply(matrix)
            self._add(raw.FPDFFormObj_GetObject, form, raw.FPDFFormObj_CountObjects(form), inner)

    @staticmethod
    def bounds(drawn: Any) -> list[float]:
        """Two opposite corners of an object's ink, in the coordinates of the page or the form that has it."""
        corners = [np.ctypeslib.as_ctypes(np.zeros(1, np.float32)) for _ in range(4)]
        raw.FPDFPageObj_GetBounds(drawn, *corners)
        return [corner[0] for corner in corners]

    @contextmanager
    def without(self, strings: Collection[int]) -> Iterator[None]:
        """Meanwhile, these are neither rendered nor in the page's text."""
        for string in strings:
            raw.FPDFPageObj_SetIsActive(self.texts[string], False)
        yield
        for string in strings:
            raw.FPDFPageObj_SetIsActive(self.texts[string], True)

    def rendered(self, longest: float, without: Collection[int] = ()) -> tuple[NDArray[np.uint8], float]:
        """Its pixels, and the points that each is wide."""
        with self.without(without):
            bitmap = self.page.render(longest / max(self.page.get_size()), rev_byteorder=True)
        pixels = bitmap.to_numpy().copy()
        bitmap.close()
        return pixels, max(self.view.width, self.view.height) / max(pixels.shape[:2])


def area(edges: Edges, scale: float, margin: int = 0) -> tuple[slice, slice]:
    """The rows and columns of the pixels that a rectangle touches."""
    left, top, right, bottom = (int(edge / scale) for edge in edges)
    return np.s_[max(top - margin, 0) : max(bottom + margin + 1, 0), max(left - margin, 0) : max(right + margin + 1, 0)]
