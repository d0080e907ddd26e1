"""OpenTelemetry spans, by its conventions for generative AI. Without an SDK, nothing is gathered for them.

| Span | One for each | Attributes, after `gen_ai.` |
|---|---|---|
| `chat MODEL` | generation, `choose` or extracted text | `request.*`, `response.*`, `usage.*`, `output.type` |
| `invoke_agent NAME` | run of an agent | `agent.name`, `request.model`, `response.finish_reasons`, `usage.*` |
| `execute_tool NAME` | call that an agent runs, or finds invalid | `tool.*` |

With `raw`, a generation is a `text_completion`. Its span includes the wait for a slot, but not the compiling. A remote
model's has the kind `CLIENT`, `server.address` and `server.port`. Each span is a child of the one that is current where
you make the call, and one that a tool opens is a child of that call.

An exception or a tool's time limit gives the status `ERROR` and an `error.type`. A cancellation is no error, and sets
`structgen.cancelled`. Prompts, outputs, arguments, results and errors' messages are recorded only if
`OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT` is `true`, `SPAN_ONLY` or `SPAN_AND_EVENT`. The MCP SDK's own spans
may quote a server's errors regardless.
"""

from structgen.requests.tracing.generations import end_generation, generation_span, submit, submit_all
from structgen.requests.tracing.spans import Operation

__all__ = ["Operation", "end_generation", "generation_span", "submit", "submit_all"]
