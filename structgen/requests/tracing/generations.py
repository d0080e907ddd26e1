"""A span for each request that a backend is given."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from structgen.requests.backend import Backend, Capability, OnChunk
from structgen.requests.request import Request
from structgen.requests.result import Chunk, Result, Usage
from structgen.requests.tracing import content
from structgen.requests.tracing.spans import Attributes, Operation, encodable

_REMOTE_NAME = re.compile(r"(?:the model|(?P<model>.*)) at (?P<origin>https?://\S+)")


def submit(backend: Backend, request: Request, on_chunk: OnChunk | None = None) -> Future[Result[Any]]:
    """`backend.submit`, in a span that has ended by the time that the caller sees the outcome."""
    span = generation_span(backend, request)
    if span.is_recording and on_chunk:
        on_chunk = _watching(span, on_chunk)
    try:
        with span.current():
            return _following(span, backend.submit(request, on_chunk))
    except BaseException as error:
        span.end(error)
        raise


def submit_all(backend: Backend, requests: Sequence[Request]) -> list[Future[Result[Any]]]:
    """`backend.submit_all`, with a span for each request."""
    spans = [generation_span(backend, request) for request in requests]
    try:
        return list(map(_following, spans, backend.submit_all(requests)))
    except BaseException as error:
        for span in spans:
            span.end(error)
        raise


def generation_span(backend: Backend, request: Request) -> Operation:
    model = model_attributes(backend)
    name = "text_completion" if request.settings.raw else "chat"
    span = Operation(name, model["gen_ai.request.model"], model, is_remote="server.address" in model)
    if span.is_recording:
        span.add(_request_attributes(request, is_remote="server.address" in model))
    if span.has_content:
        span.add(content.inputs(request.prompt, request.instructions, request.settings.tools))
    return span


def end_generation(span: Operation, outcome: Result[Any] | BaseException) -> None:
    if isinstance(outcome, BaseException):
        span.end(outcome)
        return
    if span.is_recording:
        span.add({"gen_ai.response.finish_reasons": [outcome.finish_reason], **usage_attributes(outcome.usage)})
    if span.has_content:
        span.add(content.outputs(outcome))
    span.end()


def model_attributes(backend: Backend) -> Attributes:
    return _model_attributes(backend.name, Capability.TOKENS in backend.capabilities)


def usage_attributes(usage: Usage) -> Attributes:
    return {
        "gen_ai.usage.input_tokens": usage.prompt_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "gen_ai.usage.output_tokens": usage.completion_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens or None,
    }


@lru_cache(maxsize=16)
def _model_attributes(name: str, has_tokens: bool) -> Attributes:
    """The provider names the protocol, so it is "openai" for any server that speaks that."""
    if has_tokens or not (remote := _REMOTE_NAME.fullmatch(name)):
        return {"gen_ai.provider.name": "structgen", "gen_ai.request.model": encodable(name)}
    origin = urlsplit(remote["origin"])
    try:
        port = origin.port or {"http": 80, "https": 443}[origin.scheme]
    except ValueError:  # The request will say that there is no such port.
        port = None
    return {
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": remote["model"],
        "server.address": origin.hostname,
        "server.port": port,
    }


def _request_attributes(request: Request, *, is_remote: bool) -> Attributes:
    sampling = request.settings.sampling
    is_filtered = sampling.temperature > 0 and not is_remote  # A server has defaults of its own.
    return {
        "gen_ai.output.type": "text" if request.grammar.schema is None else "json",
        "gen_ai.request.max_tokens": request.settings.max_tokens,
        "gen_ai.request.temperature": float(sampling.temperature),
        "gen_ai.request.top_k": float(sampling.top_k) if is_filtered else None,
        "gen_ai.request.top_p": float(sampling.top_p) if is_filtered else None,
        "gen_ai.request.frequency_penalty": float(sampling.frequency_penalty) or None,
        "gen_ai.request.presence_penalty": float(sampling.presence_penalty) or None,
        "gen_ai.request.seed": None if sampling.seed is None else int(sampling.seed),
    }


def _watching(span: Operation, on_chunk: OnChunk) -> OnChunk:
    """The last chunk ends the span, since its reader may close the stream before the future is settled."""
    span.add({"gen_ai.request.stream": True})
    start: float | None = time.monotonic()

    def watch(chunk: Chunk[Any]) -> None:
        nonlocal start
        if start is not None:
            span.add({"gen_ai.response.time_to_first_chunk": time.monotonic() - start})
            start = None
        if chunk.result is not None:
            end_generation(span, chunk.result)
        on_chunk(chunk)

    return watch


def _following(span: Operation, work: Future[Result[Any]]) -> Future[Result[Any]]:
    """A future of its own, since `work` wakes its waiters before its callbacks run, and the program may end then."""
    if not span.is_recording:
        return work
    outcome: Future[Result[Any]] = Future()

    def settle(_: object) -> None:
        try:
            end_generation(span, CancelledError() if work.cancelled() else work.exception() or work.result())
        finally:  # Even if a span processor raises.
            if work.cancelled():
                outcome.cancel()
            if outcome.set_running_or_notify_cancel():
                if (error := work.exception()) is None:
                    outcome.set_result(work.result())
                else:
                    outcome.set_exception(error)

    outcome.add_done_callback(lambda it: it.cancelled() and work.cancel())
    work.add_done_callback(settle)
    return outcome
