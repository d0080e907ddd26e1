"""A text as its values are spelled, with the way back to the true offsets."""

from __future__ import annotations

import bisect
from collections.abc import Iterator
from functools import cached_property

import regex

from structgen.extraction.values import Span
from structgen.extraction.words import boundaries

# A soft hyphen, or a hyphen that ends a line between two small letters, only breaks a word. Any other stays.
_BREAK = r"[^\S\n]*\n\s*"
_FOLD = regex.compile(
    rf"(?P<joined>\xad(?:{_BREAK})?|(?<=\p{{L}}\p{{Ll}})-{_BREAK}(?=\p{{Ll}}{{2}})(?!(?:and|or|und|oder|en|och|og)\b)"
    rf"|(?<=\p{{L}}-){_BREAK}(?=\p{{Lu}}))|\s{{2,}}|[^\S ]"
)
LONGEST_LABEL = 40
_CELL_BREAK = regex.compile(r"\s*[\n\t|]\s*|\s{2,}")


def fold(text: str) -> str:
    """`text` with one space for each run of white space, and with the words joined that a line break cut."""
    return _FOLD.sub(lambda found: "" if found["joined"] else " ", text)


class Folded:
    """`text` is the folded form of `source`, which begins at `start` in its document."""

    def __init__(self, source: str, start: int = 0) -> None:
        self.source, self.start, self.text = source, start, fold(source)
        # Where each stretch that was copied as it is begins, here and in the source.
        self._here, self._there = [0], [0]
        for found in _FOLD.finditer(source):
            self._here.append(self._here[-1] + found.start() - self._there[-1] + (not found["joined"]))
            self._there.append(found.end())

    def unfold(self, span: Span) -> Span:
        """Where a span of `text` that has no white space at its ends stands in the document."""
        first, last = (self._there_of(at) for at in (span[0], span[1] - 1))
        return self.start + first, self.start + last + 1

    def position(self, offset: int) -> int:
        """Where the character at an offset of the document stands in `text`."""
        index = bisect.bisect_right(self._there, at := max(0, offset - self.start)) - 1
        limit = self._here[index + 1] if index + 1 < len(self._here) else len(self.text)
        return min(self._here[index] + at - self._there[index], limit)

    def places(self, words: str) -> Iterator[Span]:
        """Each span of `text` that is exactly `words`, and whole words."""
        at = self.text.find(words) if words else -1
        while at >= 0:
            if at in self.boundaries and at + len(words) in self.boundaries:
                yield at, at + len(words)
            at = self.text.find(words, at + 1)

    def before(self, at: int) -> str:
        """The last few words before an offset of `text`, on its line."""
        index = bisect.bisect_right(self.lines, at, key=lambda line: line[0]) - 1
        return self.text[max(self.lines[index][0], at - LONGEST_LABEL) : at]

    @cached_property
    def boundaries(self) -> set[int]:
        return boundaries(self.text)

    @cached_property
    def starts(self) -> list[int]:
        """Where a span may begin, in order."""
        return sorted(at for at in self.boundaries if at < len(self.text) and self.text[at] != " ")

    @cached_property
    def ends(self) -> list[int]:
        """Where a span may end, in order."""
        return sorted(at for at in self.boundaries if at and self.text[at - 1] != " ")

    @cached_property
    def lines(self) -> list[Span]:
        return self._between(regex.compile(r"\s*\n\s*"))

    @cached_property
    def cells(self) -> list[Span]:
        """The parts of the lines between tabs, bars and wide gaps."""
        return self._between(_CELL_BREAK)

    def _between(self, separator: regex.Pattern[str]) -> list[Span]:
        cuts = [0, *(at for found in separator.finditer(self.source) for at in found.span()), len(self.source)]
        edges = [self.position(self.start + at) for at in cuts]
        return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]

    def _there_of(self, at: int) -> int:
        index = bisect.bisect_right(self._here, at) - 1
        return self._there[index] + at - self._here[index]
