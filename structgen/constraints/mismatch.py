"""Where and why a text leaves a grammar, in words for people."""

from __future__ import annotations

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
    data = encode(text)
    scan = program.scan(data)
    if scan.offset == len(data) and scan.complete:
        return None
    start = scan.offset
    while start < len(data) and data[start] & 0xC0 == 0x80:
        start -= 1
    inside_character = start < scan.offset
    if inside_character:
        scan = program.scan(data[:start])
    offset = len(data[:start].decode())
    line, column, excerpt = locate(text, offset)
    expected = _describe(scan, inside_character)
    return Mismatch(
        offset=offset, line=line, column=column, incomplete=offset == len(text), expected=expected, excerpt=excerpt
    )


def _describe(scan: Scan, near_miss: bool) -> str:
    options: list[str] = []
    for low, high in ranges.merge((byte, byte) for byte in scan.expected if byte < 0x80):
        if high - low > 2:
            options.append(f"{chr(low)!r} to {chr(high)!r}")
        else:
            options += (repr(chr(code)) for code in range(low, high + 1))
    if len(options) > _MOST_SHOWN:
        options[_MOST_SHOWN:] = [f"one of {len(options) - _MOST_SHOWN} more"]
    if not scan.expected.isascii():
        options.append("another character beyond ASCII" if near_miss else "a character beyond ASCII")
    if scan.complete:
        options.append("the end of the text")
    return f"{', '.join(options[:-1])} or {options[-1]}" if len(options) > 1 else "".join(options) or "nothing"
