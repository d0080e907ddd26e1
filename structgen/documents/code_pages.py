"""Guesses the code page of a text that is not Unicode and names none."""

from __future__ import annotations

import re

import chardet
import regex

# Each further one would be mistaken for these more often than it is met.
_CANDIDATES = [f"cp{page}" for page in (*range(1250, 1258), 850, 866, 874, 932, 949)]
_CANDIDATES += ["big5hkscs", "euc_jis_2004", "gb18030", "iso8859-2", "koi8-r", "mac-roman"]
# chardet scores pairs of bytes, which say little about a lone `£` or `Zoë`. The commoner code page wins those.
_COMMONEST = "cp1252"
_HEAD_STARTS = {_COMMONEST: 0.015, "cp850": -0.01, "cp1257": -0.01, "iso8859-2": -0.01}
# Nor does it count against a reading what no language has.
_MISREAD = regex.compile(
    r"""
      \p{L} [[\p{S}\p{No}¿¶§]--[\x00-\x7f®™°²€´]]         # A sign after a letter, as in Pawe³,
    | [[\p{S}\p{No}]--[\x00-\x7f°´]] \p{Ll}               # or before one.
    | ñ (?![aeiouáéíóú])                                  # Gdañsk.
    | (?<![^\x00-\x7f]) [[\p{L}\p{M}]--[\p{Latin}\p{Han}µ]] (?![^\x00-\x7f])  # A lone letter of another script,
    | [a-z] [\p{Cyrillic}\p{Greek}\p{Hebrew}\p{Arabic}\p{Thai}]+              # or some within a Latin word.
    """,
    regex.VERBOSE | regex.VERSION1,
)


def telling_words(line: bytes) -> bytes:
    """The words that are not ASCII, and their neighbours. The rest of a table or a page would drown them."""
    words = re.split(rb"[\s,;\0\x1a]+", line)
    return b"".join(
        word + b" " for at, word in enumerate(words) if not b"".join(words[max(0, at - 2) : at + 3]).isascii()
    )


def guess(words: bytes) -> str | None:
    """The codec that reads `words` best, or `None` if they are no text."""
    words = b" " + words  # So that no first word passes for the signature of a format.
    ranking = chardet.detect_all(words, ignore_threshold=True, compat_names=False, include_encodings=_CANDIDATES)
    scores = {found["encoding"]: found["confidence"] for found in ranking if found["encoding"]}

    readings = {encoding: words.decode(encoding, "replace") for encoding in scores}

    def merit(encoding: str) -> tuple[bool, float]:
        text = readings[encoding]
        is_plausible = _beyond_ascii("".join(_MISREAD.findall(text))) <= _beyond_ascii(text) / 5
        return is_plausible, scores[encoding] + _HEAD_STARTS.get(encoding, 0)

    best = max(scores, key=merit, default=None)
    # The rest of a long file may hold letters in which the two differ.
    return _COMMONEST if best and readings[best] == readings.get(_COMMONEST) else best


def _beyond_ascii(text: str) -> int:
    return len(text) - len(text.encode("ascii", "ignore"))
