"""What an extraction gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeVar

from structgen.documents.document import Box
from structgen.requests import Result

T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True, kw_only=True)
class Extraction(Result[T_co]):
    """A record that was read out of a source: a `Result`, with each value's place there and its confidence.

    The keys of `spans` and `confidence` are JSON Pointers into `text`, which is the record as JSON.
    `spans` has the start and end, in characters of the source, of each string that stands there. `confidence` runs from
    0 to 1, for each value that holds no other, nulls and empty lists too. The source was read in `chunks` parts.

    If the source is a `Document` with pages, `boxes` has the page and the box of each value that stands on one: a `Box`
    for each of its lines.
    """

    spans: dict[str, tuple[int, int]]
    confidence: dict[str, float]
    boxes: dict[str, list[Box]] = field(default_factory=dict)
    chunks: int = 1
