"""Writes rows as an Excel workbook."""

from __future__ import annotations

import datetime
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from structgen._internal import exact_json
from structgen.documents.encodings import Notify
from structgen.documents.files import File
from structgen.documents.reading import contents
from structgen.documents.records import TEXT
from structgen.errors import InputError, OutputError
from structgen.runs.layout import Layout
from structgen.runs.outcomes import Finished
from structgen.runs.rewritten import Rewriter
from structgen.runs.sheets import Cell, Column, columns_of

# Excel's limits. It counts characters as UTF-16 does.
MOST_ROWS, MOST_COLUMNS, LONGEST_CELL, _LONGEST_NAME = 1_048_576, 16_384, 32_767, 31

_FIRST_SHEET = "records"
_WIDTHS = range(12, 41)
_OPTIONS = {"constant_memory": True, "use_zip64": True, "default_date_format": "yyyy-mm-dd"}


class WorkbookWriter(Rewriter):
    def __init__(self, layout: Layout, notify: Notify) -> None:
        self._layout, self._notify = layout, notify
        self._columns = columns_of(layout)
        widest = max(len(self._columns), *(len(column.items) + 1 for column in self._columns))
        if widest > MOST_COLUMNS:
            raise OutputError(f"A sheet holds {MOST_COLUMNS:,} columns, not {widest:,}. Write JSON Lines instead.")

    @property
    def settings(self) -> dict[str, str]:
        return {"output format": "xlsx", "input, with other columns": exact_json.dumps(self._layout.columns)}

    def texts(self, path: Path) -> Iterator[str]:
        from structgen.documents.office.spreadsheets import Worksheet

        with tempfile.TemporaryDirectory(prefix="structgen-") as scratch, suppress(InputError):
            book = File(contents(path, path.name), path.name, sheet=_FIRST_SHEET)
            yield from (record.text for record in Worksheet(book, TEXT, Path(scratch), lambda note: None))

    def write(self, file: BinaryIO, rows: Iterable[Finished]) -> None:
        import xlsxwriter  # Most commands need not spend the time that this takes.

        with tempfile.TemporaryDirectory(prefix="structgen-", ignore_cleanup_errors=True) as spool:
            book = xlsxwriter.Workbook(file, _OPTIONS | {"tmpdir": spool})
            source = self._columns[0]
            main = _Sheet(book, _FIRST_SHEET, self._columns)
            lists = [(it, _Sheet(book, it.name, [source, *it.items])) for it in self._columns if it.items]
            sheets = [main, *(sheet for _, sheet in lists)]
            try:
                for record, outcome in rows:
                    row = self._layout.row(record, outcome)
                    main.add([column.cell(row) for column in self._columns])
                    for column, sheet in lists:
                        for item in items if isinstance(items := column.value(row), list) else ():
                            sheet.add([record.source, *(each.cell(item) for each in column.items)])
                for sheet in sheets:
                    sheet.end()
            finally:
                try:
                    book.close()
                except xlsxwriter.exceptions.FileCreateError as error:
                    raise error.args[0] from None
        if cut := sum(sheet.cut for sheet in sheets):
            self._notify(f"{cut:,} of the cells end early, in …, since a cell holds {LONGEST_CELL:,} characters.")


class _Sheet:
    """A table under a header. When it has filled one worksheet, it goes on in another."""

    def __init__(self, book: Any, name: str, columns: Sequence[Column]) -> None:
        self._book, self._name, self._columns = book, name, columns
        self._bold = book.add_format({"bold": True})
        self.cut = 0
        self._begin()

    def add(self, cells: Sequence[Cell]) -> None:
        if self._row == MOST_ROWS - 1:
            self.end()
            self._begin()
        self._row += 1
        for index, cell in enumerate(cells):
            match cell:
                case None | "":
                    pass
                case str():
                    self._write_text(index, cell)
                case bool():
                    self._page.write_boolean(self._row, index, cell)
                case datetime.date():
                    self._page.write_datetime(self._row, index, cell)
                case _:
                    self._page.write_number(self._row, index, cell)

    def end(self) -> None:
        self._page.autofilter(0, 0, self._row, len(self._columns) - 1)

    def _begin(self) -> None:
        self._page, self._row = self._book.add_worksheet(self._free_name()), 0
        self._page.freeze_panes(1, 1)
        for index, column in enumerate(self._columns):
            is_prose = index == 0 or ("string" in column.shapes and not column.is_date)
            width = min(max(len(column.name) + 4, _WIDTHS.start * (2 if is_prose else 1)), _WIDTHS.stop)
            self._page.set_column(index, index, width, None, {"hidden": column.is_hidden})
            self._write_text(index, column.name, self._bold)

    def _free_name(self) -> str:
        taken = {"history", *(page.name.lower() for page in self._book.worksheets())}  # Excel reserves that one.
        name = stem = re.sub(r"[^\w .-]|[^\0-\uffff]", "_", self._name)[:_LONGEST_NAME].strip() or "_"
        number = 1
        while name.lower() in taken:
            suffix = f" ({(number := number + 1)})"
            name = stem[: _LONGEST_NAME - len(suffix)] + suffix
        return name

    def _write_text(self, index: int, text: str, *style: Any) -> None:
        text = text.encode(errors="backslashreplace").decode()
        if len(units := text.encode("utf-16-le")) > 2 * LONGEST_CELL:
            text = units[: 2 * (LONGEST_CELL - 1)].decode("utf-16-le", "ignore") + "…"
            self.cut += 1
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take this for its own markup of a rich text, unless it comes in parts.
            self._page.write_rich_string(self._row, index, text[0], text[1], text[2:], *style)
        else:
            self._page.write_string(self._row, index, text, *style)
