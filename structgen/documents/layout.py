"""Puts a page's words into reading order, from where they stand."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from structgen.documents.document import Word


class Placed(NamedTuple):
    """A word, and its edges once the page is turned so that its lines run level. They span the height of its line."""

    word: Word
    left: float
    top: float
    right: float
    bottom: float


def arranged(words: Iterable[Placed]) -> list[Word | str]:
    """The words, with a space between those of a phrase, two between cells, and line ends."""
    lines: list[list[Placed]] = []
    for word in sorted(words, key=lambda word: word.top + word.bottom):
        if lines and (word.top + word.bottom) / 2 < lines[-1][0].bottom:
            lines[-1].append(word)
        else:
            lines.append([word])
    pieces: list[Word | str] = []
    for line in lines:
        line.sort(key=lambda word: word.left)
        for before, word in zip([None, *line], line, strict=False):
            is_far = before is not None and word.left - before.right > word.bottom - word.top
            pieces += ["\n" if before is None else "  " if is_far else " ", word.word]
    return pieces[1:]
