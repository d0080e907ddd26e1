"""The sheets of an Excel or OpenDocument workbook, as rows of texts that read as the spreadsheet shows them."""

from __future__ import annotations

import datetime
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree.ElementTree import ParseError

from python_calamine import CalamineError, CellError, SheetTypeEnum, SheetVisibleEnum, load_workbook
from xlrd import XLRDError
from xlrd.compdoc import CompDocError

from structgen.documents.encodings import unify_line_ends
from structgen.documents.files import File
from structgen.documents.formats import OLE_SIGNATURE
from structgen.documents.office import archives
from structgen.documents.office.cell_formats import (
    UNCALCULATED,
    CellFormats,
    allow_for,
    ods_formats,
    xls_formats,
    xlsx_formats,
)
from structgen.documents.office.number_formats import formatted, plain_number
from structgen.documents.records import listing, matching
from structgen.documents.tables import NO_SUCH_COLUMN
from structgen.errors import InputError, Option, Place

# A minus sign, brackets, or a mark of accountants or of Japan.
_NEGATIVE = re.compile(r"[-\u2212\u2013(<▲△]|\b[CD][Rr]\b")
_NO_CENTS = re.compile(r"(?<=[0-9])[.,] ?[-\u2013]+")
_PICTURE_IN_XLS = re.compile(rb"\x89PNG\r\n|\xff\xd8\xff[\xe0\xe1]..(?:JFIF|Exif)", re.DOTALL)


class Sheets:
    """`names` are the sheets to read: `file.sheet`, or else all that are visible. Reading them adds to `notes`."""

    def __init__(self, file: File) -> None:
        self._file = file
        self.notes: list[str] = []
        self.formats = CellFormats()  # Of the sheet whose rows were last read.
        with self._plain_errors():
            self._open()
        sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.are_several = len(sheets) > 1
        if file.sheet is None:
            self.names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            if hidden := [sheet.name for sheet in sheets if sheet.name not in self.names]:
                self.notes.append(f"{file.name}: hidden sheets are not read unless they are named: {listing(hidden)}.")
            return
        self.names = matching(file.sheet, names := [sheet.name for sheet in sheets])
        if len(self.names) != 1:
            raise InputError(
                Place(file.name),
                f" has {'more than one' if self.names else 'no'} sheet {file.sheet!r}. "
                f"It has {listing(names)}. Name one with ",
                Option("sheet"),
                ".",
                code=NO_SUCH_COLUMN,
            )

    def rows(self, name: str, *, as_records: bool = False) -> Iterator[tuple[int, list[str]]]:
        """The number and the cells of each row that holds anything. All are as wide, from the first column in use.

        A merged cell is in its first row, but each of several records that it spans has it.
        """
        with self._plain_errors():
            self.formats = formats = self._formats_of(name)
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=False)
        # A formula without a result may stand outside the rectangle that calamine knows.
        columns = {column for texts in formats.texts.values() for column in texts}
        columns.update(corner[1] for corner in (sheet.start, sheet.end) if corner)
        left, right = min(columns, default=0), max(columns, default=0) + 1
        first = sheet.start[1] if sheet.start else 0
        values = sheet.iter_rows(preserve_errors=True, empty_as_none=True) if sheet.start else iter(())
        self._note_uncalculated(name, formats)
        merged: list[tuple[int, range, str]] = []  # Those that began above, each with its text.
        for row, (found, _) in enumerate(itertools.zip_longest(values, range(max(formats.texts, default=-1) + 1))):
            allow_for(row)
            texts, codes = formats.texts.get(row, {}), formats.codes.get(row, {})
            filled = texts | {
                column: _shown(formats.values.get((row, column), value), texts.get(column), codes.get(column))
                for column, value in enumerate(found or (), first)
                if value is not None
            }
            # The cells that a merged one covers may still hold values.
            merged = [each for each in merged if row < each[0]]
            covered = [span for _, span, _ in merged]
            for end, span in formats.merged.get(row, ()):
                merged.append((end, span, filled.get(span.start, "")))
                covered.append(span[1:])
            for span in covered:
                filled |= dict.fromkeys(range(span.start, min(span.stop, right)), "")
            if any(map(str.strip, filled.values())):
                filled |= {span.start: text for _, span, text in merged if as_records}
                yield row + 1, [filled.get(column, "") for column in range(left, right)]

    def _open(self) -> None:
        file = self._file
        if file.data.startswith(OLE_SIGNATURE) and not archives.has_password(file):
            self._formats_of = xls_formats(file)  # First, since calamine does not tell a password from damage.
            self._book = load_workbook(io.BytesIO(file.data))
            self.has_pictures = bool(_PICTURE_IN_XLS.search(file.data))
            return
        archive = archives.opened(file)
        self.has_pictures = any(re.match("(xl/media|Pictures)/.", name) for name in archive.namelist())
        if "content.xml" in archive.namelist():
            self._formats_of = ods_formats(file, archive)  # First, since calamine reads all its sheets at once.
            self._book = load_workbook(io.BytesIO(file.data))
            return
        self._book = load_workbook(io.BytesIO(file.data))
        if "xl/workbook.bin" in archive.namelist():
            self._formats_of = lambda _: CellFormats()
            self.notes.append(f"{file.name}: number formats are not applied, so 19% reads as 0.19. Save it as .xlsx.")
        else:
            self._formats_of = xlsx_formats(file, archive)

    def _note_uncalculated(self, name: str, formats: CellFormats) -> None:
        if rows := [row for row, texts in formats.texts.items() if UNCALCULATED in texts.values()]:
            self.notes.append(
                f"{self._file.name}: formulas that were saved without their results read as {UNCALCULATED}, "
                f"first in row {min(rows) + 1} of {name!r}. Open the file in a spreadsheet, calculate it and save it."
            )

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (CalamineError, ParseError, XLRDError, CompDocError) as error:
            if str(error) == "Workbook is encrypted":  # xlrd has no class for it.
                raise self._file.fault(archives.PASSWORD) from None
            raise self._file.fault(f"is damaged, or is no workbook: {str(error)[:200]}.") from None


def _shown(value: object, text: str | None, code: str | None) -> str:
    match value:
        case bool():
            return text or str(value).upper()
        case int() | float():
            text = text or (formatted(value, code) if code else plain_number(value))
            # Some formats mark a negative number by its colour alone.
            lacks_sign = value < 0 and re.search("[1-9]", text) and not _NEGATIVE.search(_NO_CENTS.sub("", text))
            return f"-{text}" if lacks_sign else text
        case CellError():
            return value.value
        case datetime.datetime():
            moment = value + datetime.timedelta(seconds=0.5)
            return f"{moment.date()} {_clock(moment.hour * 3600 + moment.minute * 60 + moment.second)}"
        case datetime.time():
            return _clock(value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6)
        case datetime.timedelta():
            return "-" * (value.days < 0) + _clock(abs(value.total_seconds()))
    return text or unify_line_ends(str(value)).replace("\0", "")


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}" + f":{rest:02}" * bool(rest)
