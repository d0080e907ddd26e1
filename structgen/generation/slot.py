"""One sequence in llama.cpp's cache, and the tokens that it holds."""

from __future__ import annotations

from structgen.generation.job import Read
from structgen.runtime import Context, Feed


class Slot:
    def __init__(self, context: Context, index: int) -> None:
        self._context = context
        self._index = index
        self.tokens: list[int] = []

    def align(self, read: Read) -> None:
        """Drops what `read` does not share, and any token whose logits it still needs, since the cache keeps none."""
        self.truncate(min(shared_length(self.tokens, read.tokens), _first_missing(read)))

    def feed(self, read: Read, room: int) -> Feed:
        """The next tokens of an aligned `read`, at most `room` of them. The slot counts them as held from now on."""
        start = len(self.tokens)
        tokens = read.tokens[start : start + room]
        self.tokens += tokens
        return Feed(self._index, start, tokens, outputs=max(0, len(self.tokens) - _first_missing(read)))

    def truncate(self, length: int) -> None:
        if length < len(self.tokens):
            del self.tokens[self._context.truncate(self._index, length) :]


def shared_length(a: list[int], b: list[int]) -> int:
    """The length of the longest common prefix."""
    length = min(len(a), len(b))
    if a[:length] == b[:length]:
        return length
    return next(index for index in range(length) if a[index] != b[index])


def _first_missing(read: Read) -> int:
    return len(read.tokens) - read.outputs + len(read.logits)
