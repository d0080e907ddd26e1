"""OpenTelemetry spans, by its conventions for generative AI. Without an SDK, nothing is gathered for them."""

from structgen.requests.tracing.generations import end_generation, generation_span, submit, submit_all
from structgen.requests.tracing.spans import Operation

__all__ = ["Operation", "end_generation", "generation_span", "submit", "submit_all"]
