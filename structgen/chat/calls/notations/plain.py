"""Arguments as JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from structgen.chat.calls.notations import MARKS, Arguments, Notation, Piece, Pieces, TurnText, dumps, scalar
from structgen.constraints.schema.emit import Emitter
from structgen.constraints.schema.options import SchemaSettings, Whitespace
from structgen.constraints.schema.reading import SchemaReader

_HEX = "[0-9a-fA-F]"
_ESCAPE = rf'["\\/bfnrt]|u[dD][89abAB]{_HEX}{{2}}\\u{_HEX}{{4}}|u(?![dD][89abAB]){_HEX}{{4}}'
# A string stops short of an unfinished escape, and of half a surrogate pair.
_CONTENT = re.compile(rf'(?:[^"\\\x00-\x1f]++|\\(?:{_ESCAPE}))++')
_LEXEME = re.compile(r'\s*+(?:(?P<quote>")|(?P<mark>[][{},:])|(?P<word>[\w.+-]++(?!\Z)))')


@dataclass(frozen=True)
class Json(Notation):
    whitespace: Whitespace = "flexible"

    def emitter(self, reader: SchemaReader, settings: SchemaSettings, controls: frozenset[str]) -> Emitter:
        return Emitter(reader, replace(settings, whitespace=self.whitespace))

    def read(self, source: TurnText, start: int, arguments: Arguments | None) -> Pieces:
        """Reads a value of any type."""
        depth = 0
        while True:
            while not (lexeme := _LEXEME.match(source.text, start)):
                yield None
            start = lexeme.end()
            if mark := lexeme["mark"]:
                yield (piece := Piece(MARKS.get(mark, mark), start - 1, start))
                depth += piece.nesting
            elif word := lexeme["word"]:
                yield scalar(word, lexeme.start("word"))
            else:
                start = yield from _string(source, start)
            if not depth:
                return start

    def write(self, arguments: Mapping[str, Any], trust: Callable[[str], str]) -> str:
        return dumps(arguments)


def _string(source: TurnText, start: int) -> Pieces:
    yield Piece('"', start - 1, start)
    while True:
        if content := _CONTENT.match(source.text, start):
            yield Piece(dumps(json.loads(f'"{content[0]}"'))[1:-1], start, start := content.end())
        if source.text.startswith('"', start):
            yield Piece('"', start, start + 1)
            return start + 1
        yield None
