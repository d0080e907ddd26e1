"""Asks the masks about a text that has not been read yet."""

from __future__ import annotations

from collections import deque

from structgen.constraints.kernel import Scan, _native
from structgen.constraints.kernel.program import encode


class Probe:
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
