"""The ways in which formats spell a call's arguments. Each gives their grammar, reads them as JSON, and writes them."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

from structgen.constraints.ir import Node
from structgen.constraints.schema.compiler import compile_documents
from structgen.constraints.schema.emit import Emitter
from structgen.constraints.schema.options import SchemaSettings
from structgen.constraints.schema.reading import SchemaReader
from structgen.constraints.schema.scopes import Documents
from structgen.constraints.schema.validation import SchemaValidator

# Models are trained on calls whose keys come in any order.
_SETTINGS = SchemaSettings(property_order="any", strict=False)
_WORDS = {"True": "true", "False": "false", "None": "null"}
MARKS = {",": ", ", ":": ": "}


class Piece(NamedTuple):
    """A lexeme or a part of a string, as `json.dumps` spells it. It was read from `start` to `end` of a text.

    However a string is quoted, it counts as starting one character before its content.
    """

    json: str
    start: int
    end: int

    @property
    def nesting(self) -> int:
        """What a lexeme adds to the depth."""
        return (self.json in ("{", "[")) - (self.json in ("}", "]"))


@dataclass
class TurnText:
    """A text that grows at its end while it is read."""

    text: str = ""


# Yields each piece that more text cannot alter, and `None` to wait for more. It returns where its value ends.
Pieces: TypeAlias = Generator[Piece | None, None, int]


@dataclass(frozen=True, eq=False)
class Arguments:
    """The grammar of one tool's arguments. If it `may_refuse`, validation can refuse what the masks let through.

    Where strings have no quotes, `is_data(key, text, is_whole)` says whether `text` is another kind of value, or
    gives `None` if that depends on what follows.
    """

    root: Node
    schema: dict[str, Any]
    may_refuse: bool
    is_data: Callable[[str, str, bool], bool | None] | None = None

    @cached_property
    def validator(self) -> SchemaValidator:
        return SchemaValidator(self.schema)


class Notation(ABC):
    markup = ""
    """All of the notation's own text that may hold a marker."""

    def compile(self, schema: dict[str, Any], controls: frozenset[str]) -> Arguments:
        """`controls` are the markers that are control tokens."""
        emitting = partial(self.emitter, controls=controls)
        root, program, emitter, _ = compile_documents(Documents(schema, None, ""), _SETTINGS, emitting=emitting)
        may_refuse = bool(emitter.reader.unenforced) or program.has_distinct  # The loop first lets items repeat.
        return Arguments(root, schema, may_refuse, getattr(emitter, "is_data", None))

    @abstractmethod
    def emitter(self, reader: SchemaReader, settings: SchemaSettings, controls: frozenset[str]) -> Emitter: ...

    @abstractmethod
    def read(self, source: TurnText, start: int, arguments: Arguments | None) -> Pieces:
        """The object at `start`. On a text that the grammar forbids, it may wait for ever or raise `ValueError`."""

    @abstractmethod
    def write(self, arguments: Mapping[str, Any], trust: Callable[[str], str]) -> str:
        """The text of `arguments`. The notation's own markers go through `trust`."""


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def scalar(word: str, start: int) -> Piece:
    """A number or a constant. Templates print Python's constants, so models write those too."""
    return Piece(dumps(json.loads(_WORDS.get(word, word))), start, start + len(word))


def unquoted(source: TurnText, start: int, closer: str) -> Pieces:
    """The string that runs from `start` to `closer` without escapes."""
    yield Piece('"', start - 1, start)
    while True:
        end = source.text.find(closer, start)
        if content := source.text[start:end] if end >= 0 else before(source.text[start:], closer):
            yield Piece(dumps(content)[1:-1], start, start := start + len(content))
        if end >= 0:
            yield Piece('"', end, end + len(closer))
            return end + len(closer)
        yield None


def before(text: str, closer: str) -> str:
    """`text` without any start of `closer` at its end."""
    begun = next((size for size in range(len(closer), 0, -1) if text.endswith(closer[:size])), 0)
    return text[: len(text) - begun]
