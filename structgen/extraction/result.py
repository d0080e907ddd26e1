"""What an extraction gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeVar

from structgen.documents.document import Box
from structgen.requests import Result

T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True)
class Alternative:
    """Another value that a field could have: its `json`, its `confidence`, and its `span` in the source, if any."""

    json: str
    confidence: float
    span: tuple[int, int] | None = None


@dataclass(frozen=True, kw_only=True)
class Extraction(Result[T_co]):
    """A record that was read out of a source: a `Result`, with each value's place there and its confidence.

    The keys of `spans` and `confidence` are JSON Pointers into `text`, which is the record as JSON.
    `spans` has the start and end, in characters of the source, of each string that stands there. `confidence` is the
    probability that a value is right, for each that holds no other, nulls and empty lists too. `alternatives` has the
    next likeliest values, and for a list the likeliest items that it lacks. The source was read in `chunks` parts.

    If the source is a `Document` with pages, `boxes` has the page and the box of each value that stands on one: a `Box`
    for each of its lines.
    """

    spans: dict[str, tuple[int, int]]
    confidence: dict[str, float]
    boxes: dict[str, list[Box]] = field(default_factory=dict)
    alternatives: dict[str, list[Alternative]] = field(default_factory=dict)
    chunks: int = 1
