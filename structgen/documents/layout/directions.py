"""Scripts that run from right to left. A page holds them in the order seen, and a text in the order read."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

_LETTER = re.compile("[\u05d0-\u05f2\u0620-\u064a\u066e-\u06d3\u06fa-\u08ff\ufb1d-\ufdfc\ufe70-\ufefc]")
_KINDS = {"L": "L", "R": "R", "AL": "R", "EN": "1", "AN": "1", "ET": "%", "CS": ",", "ES": ","}
# Latin words with the numbers that follow them, or one number with its separators and its unit.
_LEFT_TO_RIGHT = re.compile("L(?:[^R]*[L1])?%*|%*1+(?:,1+)*%*")
_RIGHT_TO_LEFT = re.compile("R(?:[^L]*R)?")


def has_right_to_left(text: str) -> bool:
    return not text.isascii() and bool(_LETTER.search(text))


def is_right_to_left(text: str) -> bool:
    """Whether most of its letters are."""
    return has_right_to_left(text) and 2 * len(_LETTER.findall(text)) >= sum(map(str.isalpha, text))


def reading_order(texts: Sequence[str], is_mirrored: bool) -> list[int]:
    """The indices of a line's words or glyphs, given from the left. One that `is_mirrored` starts at the right."""
    kinds = "".join(map(_kind, texts))
    order = list(range(len(texts)))
    for start, end in [(0, len(texts))] if is_mirrored else [run.span() for run in _RIGHT_TO_LEFT.finditer(kinds)]:
        for run in _LEFT_TO_RIGHT.finditer(kinds, start, end):
            order[run.start() : run.end()] = order[run.start() : run.end()][::-1]
        order[start:end] = order[start:end][::-1]
    return order


def _kind(text: str) -> str:
    kinds = [_KINDS.get(unicodedata.bidirectional(character), " ") for character in text]
    return next((kind for kind in "RL1%," if kind in kinds), " ")
