import random

import pytest

from structgen.documents.files import File
from structgen.documents.reading import parsed
from tests.documents.office_files import paragraph, row, table, word_file, zipped

LONG = "Design of a logo, with two rounds of changes to it"


def in_word(cells):
    body = table(row(*("".join(map(paragraph, cell.split("/"))) for cell in cells)))
    return parsed(File(word_file(body), "t.docx")).text


def in_open_text(cells):
    content = "".join(f"<table-cell><p>{cell.replace('/', '<line-break/>')}</p></table-cell>" for cell in cells)
    body = f"<d><body><text><table><table-row>{content}</table-row></table></text></body></d>"
    return parsed(File(zipped({"content.xml": body}), "t.odt")).text


@pytest.mark.parametrize("read", [in_word, in_open_text])
@pytest.mark.parametrize(
    ("cells", "text"),
    [
        ("Invoice no/Date|4711/17 March 2026", "Invoice no  4711/Date  17 March 2026"),
        ("Customer/Order/Due|Acme/PO-A7/in May", "Customer  Acme/Order  PO-A7/Due  in May"),
        ("Line 1:/Line 2:|Acme/1 Main Street", "Line 1:  Acme/Line 2:  1 Main Street"),
        ("Design/Build/Test|1/2/3|100/200/free", "Design  1  100/Build  2  200/Test  3  free"),
        ("Net/VAT 19%/Discount/Total|100/19//119", "Net  100/VAT 19%  19/Discount/Total  119"),
        ("Work/Design/a/b/Build|/100///200", "Work/Design  100/a/b/Build  200"),
        ("Design/Build|/3|100/200", "Design  100/Build  3  200"),
        (f"{LONG}/Build|100//200", f"{LONG}  100/Build  200"),
        ("Mug/blue/SKU 7|2|//19.98", "Mug blue SKU 7  2  19.98"),
        ("Plate/red/SKU 7|1|5.00/with VAT/19%", "Plate  1  5.00/red  with VAT/SKU 7  19%"),
        ("Plan 5 of 2026/phase 1 of 2|1.200,00 a month/net", "Plan 5 of 2026  1.200,00 a month/phase 1 of 2  net"),
        ("Acme/1 Main Street/Ulm|Beta/2 High Street/Bonn", "Acme/1 Main Street/Ulm//Beta/2 High Street/Bonn"),
        ("Acme/Ulm|Invoice: 4711/Date: 17.03.2026", "Acme/Ulm//Invoice: 4711/Date: 17.03.2026"),
        (f"{LONG}/Thanks|Entwurf/Danke", f"{LONG}/Thanks//Entwurf/Danke"),
        ("/a///b|", "a//b"),
    ],
)
def test_the_lines_of_cells_stand_side_by_side_unless_they_are_blocks(read, cells, text):
    """A slash ends a line."""
    assert read(cells.split("|")) == text.replace("/", "\n")


def test_a_row_keeps_each_of_its_words():
    chance = random.Random(0)
    for _ in range(200):
        cells = [chance.choices(["", "", "Net", "9.99", "1 Main Street", LONG], k=chance.randint(1, 10)) for _ in "abc"]
        assert sorted(in_word(map("/".join, cells)).split()) == sorted(" ".join(map(" ".join, cells)).split())


def test_a_cell_that_is_merged_into_the_one_before_is_not_read():
    cells = '<w:tcPr><w:hMerge w:val="restart"/></w:tcPr>', "<w:tcPr><w:hMerge/></w:tcPr>"
    data = word_file(table(row(cells[0] + paragraph("Total"), cells[1] + paragraph("7"), "9.99")))
    assert parsed(File(data, "t.docx")).text == "Total  9.99"
