import io
import random
import zlib
from pathlib import Path

import pypdfium2
import pytest
from pypdf import PdfWriter
from pypdf.generic import FloatObject, NameObject, NumberObject

import structgen
from structgen.documents.document import Word
from structgen.documents.files import File
from structgen.documents.ocr import scans
from structgen.documents.pdf import pdfs
from structgen.errors import InputError, MissingExtraError
from tests.documents.pdf_files import at, meaning, names, numbers, pdf, placed, stream

SAMPLES = Path(__file__).parent / "samples"
DRAWING = placed(["Café Zoë"], ["Boxes 10 in", "500", "€0.62"])
TEXT = "Café Zoë\nBoxes 10 in  500  €0.62"
# Helvetica's, in thousandths of the size.
WIDTHS = {" ": 278, ",": 278, ".": 278, "i": 222, "l": 222, "t": 278, "f": 278, "c": 500, "H": 722, "T": 611}


def read(data):
    return pdfs.read_pdf(File(data, "t.pdf"))


def text_of(drawing, **options):
    return read(pdf(drawing, **options)).text


def width(text, size=11):
    return sum(WIDTHS.get(letter, 556) for letter in text) * size / 1000


def box_of(document, text):
    (box,) = document.locate(start := document.text.index(text), start + len(text))
    return box.left, box.top, box.right, box.bottom


def setting(**entries):
    return lambda writer: writer.pages[0].update(names(**entries))


def test_each_page_is_there_and_a_blank_one_is_no_scan():
    document = read(pdf(DRAWING, "", "1 g 0 0 612 792 re f", placed(["Page four"])))
    assert (document.text, document.notes) == (f"{TEXT}\n\nPage four", ())
    assert [(page.number, page.width, page.is_scanned) for page in document.pages] == [
        (n, 612, False) for n in (1, 2, 3, 4)
    ]
    assert [box.page for box in document.locate(0, len(document.text))] == [1, 1, 4]


def test_a_page_that_a_browser_printed_keeps_its_rows():
    text = structgen.read(SAMPLES / "printed.pdf").text
    assert "filters  12  €3.50\nWaffle iron  1  €1,089.00" in text


@pytest.mark.parametrize(
    "passage",
    [
        "SERVICE AGREEMENT 2024",
        "within 30 days of its receipt.\n\nLate payments",
        "the\n21st March and continues for an initial\nperiod of twenty-four months, after\nwhich it renews",
        "off staff\nof different fjords indirect or\nconsequential",
        "Shadow Hello 1111 33 illicit 1,133.00",
        "Bold Hello 1111 33 illicit 1,133.00",
        "$49 99 and 12 50",
        "10 3 m² office 😀 𝐀𝐁 été Small Caps",
        'חשבונית מס (מקור) מספר 12345, סה"כ 1,200.50 ₪ עבור Acme Corp Ltd',
        "لا (المجموع) 350.75 مُحَمَّد\n",
        "The word שלום עולם means hello (world).",
        "2024年3月15日、合計金額は12,000円です。",
        "吾輩は猫であ\nる。名前はまだ\n",
        "\n\nDRAFT COPY\n\n",
        "Seller\nAcme Ltd\n12 High Street\nLondon SW1A 1AA\n\nBuyer\nMüller GmbH\nHauptstraße 5\n10115 Berlin",
        "\n1  Consulting services for the migration of the billing system  2  100.00  200.00\n",
        "\n3  Cable  10  1.00  10.00\n",
        "20  11.00  220.00\n",
        "\nPlace of birth of that person  Frankfurt am Main in Hesse\n",
        "Backup of the database on every night of the week and on all public holidays  4.00",
    ],
)
def test_what_a_browser_lays_out_is_read_as_it_was_written(passage):
    assert passage in read((SAMPLES / "layouts.pdf").read_bytes()).text


@pytest.mark.parametrize(
    ("entries", "size", "box"),
    [
        ({}, (612, 792), (100, 82, 124, 95)),
        ({"Rotate": NumberObject(90)}, (792, 612), (697, 100, 710, 124)),
        ({"Rotate": NumberObject(180)}, (612, 792), (488, 697, 512, 710)),
        ({"Rotate": NumberObject(-90)}, (792, 612), (82, 488, 95, 512)),
        ({"CropBox": numbers(50, 100, 400, 750)}, (350, 650), (50, 40, 74, 53)),
        ({"MediaBox": numbers(-100, -100, 300, 800)}, (400, 900), (200, 90, 224, 103)),
        ({"UserUnit": FloatObject(2)}, (1224, 1584), (200, 164, 249, 189)),
    ],
)
def test_a_box_is_where_a_viewer_shows_the_word(entries, size, box):
    document = read(pdf(at(100, 700, "1234 due") + at(100, 686, "now"), edit=setting(**entries)))
    assert document.text == "1234 due\nnow"
    assert (document.pages[0].width, document.pages[0].height) == size
    assert box_of(document, "1234") == pytest.approx(box, abs=2)


def test_so_is_one_within_a_form_object():
    def edit(writer):
        resources = writer.pages[0]["/Resources"]
        entries = {
            "BBox": numbers(0, 0, 99, 99),
            "Matrix": numbers(2, 0, 0, 2, 0, 0),
            "Resources": names(Font=resources["/Font"]),
        }
        form = stream(at(10, 10, "1234", 5.5).encode(), Subtype="/Form", **entries)
        resources[NameObject("/XObject")] = names(X=writer._add_object(form))

    document = read(pdf(at(20, 700, "Due") + "1 0 0 1 80 680 cm /X Do", edit=edit))
    assert document.text == "Due  1234"
    assert box_of(document, "1234") == pytest.approx((100, 82, 124, 95), abs=2)


def test_text_beyond_the_edge_is_left_out_with_a_note():
    document = read(pdf(at(100, 700, "Shown") + at(100, 20, "Proof"), edit=setting(CropBox=numbers(110, 50, 612, 792))))
    assert (document.text, box_of(document, "Shown")[0]) == ("Shown", 0)
    assert "beyond the edge of page 1" in document.notes[0]


def in_pieces(text, pieces, copies, each_in_turn):
    """`text` is drawn piece by piece, once for each of the `copies`, which are offsets."""
    starts = [(width(text[: sum(map(len, pieces[:index]))]), piece) for index, piece in enumerate(pieces)]
    if each_in_turn:
        return "".join(at(50 + x + dx, 700 + dy, piece) for x, piece in starts for dx, dy in copies)
    return "".join(at(50 + x + dx, 700 + dy, piece) for dx, dy in copies for x, piece in starts)


@pytest.mark.parametrize("each_in_turn", [False, True])
@pytest.mark.parametrize("by", ["glyph", "word", "line"])
@pytest.mark.parametrize(
    "offsets",
    [[], [(0, 0)], [(0.3, 0)], [(1, 0)], [(1, -1)], [(-1.5, 1.5)], [(2.5, -2.5)], [(0.4, 0), (0, 0.4), (0.4, 0.4)]],
    ids=str,
)
def test_overprinted_text_is_read_once_and_true_doubles_stay(offsets, by, each_in_turn):
    text = "Total 3 Hello 33 fill 1111 illicit 1,100.00"
    pieces = {"glyph": list(text), "word": [f"{word} " for word in text.split()], "line": [text]}[by]
    assert text_of(in_pieces(text, pieces, [(0, 0), *offsets], each_in_turn)) == text


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_drawing_does_not_matter(seed):
    rows = [["Total due", "1,100.00"], ["Hello idle people", "33"]]
    glyphs = [
        at(50 + 150 * x + width(cell[:index]), 700 - 14 * y, letter)
        for y, row in enumerate(rows)
        for x, cell in enumerate(row)
        for index, letter in enumerate(cell)
        if letter != " "
    ]
    random.Random(seed).shuffle(glyphs)
    assert text_of("".join(glyphs)) == "Total due  1,100.00\nHello idle people  33"


@pytest.mark.parametrize(
    ("drawing", "text"),
    [
        (at(50, 700, "49", 20) + at(72.3, 707, "99", 10), "49 99"),
        (at(50, 700, "49", 20) + at(72.3, 700, "99", 10), "49 99"),
        ("BT /F 11 Tf 50 700 Td (49) Tj 4 Ts (99) Tj 0 Ts ( each) Tj ET", "49 99 each"),
        ("BT /F 11 Tf 50 700 Td (21) Tj /F 7 Tf 4 Ts (st) Tj /F 11 Tf 0 Ts ( May) Tj ET", "21st May"),
        (at(50, 700, "10") + at(50.5 + width("10"), 700, "12.50"), "10  12.50"),
        (at(50, 700, "12.50") + at(50 + width("12.50"), 700, "125.00"), "12.50  125.00"),
        (at(50, 700, "12.50") + at(53 + width("12.50"), 700, "125.00"), "12.50  125.00"),
        (at(50, 700, "20") + at(50 + width("20"), 700, "24"), "2024"),
        (at(50, 700, "1 200.00 and 192.168.10.25"), "1 200.00 and 192.168.10.25"),
        ("BT /F 11 Tf 50 700 Td [(A) 120 (V) -30 (A 1) 70 (1) -250 (due)] TJ ET", "AVA 11 due"),
        ("BT /F 11 Tf 4 Tc 50 700 Td (INVOICE 2024) Tj ET", "INVOICE 2024"),
        ("BT /F 11 Tf 50 Tz 50 700 Td (illl 1111) Tj ET", "illl 1111"),
        ("BT /F 1 Tf 11 0 3 11 50 700 Tm (Slanted text) Tj ET", "Slanted text"),
        ("BT /F 11 Tf 50 700 Td [(Caf) -110 (´) 443 (e au lait)] TJ ET", "Café au lait"),
        (at(50, 700, "T", 30) + at(50 + width("T", 30), 700, "he end"), "The end"),
        (at(50, 700, "Total.......12.00"), "Total ....... 12.00"),
        (at(50, 700, "pay-") + at(50, 688, "ment in\xad") + at(50, 676, "full"), "pay-\nment in-\nfull"),
        (at(50, 700, "A long name that overflows") + at(150, 700, "12.50"), "A long name that overflows  12.50"),
    ],
    ids=lambda value: "" if "BT" in value else value,
)
def test_glyphs_join_into_words(drawing, text):
    assert text_of(drawing) == text


@pytest.mark.parametrize(
    ("drawn", "letters", "text"),
    [
        ("oace b c", {"a": "\ufb03", "b": "\u2f49", "c": "c"}, "office 月 c"),
        ("oae", {"a": "ff"}, "offe"),
        ("1a b2", {"a": "😀", "b": "𝐀"}, "1😀 𝐀2"),
        ("12 cba", {"a": "א", "b": "ב", "c": "ג"}, "אבג 12"),
        ("ba", {"a": "\ufed3", "b": "\ufe8e"}, "\u0641\u0627"),
        ("cba", {"a": "س", "b": "لا", "c": "م"}, "سلام"),
        ("a item", {"a": "\uf0b7"}, "• item"),
    ],
)
def test_shapes_are_read_as_the_letters_that_they_stand_for(drawn, letters, text):
    assert text_of(at(50, 700, drawn), edit=meaning(**letters)) == text


def test_each_ideograph_has_a_box():
    document = read(pdf(at(50, 700, "WWW12W"), edit=meaning(W="円")))
    assert document.text == "円円円12円"
    assert box_of(document, "12")[::2] == pytest.approx((81, 93), abs=1)


@pytest.mark.parametrize("turn", ["0 1 -1 0 800 0", "-1 0 0 -1 612 792", "0 -1 1 0 -300 700", "1 0.03 -0.03 1 30 0"])
def test_a_page_that_is_drawn_turned_reads_as_any_other(turn):
    assert text_of(f"{turn} cm {DRAWING}") == TEXT


@pytest.mark.parametrize("matrix", ["0 1 -1 0 30 720", "3 3 -3 3 60 690"])
def test_turned_text_is_kept_out_of_the_lines(matrix):
    assert text_of(f"{DRAWING} BT /F 11 Tf {matrix} Tm (NOT PAID) Tj ET") == f"{TEXT}\n\nNOT PAID"


@pytest.mark.parametrize("size", [24, 40, 90])
@pytest.mark.parametrize("x", [60, 73, 80, 150])
def test_so_is_a_level_watermark(x, size):
    rows = [[f"Item number {number}", "", f"1{number}.00"] for number in range(8)]
    text = "\n".join(f"{item}  {price}" for item, _, price in rows)
    assert text_of(placed(*rows) + at(x, 678, "PAID", size)) == f"{text}\n\nPAID"


WHITE = "1 g 130 695 100 16 re f 0 g "


def ending(x, text):
    return at(x - width(text), 700, text)


@pytest.mark.parametrize(
    ("drawing", "text"),
    [
        (at(140, 700, "1,100.00") + WHITE + at(140, 700, "1,190.00"), "1,190.00"),
        (at(140, 700, "5") + WHITE + at(140, 700, "7"), "7"),
        (at(140, 700, "100.00") + WHITE + at(140, 700, "101.00"), "101.00"),
        (at(140, 700, "01.02.2025") + WHITE + at(142, 702, "17.03.2026"), "17.03.2026"),
        (at(140, 700, "Jo Bloggs-Smith") + WHITE + at(140, 700, "Al Jones"), "Al Jones"),
        (ending(200, "1,500.00") + WHITE + ending(200, "500.00"), "500.00"),
        (at(140, 700, "100") + WHITE + at(140, 700, "200") + WHITE + at(140, 700, "300"), "300"),
        (at(130 - width("to pay "), 700, "to pay 1,500.00") + WHITE + at(131, 700, "1,200.00"), "to pay 1,200.00"),
        (at(140, 700, "12.00") + WHITE + at(140, 700, "13.00") * 2, "13.00"),
        (
            f"q 0 0 {100 + width('abed 20')} 792 re W n {at(100, 700, 'abed 20 and 1000')}Q {at(150, 700, '10.00')}",
            "abed 20  10.00",
        ),
    ],
    ids=lambda value: "" if "BT" in value else value,
)
def test_of_texts_that_collide_the_one_that_is_covered_or_clipped_is_left_out(drawing, text):
    document = read(pdf(at(20, 700, "Due") + drawing))
    assert document.text == f"Due  {text}"
    assert document.notes == ("t.pdf: text that is covered, cut off or beyond the edge of page 1 is left out.",)


@pytest.mark.parametrize("mode", ["0 Tr", "3 Tr"])
@pytest.mark.parametrize("x", range(52, 200, 7))
def test_texts_that_are_printed_on_each_other_both_stay_whole(x, mode):
    document = read(pdf(f"{mode} {at(50, 700, 'Order no 1000200030004000 of 10 May')}{at(x, 700, '100.00')}"))
    assert (document.text, document.notes) == ("Order no 1000200030004000 of 10 May  100.00", ())


def test_a_few_unknown_characters_are_announced():
    document = read(pdf(placed(["Total 1\1.50"])))
    assert document.text == "Total 1\ufffd.50"
    assert document.notes == ("t.pdf: its fonts do not say what 1 of its characters are, so they are read as \ufffd.",)


@pytest.mark.parametrize("algorithm", ["RC4-40", "RC4-128", "AES-128", "AES-256"])
def test_a_pdf_that_is_only_locked_against_editing_is_read(algorithm):
    assert text_of(DRAWING, edit=lambda writer: writer.encrypt("", "owner", algorithm=algorithm)) == TEXT


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (pdf(DRAWING, edit=lambda writer: writer.encrypt("secret")), "is a PDF with a password"),
        (pdf(DRAWING)[:200], "is a damaged PDF"),
        (pdf(DRAWING).replace(b"/Count 1", b"/Count 2"), "page 2 cannot be read"),
        (pdf("\0" * 300), "page 1 cannot be read"),
        (b"", "is a damaged PDF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_pdf_whose_text_cannot_be_had_says_why(data, error):
    with pytest.raises(InputError, match=error):
        read(data)


def deflated(data):
    def edit(writer):
        writer.pages[-1][NameObject("/Contents")] = writer._add_object(stream(data, Filter="/FlateDecode"))

    return edit


PACKED = zlib.compress(placed(*([f"Row {number}", f"{number**3}.00"] for number in range(50))).encode())


@pytest.mark.parametrize(
    "edit",
    [deflated(PACKED[:300]), deflated(PACKED[:300] + bytes(9) + PACKED[309:]), deflated(bytes(99) + PACKED[99:]), id],
    ids=["cut off", "changed", "zeroed", "not compressed"],
)
def test_a_damaged_page_is_named(edit):
    document = read(pdf(DRAWING, "\0" * 300, edit=edit))
    assert document.text.startswith(TEXT)
    assert "t.pdf: it is damaged, so text may be missing or wrong on page 2." in document.notes


@pytest.mark.parametrize("edit", [id, deflated(b""), deflated(zlib.compress(b"")), deflated(zlib.compress(b"q Q"))])
def test_a_blank_page_is_not_damaged(edit):
    assert read(pdf(DRAWING, "1 0 0 1 0 0 cm BT /F 12 Tf 14.4 TL ET", edit=edit)).notes == ()


def test_an_encrypted_page_is_not_taken_for_a_damaged_one():
    assert read(pdf(DRAWING, edit=lambda writer: (deflated(PACKED)(writer), writer.encrypt("", "owner")))).notes == ()


@pytest.mark.parametrize(
    ("name", "notes"),
    [("bill.pdf", ("t.pdf: the files that are embedded in it are not read: bill.pdf.",)), ("factur-x.xml", ())],
)
def test_an_embedded_file_is_named_unless_it_is_the_data_of_an_invoice(name, notes):
    assert read(pdf(DRAWING, edit=lambda writer: writer.add_attachment(name, b"data"))).notes == notes


@pytest.mark.parametrize(("limit", "error"), [("MOST_PAGES", "over 1 pages"), ("LONGEST_TEXT", "over 1 characters")])
def test_a_pdf_past_a_limit_is_refused(limit, error, monkeypatch):
    monkeypatch.setattr(pdfs, limit, 1)
    with pytest.raises(InputError, match=error):
        read(pdf(DRAWING, DRAWING))


def over_image(pictured, drawn="", place="612 0 0 792 0 0"):
    """A page that is an image of the drawing `pictured`, with real text on top."""
    with pypdfium2.PdfDocument(pdf(pictured)) as source:
        pixels = source[0].render(grayscale=True).to_numpy().tobytes()

    def edit(writer):
        sizes = {"Width": NumberObject(612), "Height": NumberObject(792), "BitsPerComponent": NumberObject(8)}
        image = stream(pixels, Subtype="/Image", ColorSpace="/DeviceGray", **sizes)
        writer.pages[0]["/Resources"][NameObject("/XObject")] = names(I=writer._add_object(image))

    return pdf(f"q {place} cm /I Do Q {drawn}", edit=edit)


BODY = "".join(at(50, 600 - 14 * line, "The supplier shall provide the services with care.") for line in range(5))
SCAN = over_image(BODY)
SMALL_PRINT = (
    "This message is confidential and meant only for the addressee. If it is not for you, please delete it at once."
)
FULL = "".join(at(50, 700 - 14 * line, SMALL_PRINT, 9) for line in range(45))
PASTED = "300 0 0 250 50 300"


def disclaimer(y):
    return "".join(at(30, y - 8 * line, SMALL_PRINT, 6) for line in range(8))


@pytest.fixture
def ocr(monkeypatch):
    """The shape and scale of each picture that OCR was given. It reads one word, in the place of a stamp."""
    calls = []

    def recognized(pixels, *, scale):
        calls.append((pixels.shape, scale))
        return [Word("CamScanmer", (400, 762, 460, 774), 0.9)]

    monkeypatch.setattr(scans, "recognized", recognized)
    return calls


@pytest.mark.parametrize(
    ("data", "is_scanned"),
    [
        (SCAN, True),
        (over_image(BODY, at(400, 20, "Scanned with CamScanner")), True),
        (
            over_image(
                BODY, at(50, 300, "Received on 2024-01-02 by the accounts department, and approved for payment by Jo")
            ),
            True,
        ),
        (pdf("50 700 m 80 720 l 90 700 l f"), True),
        (pdf("".join(f"{n % 50 * 9} {n // 50 * 20} 3 9 re f " for n in range(300)) + at(300, 770, "1")), True),
        (pdf(placed(["\1\2\3\4"]), edit=meaning(**dict.fromkeys("\1\2\3\4", "\ue000"))), True),
        (over_image(BODY, disclaimer(70)), True),
        (over_image(BODY, disclaimer(300)), True),
        (over_image(BODY, f"3 Tr {at(30, 20, 'DocID 12345')}"), True),
        (over_image(FULL, at(50, 750, "See below"), PASTED), True),
        (over_image(FULL, disclaimer(700) + disclaimer(200), PASTED), True),
        (over_image(FULL, BODY, "150 0 0 150 400 630"), False),
        (over_image(at(50, 400, "ACME", 99), FULL), False),
        (over_image(BODY, f"3 Tr {BODY}"), False),
        (over_image(at(50, 750, "ACME Ltd", 30) + at(50, 30, "Registered in England"), BODY), False),
        (over_image(""), False),
    ],
    ids=[
        "scan",
        "footer",
        "stamp",
        "outlines",
        "numbered outlines",
        "unnamed glyphs",
        "disclaimer at the foot",
        "disclaimer in the middle",
        "invisible stamp",
        "pasted",
        "pasted amid text",
        "logo",
        "backdrop",
        "text layer",
        "letterhead",
        "blank scan",
    ],
)
def test_only_a_page_that_pictures_its_text_goes_to_ocr(data, is_scanned, ocr):
    assert read(data).pages[0].is_scanned == is_scanned == bool(ocr)


def test_real_text_on_a_scan_replaces_the_guess_at_it_or_follows(ocr):
    assert read(over_image(BODY, at(400, 20, "CamScanner") + at(50, 20, "7"))).text == "CamScanner\n\n7"


def test_a_pasted_picture_is_read_in_its_place(ocr, monkeypatch):
    monkeypatch.setattr(scans, "recognized", lambda pixels, scale: [Word("Receipt", (60, 250, 99, 260))])
    data = over_image(FULL, at(50, 750, "Above") + at(50, 99, "Below"), PASTED)
    assert read(data).text == "Above\n\nReceipt\n\nBelow"


def test_a_photo_amid_text_is_not_read_and_has_a_note(ocr):
    photo = "".join(f"{n / 60} g {n * 10} 0 11 792 re f " for n in range(60))
    document = read(over_image(photo, disclaimer(700), PASTED))
    assert (document.notes, ocr) == (("t.pdf: any text in the pictures on page 1 is not read.",), [])


def test_a_huge_page_is_rendered_within_a_limit(ocr, monkeypatch):
    monkeypatch.setattr(scans, "LONGEST_SIDE", 2000)
    read(pdf("0 0 5000 5000 re f", edit=setting(MediaBox=numbers(0, 0, 14000, 7000))))
    assert ocr == [((1000, 2000, 3), 7)]


def test_without_the_extra_a_scan_is_an_error_and_a_mixed_file_has_a_note(monkeypatch):
    monkeypatch.setattr(scans, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match=r"t\.pdf is a scan.*\[ocr\] extra"):
        read(SCAN)
    writer = PdfWriter()
    for data in (pdf(DRAWING), SCAN, SCAN):
        writer.append(io.BytesIO(data))
    writer.write(mixed := io.BytesIO())
    document = read(mixed.getvalue())
    assert document.text == TEXT
    assert document.notes[0].startswith(
        "t.pdf: to read the scanned text on pages 2, 3, it needs structgen's [ocr] extra"
    )
