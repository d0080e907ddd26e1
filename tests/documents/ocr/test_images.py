import random
import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from structgen.documents.document import Word
from structgen.documents.files import File
from structgen.documents.isolation import isolated
from structgen.documents.ocr import images, scans
from structgen.documents.ocr.images import read_image
from structgen.errors import InputError, MissingExtraError
from tests.documents.image_files import picture, saved

PAGE = picture("Total 12.50", size=(240, 80))
OTHER = picture("Paid in full", size=(240, 80))
GRAY = np.asarray(PAGE.convert("L"))
BITS = PAGE.convert("1", dither=Image.Dither.NONE)


def read(data):
    return read_image(File(data, "scan"))


def transparent(mode):
    image = Image.new(mode, PAGE.size)
    image.putalpha(ImageOps.invert(PAGE.convert("L")))
    return image


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


def png_header(width, height):
    data = bytearray(saved(BITS))
    data[16:24] = struct.pack(">2I", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


@pytest.fixture
def shown(monkeypatch):
    """The pictures that OCR is given, in place of OCR."""
    pictures = []

    def recognized(pixels, *, scale):
        pictures.append(pixels)
        return [Word("word", (0, 0, pixels.shape[1] * scale, pixels.shape[0] * scale))]

    monkeypatch.setattr(scans, "recognized", recognized)
    return pictures


FILES = {
    "PNG": saved(PAGE),
    "palette": saved(PAGE.convert("P")),
    "transparent": saved(transparent("RGBA")),
    "transparent gray": saved(transparent("LA")),
    "transparent palette": saved(transparent("RGBA").quantize()),
    "16-bit PNG": saved(Image.fromarray(GRAY.astype(np.uint16) * 200 + 9000)),
    "12-bit TIFF": saved(Image.fromarray(GRAY.astype(np.uint16) * 16), "TIFF"),
    "big-endian TIFF": saved(Image.fromarray((GRAY.astype(np.uint16) * 257).astype(">u2")), "TIFF"),
    "float TIFF": saved(Image.fromarray(GRAY.astype(np.float32) / 255), "TIFF"),
    "JPEG": saved(PAGE, "JPEG"),
    "CMYK JPEG": saved(PAGE.convert("CMYK"), "JPEG"),
    "CMYK TIFF": saved(PAGE.convert("CMYK"), "TIFF", compression="tiff_lzw"),
    "MPO": saved(PAGE, "MPO", OTHER),
    "fax": saved(BITS, "TIFF", compression="group4"),
    "WebP": saved(PAGE, "WEBP"),
    "BMP": saved(PAGE, "BMP"),
    "GIF": saved(PAGE, "GIF"),
}


@pytest.mark.parametrize("kind", FILES)
def test_each_kind_of_image_gives_its_text(kind):
    document = read(FILES[kind])
    assert (document.text, document.notes) == ("Total 12.50", ())
    assert [(page.width, page.height, page.is_scanned) for page in document.pages] == [(240, 80, True)]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (5, "TRANSPOSE"), (6, "ROTATE_90"), (8, "ROTATE_270")],
)
def test_a_picture_is_turned_as_its_exif_says(shown, format, orientation, stored):
    [page] = read(saved(PAGE.transpose(Image.Transpose[stored]), format, exif=exif(orientation))).pages
    assert (page.width, page.height) == PAGE.size
    assert abs(shown[0] - np.asarray(PAGE, int)).mean() < 3


@pytest.mark.parametrize("is_sideways", [False, True])
def test_a_fax_gets_square_pixels(is_sideways):
    fax = PAGE.resize((240, 40)).convert("1", dither=Image.Dither.NONE)
    options = {"dpi": (100, 200), "exif": exif(6)} if is_sideways else {"dpi": (200, 100)}
    document = read(saved(fax.rotate(90 * is_sideways, expand=True), "TIFF", compression="group4", **options))
    assert (document.text, document.pages[0].width, document.pages[0].height) == ("Total 12.50", 240, 80)


def test_every_page_of_a_tiff_is_read_in_the_worker():
    document = isolated(read_image, File(saved(PAGE, "TIFF", Image.new("1", (50, 50), 1), OTHER), "scan"))
    assert [document.text[page.start : page.end] for page in document.pages] == ["Total 12.50", "", "Paid in full"]
    assert [box.page for box in document.locate(0, len(document.text))] == [1, 3]


def test_a_tiffs_thumbnail_is_no_page():
    thumbnail = PAGE.reduce(2)
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    assert read(saved(PAGE, "TIFF", save_all=True, append_images=[thumbnail])).text == "Total 12.50"


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP"])
def test_an_animation_gives_its_first_frame_and_a_note(format):
    document = read(saved(PAGE, format, OTHER))
    assert (document.text, document.notes) == (
        "Total 12.50",
        ("scan: only the first frame of the animation was read.",),
    )


def test_a_huge_picture_is_scaled_down_and_its_boxes_are_not(shown):
    [box] = read(saved(Image.new("1", (40_000, 50), 1))).locate(0, 4)
    assert (shown[0].shape, box.right, box.bottom) == ((40, 32_000, 3), 40_000, 50)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (png_header(40_000, 25_000), "has over 250,000,000 pixels"),
        (png_header(16_000, 16_000), "has over 250,000,000 pixels"),
        (b"", "is damaged, or is no PNG"),
        (saved(PAGE, "EPS"), "is damaged, or is no PNG"),
        (saved(PAGE, "TIFF", *[BITS] * 3), "has over 3 pages"),
    ],
    ids=["a billion pixels", "just too many", "empty", "EPS", "pages"],
)
def test_what_is_past_a_limit_is_refused_before_ocr(monkeypatch, shown, data, cause):
    monkeypatch.setattr(images, "MOST_PAGES", 3)
    with pytest.raises(InputError, match=f"scan {cause}"):
        read(data)
    assert not shown


@pytest.mark.parametrize("kind", [*FILES, "pages", "faxes"])
def test_a_cut_off_file_is_an_error_or_loses_nothing(shown, kind):
    several = {"pages": saved(PAGE, "TIFF", OTHER), "faxes": saved(BITS, "TIFF", BITS, BITS, compression="group4")}
    data = (FILES | several)[kind]
    read(data)
    whole = shown.copy()
    for length in random.Random(0).sample(range(len(data)), 150):
        shown.clear()
        try:
            read(data[:length])
        except InputError as error:
            message = str(error)
        else:
            message = "damaged" if np.array_equal(shown, whole) else f"misread at {length}"
        assert "damaged" in message


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(MissingExtraError, match=r"\[ocr\] extra"):
        read(FILES["PNG"])
