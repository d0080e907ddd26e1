"""Where and why a text leaves a grammar, in words for people."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from structgen.constraints.ir import ranges
from structgen.constraints.kernel import Program, Scan
from structgen.constraints.kernel.program import encode
from structgen.errors import locate

_MOST_SHOWN = 12


@dataclass(frozen=True, slots=True, kw_only=True)
class Mismatch:
    """Where a text leaves a grammar, as `Grammar.check` returns it. `str` of it is a message with a caret.

    `offset` counts characters from 0, and `line` and `column` count from 1. An `incomplete` text is right as far as it
    goes. Any other is wrong at `offset`, whatever follows. `expected` says in words what could stand there, and
    `excerpt` is that line of the text with a caret below the place.

    In JSON, an escape counts as one character. A number that has ended is wrong from the first digit that the masks
    refuse, though an exponent could have mended it until then.
    """

    offset: int
    line: int
    column: int
    incomplete: bool
    expected: str
    excerpt: str

    def __str__(self) -> str:
        cause = "the text is incomplete; expected" if self.incomplete else "expected"
        return f"line {self.line}, column {self.column}: {cause} {self.expected}\n{self.excerpt}"


def find_mismatch(program: Program, text: str) -> Mismatch | None:
    """Where the masks refuse `text`, byte for byte."""
    data = encode(text)
    scan = program.scan(data)
    return None if scan.offset == len(data) and scan.complete else _located(text, 0, data, scan, program.scan)


def mismatch_within(text: str, start: int, end: int, scanner: Callable[[bytes], Scan]) -> Mismatch:
    """The same for a part of `text` that is known to be refused. The `scanner` stands at its `start`."""
    data = encode(text[start:end])
    return _located(text, start, data, scanner(data), scanner)


def mismatch_at(
    text: str, offset: int, scan: Scan, *, is_beyond_ascii: bool = False, is_escape: bool = False
) -> Mismatch:
    """The flags describe what stands at `offset`, where `scan` may expect another of its kind."""
    line, column, excerpt = locate(text, offset)
    expected = _describe(scan, is_beyond_ascii, is_escape)
    return Mismatch(
        offset=offset, line=line, column=column, incomplete=offset == len(text), expected=expected, excerpt=excerpt
    )


def _located(text: str, start: int, data: bytes, scan: Scan, scanner: Callable[[bytes], Scan]) -> Mismatch:
    length = scan.offset
    while length < len(data) and data[length] & 0xC0 == 0x80:
        length -= 1
    inside_character = length < scan.offset
    if inside_character:
        scan = scanner(data[:length])
    return mismatch_at(text, start + len(data[:length].decode()), scan, is_beyond_ascii=inside_character)


def _describe(scan: Scan, near_miss: bool, is_escape: bool) -> str:
    expected = scan.expected.replace(b"\\", b"") if is_escape else scan.expected
    options: list[str] = []
    for low, high in ranges.merge((byte, byte) for byte in expected if byte < 0x80):
        if high - low > 2:
            options.append(f"{chr(low)!r} to {chr(high)!r}")
        else:
            options += (repr(chr(code)) for code in range(low, high + 1))
    if len(options) > _MOST_SHOWN:
        options[_MOST_SHOWN:] = [f"one of {len(options) - _MOST_SHOWN} more"]
    if expected != scan.expected:
        options.append("another escape")
    if not expected.isascii():
        options.append("another character beyond ASCII" if near_miss else "a character beyond ASCII")
    if scan.complete:
        options.append("the end of the text")
    return f"{', '.join(options[:-1])} or {options[-1]}" if len(options) > 1 else "".join(options) or "nothing"
