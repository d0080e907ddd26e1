"""What an extraction gives back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

from structgen.generation import Result

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Extraction(Result[T]):
    """A record, with its `text` as JSON. The keys of `spans` and `confidence` are JSON Pointers into that.

    `spans` has the start and end, in characters of the source, of each string that stands there. `confidence` runs from
    0 to 1, for each value that holds no other, nulls and empty lists too. The source was read in `chunks` parts.
    """

    spans: dict[str, tuple[int, int]]
    confidence: dict[str, float]
    chunks: int = 1
