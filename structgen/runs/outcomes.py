"""What became of one record, as plain data that can be stored or sent between machines."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

from structgen.constraints.grammar import Grammar
from structgen.documents.document import Box, Document
from structgen.documents.records import Record
from structgen.documents.texts import WholeFile, as_record
from structgen.errors import CancelledError, InputError, ModelError, StructgenError, UnsupportedError
from structgen.extraction.extractor import NumberedDocument
from structgen.extraction.result import Alternative
from structgen.model import Model
from structgen.runs.typed_values import speller_of


@dataclass(frozen=True)
class Outcome:
    """`json` is the value. One that a limit closed early has both a value and an `error`.

    Where a Python type changed the value, `written` is what the model wrote. The pointers lead into that.
    """

    json: str | None = None
    spans: dict[str, tuple[int, int]] = field(default_factory=dict)
    confidences: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    boxes: dict[str, list[Box]] = field(default_factory=dict)
    written: str | None = None
    alternatives: dict[str, list[Alternative]] = field(default_factory=dict)

    @property
    def confidence(self) -> float | None:
        """That of the least certain field."""
        return min(self.confidences.values(), default=None)


Finished = tuple[Record, Outcome]
Extractor = Callable[[Iterable[Document]], Generator[Outcome, None, None]]
Recall = Callable[[Record | WholeFile], Finished | None]


def extract_outcomes(
    model: Model, texts: Iterable[str | Document], output: Grammar, **options: Any
) -> Generator[Outcome, None, None]:
    speller = speller_of(output)
    with closing(model.extract_many(texts, output, return_errors=True, **options)) as results:
        for result in results:
            if isinstance(result, ModelError | CancelledError | UnsupportedError):
                raise result  # The record is not at fault, and deserves another try.
            if isinstance(result, StructgenError):
                yield Outcome(error=str(result))
                continue
            yield Outcome(
                value := speller.json(result.value, result.text) if speller else result.text,
                result.spans,
                {pointer: _rounded(confidence) for pointer, confidence in result.confidence.items()},
                "a limit on tokens or time closed the value early" if result.finish_reason == "length" else None,
                result.boxes,
                None if value == result.text else result.text,
                {
                    pointer: [replace(other, confidence=_rounded(other.confidence)) for other in others]
                    for pointer, others in result.alternatives.items()
                },
            )


def _rounded(confidence: float) -> float:
    return float(f"{confidence:.4g}")


def with_outcomes(
    items: Iterable[Record | WholeFile],
    extractor: Extractor,
    *,
    start: int = 0,
    recall: Recall | None = None,
    read: Callable[[Record | WholeFile], Record] = as_record,
) -> Generator[Finished, None, None]:
    """Each record from `start` on, with its outcome. Nothing is yielded until the extractor has proved to work.

    `items` is read twice at once, since the extractor may run far ahead, past records that do not need it.
    A record's seed depends on its position in `items` alone, whichever others are extracted.
    """
    sent: deque[str] = deque()

    def settled() -> Iterator[tuple[Record | WholeFile, Record, Outcome | None]]:
        for item in itertools.islice(items, start, None):
            if recall and (recalled := recall(item)):
                yield item, *recalled
            else:
                record = read(item)
                yield item, record, None if record.error is None else Outcome(error=record.error)

    def texts() -> Iterator[Document]:
        for number, (_, record, outcome) in enumerate(settled(), start):
            if outcome is None:
                sent.append(record.text)
                yield NumberedDocument(record.text, record.document.pages if record.document else (), number=number)

    with closing(extractor(texts())) as extracted:
        outcomes = itertools.chain(list(itertools.islice(extracted, 1)), extracted)
        for item, record, known in settled():
            if not (outcome := known) and (not (outcome := next(outcomes, None)) or sent.popleft() != record.text):
                raise InputError(f"{record.source}: the input changed during the run.")
            yield record, outcome
            if isinstance(item, WholeFile) and not known:
                item.forget()
