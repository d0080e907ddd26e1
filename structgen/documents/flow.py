"""Sets the pieces of a web page or a Word file in lines. Such a file says what parts them, not where they stand."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import IntEnum

# Hints for breaking lines, and the padding of an email's preview. Within a word, U+200C is part of Persian's spelling.
INVISIBLE = re.compile(r"[\0\xad\u034f\u200b\u2060\ufeff]|(?<!\w)\u200c")
_FIGURE = re.compile(r"\D{0,5}\d[\d.,' ]*\D{0,4}")
_MOST_LINES_OF_A_CELL = 8  # One with more is a column of the page.


class Gap(IntEnum):
    """What parts two texts, weakest first. Where several meet, the strongest counts."""

    NONE = 0
    DIGITS = 1  # A space, but only between digits. The eye does not read 49 with a raised 99 as 4999.
    WORDS = 2  # A space, unless punctuation stands there.
    SPACE = 3
    CELL = 4
    LINE = 5
    PARAGRAPH = 6
    TABLE = 7


_WRITTEN = ("", "", "", " ", "  ", "\n", "\n\n", "\n\n")


class Flow:
    """A text as it is written. `gap` is what will stand before its next piece."""

    def __init__(self) -> None:
        self.gap = Gap.NONE
        self._pieces: list[str] = []
        self._look: object = None

    @property
    def text(self) -> str:
        return "".join(self._pieces).strip()

    def part(self, gap: Gap) -> None:
        self.gap = max(self.gap, gap)

    def break_line(self) -> None:
        self.gap = Gap.PARAGRAPH if self.gap >= Gap.LINE else Gap.LINE

    def write(self, text: str, look: object = None) -> None:
        """Each run of white space becomes one space. Digits whose `look` differs, as in size, are not one number."""
        text = INVISIBLE.sub("", text)
        self.part(Gap.SPACE if text[:1].isspace() else Gap.NONE)
        self.write_as_is(" ".join(text.split()), look)
        self.part(Gap.SPACE if text[-1:].isspace() else Gap.NONE)

    def write_typed(self, text: str, look: object = None) -> None:
        """As `write`, but a tab or several spaces part cells, as a typist means them to."""
        for index, piece in enumerate(re.split(r"\s{2,}|\t", text)):
            self.part(Gap.CELL if index or (self.gap == Gap.SPACE and piece[:1].isspace()) else Gap.NONE)
            self.write(piece, look)

    def write_as_is(self, text: str, look: object = None) -> None:
        if not (text := INVISIBLE.sub("", text)):
            return
        self.part(Gap.DIGITS if look != self._look else Gap.NONE)
        meeting = (self._pieces[-1][-1] if self._pieces else " ") + text[0]
        if (self.gap >= Gap.DIGITS and meeting.isdigit()) or (self.gap >= Gap.WORDS and meeting.isalnum()):
            self.part(Gap.SPACE)
        self._pieces += ["" if self.gap == Gap.SPACE and text[0].isspace() else _WRITTEN[self.gap], text]
        self.gap, self._look = Gap.NONE, look

    def write_apart(self, text: str, gap: Gap) -> None:
        self.part(gap)
        self.write_as_is(text)
        self.part(gap)


def row_text(texts: Iterable[str]) -> str:
    """One line, with two spaces between the cells. Where the table lays out a page, its cells keep their lines."""
    texts = [text for text in texts if text]
    if len(texts) < 2:
        return "".join(texts)
    cells = [[line.strip() for line in text.split("\n") if line.strip()] for text in texts]
    heights = sorted(map(len, cells))
    if heights[0] == heights[-1] and all(map(_FIGURE.fullmatch, cells[-1])):  # Labels, and their amounts beside them.
        return "\n".join(map("  ".join, zip(*cells, strict=True)))
    are_blocks = heights[0] > 1 and heights[-2] > 2  # Such as two addresses.
    if not are_blocks and not any(map(_is_column, cells)):
        return "  ".join(map(_one_line, cells))
    if heights[-2] > 1:
        return "\n\n".join(texts)
    return "\n".join(["  ".join(lines[0] for lines in cells), *max(cells, key=len)[1:]])


def _is_column(lines: list[str]) -> bool:
    return len(lines) > _MOST_LINES_OF_A_CELL or sum("  " in line for line in lines) > 1


def _one_line(lines: list[str]) -> str:
    # With one space, 100 above 200 would pass for a number in groups.
    return re.sub(r"(?<=\d)\n(?=\d)", "  ", "\n".join(lines)).replace("\n", " ")
