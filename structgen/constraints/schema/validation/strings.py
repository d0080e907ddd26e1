"""Whether a string has a format or holds a pattern, in agreement with the masks."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache

import regex

from structgen.constraints.schema.shapes import Language
from structgen.errors import GrammarError, LimitError, SchemaError

_SECONDS_TO_BACKTRACK = 1.0
_MOST_UNROLLED = 100_000
_PARTS = regex.compile(r"\\.|\[(?:\\.|[^]\\])*+\]|\{(?P<least>[0-9]+)(?:,[0-9]*)?\}|.", regex.DOTALL)

# What ECMA-262 spells differently from the regex package. Any other escape or class is matched only to be skipped.
_ECMA_SYNTAX = regex.compile(
    r"\\k<(?P<group>\w+)>|\\u\{(?P<code>[0-9a-fA-F]{1,6})\}|\\c(?P<control>[A-Za-z])|(?P<any>\[\^\])|\\.", regex.DOTALL
)


def has_format(text: str, name: str) -> bool:
    language = Language.of_format(name)
    return language is None or language.surely_holds(text)


def has_pattern(text: str, pattern: str) -> bool:
    """The kernel answers in linear time. Backtracking is left for what no automaton holds, or dialects dispute."""
    with suppress(GrammarError):
        language = Language.of_pattern(pattern)
        if language.surely_holds(text):
            return True
        if not language.may_hold(text):
            return False
    try:
        return backtracker(pattern).search(text, timeout=_SECONDS_TO_BACKTRACK) is not None
    except TimeoutError:
        raise TimeoutError(f"the pattern {pattern!r} gave no answer in {_SECONDS_TO_BACKTRACK:g} s") from None


@lru_cache(maxsize=256)
def backtracker(pattern: str) -> regex.Pattern[str]:
    """An ECMA-262 pattern, compiled by the regex package. Raises `GrammarError` if it is no regex, or too large."""
    try:
        respelled = _ECMA_SYNTAX.sub(_respell, pattern)
        if _unrolled_size(respelled) > _MOST_UNROLLED:
            raise LimitError(f"a pattern that needs backtracking unrolls to over {_MOST_UNROLLED:,} characters")
        return regex.compile(respelled)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise SchemaError(f"cannot read the pattern {pattern!r}: {error}", "") from None


def _unrolled_size(pattern: str) -> int:
    """The regex package keeps a copy of a repeated part for each time that it must occur."""
    sizes, last = [0], 0
    for part in _PARTS.finditer(pattern):
        if part[0] == "(":
            sizes.append(0)
            continue
        if part["least"]:
            sizes[-1] -= last
            last = min(last * max(int(part["least"]), 1), _MOST_UNROLLED + 1)
        else:
            last = max(sizes.pop(), 1) if part[0] == ")" and len(sizes) > 1 else 1
        sizes[-1] += last
    return sum(sizes)


def _respell(found: regex.Match[str]) -> str:
    if found["group"]:
        return f"(?P={found['group']})"
    if found["code"]:
        return rf"\U{found['code']:0>8}"
    if found["control"]:
        return rf"\x{ord(found['control']) % 32:02x}"
    return r"[\s\S]" if found["any"] else found[0]
