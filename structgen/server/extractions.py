"""From a request's schema, examples and file to a record, without holding up the event loop or other routes."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple, TypeVar

from structgen.constraints.grammar import Grammar
from structgen.constraints.outputs import compile_output
from structgen.constraints.schema.options import Whitespace
from structgen.documents.document import Document
from structgen.documents.files import File
from structgen.documents.reading import read_file
from structgen.errors import StructgenError, reframed
from structgen.extraction import Extraction, ExtractOptions, Learned
from structgen.extraction.examples.loading import load_examples
from structgen.model import Model
from structgen.server.constraints import Constraint
from structgen.server.workers import Workers

T = TypeVar("T")

_log = logging.getLogger("structgen.server")

_READERS = 2  # Each has a process, which a scan makes large.


class NamedExtractor(NamedTuple):
    grammar: Grammar
    learned: Learned


class Extractions:
    """Extracting and reading block a thread, so each has threads of its own, and other routes keep theirs.

    `named` are the server's own extractors, which are fitted to the model before the first request.
    """

    def __init__(self, model: Model, workers: Workers, extractors: Mapping[str, Learned]) -> None:
        self._model, self._workers = model, workers
        self._extracting = ThreadPoolExecutor(model.n_parallel, "structgen-extract")
        self._reading = ThreadPoolExecutor(_READERS, "structgen-read")
        self.named = {name: _fitted(model, name, learned) for name, learned in extractors.items()}

    async def read(self, file: File) -> Document:
        return await _run(self._reading, partial(read_file, file))

    async def learn(
        self, pairs: list[tuple[str, Any]], constraint: Constraint, grammar: Grammar, options: ExtractOptions
    ) -> tuple[Learned, list[str]]:
        """A request's own examples, and the notes on them. A worker checks them, since that may take any time."""
        model, locale = self._model, options.get("locale")
        examples, notes = await self._workers.run(
            _checked, pairs, constraint, model.whitespace, locale, field="examples"
        )
        return await _run(
            self._extracting, lambda: model.learn(examples, grammar, notify=notes.append, **options)
        ), notes

    async def extract(self, document: Document, grammar: Grammar, options: ExtractOptions) -> Extraction[Any]:
        return await _run(self._extracting, lambda: self._model.extract(document, grammar, **options))


async def _run(threads: ThreadPoolExecutor, work: Callable[[], T]) -> T:
    """Work that has not begun is dropped when its request is cancelled."""
    return await asyncio.wrap_future(threads.submit(copy_context().run, work))


def _fitted(model: Model, name: str, learned: Learned) -> NamedExtractor:
    try:
        grammar = compile_output(learned.schema, whitespace=model.whitespace)
        return NamedExtractor(grammar, model.learn(learned, grammar, notify=partial(_log.warning, "%s: %s", name)))
    except StructgenError as error:
        raise reframed(error, f"the extractor {name!r}: ") from None


def _checked(
    pairs: list[tuple[str, Any]], constraint: Constraint, whitespace: Whitespace, locale: str | None
) -> tuple[list[Any], list[str]]:
    notes: list[str] = []
    return load_examples(pairs, constraint.compile(whitespace), locale=locale, notify=notes.append), notes
