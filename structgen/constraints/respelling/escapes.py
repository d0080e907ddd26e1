"""JSON's escapes, as the masks spell the characters that they stand for."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from itertools import takewhile
from json.encoder import encode_basestring

from structgen.constraints.kernel.program import encode
from structgen.constraints.respelling.cursor import TextCursor

_HEX = "[0-9a-fA-F]"
_HIGH, _SINGLE = "[dD][89abAB]", f"(?![dD][89a-fA-F]){_HEX}{{2}}"
# A surrogate comes only in a pair, since no output can hold one alone.
WHOLE = re.compile(rf'\\(?:["\\/bfnrt]|u(?:{_SINGLE}|{_HIGH}{_HEX}{{2}}\\u[dD][c-fC-F]){_HEX}{{2}})')
# The longest start of an escape that is cut short or malformed.
START = re.compile(
    rf"\\(?:u(?:{_HIGH}{_HEX}{{2}}(?:\\(?:u(?:[dD](?:[c-fC-F]{_HEX}?)?)?)?)?|(?:{_HIGH}|{_SINGLE}){_HEX}?|{_HEX})?)?"
)
_IN_ESCAPES = '"\\/bfnrtu0123456789acdeABCDEF'


@lru_cache(maxsize=4096)
def shortest(escape: str) -> str:
    return encode_basestring(json.loads(f'"{escape}"'))[1:-1]


def continuations(start: str, cursor: TextCursor) -> bytes:
    """The characters with which the `start` of an escape can go on, towards one that the masks allow."""
    return bytes(sorted(ord(char) for char in _IN_ESCAPES if _can_be_allowed(start + char, cursor)))


def _can_be_allowed(start: str, cursor: TextCursor) -> bool:
    if WHOLE.fullmatch(start):
        return cursor.allows(encode(shortest(start)))
    if not START.fullmatch(start):
        return False
    digits = start.replace("\\u", "").removesuffix("\\")
    (low, second_low), (high, second_high) = (divmod(int(digits.ljust(8, fill), 16), 1 << 16) for fill in "0f")
    first = _paired(max(low, 0xD800), max(second_low, 0xDC00))
    last = _paired(min(high, 0xDBFF), min(second_high, 0xDFFF))
    return _allows_any(low, high, cursor) or _allows_any(first, last, cursor)


def _paired(high: int, low: int) -> int:
    return 0x10000 + ((high - 0xD800) << 10) + low - 0xDC00


def _allows_any(low: int, high: int, cursor: TextCursor) -> bool:
    """Whether the masks allow a character in this range. They allow no surrogate."""
    if low >= high:
        return low == high and cursor.allows(encode(encode_basestring(chr(low))[1:-1]))
    # UTF-8 sorts as code points do, so all of the range begins as both of its ends do.
    pairs = zip(encode(chr(low)), encode(chr(high)), strict=False)
    if not cursor.allows(bytes(byte for byte, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))):
        return False
    middle = (low + high) // 2
    return _allows_any(low, middle, cursor) or _allows_any(middle + 1, high, cursor)
