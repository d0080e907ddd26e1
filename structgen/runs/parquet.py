"""Rows as a Parquet file. The added columns have the types that the Ray stage gives them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import BinaryIO

from structgen._internal import exact_json
from structgen._internal.extras import missing_extra
from structgen.documents.encodings import Notify
from structgen.runs.layout import Layout
from structgen.runs.outcomes import Finished
from structgen.runs.rewritten import Rewriter

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError as error:
    raise missing_extra("Parquet output", "parquet") from error

from structgen.runs.arrow import added_columns, encodable

_GROUP_ROWS, _GROUP_CHARACTERS = 10_000, 2**24


class ParquetWriter(Rewriter):
    def __init__(self, layout: Layout, notify: Notify) -> None:
        self._layout, self._notify = layout, notify

    @property
    def settings(self) -> dict[str, str]:
        return {"output format": "parquet", "input, with other columns": exact_json.dumps(self._layout.columns)}

    def write(self, file: BinaryIO, rows: Iterable[Finished]) -> None:
        unfit = 0
        with pq.ParquetWriter(file, self._table([]).schema) as writer:
            for group in _groups(rows):
                writer.write_table(table := self._table(group))
                errors = table[encodable(self._layout.note_columns["_error"])]
                unfit += sum(outcome.error is None for _, outcome in group) - errors.null_count
        if unfit:
            self._notify(f"{unfit:,} of the rows have a value that Parquet's column cannot hold. See their _error.")

    def _table(self, rows: list[Finished]) -> pa.Table:
        """The input's own columns are text, since nothing says what types they have."""
        layout = self._layout
        columns = {name: _texts(record.cells.get(name) for record, _ in rows) for name in layout.kept}
        columns[layout.note_columns["_source"]] = _texts(record.source for record, _ in rows)
        columns |= added_columns(layout, [outcome for _, outcome in rows])
        return pa.table({encodable(name): columns[name] for name in layout.columns})


def _texts(values: Iterable[object]) -> pa.Array:
    return pa.array([None if value is None else encodable(exact_json.as_text(value)) for value in values], pa.string())


def _groups(rows: Iterable[Finished]) -> Iterator[list[Finished]]:
    group: list[Finished] = []
    characters = 0
    for row in rows:
        group.append(row)
        if (characters := characters + len(row[0].text)) >= _GROUP_CHARACTERS or len(group) == _GROUP_ROWS:
            yield group
            group, characters = [], 0
    if group:
        yield group
