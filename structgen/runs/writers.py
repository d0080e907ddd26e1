"""Spells rows as JSON Lines, CSV or TSV. A row always gives the same bytes, which resuming relies on."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, BinaryIO

from structgen._internal import exact_json
from structgen.documents.records import Record
from structgen.errors import OutputError
from structgen.runs.journal import Journal
from structgen.runs.layout import Layout
from structgen.runs.outcomes import Outcome
from structgen.runs.output import AddRow

_FORMULA = re.compile(r"[\s\0]*[=+\-@＝＋－＠]|[\t\r]")
_FORMULA_IF_SPLIT = re.compile(r"[,;\t][\s\0]*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)?")


class OutputFormat(StrEnum):
    xlsx = "xlsx"
    csv = "csv"
    tsv = "tsv"
    jsonl = "jsonl"


@dataclass(frozen=True)
class TextWriter:
    """Its file is always the start of what the input and the journal spell out."""

    layout: Layout
    format: OutputFormat
    bom: bool = False

    @property
    def settings(self) -> dict[str, str]:
        return {
            "output format": f"{self.format} {self.bom}",
            "input, with other columns": self.start().decode() + exact_json.dumps(self.layout.renamed),
        }

    def check(self, path: Path, journal: Journal, records: Iterable[Record]) -> int:
        count = 0
        with path.open("rb") as file:
            for count, piece in enumerate(self._pieces(journal, records)):
                if not piece.startswith(file.read(len(piece))):
                    raise OutputError(f"it has been edited, at {f'record {count:,}' if count else 'its start'}.")
            if file.read(1):
                raise OutputError(f"it has been edited, after record {count:,}.")
        return count

    @contextmanager
    def adding(self, path: Path, journal: Journal, records: Iterable[Record]) -> Iterator[AddRow]:
        with path.open("ab") as file:
            written = file.seek(0, io.SEEK_END)
            for piece in self._pieces(journal, records):
                file.write(piece[written:])
                written = max(0, written - len(piece))
            file.flush()
            yield self.adder(file)

    def adder(self, stream: BinaryIO) -> AddRow:
        def add(record: Record, outcome: Outcome) -> None:
            stream.write(self._row(record, outcome))
            stream.flush()

        return add

    def start(self) -> bytes:
        header = b"" if self.format == OutputFormat.jsonl else self._delimited(self.layout.columns)
        return codecs.BOM_UTF8 * self.bom + header

    def _pieces(self, journal: Journal, records: Iterable[Record]) -> Iterator[bytes]:
        yield self.start()
        for record, outcome in journal.finished(records):
            yield self._row(record, outcome)

    def _row(self, record: Record, outcome: Outcome) -> bytes:
        row = self.layout.row(record, outcome)
        if self.format != OutputFormat.jsonl:
            return self._delimited(row.get(column) for column in self.layout.columns)
        # JSON allows these three raw, but many readers of lines would split at them.
        return _encode(re.sub("[\x85\u2028\u2029]", lambda end: f"\\u{ord(end[0]):04x}", exact_json.dumps(row)) + "\n")

    def _delimited(self, values: Iterable[Any]) -> bytes:
        line, cells = io.StringIO(), [_inert(value) for value in values]
        # A spreadsheet may be set to split at all three delimiters, but it does not split within quotes.
        is_risky = any(map(_FORMULA_IF_SPLIT.search, cells))
        dialect = csv.excel_tab if self.format == OutputFormat.tsv else csv.excel
        csv.writer(line, dialect, quoting=csv.QUOTE_ALL if is_risky else csv.QUOTE_MINIMAL).writerow(cells)
        return _encode(line.getvalue())


def _inert(value: Any) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell."""
    text = exact_json.as_text(value)
    return "'" + text if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def _encode(text: str) -> bytes:
    # A lone surrogate comes out as `\udce9`, which in a JSON string is also its proper escape.
    return text.encode(errors="backslashreplace")
