"""Asks the masks about a text that has not been read yet."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TypeVar

from structgen.constraints.kernel import Program, Scan, _native
from structgen.constraints.kernel.program import encode

T = TypeVar("T")

_LONG_TEXT = 1 << 15
_CACHE_BYTES = 1 << 30


class TextCursor:
    """A place in a text, for a `matcher` whose tokens are bytes."""

    def __init__(self, matcher: _native.Matcher) -> None:
        self._matcher = matcher

    def scan(self, data: bytes = b"") -> Scan:
        return Scan(*self._matcher._scan(data))

    def allows(self, data: bytes) -> bool:
        return self._matcher.count_allowed(data) == len(data)

    def read(self, text: str) -> bool:
        """Moves past `text`, unless the masks refuse any of it."""
        if not self.allows(data := encode(text)):
            return False
        deque(map(self._matcher.consume, data), maxlen=0)
        return True

    def completion(self) -> str:
        """A shortest text to a valid end. It must not begin inside a character."""
        return bytes(self._matcher.completion()).decode()


def with_cursor(program: Program, text: str, read: Callable[[TextCursor], T]) -> T:
    """A matcher reads all of its text again whenever its caches fill, so a long text gets large ones of its own."""
    if len(text) < _LONG_TEXT:
        return program._ask(lambda matcher: read(TextCursor(matcher)))
    vocabulary = _native.Vocabulary([bytes([byte]) for byte in range(256)], [], {}, _CACHE_BYTES)
    return read(TextCursor(_native.Matcher(program, vocabulary)))
