import datetime
import io
import random
import re
import struct
import zipfile
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

from structgen.documents.files import File
from structgen.documents.formats import OLE_SIGNATURE
from structgen.documents.isolation import isolated
from structgen.documents.office import archives, spreadsheets
from structgen.documents.office.number_formats import formatted, plain_number
from structgen.documents.office.spreadsheets import Worksheet, read_workbook
from structgen.errors import InputError

# One workbook, as LibreOffice saves it in each format.
SAMPLES = {
    kind: (Path(__file__).parent / "samples" / f"workbook.{kind}").read_bytes() for kind in ("xlsx", "xls", "ods")
}
INVOICE = """\
Number  00417
Date  2026-03-03
Sent  2026-03-03 14:30
At  09:05
Worked  26:30
Paid  TRUE
Count  3
Sum  0.3
VAT  19%
Total  1,131.50 €
Credit  -5.00
Ratio  #DIV/0!
Blank
Note  Zoë  said hello
Card  4111111111111110
Code  007"""
TICKETS = "March\n\nid  body\n001  a\n001  a\n\n002  b"


def workbook(sheet=None, **sheets):
    """Each sheet is a list of rows, or a dict of cells."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, content in sheets.items():
        page = book.create_sheet(name)
        for place, value in content.items() if isinstance(content, dict) else ():
            page[place] = value
        for row in content if isinstance(content, list) else ():
            page.append(row)
    book.save(data := io.BytesIO())
    return File(data.getvalue(), "w.xlsx", sheet=sheet)


def edited(data, part, pattern, replacement):
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(result := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            content, count = re.subn(pattern, replacement, old.read(name)) if name == part else (old.read(name), 1)
            assert count
            new.writestr(name, content)
    return result.getvalue()


@pytest.fixture
def table(tmp_path):
    def records(file, column="text", notes=None):
        sheet = Worksheet(file, column, tmp_path, ([] if notes is None else notes).append)
        assert list(sheet) == list(sheet)
        return list(sheet)

    return records


@pytest.mark.parametrize("kind", SAMPLES)
def test_each_format_reads_as_the_spreadsheet_shows_it(kind):
    document = read_workbook(File(SAMPLES[kind], "w"))
    assert document.text == f"Invoice\n{INVOICE}\n\nTickets\n{TICKETS}"
    assert document.notes == ("w: hidden sheets are not read unless they are named: 'Secret'.",)


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize(("sheet", "text"), [("TICKETS ", TICKETS), ("Secret", "hidden")])
def test_a_named_sheet_is_read_alone(kind, sheet, text):
    document = read_workbook(File(SAMPLES[kind], "w", sheet=sheet))
    assert (document.text, document.notes) == (text, ())


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_column_is_looked_for_in_every_sheet(kind, table):
    records = table(File(SAMPLES[kind], "w"), "Body", notes := [])
    assert [(record.source, record.cells, record.text) for record in records] == [
        ("w[Tickets]:5", {"id": "001", "body": "a"}, "a"),
        ("w[Tickets]:6", {"id": "001", "body": "a"}, "a"),
        ("w[Tickets]:9", {"id": "002", "body": "b"}, "b"),
    ]
    assert notes[1:] == [
        "w: only 'Tickets' is read, and not 'Invoice'.",
        "w[Tickets]: the header is on row 4, and what is above it is skipped.",
    ]


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (1e-7, "General", "0.0000001"),
        (12345678901234567890.0, "@", "12345678901234600000"),
        (-2.5, 'General" h"', "-2.5 h"),
        (2.675, "0.00", "2.68"),
        (-0.004, "0.00", "0.00"),
        (0.195, "0.0%", "19.5%"),
        (1234567, "00000", "1234567"),
        (417, '"INV-"0000', "INV-0417"),
        (417, '"Rs."#,##0.00', "Rs.417.00"),
        (12345678, "000-00-0000", "012-34-5678"),
        (-1131.5, "$#,##0.00_);($#,##0.00)", "($1,131.50)"),
        (-5, "[$£-809]#,##0.00;[Red]\\-[$£-809]#,##0.00", "-£5.00"),
        (0, '_-* #,##0.00\\ "€"_-;\\-* #,##0.00\\ "€"_-;_-* "-"??\\ "€"_-;_-@_-', "- €"),
        (1234567, "0.0,,\\M", "1.2M"),
        (1.5, "0.0#", "1.5"),
        (0.5, "#.##", ".5"),
        (5550123, "[<=9999999]###-####;(###) ###-####", "555-0123"),
        (4155550123, "[<=9999999]###-####;(###) ###-####", "(415) 555-0123"),
        (1234567, "0.00E+00", "1234567"),
        (2.675, "# ?/?", "2.675"),
        (7, ";;;", "7"),
        (100, "#,##0.-", "100.-"),
    ],
)
def test_a_number_reads_as_its_format_shows_it(value, code, text):
    assert formatted(value, code) == text


def test_a_formatted_number_is_its_value_rounded():
    rng = random.Random(0)
    for _ in range(2000):
        value, decimals = rng.uniform(-1, 1) * 10 ** rng.randint(-3, 11), rng.randint(0, 4)
        code = rng.choice(["0", "#,##0", "0000", "$#,##0"]) + "." * bool(decimals) + "0" * decimals
        shown = Decimal(re.sub("[$,]", "", formatted(value, code)))
        assert abs(shown - Decimal(plain_number(value))) <= Decimal("0.5").scaleb(-decimals)


def test_any_format_code_gives_some_text():
    rng = random.Random(0)
    for _ in range(5000):
        code = "".join(rng.choices([*'0#?.,%;"\\_*@[]/ -', "E+", "[<5]", "[$€]", "General"], k=rng.randint(0, 7)))
        assert formatted(rng.choice([0, -1.5, 1e300, 1e-300, 1234]), code)


def test_dates_may_count_from_1904():
    book = xlsxwriter.Workbook(data := io.BytesIO(), {"date_1904": True})
    book.add_worksheet().write(0, 0, datetime.date(2026, 3, 3), book.add_format({"num_format": 14}))
    book.close()
    assert read_workbook(File(data.getvalue(), "w")).text == "2026-03-03"


def test_a_formula_without_a_result_does_not_vanish():
    document = read_workbook(workbook(S={"B1": "Total", "C1": "=1+1", "A3": "=2+2"}))
    assert document.text == "Total  #UNCALCULATED!\n\n#UNCALCULATED!"
    assert "first in row 1 of 'S'" in document.notes[0]


def test_nor_does_it_in_open_document():
    data = edited(SAMPLES["ods"], "content.xml", rb'(table:formula="of:=0.1\+0.2").*?</text:p>', rb"\1>")
    assert "Sum  #UNCALCULATED!\n" in read_workbook(File(data, "w")).text


@pytest.mark.parametrize(("results", "text"), [((0, 0), "#UNCALCULATED!  #UNCALCULATED!"), ((2, 0), "2  0")])
def test_the_zeros_that_a_program_writes_for_every_formula_are_no_results(results, text):
    book = xlsxwriter.Workbook(data := io.BytesIO())
    sheet = book.add_worksheet()
    for column, result in enumerate(results):
        sheet.write_formula(0, column, "=A2", None, result)
    book.close()
    assert read_workbook(File(data.getvalue(), "w")).text == text


def test_cells_need_not_say_where_they_stand():
    data = workbook(S=[["a", 1], ["b", "=1"]]).data
    data = edited(data, "xl/worksheets/sheet1.xml", rb' r="\w+"', b"")
    assert read_workbook(File(data, "w")).text == "a  1\nb  #UNCALCULATED!"


def test_empty_sheets_give_neither_a_name_nor_a_record(table):
    assert read_workbook(workbook(A=[], B=[["x"]])).text == "x"
    assert (read_workbook(workbook(A=[])).text, table(workbook(A=[]))) == ("", [])


def test_a_table_that_is_read_as_one_document_says_so():
    assert "name the column 'text'" in read_workbook(workbook(S=[["id", "Text"], [1, "a"]])).notes[0]


def test_a_sheets_rows_are_records_as_those_of_csv_are(table):
    rows = [
        [],
        [None, "id", "text", "id"],
        [None, 1, " a\nb", 2, "x"],
        [None, "ID", "Text", "id"],
        [None, 2],
        [None, 3, "#N/A"],
    ]
    first, empty, failed = table(workbook(S=rows))
    assert (first.source, first.cells) == ("w.xlsx:3", {"id": "1", "text": " a\nb", "id_3": "2", "column_4": "x"})
    assert (empty.error, failed.error) == ("the text is empty", "the cell holds #N/A in place of a text")


def test_every_row_past_the_sample_is_kept(table):
    assert [record.text for record in table(workbook(S=[["text"], *([n] for n in range(500))]))] == list(
        map(str, range(500))
    )


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"A": [["id", "body"], [1, "a"]]}, r"w.xlsx has no column 'text'. Row 1 has 'id', 'body'"),
        ({"A": [["id"]], "B": [["body"]]}, "no column 'text' in the sheets 'A', 'B'"),
        ({"A": [["text"]], "B": [["Text"]]}, "in each of the sheets 'A', 'B'. Name one with sheet"),
        ({"A": [["text", "text"]]}, "row 1: 2 columns are named 'text'"),
        ({"A": [["id", "kind"], [1, "image"], [2, "text"], [3, "image"]]}, "row 3 has 'text', but may be data"),
        ({"A": [["text"]], "sheet": "B"}, "has no sheet 'B'. It has 'A'"),
    ],
)
def test_a_missing_or_ambiguous_column_or_sheet_is_refused(sheets, message, table):
    with pytest.raises(InputError, match=message) as caught:
        table(workbook(**sheets))
    assert caught.value.code == "no_such_column"


def with_understated_size(data):
    size = zipfile.ZipFile(io.BytesIO(data)).getinfo("xl/styles.xml").file_size
    return data.replace(struct.pack("<I", size), struct.pack("<I", 10))


def with_password_record(data):
    second = data.index(b"\x09\x08\x10\x00\x00\x06\x05\x00") + 20
    return data[:second] + b"\x2f\x00" + data[second + 2 :]


REPEATED = (
    rb'<table:table-row table:number-rows-repeated="999999999">'
    rb'<table:table-cell office:value-type="float" office:value="1"/></table:table-row>\g<0>'
)
BAD = {
    "cut xlsx": (SAMPLES["xlsx"][:4000], "is damaged or cut off"),
    "cut xls": (SAMPLES["xls"][:4000], "damaged"),
    "no workbook": (edited(SAMPLES["xlsx"], "xl/workbook.xml", rb"(?s).+", b"<"), "is damaged, or is no workbook"),
    "bad sheet": (edited(SAMPLES["xlsx"], "xl/worksheets/sheet1.xml", rb"(?s)</sheetData>.*", b""), "is damaged"),
    "understated size": (with_understated_size(SAMPLES["xlsx"]), "its part 'xl/styles.xml' does not unpack"),
    "xlsx password": (OLE_SIGNATURE + "EncryptedPackage".encode("utf-16-le"), "has a password"),
    "xls password": (with_password_record(SAMPLES["xls"]), "has a password"),
    "ods password": (
        edited(SAMPLES["ods"], "META-INF/manifest.xml", b"</manifest:manifest>", rb"<manifest:encryption-data/>\g<0>"),
        "has a password",
    ),
    "far cell": (workbook(S={"A1": "a", "XFD1048576": "z"}).data, "spans 1,048,576 rows and 16,384 columns"),
    "repeats": (edited(SAMPLES["ods"], "content.xml", b"</table:table>", REPEATED), "over 30,000,000 cells"),
}


@pytest.mark.parametrize(("data", "message"), BAD.values(), ids=BAD)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(data, message, table):
    with pytest.raises(InputError, match=message) as caught:
        table(File(data, "w"))
    assert caught.value.code == "unreadable_input"
    with pytest.raises(InputError, match=message):
        isolated(read_workbook, File(data, "w"))


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [(archives, "LARGEST_UNPACKED", "unpacks to over"), (spreadsheets, "LONGEST_TEXT", "has over 100 characters")],
)
def test_a_workbook_past_a_limit_is_refused(module, limit, message, monkeypatch):
    monkeypatch.setattr(module, limit, 100)
    with pytest.raises(InputError, match=message):
        read_workbook(File(SAMPLES["xlsx"], "w"))
