"""The columns of the output: the input's own, one for each field of the schema, and notes on the extraction."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from structgen._internal import exact_json
from structgen.documents.records import Record
from structgen.runs.fields import fields_of
from structgen.runs.outcomes import Outcome

VERSION = 1
VALUE = "value"
NOTES = ("_error", "_confidence", "_confidences", "_spans", "_source", "_version")


class Layout:
    """Where the schema does not list every key that a value can have, the whole value takes one column.

    The input's columns keep their names, and `renamed` holds the added ones that had to give way.
    """

    def __init__(self, kept: Iterable[str], schema: Any, *, is_open: bool = False) -> None:
        self.kept, self.schema = list(kept), schema
        self.fields = None if is_open else fields_of(schema)
        taken = {name.casefold() for name in self.kept}

        def claim(name: str) -> str:
            # Spreadsheets and databases do not tell names apart by case.
            while name.casefold() in taken:
                name = f"extracted_{name.removeprefix('_')}"
            taken.add(name.casefold())
            return name

        self.note_columns = {name: claim(name) for name in NOTES}
        self.field_columns = {name: claim(name) for name in self.fields or [VALUE]}
        self.renamed = {old: new for old, new in (self.note_columns | self.field_columns).items() if old != new}

    @property
    def columns(self) -> list[str]:
        return [*self.kept, *self.field_columns.values(), *self.note_columns.values()]

    def checked(self, outcome: Outcome) -> Outcome:
        """`outcome`, or a failure that quotes its value, if the columns cannot hold that."""
        if self.fields is None or outcome.json is None:
            return outcome
        if isinstance(value := exact_json.loads(outcome.json), dict) and value.keys() <= self.fields.keys():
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
        notes = (outcome.error, outcome.confidence, outcome.confidences, outcome.spans, source, VERSION)
        cells = {column: value.get(name) for name, column in self.field_columns.items()}
        return cells | dict(zip(self.note_columns.values(), notes, strict=True))
