"""What was learned from a set of examples, and its file.

The file is JSON Lines: a heading, the examples, and the knowledge. Knowledge that another model or release made is
never used, but learned anew from the examples. So only the first two lines need to keep their form.
"""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from structgen._internal.arguments import check_path
from structgen._internal.files import replacing
from structgen.constraints.grammar import Grammar
from structgen.constraints.schema.text import read_decimal
from structgen.errors import InputError, OutputError, Place
from structgen.extraction.examples.example import Example
from structgen.extraction.examples.loading import load_examples
from structgen.extraction.learning.knowledge import Knowledge

FORMAT = "structgen-learned"
VERSION = 1

_START = json.dumps({"format": FORMAT}).encode()[:-1]
_EXAMPLES, _KNOWLEDGE = TypeAdapter(tuple[Example, ...]), TypeAdapter(Knowledge)


@dataclass(frozen=True)
class Learned:
    """What `Model.learn` made of some labelled `examples` for a JSON `schema`. Pass it as the option `examples`.

    It holds the examples' texts, as does the cache's `learned` folder, which keeps the last 16 results. With another
    model or schema, or in a later release, the examples are learned from again. `options` has the `instructions` and
    `verbatim` that it was made with, which apply unless you pass others. `notes` name the labels that could not be
    used, and those that their texts lack.

    >>> learned = model.learn([("Ada died at 36.", {"name": "Ada", "age": 36})], Person)
    >>> len(learned), learned.notes
    (1, ())
    """

    schema: Any
    examples: Sequence[Example] = field(repr=False)
    options: dict[str, Any]
    notes: tuple[str, ...] = ()
    _recipe: str = field(default="", repr=False)
    _stored: bytes = field(default=b"", repr=False)

    def __len__(self) -> int:
        return len(self.examples)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file at `path` that `load` reads, and that the option `examples` takes. It holds no pickle.

        >>> model.learn([("Ada died at 36.", {"name": "Ada"})], Person).save("people.learned")
        """
        schema = to_jsonable_python(self.schema, fallback=str)
        heading = {"format": FORMAT, "version": VERSION, "schema": schema, "options": self.options}
        examples = json.dumps([{"text": it.text, "json": it.json, "place": it.place} for it in self.examples]).encode()
        heading |= {"notes": self.notes, "recipe": self._recipe, "checksum": _checksum(examples, self._stored)}
        try:
            with replacing(check_path("path", path)) as file:
                file.writelines([json.dumps(heading).encode(), b"\n", examples, b"\n", self._stored, b"\n"])
        except OSError as error:
            raise OutputError(Place(os.fspath(path)), f" cannot be written: {error.strerror}.") from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Learned:
        """Reads the file that `save` wrote at `path`.

        >>> model.learn([("Ada died at 36.", {"name": "Ada"})], Person).save("people.learned")
        >>> len(structgen.Learned.load("people.learned"))
        1
        """
        name = Place(check_path("path", path))
        try:
            first, second, stored, _ = Path(name).read_bytes().split(b"\n")
            heading = json.loads(first, parse_float=read_decimal)
            if heading["format"] != FORMAT:
                raise ValueError
            examples = _EXAMPLES.validate_python(json.loads(second))
            if not [example.value for example in examples] or heading["version"] != VERSION:
                raise ValueError
            recipe = heading["recipe"] if heading["checksum"] == _checksum(second, stored) else ""
            options = {name: heading["options"][name] for name in ("instructions", "verbatim")}
            return cls(heading["schema"], examples, options, tuple(heading["notes"]), recipe, stored)
        except OSError as error:
            raise InputError(name, f" cannot be read: {error.strerror}.") from None
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError(name, f" is damaged, or is no file of what was learned in version {VERSION}.") from None

    @cached_property
    def _knowledge(self) -> Knowledge | None:
        try:
            return _KNOWLEDGE.validate_json(self._stored)
        except (ValueError, EOFError):
            return None


def _checksum(examples: bytes, knowledge: bytes) -> int:
    return zlib.crc32(knowledge, zlib.crc32(examples))


def packed(learned: Learned, recipe: str, knowledge: Knowledge) -> Learned:
    return replace(learned, _recipe=recipe, _stored=_KNOWLEDGE.dump_json(knowledge))


def knowledge_in(learned: Learned, recipe: str) -> Knowledge | None:
    """`None` unless it was made by this `recipe`, and is whole."""
    return learned._knowledge if learned._recipe == recipe else None


def as_learned(source: object) -> Learned | None:
    """`source`, if it is a `Learned` or the path of one."""
    if isinstance(source, str | os.PathLike) and os.path.isfile(source) and os.access(source, os.R_OK):
        with open(source, "rb") as file:
            return Learned.load(source) if file.read(len(_START)) == _START else None
    return source if isinstance(source, Learned) else None


def examples_of(
    source: object, grammar: Grammar, *, locale: str | None = None, notify: Callable[[str], None], **more: Any
) -> Sequence[Example]:
    """The examples in anything that the option `examples` takes. `more` is for `load_examples`."""
    if learned := as_learned(source):
        if to_jsonable_python(learned.schema, fallback=str) == to_jsonable_python(grammar.schema, fallback=str):
            return learned.examples
        source = [(example.text, json.loads(example.json)) for example in learned.examples]
    examples = () if source is None else load_examples(source, grammar, locale=locale, notify=notify, **more)
    # No tokenizer takes a lone surrogate.
    return [
        replace(it, text=it.text.encode(errors="replace").decode(), json=it.json.encode(errors="replace").decode())
        for it in examples
    ]
