"""An output has the input's own columns, one for each field of the schema, and notes on the extraction.

| Column | Holds |
|---|---|
| the input's own | their values as read. A document has one, `text`, which is what the model read |
| each field | its value, after a Python type's validators and defaults |
| `value` | the whole value instead, unless the schema is an object that lists all its keys |
| `_error` | why the record failed. A value that a limit closed early is kept, and has an error too |
| `_confidence` | that of the least confident field |
| `_confidences`, `_spans` | by JSON Pointer, each value's confidence, and its start and end in the text |
| `_source` | the file, and the line where the record starts |
| `_version` | the version of this layout: 1 |
| `_boxes` | by JSON Pointer, each value's pages and boxes. Only if the input has a PDF, an image or an email |

If the input has a column of the same name, the added one becomes `extracted_name`.

- In CSV and TSV, null is an empty cell, and lists and objects are JSON. So that no spreadsheet runs a text as a
  formula, a `'` goes before each `=`, `+`, `-` or `@` that could start a cell. Spans do not count it.
- In a workbook, a nested field has a column such as `seller.city`, and a list of objects has a sheet of its own, tied
  to its record by `_source`. Other lists are joined by `; `. A number of over 15 digits is text.
- In Parquet, the types come from the schema. A field of several types, such as a `Decimal`, is JSON text.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from structgen._internal import exact_json
from structgen.documents.records import Record
from structgen.runs.fields import fields_of
from structgen.runs.outcomes import Outcome

VERSION = 1
VALUE = "value"
NOTES = ("_error", "_confidence", "_confidences", "_spans", "_source", "_version")
BOXES = "_boxes"


class Layout:
    """Where the schema does not list every key that a value can have, the whole value takes one column.

    The input's columns keep their names, and `renamed` holds the added ones that had to give way. The `optional`
    columns are among `_boxes` and the `unlisted` fields of a Python type, which no model is asked for.
    """

    def __init__(
        self,
        kept: Iterable[str],
        schema: Any,
        *,
        is_open: bool = False,
        optional: Sequence[str] = (),
        unlisted: Sequence[str] = (),
    ) -> None:
        self.kept, self.schema, self.optional = list(kept), schema, tuple(optional)
        self.is_open, self.unlisted = is_open, tuple(unlisted)
        self.fields = None if is_open else fields_of(schema)
        if self.fields:
            self.fields = {name: it for name, it in self.fields.items() if name in optional or name not in unlisted}
        taken = {name.casefold() for name in self.kept}

        def claim(name: str) -> str:
            # Spreadsheets and databases do not tell names apart by case.
            while name.casefold() in taken:
                name = f"extracted_{name.removeprefix('_')}"
            taken.add(name.casefold())
            return name

        self.note_columns = {name: claim(name) for name in NOTES}
        self.field_columns = {name: claim(name) for name in self.fields or [VALUE]}
        self.note_columns |= {BOXES: claim(BOXES)} if BOXES in optional else {}
        self.renamed = {old: new for old, new in (self.note_columns | self.field_columns).items() if old != new}

    @property
    def columns(self) -> list[str]:
        return [*self.kept, *self.field_columns.values(), *self.note_columns.values()]

    def checked(self, outcome: Outcome) -> Outcome:
        """`outcome`, or a failure that quotes its value, if the columns cannot hold that."""
        if self.fields is None or outcome.json is None:
            return outcome
        value = exact_json.loads(outcome.json)
        # A type may add fields that have no column, as in a run that was begun without them.
        if isinstance(value, dict) and (any if outcome.written else all)(key in self.fields for key in value):
            return outcome
        return Outcome(error=f"the value does not fit the schema's columns: {outcome.json}")

    def row(self, record: Record, outcome: Outcome) -> dict[str, Any]:
        value = None if outcome.json is None else exact_json.loads(outcome.json)
        return record.cells | self.added(value, outcome, record.source)

    def added(self, value: Any, outcome: Outcome, source: str | None) -> dict[str, Any]:
        """The cells for an outcome that is `checked`."""
        if self.fields is None:
            value = {VALUE: value}
        elif not isinstance(value, dict):
            value = {}
        boxes = {pointer: [asdict(box) for box in found] for pointer, found in outcome.boxes.items()}
        notes = (outcome.error, outcome.confidence, outcome.confidences, outcome.spans, source, VERSION, boxes)
        cells = {column: value.get(name) for name, column in self.field_columns.items()}
        return cells | dict(zip(self.note_columns.values(), notes, strict=False))
