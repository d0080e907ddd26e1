import io
from pathlib import Path

import pytest
import xlsxwriter

from structgen.documents.files import File
from structgen.documents.office.spreadsheets import Worksheet, read_workbook


def text_of(fill, **options):
    with xlsxwriter.Workbook(data := io.BytesIO(), options) as book:
        fill(book, book.add_worksheet())
    return read_workbook(File(data.getvalue(), "w")).text


@pytest.mark.parametrize("from_1904", [False, True])
@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (32.5 / 24, "h:mm", "08:30"),
        (32.5 / 24, 20, "08:30"),
        (32.5 / 24, "[h]:mm", "32:30"),
        (-1.5 / 24, "h:mm", "-01:30"),
        (90 / 86400, "mm:ss.00", "00:01:30"),
        (12, "0.00 m²", "12.00 m²"),
        (12, "0 mm", "12 mm"),
        (-1200, "#,##0.00 USD", "-1,200.00 USD"),
        (1200, "USD 0", "USD 1200"),
        (45, "General Std", "45 Std"),
        (-100, "#,##0.-;[Red]#,##0.-", "-100.-"),
        (-100, "0;0-", "100-"),
        ("n/a", "0.00 m²", "n/a"),
    ],
)
def test_a_number_is_no_date_unless_its_format_shows_one(value, code, text, from_1904):
    def fill(book, sheet):
        sheet.write("A1", value, book.add_format({"num_format": code}))

    assert text_of(fill, date_1904=from_1904) == text


@pytest.mark.parametrize("code", ["h:mm", "yyyy-mm-dd 00:00", "d/m h:mm:ss.000"])
def test_a_date_with_its_time_stays_one(code):
    def fill(book, sheet):
        sheet.write("A1", 46098.5, book.add_format({"num_format": code}))

    assert text_of(fill) == "2026-03-17 12:00"


def test_headers_text_boxes_and_footers_are_read_around_the_cells():
    def fill(_, sheet):
        sheet.set_header('&L&"Arial,Bold"&14Smith && Co&C&KFF0000Invoice &B4711&R&D')
        sheet.set_footer("&LIBAN DE89&C&A&RPage &P of &N")
        sheet.insert_textbox("E1", "Bill to\nBeta")
        sheet.write_row("A1", ["Total", 5])

    assert text_of(fill) == "Smith & Co\nInvoice 4711\n\nTotal  5\n\nBill to\nBeta\n\nIBAN DE89"


def test_a_sheet_may_hold_nothing_but_a_text_box():
    assert text_of(lambda _, sheet: sheet.insert_textbox("A1", "Total 5")) == "Total 5"


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_a_merged_cell_is_read_once_in_a_document_and_for_each_of_its_records(kind, tmp_path):
    """The header has two rows, and two of the covered cells hold values."""
    file = File((Path(__file__).parent / "samples" / f"merged.{kind}").read_bytes(), "w")
    assert read_workbook(file).text == "customer  text  when\nday  hour\nAcme  first  1  2\nsecond  3  4\nBeta  third"
    assert [record.cells for record in Worksheet(file, "text", tmp_path, pytest.fail)] == [
        {"customer": "Acme", "text": "first", "day": "1", "hour": "2"},
        {"customer": "Acme", "text": "second", "day": "3", "hour": "4"},
        {"customer": "Beta", "text": "third", "day": "", "hour": ""},
    ]
