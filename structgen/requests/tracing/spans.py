"""`Operation`: a span that ends once, from any thread, and holds content only if the user asked for that."""

from __future__ import annotations

import asyncio
import os
import threading
import traceback
from collections.abc import Mapping
from concurrent import futures
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

from opentelemetry import trace

import structgen
from structgen.errors import CancelledError

Attributes: TypeAlias = Mapping[str, Any]

_TRACER = trace.get_tracer("structgen", structgen.__version__)
_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_ON_SPANS = ("true", "span_only", "span_and_event")
_CANCELLATIONS = (CancelledError, asyncio.CancelledError, futures.CancelledError, KeyboardInterrupt, GeneratorExit)


class Operation:
    """Starts the span "`name` `target`" as a child of the current one. Samplers see `attributes`.

    Whoever adds more asks `is_recording` first, and `has_content` for anything that a user, a model or a tool wrote.
    An attribute that is `None` is left out.
    """

    def __init__(self, name: str, target: str | None, attributes: Attributes, *, is_remote: bool = False) -> None:
        self._span = _TRACER.start_span(
            f"{name} {target}" if target else name,
            kind=trace.SpanKind.CLIENT if is_remote else trace.SpanKind.INTERNAL,
            attributes=_present({"gen_ai.operation.name": name, **attributes}),
        )
        self.is_recording = self._span.is_recording()
        self.has_content = self.is_recording and os.environ.get(_CAPTURE, "").strip().lower() in _ON_SPANS
        self._ending = threading.Lock()  # Whoever takes it ends the span, and keeps it.
        self._attributes: dict[str, Any] = {}

    def current(self) -> AbstractContextManager[object]:
        """Makes this the parent of the spans that start in the block."""
        return trace.use_span(self._span, record_exception=False, set_status_on_exception=False)

    def add(self, attributes: Attributes) -> None:
        """They reach the span at its end, so none comes too late while another thread ends it."""
        self._attributes = self._attributes | _present(attributes)

    def end(self, error: BaseException | str | None = None, *, at: int | None = None) -> None:
        """Only the first call counts. `error` is an exception or the name of a fault, and `at` is a `time_ns`."""
        if not self.is_recording or not self._ending.acquire(blocking=False):
            return
        try:
            self._span.set_attributes(self._attributes)
            if isinstance(error, _CANCELLATIONS):  # The caller wanted it, so it is no fault.
                self._span.set_attribute("structgen.cancelled", True)
            elif error is not None:
                self._record(error)
        finally:
            self._span.end(at)

    def _record(self, error: BaseException | str) -> None:
        self._span.set_attribute("error.type", error if isinstance(error, str) else _full_name(type(error)))
        # A message may quote a prompt, an output or an argument, and a traceback holds the message.
        if self.has_content and isinstance(error, BaseException):
            message, stack = encodable(str(error)), encodable("".join(traceback.format_exception(error)))
            self._span.set_status(trace.StatusCode.ERROR, message)
            self._span.record_exception(error, {"exception.message": message, "exception.stacktrace": stack})
        else:
            self._span.set_status(trace.StatusCode.ERROR)


def encodable(text: str) -> str:
    """An exporter would lose its whole batch to one lone surrogate."""
    return text.encode(errors="backslashreplace").decode()


def _present(attributes: Attributes) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if value is not None}


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
