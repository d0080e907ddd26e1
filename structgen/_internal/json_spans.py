"""Where each value lies in a JSON text, which may be unfinished."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

_LEXEME = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s"\[\]{},:]++|"', re.DOTALL)


@dataclass(eq=False)
class JsonSpan:
    """A value's bytes run from `start` to `end`, which is 0 while more may follow. `opener` is its first byte."""

    opener: bytes
    start: int
    end: int = 0
    path: tuple[str | int, ...] = ()
    children: dict[str | int, JsonSpan] = field(default_factory=dict)
    key: JsonSpan | None = None

    @property
    def is_container(self) -> bool:
        return self.opener in b"[{"

    @property
    def is_number(self) -> bool:
        return self.opener in b"-0123456789"

    def walk(self) -> Iterator[JsonSpan]:
        """This value and all within it, with their keys, in the order of the text."""
        stack = [self]
        while stack:
            yield (span := stack.pop())
            for child in reversed(span.children.values()):
                stack += [child, child.key] if child.key else [child]

    def trail(self, path: Iterable[str | int]) -> list[JsonSpan]:
        """The values from this one down to `path`. Parts that name nothing, such as a union's tag, are skipped."""
        spans = [self]
        for part in path:
            if child := spans[-1].children.get(part):
                spans.append(child)
        return spans


class Scanner:
    """Finds the values of a JSON text as it grows."""

    def __init__(self) -> None:
        self._top = JsonSpan(b"[", 0)
        self._open = [self._top]
        self._key: JsonSpan | None = None
        self._cut: JsonSpan | None = None  # A number or a literal at the very end.
        self._offset = 0

    @property
    def root(self) -> JsonSpan | None:
        return self._top.children.get(0)

    def read(self, data: bytes) -> Iterator[tuple[JsonSpan, JsonSpan]]:
        """Each value that `data` finishes, with the one that holds it. `data` must start with that of the last call."""
        if cut := self._cut:  # It is read again, with what may have been added to it.
            self._open[-1].children.popitem()
            self._offset, self._key, self._cut = cut.start, cut.key, None
        for lexeme in _LEXEME.finditer(data, self._offset):
            if lexeme[0] == b'"':  # An unfinished string.
                return
            self._offset = lexeme.end()
            if lexeme[0] in b"]}":
                span = self._open.pop()
                span.end = lexeme.end()
                yield span, self._open[-1]
                continue
            span = JsonSpan(lexeme[0][:1], lexeme.start())
            if not span.is_container and (span.opener == b'"' or lexeme.end() < len(data)):
                span.end = lexeme.end()
            if self._open[-1].opener == b"{" and self._key is None:
                self._key = span
                continue
            self._attach(span, data)
            if span.end:
                yield span, self._open[-1]
            elif span.is_container:
                self._open.append(span)
            else:
                self._cut = span

    def _attach(self, span: JsonSpan, data: bytes) -> None:
        parent, key = self._open[-1], self._key
        name = json.loads(data[key.start : key.end]) if key else len(parent.children)
        span.key, span.path, self._key = key, () if parent is self._top else (*parent.path, name), None
        parent.children[name] = span


def scan(data: bytes) -> JsonSpan | None:
    """The outermost value of a text that is JSON or the start of it."""
    scanner = Scanner()
    for _ in scanner.read(data):
        pass
    return scanner.root
