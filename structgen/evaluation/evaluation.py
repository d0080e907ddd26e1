"""What `evaluate` returns."""

from __future__ import annotations

import dataclasses
import math
import os
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from structgen._internal import exact_json
from structgen._internal.arguments import check_path
from structgen.evaluation import report
from structgen.evaluation.results import FieldScore, Mistake, Scorecard
from structgen.evaluation.summary import summary

FORMAT = "structgen-eval"
VERSION = 1


@dataclass(frozen=True)
class Evaluation:
    """How extraction did on this many `documents`. Print it for the tables of `structgen eval`.

    `columns` has a `Scorecard` for each thing that was compared. `notes` say which documents were left out, and why.
    """

    documents: int
    columns: tuple[Scorecard, ...]
    notes: tuple[str, ...]

    @property
    def overall(self) -> FieldScore:
        """The score of the last column, over all fields."""
        return self.columns[-1].overall

    @property
    def fields(self) -> dict[str, FieldScore]:
        """The last column's score for each field."""
        return self.columns[-1].fields

    @property
    def mistakes(self) -> tuple[Mistake, ...]:
        """Those of the last column, the most confident first."""
        return self.columns[-1].mistakes

    def to_json(self) -> str:
        """All of it under the same names, as `structgen eval --json` prints it. NaN becomes null.

        >>> text = evaluate([("Ada died at 36.", {"age": 36})], Person, model=model).to_json()
        """
        return exact_json.dumps({"format": FORMAT, "version": VERSION} | _plain(dataclasses.asdict(self)))

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Writes one HTML page to `path`, with the plots, the tables and the mistakes.

        It raises `OutputError` if a file is there that is not such a report.

        >>> evaluate([("Ada died at 36.", {"age": 36})], Person, model=model).write_report("eval.html")
        """
        report.write_report(Path(check_path("path", path)), self.documents, self.columns, self.notes)

    def __str__(self) -> str:
        return summary(self.documents, self.columns)


def _plain(value: Any) -> Any:
    match value:
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case tuple():
            return list(map(_plain, value))
        case Decimal():
            return exact_json.Number(str(value))
        case float():
            return None if math.isnan(value) else round(value, 12)
    return value
