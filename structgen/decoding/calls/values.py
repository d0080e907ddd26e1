"""The values of a call, where they stand in the turn, and how likely the model found them."""

from __future__ import annotations

import bisect
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from structgen._internal.json_spans import JsonSpan, scan
from structgen.chat.calls import Written
from structgen.decoding.writer import Step, Writer


@dataclass(frozen=True)
class Value:
    """A finished string, number or literal. Its bytes run from `start` to `end`, without any quotes.

    `chances` are the probabilities of its tokens.
    """

    path: tuple[str | int, ...]
    data: Any
    start: int
    end: int
    chances: list[float]

    @property
    def key(self) -> str:
        return next(part for part in reversed(self.path) if isinstance(part, str))

    @property
    def chance(self) -> float:
        return math.prod(self.chances)


class WrittenTurn:
    """What a writer had written at one moment. Offsets count bytes."""

    def __init__(self, writer: Writer) -> None:
        self.steps, self.data, self.offsets = writer.steps.copy(), bytes(writer.data), writer.offsets.copy()
        self._text = writer.scanner.text

    def offset(self, character: int) -> int:
        return self._offsets[character]

    def step_at(self, offset: int) -> int:
        return bisect.bisect_right(self.offsets, offset) - 1

    def steps_within(self, start: int, end: int) -> list[Step]:
        return self.steps[self.step_at(start) : self.step_at(end - 1) + 1] if start < end else []

    def closer(self, end: int) -> bytes:
        """What follows `end` in its token. A name or a value is scored with this, as the model would cut it."""
        return self.data[end : self.offsets[min(self.step_at(end) + 1, len(self.steps))]]

    def name_of(self, call: Written) -> tuple[int, int]:
        return self.offset(call.name_start), self.offset(call.name_start + len(call.name))

    def values(self, call: Written) -> list[Value]:
        return list(self._values(call))

    def outline(self, call: Written) -> JsonSpan | None:
        """Where each value of a whole call's arguments lies, whatever their notation."""
        starts, ends = self._edges(call)
        root = scan(call.json.encode())
        for span in root.walk() if root else ():
            span.start, span.end = starts[span.start], ends[span.end]
        return root

    def _values(self, call: Written) -> Iterator[Value]:
        (starts, ends), text = self._edges(call), call.json.encode()
        spans = list(root.walk()) if (root := scan(text)) else []
        for span in spans:
            if span.path and span.end and not span.is_container:
                is_string = span.opener == b'"'
                start = ends[span.start + 1] if is_string else starts[span.start]
                end = starts[span.end - 1] if is_string else ends[span.end]
                chances = [step.chance for step in self.steps_within(start, end)]
                yield Value(span.path, json.loads(text[span.start : span.end]), start, end, chances)

    def _edges(self, call: Written) -> tuple[dict[int, int], dict[int, int]]:
        """From where a piece starts in the call's JSON to where it starts here, and the same for its end."""
        edges = list(accumulate((len(piece.json.encode()) for piece in call.pieces), initial=0))
        starts = {edge: self.offset(piece.start) for edge, piece in zip(edges, call.pieces, strict=False)}
        return starts, {edge: self.offset(piece.end) for edge, piece in zip(edges[1:], call.pieces, strict=True)}

    @cached_property
    def _offsets(self) -> list[int]:
        return list(accumulate((len(character.encode()) for character in self._text), initial=0))
