"""Arguments as JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from structgen.chat.calls.notations.notation import MARKS, Arguments, Notation, Piece, dumps, scalar
from structgen.schema.emit import Emitter
from structgen.schema.options import Settings, Whitespace
from structgen.schema.reading import Reader

_HEX = "[0-9a-fA-F]"
# A string stops short of an unfinished escape, and of half a surrogate pair.
_CONTENT = rf'(?:[^"\\]++|\\[^u]|\\u[dD][89abAB]{_HEX}{{2}}\\u{_HEX}{{4}}|\\u(?![dD][89abAB]){_HEX}{{4}})*+'
_LEXEME = re.compile(rf'\s*+(?:(?P<string>"{_CONTENT}(?P<end>")?)|(?P<mark>[][{{}},:])|(?P<word>[\w.+-]++(?!\Z)))')


@dataclass(frozen=True)
class Json(Notation):
    whitespace: Whitespace = "flexible"

    def emitter(self, reader: Reader, settings: Settings, controls: frozenset[str]) -> Emitter:
        return Emitter(reader, replace(settings, whitespace=self.whitespace))

    def read(self, text: str, start: int, arguments: Arguments | None) -> Iterator[Piece]:
        while lexeme := _LEXEME.match(text, start):
            start = lexeme.end()
            if mark := lexeme["mark"]:
                yield Piece(MARKS.get(mark, mark), start - 1, start)
            elif word := lexeme["word"]:
                yield scalar(word, lexeme.start("word"))
            elif lexeme["end"]:
                yield Piece(dumps(json.loads(lexeme["string"])), *lexeme.span("string"))
            else:
                yield Piece(dumps(json.loads(lexeme["string"] + '"'))[:-1], *lexeme.span("string"))

    def write(self, arguments: Mapping[str, Any], trust: Callable[[str], str]) -> str:
        return dumps(arguments)
