"""Arguments that each stand between two tags. A string stands there as it is, and the rest as JSON."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from structgen.chat.calls.markup import containing, exactly
from structgen.chat.calls.notations import Arguments, Notation, Piece, Pieces, TurnText, before, dumps, unquoted
from structgen.chat.calls.notations.plain import Json
from structgen.constraints import ir
from structgen.constraints.ir import Node, alternation, ranges, sequence
from structgen.constraints.kernel import Program
from structgen.constraints.schema.emit import Emitter
from structgen.constraints.schema.emit.objects import intended
from structgen.constraints.schema.emit.punctuation import Punctuation
from structgen.constraints.schema.emit.strings import emit_text
from structgen.constraints.schema.options import SchemaSettings
from structgen.constraints.schema.reading import SchemaReader
from structgen.constraints.schema.shapes import ConstantShape, StringShape
from structgen.constraints.schema.terms import Term

_FREE_KEY = ir.Repeat(ir.Chars(ranges.complement(ranges.of('<>"\n'))), 1)
_GAP = re.compile(r"[ \t\n]*")


@dataclass(frozen=True)
class Tagged(Notation):
    """An argument is `opener`, its key, `text` before a string or `data` before any other value, and then `closer`.

    If `text` and `data` are the same, a value is a string unless the schema takes it as something else.
    Unless it `has_lines`, arguments need no newline between them.
    """

    opener: str
    text: str
    data: str
    closer: str
    has_lines: bool = True

    @property
    def markup(self) -> str:  # type: ignore[override]
        return self.opener + self.text + self.data + self.closer

    def emitter(self, reader: SchemaReader, settings: SchemaSettings, controls: frozenset[str]) -> Emitter:
        return _TaggedEmitter(reader, settings, self, controls)

    def read(self, source: TurnText, start: int, arguments: Arguments | None) -> Pieces:
        tag = re.compile(f"{re.escape(self.opener)}(.*?)({re.escape(self.text)}|{re.escape(self.data)})", re.DOTALL)
        yield Piece("{", start, start)
        is_first = True
        while True:
            if found := tag.match(source.text, following := _after_gap(source.text, start)):
                if not is_first:
                    yield Piece(", ", start, start)
                yield Piece(dumps(found[1]), *found.span(1))
                yield Piece(": ", found.end(1), found.end(1))
                start, is_first = (yield from self._value(source, found, arguments)), False
            elif self.opener.startswith(source.text[following : following + len(self.opener)]):
                yield None
            else:
                yield Piece("}", start, start)
                return start

    def _value(self, source: TurnText, tag: re.Match[str], arguments: Arguments | None) -> Pieces:
        """The value after `tag`, with its closer."""
        if not (yield from self._is_data(source, tag, arguments)):
            return (yield from unquoted(source, tag.end(), self.closer))
        end = yield from Json().read(source, tag.end(), None)
        while not source.text.startswith(self.closer, end):
            yield None
        return end + len(self.closer)

    def _is_data(
        self, source: TurnText, tag: re.Match[str], arguments: Arguments | None
    ) -> Generator[None, None, bool]:
        if self.text != self.data:
            return tag[2] == self.data
        while arguments and arguments.is_data:
            value, closer, _ = source.text[tag.end() :].partition(self.closer)
            verdict = arguments.is_data(tag[1], value if closer else before(value, self.closer), bool(closer))
            if verdict is not None:
                return verdict
            yield None
        return False

    def write(self, arguments: Mapping[str, Any], trust: Callable[[str], str]) -> str:
        def value(item: Any) -> str:
            return trust(self.text) + item if isinstance(item, str) else trust(self.data) + dumps(item)

        return "\n".join(trust(self.opener) + key + value(item) + trust(self.closer) for key, item in arguments.items())


def _after_gap(text: str, start: int) -> int:
    return gap.end() if (gap := _GAP.match(text, start)) else start


class _TaggedEmitter(Emitter):
    """Spells the outermost object, and leaves all within it to JSON's emitter."""

    def __init__(self, reader: SchemaReader, settings: SchemaSettings, tags: Tagged, controls: frozenset[str]) -> None:
        super().__init__(reader, settings)
        between = ir.Literal("\n") if tags.has_lines else ir.optional(ir.Literal("\n"))
        self.marks = Punctuation(ir.EMPTY, ir.EMPTY, ir.EMPTY, ir.EMPTY, between, ir.EMPTY)
        self._json = Emitter(reader, settings, follows_values=False)  # A value may also be read as plain text.
        self._key_ends = tags.text, tags.data
        self._opener, self._text, self._data, self._closer = (
            exactly(part, controls) for part in (tags.opener, tags.text, tags.data, tags.closer)
        )
        # The newline before a closer may be the one that ends the opening tag.
        self._ends_early = alternation(
            (containing(ir.Literal(tags.closer)), sequence((ir.Literal(tags.closer.strip()), ir.ANY_TEXT)))
        )
        # The values that are no strings, by their key. Further keys are under `None`.
        self._values: dict[str | None, list[Node]] = defaultdict(list)
        self._takes_text: set[str | None] = set()
        self._program = cache(lambda key: Program(alternation(self._values.get(key, ()))))

    def finish(self) -> None:
        super().finish()
        self._json.finish()

    def member(self, key: str | StringShape, value: Term, name: str) -> Node:
        if isinstance(key, str) and any(end in key for end in self._key_ends):
            return ir.NOTHING  # It would be read back as another key.
        texts, others = [], []
        for shape in intended(value.shapes):
            if isinstance(shape, StringShape):
                texts.append(emit_text(shape))
                continue
            others.append(self._json.shape(shape, name))
            if isinstance(shape, ConstantShape):
                others += [ir.Literal(str(constant)) for constant in (True, False, None) if constant in shape.values]
        self._values[known := key if isinstance(key, str) else None] += others
        if texts:
            self._takes_text.add(known)
        spelled = ir.Literal(key) if isinstance(key, str) else ir.Intersection((emit_text(key), _FREE_KEY))
        text = sequence((self._text, ir.Difference(alternation(texts), self._ends_early))) if texts else ir.NOTHING
        return sequence(
            (self._opener, spelled, alternation((text, sequence((self._data, alternation(others))))), self._closer)
        )

    def is_data(self, key: str, text: str, is_whole: bool) -> bool | None:
        if not self._values.get(known := key if key in self._values else None):
            return False
        if self._takes_text.isdisjoint((known, None)):
            return True
        offset, is_complete, _ = self._program(known).scan(data := text.encode())
        if offset < len(data):
            return False
        return is_complete if is_whole else None
