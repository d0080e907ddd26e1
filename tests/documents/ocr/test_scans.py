import itertools
import random
import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from structgen.documents.document import Word, single_page
from structgen.documents.files import File
from structgen.documents.ocr import lines as ocr_lines
from structgen.documents.ocr import scans
from structgen.errors import MissingExtraError
from tests.documents.image_files import picture, rendered
from tests.documents.pdf_files import pdf, placed

ROWS = [
    ["Invoice number 2024-0086"],
    ["Copper pipe", "86", "169.90"],
    ["Refund", "6", "-99.00"],
    ["Total", "9", "70.90"],
]
TEXT = "\n".join("  ".join(row) for row in ROWS)
PAGE = picture(*ROWS, size=(600, 200))


def read(image, **options):
    return single_page(scans.recognized(np.asarray(image), **options), *image.size, is_scanned=True)


def words(image):
    return {piece.text: piece for piece in scans.recognized(np.asarray(image)) if isinstance(piece, Word)}


def drawn(drawing):
    """The top of a PDF page, whose fonts have more characters than Pillow's."""
    return rendered(pdf(drawing))[0].crop((50, 30, 900, 230))


@pytest.mark.parametrize("degrees", [0, 90, 180, 270, 2, -5, 10, 97, 184])
def test_a_turned_page_gives_the_same_lines_and_its_own_boxes(degrees):
    document = read(PAGE.rotate(degrees, Image.BICUBIC, expand=True, fillcolor="white"), scale=0.5)
    assert document.text == TEXT
    alone = picture([], ["", "", "169.90"], size=PAGE.size).rotate(degrees, expand=True, fillcolor="white")
    [box] = document.locate(TEXT.index("169.90"), TEXT.index("169.90") + 6)
    edges = 2 * np.array([box.left, box.top, box.right, box.bottom])
    assert edges == pytest.approx(ImageOps.invert(alone).getbbox(), abs=9)


def test_a_photo_from_the_side_in_uneven_light_keeps_its_rows():
    rows = [[f"Article number {n} of the order", "", f"{n}4.50"] for n in range(1, 9)]
    corners = np.float32([(0, 0), (640, 0), (640, 340), (0, 340)])
    tilt = cv2.getPerspectiveTransform(corners, np.float32([(20, 10), (660, 60), (660, 350), (20, 410)]))
    photo = cv2.warpPerspective(np.asarray(picture(*rows, size=(640, 340))), tilt, (700, 420), borderValue=(90, 60, 40))
    photo = cv2.GaussianBlur(photo, (0, 0), 0.8) * np.linspace(0.45, 1, 700)[:, None]
    assert read(Image.fromarray(photo.astype(np.uint8))).text == "\n".join(f"{name}  {cost}" for name, _, cost in rows)


@pytest.mark.parametrize("text", ["86", "6", "906 699", "1"])
def test_a_number_that_reads_either_way_up_is_not_turned_over(text):
    assert read(picture(text, size=(200, 80))).text == text


def test_a_long_receipt_is_read_to_its_end():
    rows = [f"Article {n} costs {n}.25" for n in range(100, 250)]
    receipt = picture(*(row if n % 7 == 0 else "" for n, row in enumerate(rows)), size=(220, 3700), font_size=16)
    assert read(receipt).text.split() == " ".join(rows[::7]).split()


def test_small_print_in_a_large_photo_is_read():
    photo = Image.new("RGB", (2400, 1800), "white")
    photo.paste(picture(*ROWS, size=(400, 130), font_size=15), (1500, 1200))
    assert read(photo).text == TEXT


def test_a_word_alone_on_a_page_is_found():
    page = Image.new("RGB", (1240, 1754), "white")
    page.paste(picture("Void", size=(100, 50), font_size=16), (900, 1400))
    assert read(page).text == "Void"


def test_a_note_along_the_margin_stays_out_of_the_rows():
    page = ImageOps.expand(PAGE, (50, 0, 0, 0), "white")
    page.paste(picture("Printed in 2013", size=(200, 50), font_size=16).rotate(90, expand=True))
    assert read(page).text == f"{TEXT}\n\nPrinted in 2013"


@pytest.mark.parametrize(("gap", "is_ruled"), [(6, True), (12, True), (10, False)])
def test_numbers_in_neighbouring_cells_stay_apart(gap, is_ruled):
    rng = random.Random(gap)
    image, font = Image.new("RGB", (420, 140), "white"), ImageFont.load_default(20)
    draw, cells = ImageDraw.Draw(image), []
    for top in range(10, 120, 28):
        left = 20
        for digits in (3, 2, 1, 4, 1, 3):
            cells.append(str(rng.randrange(10 ** (digits - 1), 10**digits)))
            draw.text((left + gap / 2, top + 2), cells[-1], "black", font)
            width = font.getlength(cells[-1]) + gap
            draw.rectangle((left, top, left + width, top + 28), outline="black", width=int(is_ruled))
            left += width
    assert read(image).text.split() == cells


@pytest.mark.parametrize("font", ["Helvetica", "Times-Roman", "Courier"])
def test_accents_signs_and_separators_survive(font):
    rows = [
        ["Größe café", "345,10 €", "£1,234.56"],
        [],
        ["-5,00", "5,00-", "$ 19.00"],
        [],
        ["7,25 -", "- 8,50", "12, 34"],
    ]
    image = rendered(pdf(placed(*rows)).replace(b"/Helvetica", f"/{font}".encode()))[0].crop((50, 30, 900, 230))
    text = re.sub(r" *- *", "-", read(image).text.replace("  ", "\n"))
    assert text.split() == re.sub(r" *- *", "-", "\n".join(itertools.chain(*rows))).split()


def test_amounts_at_a_fixed_pitch_stay_whole():
    rng = random.Random(0)
    rows = [[f"{rng.randrange(999)}{rng.choice(',.')}{rng.randrange(100):02}" for _ in range(3)] for _ in range(6)]
    image = rendered(pdf(placed(*rows)).replace(b"/Helvetica", b"/Courier"))[0].crop((50, 30, 900, 300))
    assert read(image).text.split() == list(itertools.chain(*rows))


def test_raised_cents_do_not_join_their_amount():
    image = drawn("BT /F 18 Tf 50 740 Td (Price 49) Tj /F 10 Tf 6 Ts (99) Tj ET")
    assert re.findall(r"\d+", read(image).text) == ["49", "99"]


def test_a_shadow_across_a_line_parts_no_word():
    text = "Stylesheet for the information in invoice 20244711 of 671,15"
    line = np.asarray(picture(text, size=(760, 80)).filter(ImageFilter.GaussianBlur(1)))
    shaded = (line * 0.5 + 120) * np.linspace(0.4, 1, 760)[:, None]
    assert read(Image.fromarray(shaded.astype(np.uint8))).text == text


def test_light_text_on_a_dark_ground_is_read():
    assert read(ImageOps.invert(PAGE)).text == TEXT


@pytest.mark.parametrize("damage", ["blur", "blot"])
def test_a_smudged_word_alone_loses_confidence(damage):
    image = picture("Pay 48173.65 before Friday", size=(400, 80))
    spot = (98, 26, 126, 54)
    image.paste(image.crop(spot).filter(ImageFilter.GaussianBlur(4)) if damage == "blur" else "black", spot)
    found = words(image)
    assert min(found.pop(text).confidence for text in ("Pay", "before", "Friday")) > 0.9
    assert min(word.confidence for word in found.values()) < 0.75


def test_a_script_that_the_model_lacks_neither_vanishes_nor_looks_sure():
    """Pillow's font has no other script, but its letters are as foreign in a mirror."""
    page = ImageOps.mirror(picture("Rechnung gegen Lieferung", "bezahlen Sie gerne bar", size=(400, 130)))
    document = read(page)
    assert document.text
    assert document.confidence(0, len(document.text)) < 0.01
    [note] = scans.doubts(File(b"", "a.png"), document)
    assert note.startswith("a.png: OCR could not read much of page 1.")
    assert scans.doubts(File(b"", "a.png"), read(PAGE)) == []


@pytest.mark.parametrize("seed", range(5))
def test_a_words_confidence_sums_every_way_to_spell_it(seed):
    rng = np.random.default_rng(seed)
    chances, symbols = rng.dirichlet(np.ones(4), 5), rng.integers(1, 3, 2).tolist()
    total = 0
    for path in itertools.product(range(4), repeat=5):
        spelt = "".join(["", "1", "2", " "][symbol] for symbol, _ in itertools.groupby(path))
        total += chances[range(5), path].prod() * (spelt.strip() == "".join(map(str, symbols)))
    assert ocr_lines._chance(symbols, chances) == pytest.approx(total)


@pytest.mark.parametrize("size", [(1, 1), (3000, 1), (2, 900), (300, 300)])
@pytest.mark.parametrize("colour", ["white", "black"])
def test_an_empty_picture_has_no_words(size, colour):
    assert read(Image.new("RGB", size, colour)).text == ""


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    with pytest.raises(MissingExtraError, match=r"\[ocr\] extra"):
        read(PAGE)


def test_reading_imports_late_connects_nowhere_and_prints_nothing():
    program = """
import os, socket, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
from unittest import mock
from structgen.documents.ocr import images
from structgen.documents.ocr import scans
assert not {"PIL", "cv2", "onnxruntime", "rapidocr"} & set(sys.modules)
import numpy
from tests.documents.image_files import picture
with mock.patch.object(socket.socket, "connect") as made, mock.patch("socket.getaddrinfo") as resolved:
    made.side_effect = resolved.side_effect = OSError
    assert scans.recognized(numpy.asarray(picture("Total", size=(200, 80))))[0].text == "Total"
assert not made.called and not resolved.called
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "", "")
