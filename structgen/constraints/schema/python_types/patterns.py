"""Regexes for ranges of numerals, and the schemas that hold regexes. Here `None` is the regex that matches nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, TypeAlias

Schema: TypeAlias = dict[str, Any]

# Names the type whose values a pattern spells. Only extraction reads it.
TYPE_KEYWORD = "x-python-type"

_DIGIT = re.compile("[0-9]")


def string(*patterns: str | None) -> Schema:
    """The strings that each of `patterns` matches in full."""
    if None in patterns:
        return {"not": {}}
    parts = [{"pattern": f"^(?:{pattern})$"} for pattern in patterns]
    return {"type": "string", **(parts[0] if len(parts) == 1 else {"allOf": parts})}


def any_of(schemas: Iterable[Schema]) -> Schema:
    kept = [schema for schema in schemas if schema != {"not": {}}]
    return {"anyOf": kept} if len(kept) > 1 else kept[0] if kept else {"not": {}}


def either(patterns: Iterable[str | None]) -> str | None:
    kept = [pattern for pattern in patterns if pattern is not None]
    return f"(?:{'|'.join(kept)})" if len(kept) > 1 else kept[0] if kept else None


def join(*patterns: str | None) -> str | None:
    return None if None in patterns else "".join(filter(None, patterns))


def between(low: str, high: str, at: int = 0) -> str:
    """From `at` on, the texts from `low` to `high`, which differ only in digits. A fraction may drop its last zeros."""
    if at == len(low):
        return ""
    head, first, last = low[: at + 1], low[at], high[at]
    zeros, nines = (head + _DIGIT.sub(digit, low[at + 1 :]) for digit in "09")
    point = low.find(".")
    if 0 <= point < at and not low[at:].strip("0") and not high[at:].strip("9"):
        return f"[0-9]{{{int(at == point + 1)},{len(low) - at}}}"
    if first == last:
        pattern = (r"\." if first == "." else first) + between(low, high, at + 1)
    else:
        # The digits that any tail may follow.
        start, end = int(first) + (low != zeros), int(last) - (high[at + 1 :] != nines[at + 1 :])
        options = [f"[{start}-{end}]{between(zeros, nines, at + 1)}"] if start <= end else []
        options += [first + between(low, nines, at + 1)] if start > int(first) else []
        options += [last + between(zeros, high, at + 1)] if end < int(last) else []
        pattern = either(options) or ""
    droppable = 0 <= point <= at != point + 1 and not low[at:].strip(".0")
    return f"(?:{pattern})?" if droppable else pattern


def magnitudes(low: int, high: int, places: int = 0) -> str | None:
    """The unsigned numerals from `low` to `high`, which count units of the last of `places` decimal places."""
    low = max(low, 0)
    if low > high:
        return None
    first, last = _spell(low, places), _spell(high, places)
    if len(first) == len(last):
        return between(first, last)
    shortest, longest = (len(numeral.partition(".")[0]) for numeral in (first, last))
    floor, ceiling = 10 ** (longest - 1 + places), 10 ** (shortest + places) - 1
    full = high == 10 ** (longest + places) - 1
    fraction = rf"(?:\.[0-9]{{1,{places}}})?" if places else ""
    free = f"[1-9][0-9]{{{shortest},{longest - 2 + full}}}{fraction}" if shortest < longest - 1 + full else None
    return either([magnitudes(low, ceiling, places), free, None if full else magnitudes(floor, high, places)])


def numerals(low: int, high: int, places: int = 0) -> str | None:
    """As `magnitudes`, with negative numbers too."""
    # Keeping out -0.00 would take a branch for each place.
    least = 0 if places and low < 0 else 1
    return either([magnitudes(low, high, places), join("-", magnitudes(max(-high, least), -low, places))])


def _spell(units: int, places: int) -> str:
    whole, fraction = divmod(units, 10**places)
    return f"{whole}.{fraction:0{places}}" if places else str(whole)


def words_except(words: Iterable[str], letters: str, rest: str) -> str:
    """The words that begin with one of `letters`, go on in `rest`, and are not in `words`, all without a lookahead."""

    def after(endings: set[str], allowed: str) -> str:
        heads = sorted({ending[0] for ending in endings if ending})
        others = "".join(re.escape(char) for char in allowed if char not in heads)
        options = [head + after({e[1:] for e in endings if e[:1] == head}, rest) for head in heads]
        return f"(?:{'|'.join([f'[{others}][{re.escape(rest)}]{{0,17}}', *options])}){'' if '' in endings else '?'}"

    return after({"", *words}, letters)
