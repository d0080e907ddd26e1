"""Finds what calamine does not tell of a workbook's cells: their formats, and which formulas lack a result."""

from __future__ import annotations

import datetime
import io
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, iterparse, parse

import xlrd

from structgen.documents.files import File
from structgen.documents.isolation import allow
from structgen.documents.office.number_formats import undated
from structgen.documents.office.sheet_margins import box_texts, has_sizeable_picture, margin_text
from structgen.documents.office.xml_parts import parsed_part

MOST_CELLS = 30_000_000  # calamine holds a sheet as one rectangle, empty cells and all.
UNCALCULATED = "#UNCALCULATED!"

# The formats that a workbook uses without spelling them out. The sign of a currency is then the viewer's own.
_BUILT_IN = {1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%"}
_BUILT_IN |= dict.fromkeys([5, 6, 37, 38, 41, 42], "#,##0;(#,##0)")
_BUILT_IN |= dict.fromkeys([7, 8, 39, 40, 43, 44], "#,##0.00;(#,##0.00)")
_BUILT_IN |= dict.fromkeys([18, 19, 20, 21, 45, 47], "h:mm:ss")
_TABLE, _OFFICE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "office", "text")
)


@dataclass
class CellFormats:
    """By row and then column, from 0: the format `codes` of cells, and the `texts` of those that need no formatting."""

    codes: dict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    texts: dict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    values: dict[tuple[int, int], float | datetime.timedelta] = field(default_factory=dict)  # In place of calamine's.
    merged: dict[int, list[tuple[int, range]]] = field(default_factory=lambda: defaultdict(list))  # Ends and columns.
    above: str = ""  # What is printed above the cells, and below.
    below: list[str] = field(default_factory=list)
    has_sizeable_picture: bool = False

    def add_number(self, row: int, column: int, stored: str | float, code: str) -> None:
        self.codes[row][column] = code
        if (value := undated(stored, code)) is not None:
            self.values[row, column] = value


FormatsOfSheet = Callable[[str], CellFormats]


def xls_formats(file: File) -> FormatsOfSheet:
    def of_sheet(name: str) -> CellFormats:
        sheet, formats = book.sheet_by_name(name), CellFormats()
        for row in range(sheet.nrows):
            for column, cell in enumerate(sheet.row(row)):
                if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                    formats.add_number(row, column, cell.value, codes[cell.xf_index])
        for top, bottom, left, right in sheet.merged_cells:
            formats.merged[top].append((bottom, range(left, right)))
        book.unload_sheet(name)
        return formats

    book = xlrd.open_workbook(
        file_contents=file.data,
        logfile=io.StringIO(),
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
    )
    codes = [book.format_map[style.format_key].format_str or "General" for style in book.xf_list]
    return of_sheet


def xlsx_formats(file: File, archive: zipfile.ZipFile) -> FormatsOfSheet:
    def of_sheet(name: str) -> CellFormats:
        formats, results = CellFormats(), {}
        rest = Element("rest")
        for row, column, cell in _xlsx_cells(file, name, _xlsx_rows(archive, sheets[name], rest)):
            code = codes.get(cell.get("s", "0"))
            if code and cell.get("t", "n") == "n" and (stored := cell.findtext("{*}v")):
                formats.add_number(row, column, stored, code)
            if cell[0].tag.endswith("}f"):
                results[row, column] = cell.findtext("{*}v") or cell.get("t") in ("str", "inlineStr")
        # A program that cannot calculate writes no result, or 0 for each and asks the viewer to calculate.
        are_stand_ins = asks_to_calculate and set(results.values()) == {"0"}
        for (row, column), result in results.items():
            if are_stand_ins or not result:
                formats.texts[row][column] = UNCALCULATED
        for merge in rest.iterfind("{*}mergeCells/{*}mergeCell"):
            if found := re.fullmatch("([A-Z]+)([0-9]+):([A-Z]+)([0-9]+)", merge.get("ref", "")):
                columns = range(_column_number(found[1]) - 1, _column_number(found[3]))
                formats.merged[int(found[2]) - 1].append((int(found[4]), columns))
        for _, kind, path in _related(archive, sheets[name]):
            if kind == "drawing":
                formats.below += box_texts(drawing := parsed_part(file, archive, path))
                formats.has_sizeable_picture = has_sizeable_picture(drawing)
        formats.above = margin_text(rest, "Header")
        formats.below.append(margin_text(rest, "Footer"))
        return formats

    part = next(path for _, kind, path in _related(archive, "") if kind == "officeDocument")
    book, related = parse(archive.open(part)), list(_related(archive, part))
    paths = {key: path for key, _, path in related}
    sheets = {
        sheet.attrib["name"]: paths.get(key, "")
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for attribute, key in sheet.items()
        if attribute.endswith("}id")
    }
    asks_to_calculate = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
    codes = next((_xlsx_codes(archive, path) for _, kind, path in related if kind == "styles"), {})
    return of_sheet


def ods_formats(file: File, archive: zipfile.ZipFile) -> FormatsOfSheet:
    """OpenDocument keeps each cell's text beside its value."""
    sheets: dict[str, CellFormats] = defaultdict(CellFormats)
    name, top, widest = "", 0, 0
    for event, element in iterparse(archive.open("content.xml"), ("start", "end")):
        if (event, element.tag) == ("start", f"{_TABLE}table"):
            name, top, widest = element.get(f"{_TABLE}name", ""), 0, 0
        elif (event, element.tag) == ("end", f"{_TABLE}table-row"):
            bottom, left = top + int(element.get(f"{_TABLE}number-rows-repeated", 1)), 0
            texts: dict[int, str] = {}
            for cell in element:
                right = left + int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                if len(cell) or f"{_OFFICE}value-type" in cell.attrib or f"{_TABLE}formula" in cell.attrib:
                    _check_size(file, name, bottom, widest := max(widest, right))
                    if text := _ods_text(cell):
                        texts |= dict.fromkeys(range(left, right), text)
                height, width = (int(cell.get(f"{_TABLE}number-{way}-spanned", 1)) for way in ("rows", "columns"))
                if height * width > 1:
                    sheets[name].merged[top].append((top + height, range(left, left + width)))
                left = right
            if texts:
                sheets[name].texts.update(dict.fromkeys(range(top, bottom), texts))
            top = bottom
            element.clear()
            allow_for(top)
    return sheets.__getitem__


def allow_for(row: int) -> None:
    """A large sheet takes longer than one file is given, and the limits on its size bound that time."""
    if row % 4096 == 0:
        allow()


def _check_size(file: File, sheet: str, rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        raise file.fault(
            f"spans {rows:,} rows and {columns:,} columns in its sheet {sheet!r}, which is over {MOST_CELLS:,} cells. "
            "Look for a stray cell far from the others."
        )


def _ods_text(cell: Element) -> str | None:
    """`None` where the cell's value says as much."""
    kind, paragraph = cell.get(f"{_OFFICE}value-type"), cell.find(f"{_TEXT}p")
    if paragraph is None:
        return UNCALCULATED if kind is None and f"{_TABLE}formula" in cell.attrib else None
    is_duration = kind == "time" and not re.match("PT([01][0-9]|2[0-3])H", cell.get(f"{_OFFICE}time-value", ""))
    if kind not in ("float", "percentage", "currency") and not is_duration:
        return None
    for space in paragraph.iter(f"{_TEXT}s"):
        space.text = " "
    text = re.sub(" +", " ", "".join(paragraph.itertext())).strip()
    return None if text == cell.get(f"{_OFFICE}value") or re.search("###|[0-9]E[-+]", text) else text


def _related(archive: zipfile.ZipFile, part: str) -> Iterator[tuple[str, str, str]]:
    """The id, the kind and the path of each part that `part` refers to."""
    folder, name = posixpath.split(part)
    members = {member.lower().replace("\\", "/"): member for member in archive.namelist()}
    listing = members.get(posixpath.join(folder, "_rels", f"{name}.rels").lower())
    for link in parse(archive.open(listing)).getroot() if listing else ():
        path = posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
        if member := members.get(path.lower()):
            yield link.attrib["Id"], posixpath.basename(link.attrib["Type"]), member


def _xlsx_codes(archive: zipfile.ZipFile, part: str) -> dict[str, str]:
    """By the number of each style that has one."""
    styles = parse(archive.open(part))
    codes = _BUILT_IN | {
        int(each.attrib["numFmtId"]): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (codes.get(int(style.get("numFmtId", 0))) for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number): code for number, code in enumerate(used) if code and code != "General"}


def _xlsx_rows(archive: zipfile.ZipFile, part: str, rest: Element) -> Iterator[Element]:
    """What else the sheet holds is then added to `rest`."""
    for _, element in iterparse(archive.open(part)):
        if element.tag.endswith("}row"):
            yield element
            element.clear()
    rest.extend(element)  # The root ends last.


def _xlsx_cells(file: File, sheet: str, rows: Iterator[Element]) -> Iterator[tuple[int, int, Element]]:
    """Those that hold anything. A row or a cell that does not say where it stands follows the one before."""
    row = lowest = widest = 0
    for count, element in enumerate(rows):
        row, column = int(element.get("r", row + 1)), 0
        for cell in element:
            letters = cell.get("r", "").rstrip("0123456789")
            column = _column_number(letters) if letters else column + 1
            if len(cell):
                lowest, widest = max(lowest, row), max(widest, column)
                yield row - 1, column - 1, cell
        _check_size(file, sheet, lowest, widest)
        allow_for(count)


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + int(letter, 36) - 9
    return number
