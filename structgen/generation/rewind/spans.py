"""Where each value lies in a JSON text, which may be unfinished."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

_LEXEME = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s"\[\]{},:]++|"', re.DOTALL)


@dataclass(eq=False)
class Span:
    """A value's bytes run from `start` to `end`, which is 0 while more may follow. `opener` is its first byte."""

    opener: bytes
    start: int
    end: int = 0
    path: tuple[str | int, ...] = ()
    children: dict[str | int, Span] = field(default_factory=dict)
    key: Span | None = None

    @property
    def is_container(self) -> bool:
        return self.opener in b"[{"

    @property
    def is_number(self) -> bool:
        return self.opener in b"-0123456789"

    def walk(self) -> Iterator[Span]:
        """This value and all within it, with their keys, in the order of the text."""
        stack = [self]
        while stack:
            yield (span := stack.pop())
            for child in reversed(span.children.values()):
                stack += [child, child.key] if child.key else [child]

    def trail(self, path: Iterable[str | int]) -> list[Span]:
        """The values from this one down to `path`. Parts that name nothing, such as a union's tag, are skipped."""
        spans = [self]
        for part in path:
            if child := spans[-1].children.get(part):
                spans.append(child)
        return spans


def scan(data: bytes) -> Span | None:
    """The outermost value of a text that is JSON or the start of it."""
    top = Span(b"[", 0)
    stack = [top]
    key: Span | None = None
    for lexeme in _LEXEME.finditer(data):
        if lexeme[0] == b'"':  # An unfinished string.
            break
        if lexeme[0] in b"]}":
            stack.pop().end = lexeme.end()
            continue
        parent, span = stack[-1], Span(lexeme[0][:1], lexeme.start())
        if not span.is_container and (span.opener == b'"' or lexeme.end() < len(data)):
            span.end = lexeme.end()
        if parent.opener == b"{" and key is None:
            key = span
            continue
        name = json.loads(data[key.start : key.end]) if key else len(parent.children)
        span.key, span.path, key = key, () if parent is top else (*parent.path, name), None
        parent.children[name] = span
        if span.is_container:
            stack.append(span)
    return top.children.get(0)
