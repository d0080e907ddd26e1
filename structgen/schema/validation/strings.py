"""Whether a string has a format or holds a pattern, in agreement with the masks."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache

import regex

from structgen.errors import GrammarError, SchemaError
from structgen.schema.shapes import Language

_SECONDS_TO_BACKTRACK = 1.0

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
    """An ECMA-262 pattern, compiled by the regex package. Raises `SchemaError` if it is no regex."""
    try:
        return regex.compile(_ECMA_SYNTAX.sub(_respell, pattern))
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise SchemaError(f"cannot read the pattern {pattern!r}: {error}", "") from None


def _respell(found: regex.Match[str]) -> str:
    if found["group"]:
        return f"(?P={found['group']})"
    if found["code"]:
        return rf"\U{found['code']:0>8}"
    if found["control"]:
        return rf"\x{ord(found['control']) % 32:02x}"
    return r"[\s\S]" if found["any"] else found[0]
