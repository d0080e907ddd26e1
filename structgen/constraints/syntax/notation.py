"""What the three syntaxes, and their readers, have in common."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice

from structgen._internal.arguments import check_type
from structgen.errors import OptionError

# The least and the most count of each.
OPERATORS: dict[str, tuple[int, int | None]] = {"*": (0, None), "+": (1, None), "?": (0, 1)}

# For GBNF and Lark. A regex is read by recursion, so it has a lower limit of its own.
MAX_NESTING = 1000


def grammar_text(syntax: str, text: str, start: str) -> str:
    """`text` without a byte order mark. Raises `OptionError` if it or `start` is no string."""
    if not isinstance(text, str):
        raise OptionError(f"a {syntax} grammar must be its text, as a str, not {type(text).__name__}")
    check_type("start", start, str)
    return text.removeprefix("\ufeff")


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, if one of `known` is close to `name`. The search is bounded."""
    close = get_close_matches(name[:100], list(islice(known, 1000)), n=1)
    return f". Did you mean {close[0]}?" if close else ""
