"""What became of one record, as plain data that can be stored or sent between machines."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from structgen.errors import CancelledError, ModelError, StructgenError
from structgen.model import Model
from structgen.tables.records import Record


@dataclass(frozen=True)
class Outcome:
    """`json` is the value. One that a limit closed early has both a value and an `error`."""

    json: str | None = None
    spans: dict[str, list[int]] = field(default_factory=dict)
    confidences: dict[str, float] = field(default_factory=dict)
    error: str | None = None

    @property
    def confidence(self) -> float | None:
        """That of the least certain field."""
        return min(self.confidences.values(), default=None)


Extractor = Callable[[Iterable[str]], Generator[Outcome, None, None]]


def extract_outcomes(
    model: Model, texts: Iterable[str], output: object, **options: Any
) -> Generator[Outcome, None, None]:
    with closing(model.extract_many(texts, output, return_errors=True, **options)) as results:
        for result in results:
            if isinstance(result, ModelError | CancelledError):
                raise result  # The record is not at fault, and deserves another try.
            if isinstance(result, StructgenError):
                yield Outcome(error=str(result))
                continue
            yield Outcome(
                result.text,
                {pointer: list(span) for pointer, span in result.spans.items()},
                {pointer: float(f"{confidence:.4g}") for pointer, confidence in result.confidence.items()},
                "a limit on tokens or time closed the value early" if result.finish_reason == "length" else None,
            )


def with_outcomes(records: Iterable[Record], extractor: Extractor) -> Generator[tuple[Record, Outcome], None, None]:
    """Each record with its outcome. Only those that the extractor has read ahead wait in memory.

    Nothing is yielded until the extractor has proved to work, even if the first records do not need it.
    """
    behind, ahead = itertools.tee(records)
    with closing(extractor(record.text for record in ahead if record.error is None)) as extracted:
        outcomes = itertools.chain(list(itertools.islice(extracted, 1)), extracted)
        for record in behind:
            yield record, next(outcomes) if record.error is None else Outcome(error=record.error)
