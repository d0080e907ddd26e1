"""Notices a turn that makes the same calls over and over, as a small model would until the context is full."""

from __future__ import annotations

from typing import Any

from structgen.requests import Chunk

_LOOP = 8  # Repeats in a row. A few may be meant, as with dice.


class LoopFinder:
    """Follows the chunks of one turn."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._call: list[str] = []  # The name and the arguments so far of the call that is being written.
        self._in_a_row = 0
        self._has_repeats = False

    def is_found(self, chunk: Chunk[Any]) -> bool:
        """Whether the turn is looping, or had begun to repeat itself when a limit closed it."""
        for delta in chunk.tool_calls:
            if delta.name is not None:
                self._end_call()
                self._call = [delta.name]
            self._call.append(delta.arguments)
        if chunk.result is None:
            return self._in_a_row >= _LOOP
        self._end_call()
        return self._has_repeats and chunk.result.finish_reason == "length"

    def _end_call(self) -> None:
        if call := "".join(self._call):
            self._in_a_row = self._in_a_row + 1 if call in self._seen else 0
            self._has_repeats |= call in self._seen
            self._seen.add(call)
