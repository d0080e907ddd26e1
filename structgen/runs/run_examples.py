"""The examples of a run: those that it is given, and those that the user's corrections make."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from structgen._internal.files import identity
from structgen.constraints.grammar import Grammar
from structgen.documents.document import Document
from structgen.errors import Option, OptionError, StructgenError
from structgen.extraction.examples.corrections import corrections_path, reviewed_examples
from structgen.extraction.examples.example import Example
from structgen.extraction.examples.loading import MOST_EXAMPLES, merged
from structgen.extraction.learning import Learned, examples_of
from structgen.extraction.learning.learned import as_learned
from structgen.model import Model
from structgen.runs.entries import short_digest


@dataclass(frozen=True)
class RunExamples:
    """`as_written` gives the pairs as the user wrote them, which is what an earlier release's journal knows them by."""

    given: Sequence[Example] = ()
    as_written: Callable[[], Any] = list
    learned: Learned | None = None

    @classmethod
    def read(
        cls,
        source: object,
        grammar: Grammar,
        *,
        output: Path | None,
        locale: str | None,
        column: str | None,
        notify: Callable[[str], None],
    ) -> RunExamples:
        """`source` is anything that `examples=` takes, and `output` is the run's own."""
        if source is None:
            return cls()
        if learned := as_learned(source):
            return cls(examples_of(learned, grammar, locale=locale, notify=notify), learned=learned)
        if isinstance(source, str | os.PathLike):
            if output and identity(source) in (identity(output), identity(corrections_path(output))):
                if reviewed_examples(Path(source)) is not None:
                    return cls()  # A run learns from its own corrections without being told to.
                raise OptionError(
                    Option("examples"), f" names {output}, which is written. Give the result another name."
                )
        elif isinstance(source, Iterable) and not isinstance(source, bytes | Sequence):
            source = list(source)
        return cls(examples_of(source, grammar, locale=locale, column=column, notify=notify), partial(_pairs, source))

    @property
    def option(self) -> Learned | Sequence[Example]:
        """For `examples=`. It needs no file, so it can go to another machine."""
        return self.learned or self.given

    @cached_property
    def setting(self) -> str:
        return digest_of_examples(self.given) or "[]"

    def earlier_setting(self) -> str | None:
        with suppress(StructgenError, TypeError, ValueError, LookupError):  # That release took no such examples.
            return json.dumps(self.as_written(), default=str)
        return None

    def joined(self, reviewed: Sequence[Example]) -> RunExamples:
        """With the examples from corrections, which have the last word on a document that is among both."""
        if not reviewed:
            return self
        return RunExamples(merged([*self.given, *reviewed])[-MOST_EXAMPLES:])


def digest_of_examples(examples: Iterable[Example]) -> str:
    digests = [short_digest(json.dumps([example.text, example.json])) for example in examples]
    return short_digest("".join(digests)) if digests else ""


def with_kept_options(options: Mapping[str, Any], learned: Learned | None) -> dict[str, Any]:
    """With those that `learned` was made with, unless others are given. They apply to a change of its examples too."""
    kept = {name: it for name, it in (learned.options if learned else {}).items() if it not in (None, True)}
    return {**options, **{name: it for name, it in kept.items() if options.get(name) is None}}


def with_learned(
    model: Model, grammar: Grammar, options: dict[str, Any], notify: Callable[[str], None]
) -> dict[str, Any]:
    """`options`, with what the model has learned from their examples in place of those."""
    others = {name: value for name, value in options.items() if name != "examples"}
    if not (examples := options.get("examples")):
        return others
    return others | {"examples": model.learn(examples, grammar, notify=notify, **others)}


def _pairs(source: Any) -> list[tuple[str, Any]]:
    return [
        (it.text if isinstance(it, Document) else it, to_jsonable_python(value, fallback=str)) for it, value in source
    ]
