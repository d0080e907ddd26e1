"""Cuts a text into overlapping parts that each fit the model."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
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


def around(text: str, spans: Iterable[tuple[int, int]], reach: int) -> list[tuple[int, int]]:
    """The stretches within about `reach` characters of `spans`, in order. Those that nearly meet are joined."""
    found: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        low, high = max(0, start - reach), min(len(text), end + reach)
        low = low and max(_breaks(text, max(0, low - reach), max(0, low - reach // 2), low))
        high = high if high == len(text) else min(_breaks(text, end, high, min(len(text), high + reach // 2)))
        if found and low <= found[-1][1] + reach:
            low, high = found[-1][0], max(high, found.pop()[1])
        found.append((low, high))
    return found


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
