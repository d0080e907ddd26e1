"""Reads image files by OCR. Pillow belongs to the `ocr` extra, so it is imported on first use."""

from __future__ import annotations

import io
import math
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from structgen.documents.document import Document, joined, single_page
from structgen.documents.files import MOST_PAGES, File
from structgen.documents.ocr import scans

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_PIXELS = 250_000_000

# Of Pillow's other formats, some run programs: EPS starts Ghostscript. JPEG covers the MPO of phones.
_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF")
_USEFUL_AREA = 36_000_000
_USEFUL_SIDE = 32_000  # OpenCV counts in 16 bits.
_SUBFILE_TYPE, _ORIENTATION = 254, 274


def read_image(file: File) -> Document:
    """Boxes are in pixels of the picture as a viewer shows it: turned as its EXIF says, and with square pixels."""
    scans.require_ocr()
    import PIL.Image

    with _faults_named(file):
        if file.data.startswith((b"II", b"MM")):  # Where a TIFF's list of pages is cut off, Pillow warns and ends it.
            warnings.filterwarnings("error", "Corrupt EXIF data|Truncated File Read")
        image = PIL.Image.open(io.BytesIO(file.data), formats=_FORMATS)
        frames = _frames(file, image)
        is_animated = image.format not in ("TIFF", "MPO") and getattr(image, "is_animated", False)
    pages = []
    for frame in frames:
        with _faults_named(file):
            image.seek(frame)
            pixels, width, height = _shown(image)
        pages.append(
            single_page(scans.recognized(pixels, scale=width / pixels.shape[1]), width, height, is_scanned=True)
        )
    document = joined(pages)
    notes = [f"{file.name}: only the first frame of the animation was read."] if is_animated else []
    return replace(document, notes=(*notes, *scans.doubts(file, document)))


def page_pixels(file: File, number: int, zoom_of: Callable[[float, float], float]) -> np.ndarray:
    """A page in RGB, as its boxes lie on it. `zoom_of` its width and height says how far to scale it down."""
    scans.require_ocr()
    import PIL.Image

    with _faults_named(file):
        image = PIL.Image.open(io.BytesIO(file.data), formats=_FORMATS)
        image.seek(_frames(file, image)[number - 1])
        picture = PIL.Image.fromarray(_shown(image)[0])
    zoom = min(1.0, zoom_of(*picture.size))
    return np.asarray(picture.resize((max(1, round(picture.width * zoom)), max(1, round(picture.height * zoom)))))


@contextmanager
def _faults_named(file: File) -> Iterator[None]:
    import PIL.Image

    usual, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, MOST_PIXELS // 2  # Pillow refuses twice as many.
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except PIL.Image.DecompressionBombError:
        raise file.fault(f"has over {MOST_PIXELS:,} pixels. Scale it down.") from None
    except PIL.UnidentifiedImageError:
        raise file.fault("is damaged, or is no PNG, JPEG, TIFF, WebP, BMP or GIF image that can be read.") from None
    except (OSError, EOFError, SyntaxError, TypeError, UserWarning, ValueError, struct.error) as error:
        raise file.fault(f"is a damaged or cut-off image: {error}") from None
    finally:
        PIL.Image.MAX_IMAGE_PIXELS = usual


def _frames(file: File, image: Image) -> list[int]:
    """Those that are pages. Only a TIFF has several, and it may hold thumbnails among them."""
    from PIL import ImageSequence

    if image.format != "TIFF":
        return [0]
    frames = []
    for frame, page in enumerate(ImageSequence.Iterator(image)):
        if frame == MOST_PAGES:
            raise file.fault(f"has over {MOST_PAGES:,} pages. Split it.")
        if not page.getexif().get(_SUBFILE_TYPE, 0) & 1:
            frames.append(frame)
    return frames or [0]


def _shown(image: Image) -> tuple[np.ndarray, int, int]:
    """The RGB pixels, fewer if there are more than OCR can use, and the full width and height."""
    from PIL import Image, ImageOps

    is_sideways = image.getexif().get(_ORIENTATION) in (5, 6, 7, 8)
    across, down = (float(dots) for dots in image.info.get("dpi", (1, 1))[:: -1 if is_sideways else 1])
    stretch = across / down if 0 < down < 5 * across < 25 * down else 1  # A fax has 204 by 98 dots to the inch.
    ImageOps.exif_transpose(image, in_place=True)
    width, height = round(image.width * max(1, 1 / stretch)), round(image.height * max(1, stretch))
    zoom = min(1, math.sqrt(_USEFUL_AREA / (width * height)), _USEFUL_SIDE / max(width, height))
    picture = _eight_bit(image).resize((math.ceil(width * zoom), math.ceil(height * zoom)), reducing_gap=1)
    if picture.mode == "RGBA":
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    return np.asarray(picture.convert("RGB")), width, height


def _eight_bit(image: Image) -> Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255. Scanners seldom use all 16 bits.
        levels = np.array(image, np.float32)
        levels *= 255 / (levels.max() or 1)
        from PIL.Image import fromarray

        return fromarray(levels.clip(0, 255).astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)
