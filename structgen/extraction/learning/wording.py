"""A document as a row of words, in which a label can be found and a place can be described."""

from __future__ import annotations

import bisect
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import accumulate, groupby
from typing import TypeAlias

import numpy as np

from structgen.extraction.examples.equality import letters
from structgen.extraction.passage import Passage
from structgen.extraction.values import Span
from structgen.retrieval.arrays import Ids, ids_of

Run: TypeAlias = tuple[int, int]  # the first word, and the one after the last

_MOST_PLACES = 500
_REACH = 3  # words on either side


class Wording:
    """Each mark of punctuation is a word too. `words` are in small letters, and one with digits is only its shape."""

    def __init__(self, passage: Passage) -> None:
        self.passage = passage
        # An accent on a space ends a word that has no start.
        self._ends = [passage.ends[bisect.bisect_right(passage.ends, start)] for start in passage.starts]
        self.units = [passage.text[start:end] for start, end in zip(passage.starts, self._ends, strict=True)]
        self.shapes = [*map(shape_of, self.units)]
        self.words = [
            shape if "0" in shape else unit.casefold() for unit, shape in zip(self.units, self.shapes, strict=True)
        ]
        self.line_starts = [*(bisect.bisect_left(passage.starts, start) for start, _ in passage.lines), len(self)]
        self.cell_starts = {bisect.bisect_left(passage.starts, start) for start, _ in passage.cells} | {len(self)}

    def __len__(self) -> int:
        return len(self.units)

    def span(self, run: Run) -> Span:
        """In the folded text."""
        return self.passage.starts[run[0]], self._ends[run[1] - 1]

    def text(self, run: Run) -> str:
        return self.passage.text[slice(*self.span(run))]

    def run(self, span: Span) -> Run:
        """The words that a span of the folded text touches."""
        first = min(bisect.bisect_right(self._ends, span[0]), len(self) - 1)
        return first, max(first + 1, bisect.bisect_left(self.passage.starts, span[1]))

    def line_of(self, word: int) -> int:
        return bisect.bisect_right(self.line_starts, word) - 1

    def line(self, index: int) -> Run:
        """It is empty outside the text."""
        return (
            (self.line_starts[index], self.line_starts[index + 1]) if 0 <= index < len(self.line_starts) - 1 else (0, 0)
        )

    def gap(self, word: int) -> str:
        """What stands before a word."""
        if self.line_starts[self.line_of(word)] == word:
            return "line"
        if word in self.cell_starts:
            return "cell"
        return "space" if self._ends[word - 1] < self.passage.starts[word] else "none"

    def find(self, label: str) -> list[Run]:
        """The runs of whole words with the label's letters and digits, and with its punctuation at their ends."""
        if not (wanted := letters(label)):
            return [*map(self.run, self.passage.places(label))][:_MOST_PLACES]
        (text, offsets), found = self._letters, list[Run]()
        at = text.find(wanted)
        while at >= 0 and len(found) < _MOST_PLACES:
            first, end = bisect.bisect_right(offsets, at) - 1, bisect.bisect_left(offsets, at + len(wanted))
            if offsets[first] == at and offsets[end] == at + len(wanted):
                first -= self._shared(_outer(label), range(first - 1, -1, -1))
                found.append((first, end + self._shared(_outer(label[::-1]), range(end, len(self)))))
            at = text.find(wanted, at + 1)
        return found

    def _shared(self, marks: list[str], words: range) -> int:
        same = [mark == self.units[word] for mark, word in zip(marks, words, strict=False)]
        return [*same, False].index(False)

    @cached_property
    def _letters(self) -> tuple[str, list[int]]:
        """Those of the whole text, and where each word's begin."""
        parts = [*map(_letters_of, self.units)]
        return "".join(parts), [*accumulate(map(len, parts), initial=0)]

    @cached_property
    def surroundings(self) -> Ids:
        """For each word, a row of features: the words and shapes around it, its line, and how far in it stands."""
        lines = [self.line_of(word) for word in range(len(self))]
        words, shapes = ids_of(self.words), ids_of(self.shapes)
        gaps = ids_of(self.gap(word) for word in range(len(self)))
        heads = words[[self.line_starts[line] for line in lines]]
        near = {step: _shifted(words, step) for step in range(-_REACH, _REACH + 1)}
        before, after, next_gap = _shifted(shapes, -1), _shifted(shapes, 1), _shifted(gaps, 1)
        columns = [
            *near.values(),
            *(_paired(near[step], near[step + 1]) for step in range(-_REACH, _REACH)),
            *(before, shapes, after, _paired(before, shapes), _paired(shapes, after)),
            *(_paired(near[-1], shapes), _paired(shapes, near[1])),
            *(gaps, next_gap, _paired(gaps, shapes), _paired(next_gap, shapes), _paired(next_gap, near[1]), heads),
            _paired(gaps, ids_of(str(magnitude(line)) for line in lines)),
            _paired(next_gap, ids_of(str(magnitude(line)) for line in lines)),
            _paired(shapes, ids_of(str(magnitude(word // 16)) for word in range(len(self)))),
        ]
        return np.stack([_paired(column, np.uint32(index)) for index, column in enumerate(columns)], axis=1)


def magnitude(count: int) -> int:
    """Small counts as they are, and one class for each doubling of larger ones."""
    return count if count < 4 else count.bit_length() + 1


@lru_cache(maxsize=2**14)
def shape_of(word: str) -> str:
    """Such as `Xx` for a name, and `0.00` for an amount. Digits keep their number, up to six."""
    kinds = ("0" if it.isdigit() else "X" if it.isupper() else "x" if it.isalpha() else it for it in word[:40])
    return "".join(kind * min(len([*same]), 6 if kind == "0" else 1) for kind, same in groupby(kinds))


_letters_of = lru_cache(maxsize=2**14)(letters)


def _outer(label: str) -> list[str]:
    """The punctuation that a label begins with, from the inside out."""

    def marks() -> Iterator[str]:
        for character in label:
            if character.isalnum():
                return
            yield from character.split()

    return [*marks()][::-1]


def _shifted(ids: Ids, step: int) -> Ids:
    return np.pad(ids, _REACH)[_REACH + step :][: len(ids)]


def _paired(one: Ids, other: Ids | np.uint32) -> Ids:
    paired: Ids = (one * np.uint32(0x9E3779B1)) ^ (one >> np.uint32(15)) ^ other
    return paired
