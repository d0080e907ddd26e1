"""Figures for Prometheus. Those that llama-server has too keep its names, so that dashboards carry over."""

from __future__ import annotations

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from structgen.model import Model
from structgen.requests import Usage
from structgen.server.admission import is_last

_ABANDONED = 499  # nginx's status for a client that left before its reply had ended
_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
# Each counter's name, the field of `Usage` that it adds up, and its description.
_TOTALS = [
    ("llamacpp:prompt_seconds", "prompt_seconds", "Time that finished generations spent on their prompts."),
    ("llamacpp:tokens_predicted", "completion_tokens", "Tokens written by finished generations."),
    ("llamacpp:tokens_predicted_seconds", "completion_seconds", "Time that finished generations spent writing."),
    ("llamacpp:spec_decode_num_draft_tokens", "drafted_tokens", "Tokens guessed ahead."),
    ("llamacpp:spec_decode_num_accepted_tokens", "accepted_tokens", "Guessed tokens that the model then chose."),
    ("structgen_cached_prompt_tokens", "cached_tokens", "Prompt tokens found in the prefix cache."),
    ("structgen_forced_tokens", "forced_tokens", "Written tokens that the grammar left no choice about."),
]


class Metrics(Collector):
    def __init__(self, model: Model) -> None:
        self._model = model
        self.registry = registry = CollectorRegistry()
        self.requests = Counter(
            "structgen_requests",
            "Requests that ended. The status 499 is a client that left.",
            ["route", "status"],
            registry=registry,
        )
        self.seconds = Histogram(
            "structgen_request_seconds", "Time to a reply's end.", ["route"], buckets=_SECONDS, registry=registry
        )
        self._read = Counter("llamacpp:prompt_tokens", "Prompt tokens that were not cached.", registry=registry)
        self._totals = {field: Counter(name, text, registry=registry) for name, field, text in _TOTALS}
        ProcessCollector(registry=registry)
        registry.register(self)

    def count(self, usage: Usage) -> None:
        self._read.inc(usage.prompt_tokens - usage.cached_tokens)
        for field, counter in self._totals.items():
            counter.inc(getattr(usage, field))

    def collect(self) -> Iterator[Metric]:
        now = self._model.activity()
        yield GaugeMetricFamily("llamacpp:requests_processing", "Generations that are running.", now.running)
        yield GaugeMetricFamily("llamacpp:requests_deferred", "Generations that wait for their turn.", now.waiting)
        yield GaugeMetricFamily("structgen_cache_tokens", "Tokens that the cache holds.", now.cached_tokens)
        yield CounterMetricFamily("llamacpp:n_decode", "Calls to llama.cpp.", now.decode_calls)
        yield CounterMetricFamily("structgen_decoded_tokens", "Tokens that the model has read.", now.decoded_tokens)


class Counting:
    """Counts requests by their route's pattern and not by their path, so that clients cannot add labels."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status, is_counted = time.perf_counter(), 0, False

        def count(status: int) -> None:
            nonlocal is_counted
            if not is_counted:
                route, is_counted = getattr(scope.get("route"), "path", "other"), True
                self._metrics.requests.labels(route, status).inc()
                self._metrics.seconds.labels(route).observe(time.perf_counter() - began)

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            if is_last(message):
                count(status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        except Exception:
            count(500)
            raise
        finally:
            count(_ABANDONED)
