"""Sets of characters that depend on Unicode's tables. Each is asked of the engine that defines it, on first use."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from structgen.constraints.ir import ranges
from structgen.constraints.ir.ranges import Ranges

_ASCII_SHORTHANDS = {
    "d": ((0x30, 0x39),),
    "s": ((0x09, 0x0D), (0x20, 0x20)),
    "w": ((0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)),
}
# How many of Unicode's 17 planes hold members of each shorthand.
_PLANES = {"s": 1, "d": 2, "w": 4}


def _plane(number: int) -> str:
    """Every code point of a plane, in order. Writing UTF-32 by columns is many times faster than `chr`."""
    units = bytearray(4 * 0x10000)
    units[0::4] = bytes(range(256)) * 256
    units[1::4] = b"".join(bytes([high]) * 256 for high in range(256))
    units[2::4] = bytes([number]) * 0x10000
    if number == 0:
        units[4 * 0xD800 : 4 * 0xE000] = b"\xff\xff\0\0" * 0x800  # A noncharacter holds each surrogate's place.
    return units.decode("utf-32-le")


@cache
def shorthand(letter: str, ascii_only: bool) -> Ranges:
    r"""What `re` matches with `\d`, `\s`, `\w` or one of their negations."""
    if letter.isupper():
        return ranges.complement(shorthand(letter.lower(), ascii_only))
    if ascii_only:
        return _ASCII_SHORTHANDS[letter]
    runs = re.finditer(rf"\{letter}\{letter}*", "".join(map(_plane, range(_PLANES[letter]))))
    return tuple((run.start(), run.end() - 1) for run in runs)


@cache
def _cased() -> tuple[str, Ranges]:
    """The characters that have another case, and the set of all others."""
    text = _plane(0) + _plane(1)
    blocks = (text[start : start + 64] for start in range(0, len(text), 64))
    mixed = "".join(block for block in blocks if block.lower() != block.upper())
    cased = "".join(char for char in mixed if char.lower() != char.upper())
    return cased, ranges.complement(ranges.of(cased))


def spell(spans: Iterable[tuple[int, int]], shorthands: Iterable[str] = ()) -> str:
    """A class in the syntax of `re`."""
    members = [rf"\U{low:08x}" if low == high else rf"\U{low:08x}-\U{high:08x}" for low, high in spans]
    return "[" + "".join(members + ["\\" + letter for letter in shorthands]) + "]"


@lru_cache(maxsize=512)
def ignore_case(held: Ranges, spelling: str, ascii_only: bool) -> Ranges:
    """What `re` matches, ignoring case, with the class `spelling`, which otherwise matches `held`."""
    cased, uncased = _cased()
    if (caseless := ranges.intersect(held, uncased)) == held:
        return held
    matched = re.findall(spelling, cased, re.IGNORECASE | (re.ASCII if ascii_only else 0))
    return ranges.merge(caseless + ranges.of("".join(matched)))


@lru_cache(maxsize=128)
def having_property(name: str) -> Ranges | None:
    r"""The characters of `\p{name}`, or None if there is no such property.

    `unicodedata` knows no scripts, but Pydantic's engine does. It only answers yes or no, so blocks are halved until
    their characters all agree.
    """
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        has_one, lacks_one = (
            SchemaValidator(core_schema.str_schema(pattern=rf"\{letter}{{{name}}}")).isinstance_python
            for letter in "pP"
        )
    except SchemaError:
        return None
    spans = []
    blocks = [(number * 0x10000, _plane(number)) for number in range(17)]
    while blocks:
        start, block = blocks.pop()
        if not lacks_one(block):
            spans.append((start, start + len(block) - 1))
        elif has_one(block):
            half = len(block) // 2
            blocks += (start, block[:half]), (start + half, block[half:])
    return ranges.normalise(spans)
