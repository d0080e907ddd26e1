"""Extraction as a stage of a Ray Data pipeline."""

from __future__ import annotations

import warnings
import zlib
from collections.abc import Generator, Iterable
from typing import Any, Unpack

from structgen._internal.arguments import check_type
from structgen._internal.extras import missing_extra
from structgen.constraints.grammar import Grammar
from structgen.constraints.outputs import compile_output
from structgen.documents.document import Document
from structgen.documents.records import Record, listing, matching
from structgen.errors import InputError
from structgen.extraction import ExtractOptions
from structgen.extraction.extractor import NumberedDocument
from structgen.extraction.template import template_of
from structgen.runs.layout import Layout
from structgen.runs.outcomes import Outcome, with_outcomes
from structgen.runs.run_examples import RunExamples

try:
    import pyarrow as pa
    import ray.data
except ImportError as error:
    raise missing_extra("Extraction on Ray", "ray") from error

from structgen.runs.actors import ActorHandle, Actors
from structgen.runs.arrow import added_columns
from structgen.runs.pool import Pool
from structgen.runs.typed_values import speller_of

__all__ = ["Actors", "extract"]

# Ray would retry for ever a block that is too large for the stage's own actor.
_RETRIES = 5


def extract(
    dataset: ray.data.Dataset,
    output: object,
    *,
    column: str = "text",
    actors: Actors | None = None,
    **options: Unpack[ExtractOptions],
) -> ray.data.Dataset:
    """Returns `dataset` with the columns that `structgen extract` adds, but for `_source` and `_boxes`.

    The `actors` read `output` out of each text in `column`, with the `options` of `Model.extract_many`. A record that
    fails gets an `_error`, as does one that kills its worker three times. A worker that dies by chance is replaced, and
    costs no record.

    Each machine learns from any `examples` once. To learn once for the whole cluster, pass what `Model.learn` gave.
    With a seed, a row's sample depends on its text alone. Ray keeps the rows in order only under its `preserve_order`.

    >>> people = extract(ray.data.from_items([{"text": "Ada died at 36."}]), Person)  # doctest: +SKIP
    """
    check_type("dataset", dataset, ray.data.Dataset)
    check_type("column", column, str)
    actors = Actors() if actors is None else check_type("actors", actors, Actors)
    grammar = compile_output(output)
    template_of(grammar, options.get("verbatim") is not False)  # A bad schema is refused here, and not in each actor.
    # A file of examples is on this machine alone.
    examples = RunExamples.read(
        options.get("examples"), grammar, output=None, locale=options.get("locale"), column=column, notify=warnings.warn
    )
    with warnings.catch_warnings():
        # Ray has no other way yet to limit retries. The extra's upper bound keeps this one available.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        return dataset.map_batches(
            _ColumnStage,
            fn_constructor_args=(actors, grammar, {**options, "examples": examples.option}, column),
            batch_size=actors.batch_size,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(size=actors.count),
            num_cpus=actors.cpus,
            num_gpus=actors.gpus,
            max_task_retries=_RETRIES,
        )


class _ColumnStage:
    """The model is in a second actor, so that this one outlives a record that kills it."""

    def __init__(self, actors: Actors, grammar: Grammar, options: dict[str, Any], column: str) -> None:
        self._pool = Pool([ActorHandle(actors, grammar, options, is_nested=True)], actors.batch_size)
        self._grammar, self._column = grammar, column

    def __call__(self, batch: pa.Table) -> pa.Table:
        if len(names := matching(self._column, batch.column_names)) != 1:
            raise InputError(f"The dataset has no column {self._column!r}. It has {listing(batch.column_names)}.")
        records = [_record(cell) for cell in batch[names[0]].to_pylist()]
        outcomes = [outcome for _, outcome in with_outcomes(records, self._outcomes)]
        layout = Layout(batch.column_names, (speller_of(self._grammar) or self._grammar).schema)
        for name, cells in added_columns(layout, outcomes).items():
            batch = batch.append_column(name, cells)
        return batch

    def _outcomes(self, documents: Iterable[Document]) -> Generator[Outcome, None, None]:
        """Ray gives a row no position, so its text sets its seed. That does not change with the size of a batch."""
        return self._pool.outcomes(
            NumberedDocument(it.text, number=zlib.crc32(it.text.encode(errors="replace"))) for it in documents
        )


def _record(cell: object) -> Record:
    if isinstance(cell, str | None):
        return Record.of("", {}, cell or "")
    return Record("", {}, error=f"the column holds {type(cell).__name__}, not text")
