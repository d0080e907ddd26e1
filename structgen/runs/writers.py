"""Spells rows as JSON Lines, CSV or TSV. A row always gives the same bytes, which resuming relies on."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from structgen._internal import exact_json
from structgen.documents.files import LONGEST_TEXT
from structgen.documents.records import TEXT, Record
from structgen.errors import OutputError
from structgen.runs import formulas
from structgen.runs.journal import Checksum, CountedItems, Items, Journal
from structgen.runs.layout import Layout
from structgen.runs.outcomes import Finished, Outcome
from structgen.runs.output import AddRow


class OutputFormat(StrEnum):
    xlsx = "xlsx"
    csv = "csv"
    tsv = "tsv"
    jsonl = "jsonl"
    parquet = "parquet"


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
            "input, with other columns": self.start(is_guarded=False).decode() + exact_json.dumps(self.layout.renamed),
        }

    def texts(self, path: Path) -> Iterator[str]:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_TEXT + 1))
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            is_json = self.format == OutputFormat.jsonl
            with suppress(ValueError, AttributeError, RecursionError, csv.Error):
                for row in map(json.loads, file) if is_json else csv.DictReader(file, dialect=self._dialect):
                    yield str(row.get(TEXT, ""))

    def check(self, path: Path, journal: Journal, items: CountedItems) -> bool:
        return self._compare(path, journal, items)[1] > len(items)

    def write(self, file: BinaryIO, rows: Iterable[Finished]) -> None:
        file.write(self.start())
        file.writelines(itertools.starmap(self._row, rows))

    @contextmanager
    def adding(self, path: Path, journal: Journal, items: Items) -> Iterator[AddRow]:
        with path.open("ab") as file:
            count, whole, size = self._compare(path, journal, items)
            if size < file.seek(0, io.SEEK_END):
                file.truncate(size)
            if whole <= count:
                file.writelines(spell() for spell in itertools.islice(self._pieces(journal, items), whole, None))
                file.flush()
            yield self.adder(file)

    def adder(self, stream: BinaryIO) -> AddRow:
        def add(record: Record, outcome: Outcome) -> None:
            stream.write(self._row(record, outcome))
            stream.flush()

        return add

    def start(self, *, is_guarded: bool = True) -> bytes:
        header = b"" if self.format == OutputFormat.jsonl else self._delimited(self.layout.columns, is_guarded)
        return codecs.BOM_UTF8 * self.bom + header

    @property
    def _dialect(self) -> type[csv.Dialect]:
        return csv.excel_tab if self.format == OutputFormat.tsv else csv.excel

    def _pieces(self, journal: Journal, items: Items) -> Iterator[Callable[..., bytes]]:
        """What spells the header, and then what spells each row."""
        yield self.start
        for record, outcome in journal.finished(items):
            yield partial(self._row, record, outcome)

    def _compare(self, path: Path, journal: Journal, items: Items) -> tuple[int, int, int]:
        """The number of finished records, and the number and the size of the pieces that are whole in the file."""
        try:
            return self._compare_pieces(path, journal, items)
        except OutputError:
            if Checksum.of(path) not in journal:
                raise
        # A review was killed after it had corrected the journal, and before it replaced the file.
        return sum(1 for _ in journal.finished(items)), 0, 0

    def _compare_pieces(self, path: Path, journal: Journal, items: Items) -> tuple[int, int, int]:
        count = whole = size = 0
        with path.open("rb") as file:
            for count, spell in enumerate(self._pieces(journal, items)):
                if whole < count:
                    continue
                # Rows that were written with a journal of version 1 have no guards inside their cells.
                for is_guarded in (True, False):
                    file.seek(size)
                    if (piece := spell(is_guarded=is_guarded)).startswith(found := file.read(len(piece))):
                        break
                else:
                    raise OutputError(f"it has been edited, at {f'record {count:,}' if count else 'its start'}.")
                if found == piece:
                    whole, size = whole + 1, size + len(piece)
            if file.read(1):
                raise OutputError(f"it has been edited, after record {count:,}.")
        return count, whole, size

    def _row(self, record: Record, outcome: Outcome, *, is_guarded: bool = True) -> bytes:
        row = self.layout.row(record, outcome)
        if self.format != OutputFormat.jsonl:
            return self._delimited([row.get(column) for column in self.layout.columns], is_guarded)
        # JSON allows these three raw, but many readers of lines would split at them.
        return _encode(re.sub("[\x85\u2028\u2029]", lambda end: f"\\u{ord(end[0]):04x}", exact_json.dumps(row)) + "\n")

    def _delimited(self, values: Sequence[Any], is_guarded: bool) -> bytes:
        cells = [formulas.guarded_start(exact_json.as_text(value)) for value in values]
        is_quoted = formulas.needs_quotes(cells) or (is_guarded and formulas.starts_a_sum(cells))
        if is_guarded:
            cells = [
                formulas.guarded_inside(cell, self._dialect.delimiter, is_json=isinstance(value, dict | list))
                for cell, value in zip(cells, values, strict=True)
            ]
        line = io.StringIO()
        csv.writer(line, self._dialect, quoting=csv.QUOTE_ALL if is_quoted else csv.QUOTE_MINIMAL).writerow(cells)
        return _encode(line.getvalue())


def _encode(text: str) -> bytes:
    # A lone surrogate comes out as `\udce9`, which in a JSON string is also its proper escape.
    return text.encode(errors="backslashreplace")
