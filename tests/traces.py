"""OpenTelemetry's own SDK, recording in memory."""

import contextlib
import time

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


class Slow(SimpleSpanProcessor):
    """It takes a moment, so that a span which ends after its caller has gone on is missed."""

    def __init__(self, exporter):
        super().__init__(exporter)
        self.started = []

    def on_start(self, span, parent_context=None):
        self.started.append(span)

    def on_end(self, span):
        time.sleep(0.002)
        super().on_end(span)


@contextlib.contextmanager
def recorded():
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(processor := Slow(exporter))
    trace.set_tracer_provider(provider)
    yield lambda prefix="": [span for span in exporter.get_finished_spans() if span.name.startswith(prefix)]
    assert [
        it.name for it in processor.started if it.is_recording() and it.instrumentation_scope.name == "structgen"
    ] == []


def span_named(name):
    return trace.get_tracer("tests").start_as_current_span(name, record_exception=False, set_status_on_exception=False)


def is_child(span, parent):
    return span.parent is not None and span.parent.span_id == parent.context.span_id


def ending(span):
    """The `error.type`, or "cancelled", or "ok"."""
    assert span.status.is_ok == ("error.type" not in span.attributes)
    return span.attributes.get("error.type") or ("cancelled" if span.attributes.get("structgen.cancelled") else "ok")


def exported(spans):
    return "".join(span.to_json() for span in spans)
