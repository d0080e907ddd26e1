"""Keeps a spreadsheet from running the text in a CSV file's cell, whichever delimiter it splits at.

Quotes protect a cell only where the spreadsheet splits at the file's own delimiter. Excel in much of Europe splits at
semicolons. It then meets the quotes in the middle of a cell, ignores them, and starts a new cell at each semicolon
and each line end of the text.
"""

from __future__ import annotations

import re
from functools import cache

_SIGN = r"[=+\-@＝＋－＠]"
_FORMULA = re.compile(rf"[\s\0]*{_SIGN}|[\t\r]")
_NEGATIVE_NUMBER = r"-[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)?"
_AFTER_A_DELIMITER = re.compile(rf"[,;\t][\s\0]*{_SIGN}")


def guarded_start(text: str) -> str:
    """A leading apostrophe keeps a cell from running."""
    return "'" + text if _FORMULA.match(text) and not re.fullmatch(_NEGATIVE_NUMBER, text) else text


def guarded_inside(text: str, delimiter: str, *, is_json: bool) -> str:
    """Guards each place where another delimiter would start a cell. In JSON an escape does, and keeps the value."""

    def guarded(found: re.Match[str]) -> str:
        before, _, sign = found.groups()
        if not sign:
            return before
        if is_json:
            return rf"{before}\u{ord(sign):04x}"
        return f"{before}'{sign}"

    return _inner_formula(delimiter, is_json).sub(guarded, text)


def needs_quotes(cells: list[str]) -> bool:
    """A spreadsheet may be set to split at several delimiters. It does not split within quotes if its own is one."""
    return any(map(_AFTER_A_DELIMITER.search, cells))


def starts_a_sum(cells: list[str]) -> bool:
    """Unless quotes part them, a negative number and the cells after it are one formula where commas are decimal."""
    return len(cells) > 1 and bool(re.fullmatch(_NEGATIVE_NUMBER, cells[0]))


@cache
def _inner_formula(delimiter: str, is_json: bool) -> re.Pattern[str]:
    others = "[" + ",;|\t\r\n".replace(delimiter, "") + "]"
    # A number is harmless if it fills its cell. In JSON it cannot be escaped, and a bracket spoils it as a formula.
    ends = r"[\r\n]|(?P=mark)" + r"|\]" * is_json
    number = rf"-[0-9]+(?:[.,][0-9]+)*(?:[eE][-+]?[0-9]+)?(?:{ends})"
    # The sign is optional so that a long run of white space is passed only once.
    return re.compile(rf"""((?P<mark>{others})[\s\0"]*+)(?:(?!{number})({_SIGN}))?""")
