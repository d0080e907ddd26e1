"""Cuts a text into overlapping parts that each fit the model."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import accumulate

from structgen.extraction.words import units

_OVERLAP = 5  # A chunk repeats about this fraction of the one before.
_MOST_CHARACTERS = 16  # for each token, which bounds the work of finding a chunk's end
_UNDERSHOOT = 0.95  # Each guess at a chunk's length aims a little short, so that few are needed.
# Where to cut, best first: after a paragraph, a line, a sentence or a space.
_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"\n", r"[.!?]\s+|[。！？]", r"\s+")]


def split(text: str, size: int, count: Callable[[str], int]) -> Iterator[tuple[int, int]]:
    """The start and end of each chunk. They cover `text`, and `count` finds at most `size` tokens in each."""
    start = 0
    while (end := _furthest(text, start, size, count)) < len(text):
        end = max(_breaks(text, start, end - (end - start) // 4, end))
        yield start, end
        overlap = (end - start) // _OVERLAP
        start = max(_breaks(text, start, end - overlap * 3 // 2, end - overlap))
    yield start, len(text)


def _furthest(text: str, start: int, size: int, count: Callable[[str], int]) -> int:
    length = min(len(text) - start, size * _MOST_CHARACTERS)
    while length > 1 and (tokens := count(text[start : start + length])) > size:
        length = max(1, int(length * size / tokens * _UNDERSHOOT))
    return start + length


def _breaks(text: str, start: int, low: int, high: int) -> list[int]:
    """The best places to cut from `low` to `high`, in a chunk that begins at `start`."""
    for pattern in _BREAKS:
        if found := [match.end() for match in pattern.finditer(text, low, high)]:
            return found
    ends = accumulate(map(len, units(text[start : high + 1])), initial=start)
    # Only a word that is longer than the stretch is cut inside.
    return [end for end in ends if low <= end <= high] or [high]
