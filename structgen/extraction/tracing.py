"""One span for each text, however many requests its record takes."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from typing import Any

from structgen.documents.document import Document
from structgen.errors import CancelledError, StructgenError
from structgen.extraction.result import Extraction
from structgen.requests import Backend, Request
from structgen.requests.tracing import Operation, end_generation, generation_span


class TextSpans:
    """The spans of the texts that are under way, which end in the order that they began. `request` has the settings."""

    def __init__(self, backend: Backend, request: Request) -> None:
        self._backend, self._request = backend, request
        self._open: deque[Operation] = deque()

    def starting(self, source: str | Document, index: int) -> AbstractContextManager[object]:
        """Starts a text's span, which is current in the block."""
        request = replace(self._request, prompt=source.text if isinstance(source, Document) else source)
        self._open.append(generation_span(self._backend, request.reseeded(index)))
        return self._open[-1].current()

    def finishing(self) -> AbstractContextManager[object]:
        """The span of the text whose turn it is becomes current in the block."""
        return self._open[0].current()

    def ending(
        self, outcomes: Generator[Extraction[Any] | StructgenError, None, None]
    ) -> Generator[Extraction[Any] | StructgenError, None, None]:
        """`outcomes` again, each of which ends a span. If they stop early, the later texts count as cancelled."""
        try:
            with closing(outcomes):
                for outcome in outcomes:
                    end_generation(self._open.popleft(), outcome)
                    yield outcome
        except Exception as error:
            if self._open:
                self._open.popleft().end(error)
            raise
        finally:
            while self._open:
                self._open.popleft().end(CancelledError())
