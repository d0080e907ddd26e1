"""One invoice, saved in seven ways, through the command and the default model."""

import datetime
import io
from email.message import EmailMessage

import openpyxl
from PIL import Image, ImageFilter

from tests.cli.running import run, write
from tests.documents.image_files import rendered, saved, scanned_pdf
from tests.documents.office_files import row, table, word_file
from tests.documents.pdf_files import pdf, placed
from tests.integration.runs.tickets import rows_of

ROWS = [
    ["Northwind Supplies Ltd"],
    ["Invoice number", "NW-20417"],
    ["Invoice date", "2026-03-17"],
    ["Item", "Quantity", "Amount"],
    ["Copy paper", "10", "42.50"],
    ["Toner cartridge", "2", "139.25"],
    ["Total", "", "181.75"],
]
BILL = """
import datetime, pydantic

class Bill(pydantic.BaseModel):
    invoice_number: str
    date: datetime.date
    total: float
"""


def workbook():
    book = openpyxl.Workbook()
    for cells in ROWS:
        book.active.append([float(cell) if cell[-3:-2] == "." else cell for cell in cells])
    book.active["B3"] = datetime.date(2026, 3, 17)
    book.save(file := io.BytesIO())
    return file.getvalue()


def photo(page):
    """Askew, blurred, and stored on its side as a phone does."""
    taken = page.rotate(2.5, Image.Resampling.BICUBIC, fillcolor="white").filter(ImageFilter.GaussianBlur(0.6))
    (exif := Image.Exif())[0x0112] = 6
    return saved(taken.transpose(Image.Transpose.ROTATE_90), "JPEG", quality=70, exif=exif)


def email(attachment):
    message = EmailMessage()
    message["Subject"] = "Your order"
    message.set_content("Hello, please find our bill attached.")
    message.add_attachment(attachment, maintype="application", subtype="octet-stream", filename="bill.docx")
    return message.as_bytes()


def test_each_format_gives_the_same_number_date_and_total():
    printed, word = pdf(placed(*ROWS)), word_file(table(*(row(*cells) for cells in ROWS)))
    [page] = rendered(printed)
    html = "<table>" + "".join("<tr>" + "".join(f"<td>{cell}" for cell in cells) for cells in ROWS)
    write({"in/1.pdf": printed, "in/2.pdf": scanned_pdf(page), "in/3.jpg": photo(page), "in/4.docx": word})
    write({"in/5.xlsx": workbook(), "in/6.html": html, "in/7.eml": email(word), "bill.py": BILL})
    status, _, err = run("extract", "in", "--type", "bill.py:Bill", "-o", "out.jsonl")
    assert status == 0, err
    rows = rows_of("out.jsonl")
    assert [(it["invoice_number"], it["date"], it["total"]) for it in rows] == [("NW-20417", "2026-03-17", 181.75)] * 7
    assert [len(it["_boxes"]) for it in rows] == [3, 3, 3, 0, 0, 0, 0]
