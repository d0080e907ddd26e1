"""Reads image files by OCR."""

from __future__ import annotations

import io

import numpy as np

from structgen.documents.document import Document, single_page
from structgen.documents.files import File
from structgen.documents.scans import recognized


def read_image(file: File) -> Document:
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(Image.open(io.BytesIO(file.data), formats=["PNG", "JPEG", "TIFF", "WEBP"]))
    return single_page(recognized(np.asarray(image.convert("RGB"))), *image.size, is_scanned=True)
