"""What DRY ("don't repeat yourself") looks for: tokens that would make the end of a text repeat an earlier part."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence

BREAKERS = ("\n", ":", '"', "*")


def repeat_lengths(recent: Sequence[int], pieces: Sequence[bytes], breakers: Sequence[str]) -> dict[int, int]:
    """For each token that would extend a repeat, how many tokens the longest such repeat has so far.

    A repeat begins after the last of the `breakers`, and a token that holds one extends none.
    """
    marks = [breaker.encode() for breaker in breakers]
    most = _unbroken([pieces[token] for token in recent], marks)
    backwards = recent[::-1]
    lengths: dict[int, int] = {}
    for follower, length in zip(backwards, _shared_lengths(backwards)[1:], strict=False):
        lengths[follower] = max(lengths.get(follower, 0), min(length, most))
    return {token: length for token, length in lengths.items() if not any(mark in pieces[token] for mark in marks)}


def _unbroken(pieces: list[bytes], marks: list[bytes]) -> int:
    """How many of the last pieces follow the one in which the last mark ends."""
    text = b"".join(pieces)
    end = max((start + len(mark) for mark in marks if (start := text.rfind(mark)) >= 0), default=0)
    starts = list(itertools.accumulate(map(len, pieces), initial=0))[:-1]
    return len(pieces) - bisect.bisect_left(starts, end)


def _shared_lengths(tokens: Sequence[int]) -> list[int]:
    """How many tokens from each place on equal those from the start. This is the Z algorithm, in linear time."""
    lengths = [0] * len(tokens)
    left = right = 0
    for place in range(1, len(tokens)):
        length = min(right - place, lengths[place - left]) if place < right else 0
        while place + length < len(tokens) and tokens[length] == tokens[place + length]:
            length += 1
        lengths[place] = length
        if place + length > right:
            left, right = place, place + length
    return lengths
