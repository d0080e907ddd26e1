"""Spells rows as JSON Lines, CSV or TSV. A row always gives the same bytes, which resuming relies on."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from structgen.tables import exact_json
from structgen.tables.layout import Layout
from structgen.tables.outcomes import Outcome
from structgen.tables.records import Record

_FORMULA = re.compile(r"[\s\0]*[=+\-@＝＋－＠]|[\t\r]")
_FORMULA_IF_SPLIT = re.compile(r"[,;\t][\s\0]*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)?")


class OutputFormat(StrEnum):
    jsonl = "jsonl"
    csv = "csv"
    tsv = "tsv"


@dataclass(frozen=True)
class Writer:
    layout: Layout
    format: OutputFormat
    bom: bool = False

    def start(self) -> bytes:
        header = b"" if self.format == OutputFormat.jsonl else self._delimited(self.layout.columns)
        return codecs.BOM_UTF8 * self.bom + header

    def row(self, record: Record, outcome: Outcome) -> bytes:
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
