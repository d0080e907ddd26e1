"""The rows of a Parquet file of labels. pyarrow belongs to the `parquet` extra, so it is imported on first use."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from pydantic_core import to_jsonable_python

from structgen._internal.extras import missing_extra
from structgen.documents.records import Record
from structgen.errors import InputError, Place


def parquet_records(path: Path, name: str) -> Iterator[Record]:
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise missing_extra("Reading Parquet", "parquet") from None

    try:
        with pq.ParquetFile(path) as file:
            rows = (row for batch in file.iter_batches(1024) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield Record(f"{name}:{number}", to_jsonable_python(row, fallback=str))
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(Place(name), f" is damaged, or is no Parquet file: {str(error)[:200]}") from None
