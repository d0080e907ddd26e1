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
    """A record that was read out of a text: a `Result`, with each value's place in the text and its confidence.

    Keys are JSON Pointers, such as `/lines/0/item`. If a limit closed the record early, it is still valid, its
    `finish_reason` is "length", and what the limit wrote has a confidence of 0.
    """

    spans: dict[str, tuple[int, int]]
    """The start and end, in characters of the whole text, of the words that each value comes from."""
    confidence: dict[str, float]
    """The probability that each value is right.

    For a null it is the probability that the text has no value, and for an item that it belongs in its list. In a scan,
    it is multiplied by how sure OCR is of the value's words.
    """
    boxes: dict[str, list[Box]] = field(default_factory=dict)
    """For a `Document` with pages, a `Box` for each line of each value."""
    alternatives: dict[str, list[Alternative]] = field(default_factory=dict)
    """Up to six next likeliest values. For a list, the likeliest items that it lacks."""
    chunks: int = 1
    """How many passages of the text were read."""
