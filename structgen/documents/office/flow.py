"""Sets the pieces of a Word or an OpenDocument text in lines. It says what parts them, but not where they stand."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable
from enum import IntEnum

_INVISIBLE = re.compile("[\xad\u200b\u2060\ufeff]")  # Hints for breaking lines.
_FIGURE = re.compile(r"\D{0,5}\d[\d.,'/:\- ]*\D{0,4}")
_PRICE = re.compile(r"(?<![\d.])\d+[.,]\d\d(?![\d.])|\d\.\d{3},\d\d")
_MOST_LINES_OF_A_CELL = 8  # One with more is a column of the page.
_LONGEST_LABEL = 40  # A longer line is likely to wrap in its cell.


class Gap(IntEnum):
    """What parts two texts, weakest first. Where several meet, the strongest counts. Each past LINE is a blank line."""

    NONE = 0
    DIGITS = 1  # A space, but only between digits. The eye does not read 49 with a raised 99 as 4999.
    WORDS = 2  # A space, unless punctuation stands there.
    SPACE = 3
    CELL = 4
    LINE = 5
    PARAGRAPH = 6


class Flow:
    """A text as it is written."""

    def __init__(self) -> None:
        self._gap: int = Gap.NONE  # What will stand before the next piece.
        self._pieces: list[str] = []
        self._look: object = None

    @property
    def text(self) -> str:
        return _tidy("".join(self._pieces))

    @property
    def lines(self) -> list[str]:
        """With every blank line above and between them, by which a typist aligns neighbouring cells."""
        return [line.strip() for line in "".join(self._pieces).split("\n")]

    def part(self, gap: Gap) -> None:
        if self._pieces:
            self._gap = max(self._gap, gap)

    def break_line(self) -> None:
        self._gap = max(self._gap + 1, Gap.LINE)

    def write(self, text: str, look: object = None) -> None:
        """Each run of white space becomes one space. Digits whose `look` differs, as in size, are not one number."""
        text = _INVISIBLE.sub("", text)
        self.part(Gap.SPACE if text[:1].isspace() else Gap.NONE)
        self._append(" ".join(text.split()), look)
        self.part(Gap.SPACE if text[-1:].isspace() else Gap.NONE)

    def write_typed(self, text: str, look: object = None) -> None:
        """As `write`, but a tab or several spaces part cells, as a typist means them to."""
        for index, piece in enumerate(re.split(r"\s{2,}|\t", text)):
            self.part(Gap.CELL if index or (self._gap == Gap.SPACE and piece[:1].isspace()) else Gap.NONE)
            self.write(piece, look)

    def write_apart(self, text: str, gap: Gap) -> None:
        self.part(gap)
        self._append(text)
        self.part(gap)

    def _append(self, text: str, look: object = None) -> None:
        if not text:
            return
        self.part(Gap.DIGITS if look != self._look else Gap.NONE)
        meeting = (self._pieces[-1][-1] if self._pieces else " ") + text[0]
        if (self._gap >= Gap.DIGITS and meeting.isdigit()) or (self._gap >= Gap.WORDS and meeting.isalnum()):
            self.part(Gap.SPACE)
        self._pieces += ["\n" * (self._gap - Gap.CELL) or " " * (self._gap - Gap.WORDS), text]
        self._gap, self._look = Gap.NONE, look


def row_text(row: Iterable[list[str]]) -> str:
    """The cells' lines side by side, with two spaces between them. Blocks, such as two addresses, follow each other."""
    cells = [lines for lines in row if any(lines)]
    filled = [list(filter(None, lines)) for lines in cells]
    tall = [lines for lines in filled if len(lines) > 1]
    if len(cells) < 2 or (len(tall) > 1 and _are_blocks(filled)):
        return _tidy("\n\n".join(map("\n".join, cells)))
    if len(tall) < 2 and not any(map(_is_column, tall)):
        return "  ".join(map(_one_line, filled))
    # Blank lines may only make up for the lines that wrap in another cell.
    if len(tall) < 2 or (len(set(map(len, filled))) == 1 and not all(map(_is_narrow, filled))):
        cells = filled
    return "\n".join("  ".join(filter(None, line)) for line in itertools.zip_longest(*cells) if any(line))


def _are_blocks(cells: list[list[str]]) -> bool:
    """No cell holds amounts, and none holds the labels of the next."""
    return not any(map(_are_figures, cells)) and not any(itertools.starmap(_are_labels, itertools.pairwise(cells)))


def _are_figures(lines: list[str]) -> bool:
    are = [bool(_FIGURE.fullmatch(line) or _PRICE.search(line)) for line in lines]
    return are[0] or 2 * sum(are) > len(are)


def _are_labels(lines: list[str], values: list[str]) -> bool:
    """An address has a number in it, and a label has at most a rate."""
    are_plain = len(lines) > 1 and _is_narrow(lines) and not any(re.search(r"\d[^%:]*$", line) for line in lines)
    return are_plain and not _is_table(lines + values)


def _is_narrow(lines: list[str]) -> bool:
    return max(map(len, lines)) <= _LONGEST_LABEL


def _is_table(lines: list[str]) -> bool:
    return sum("  " in line or ": " in line for line in lines) > 1


def _is_column(lines: list[str]) -> bool:
    return len(lines) > _MOST_LINES_OF_A_CELL or _is_table(lines)


def _one_line(lines: list[str]) -> str:
    # With one space, 100 above 200 would pass for a number in groups.
    return re.sub(r"(?<=\d)\n(?=\d)", "  ", "\n".join(lines)).replace("\n", " ")


def _tidy(text: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", text).strip()
