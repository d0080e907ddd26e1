"""What all notations share."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from structgen.ir import Node
from structgen.schema.compiler import compile_documents
from structgen.schema.emit import Emitter
from structgen.schema.options import Settings
from structgen.schema.reading import Reader
from structgen.schema.scopes import Documents
from structgen.schema.validation import SchemaValidator

# Models are trained on calls whose keys come in any order.
_SETTINGS = Settings(property_order="any", strict=False)
_WORDS = {"True": "true", "False": "false", "None": "null"}
MARKS = {",": ", ", ":": ": "}


class Piece(NamedTuple):
    """One lexeme as `json.dumps` spells it, or the start of a string. It was read from `start` to `end` of a text.

    However a string is quoted, it counts as starting one character before its content.
    """

    json: str
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Arguments:
    """The grammar of one tool's arguments. If it `may_refuse`, validation can refuse what the masks let through.

    Where strings have no quotes, `is_data(key, text, is_whole)` says whether `text` is, or may become, another value.
    """

    root: Node
    schema: dict[str, Any]
    may_refuse: bool
    is_data: Callable[[str, str, bool], bool] | None = None

    @cached_property
    def validator(self) -> SchemaValidator:
        return SchemaValidator(self.schema)


class Notation(ABC):
    markup = ""
    """All of the notation's own text that may hold a marker."""

    def compile(self, schema: dict[str, Any], controls: frozenset[str]) -> Arguments:
        """`controls` are the markers that are control tokens."""
        emitting = partial(self.emitter, controls=controls)
        compiled, emitter = compile_documents(Documents(schema, None, ""), _SETTINGS, emitting=emitting)
        return Arguments(compiled.root, schema, bool(compiled.unenforced), getattr(emitter, "is_data", None))

    @abstractmethod
    def emitter(self, reader: Reader, settings: Settings, controls: frozenset[str]) -> Emitter: ...

    @abstractmethod
    def read(self, text: str, start: int, arguments: Arguments | None) -> Iterator[Piece]:
        """The pieces of the object at `start`, which the grammar allows, as far as more text cannot alter them.

        It may go on past the object's end.
        """

    @abstractmethod
    def write(self, arguments: Mapping[str, Any], trust: Callable[[str], str]) -> str:
        """The text of `arguments`. The notation's own markers go through `trust`."""

    def pieces(self, text: str, start: int, arguments: Arguments | None) -> tuple[list[Piece], bool]:
        """The pieces of the object at `start`, and whether they are all of it."""
        pieces, depth = [], 0
        for piece in self.read(text, start, arguments):
            pieces.append(piece)
            if not (depth := depth + (piece.json in ("{", "[")) - (piece.json in ("}", "]"))):
                return pieces, True
        return pieces, False


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def scalar(word: str, start: int) -> Piece:
    """A number or a constant. Templates print Python's constants, so models write those too."""
    return Piece(dumps(json.loads(_WORDS.get(word, word))), start, start + len(word))


def unquoted(text: str, start: int, closer: str) -> tuple[Piece, bool]:
    """The string that runs from `start` to `closer` without escapes, and whether it has ended."""
    if (end := text.find(closer, start)) >= 0:
        return Piece(dumps(text[start:end]), start - 1, end + len(closer)), True
    return Piece(dumps(before(text[start:], closer))[:-1], start - 1, len(text)), False


def before(text: str, closer: str) -> str:
    """`text` without any start of `closer` at its end."""
    begun = next((size for size in range(len(closer), 0, -1) if text.endswith(closer[:size])), 0)
    return text[: len(text) - begun]
