"""Arguments as Gemma writes them: JSON with bare keys, and with strings between two markers and without escapes."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from structgen.chat.calls.markup import containing, exactly
from structgen.chat.calls.notations import MARKS, Arguments, Notation, Piece, Pieces, TurnText, dumps, scalar, unquoted
from structgen.constraints import ir
from structgen.constraints.ir import Node, alternation, ranges, sequence
from structgen.constraints.schema.emit import Emitter
from structgen.constraints.schema.emit.strings import emit_text
from structgen.constraints.schema.options import SchemaSettings
from structgen.constraints.schema.reading import SchemaReader
from structgen.constraints.schema.shapes import ConstantShape, StringShape
from structgen.constraints.schema.terms import Term

_QUOTE = '<|"|>'
_HOLDS_A_QUOTE = containing(ir.Literal(_QUOTE))
# A key with any of these is quoted like a string.
_NOT_IN_A_KEY = ":,{}[]<\n"
_BARE_KEY = ir.Repeat(ir.Chars(ranges.complement(ranges.of(_NOT_IN_A_KEY))), 1)
_KEY = f"[^{re.escape(_NOT_IN_A_KEY)}]++"
_LEXEME = re.compile(rf"(?P<mark>[][{{}},:])|(?P<key>{_KEY}(?=:))|(?P<word>{_KEY}(?=[],}}]))")


@dataclass(frozen=True)
class Gemma(Notation):
    markup = _QUOTE

    def emitter(self, reader: SchemaReader, settings: SchemaSettings, controls: frozenset[str]) -> Emitter:
        return _GemmaEmitter(reader, replace(settings, whitespace="compact"), exactly(_QUOTE, controls))

    def read(self, source: TurnText, start: int, arguments: Arguments | None) -> Pieces:
        depth = 0
        while True:
            if source.text.startswith(_QUOTE, start):
                start = yield from unquoted(source, start + len(_QUOTE), _QUOTE)
            elif lexeme := _LEXEME.match(source.text, start):
                yield (piece := _piece(lexeme))
                start, depth = piece.end, depth + piece.nesting
            else:
                yield None
                continue
            if not depth:
                return start

    def write(self, arguments: Mapping[str, Any], trust: Callable[[str], str]) -> str:
        def key(text: str) -> str:
            return text if re.fullmatch(_KEY, text) else value(text)

        def value(item: Any) -> str:
            if isinstance(item, Mapping):
                return "{" + ",".join(f"{key(name)}:{value(part)}" for name, part in item.items()) + "}"
            if isinstance(item, list):
                return f"[{','.join(map(value, item))}]"
            return trust(_QUOTE) + item + trust(_QUOTE) if isinstance(item, str) else dumps(item)

        return value(arguments)


def _piece(lexeme: re.Match[str]) -> Piece:
    if lexeme["word"]:
        return scalar(lexeme[0], lexeme.start())
    return Piece(dumps(lexeme[0]) if lexeme["key"] else MARKS.get(lexeme[0], lexeme[0]), *lexeme.span())


class _GemmaEmitter(Emitter):
    def __init__(self, reader: SchemaReader, settings: SchemaSettings, quote: Node) -> None:
        super().__init__(reader, settings)
        self._quote = quote

    def shape(self, shape: Any, name: str) -> Node:
        node = super().shape(shape, name)
        return (
            alternation((node, ir.Literal("None")))
            if isinstance(shape, ConstantShape) and None in shape.values
            else node
        )

    def member(self, key: str | StringShape, value: Term, name: str) -> Node:
        if isinstance(key, str):
            spelled = ir.Literal(key) if re.fullmatch(_KEY, key) else self.literal(key)
        else:
            spelled = alternation((ir.Intersection((emit_text(key), _BARE_KEY)), self.string(key, name)))
        return sequence((spelled, self.marks.colon, self.value(value, name)))

    def string(self, shape: StringShape, name: str) -> Node:
        return ir.Rule(name, self._quoted(emit_text(shape)))

    def literal(self, text: str) -> Node:
        return self._quoted(ir.Literal(text))

    def _quoted(self, texts: Node) -> Node:
        return sequence((self._quote, ir.Difference(texts, _HOLDS_A_QUOTE), self._quote))
