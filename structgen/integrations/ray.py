"""Extraction as a stage of a Ray Data pipeline."""

from __future__ import annotations

from typing import Any, Unpack

from structgen._internal.arguments import check_type
from structgen.constraints.grammar import Grammar
from structgen.constraints.outputs import compile_output, verbatim_template
from structgen.documents.records import TEXT, Record, listing, matching
from structgen.errors import InputError
from structgen.extraction import ExtractOptions
from structgen.runs.layout import Layout
from structgen.runs.outcomes import with_outcomes
from structgen.runs.ray import Actors, Stage, on_actors

# isort: split
# By now, a missing extra has been named.
import pyarrow as pa
import ray.data

from structgen.runs.arrow import added_columns

__all__ = ["Actors", "extract"]


def extract(
    dataset: ray.data.Dataset,
    output: object,
    *,
    column: str = TEXT,
    actors: Actors | None = None,
    **options: Unpack[ExtractOptions],
) -> ray.data.Dataset:
    """`dataset` with the columns that `structgen extract` adds. `options` are those of `Model.extract_many`.

    `actors` read `output` out of each text in `column`. A record that fails gets an `_error`. If a worker dies, Ray
    starts another and runs its batches again.

    >>> people = extract(ray.data.from_items([{"text": "Ada died at 36."}]), Person)  # doctest: +SKIP
    """
    check_type("dataset", dataset, ray.data.Dataset)
    check_type("column", column, str)
    actors = Actors() if actors is None else check_type("actors", actors, Actors)
    grammar = compile_output(output)
    verbatim_template(grammar, bool(options.get("verbatim")))  # A bad schema is refused here, and not in each actor.
    return on_actors(dataset, _ColumnStage, actors, grammar, options, column)


class _ColumnStage(Stage):
    def __init__(self, actors: Actors, grammar: Grammar, options: dict[str, Any], column: str) -> None:
        super().__init__(actors, grammar, options)
        self._column = column

    def __call__(self, batch: pa.Table) -> pa.Table:
        if len(names := matching(self._column, batch.column_names)) != 1:
            raise InputError(f"The dataset has no column {self._column!r}. It has {listing(batch.column_names)}.")
        records = [_record(cell) for cell in batch[names[0]].to_pylist()]
        outcomes = [outcome for _, outcome in with_outcomes(records, self.outcomes)]
        layout = Layout(batch.column_names, self._grammar.schema)
        for name, cells in added_columns(layout, outcomes).items():
            batch = batch.append_column(name, cells)
        return batch


def _record(cell: object) -> Record:
    if isinstance(cell, str | None):
        return Record.of("", {}, cell or "")
    return Record("", {}, error=f"the column holds {type(cell).__name__}, not text")
