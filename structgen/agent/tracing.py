"""The spans of an agent's run and of its calls."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable, Sequence
from typing import Any

from structgen.agent.events import CallFinished
from structgen.chat.messages import Message
from structgen.model import Model, backend_of
from structgen.requests import Result
from structgen.requests.result import total_usage
from structgen.requests.tracing import Operation, content
from structgen.requests.tracing.generations import model_attributes, usage_attributes
from structgen.tools import Tool, ToolCall


class RunSpan(Operation):
    def __init__(self, name: str, model: Model) -> None:
        about = {key: value for key, value in model_attributes(backend_of(model)).items() if key.startswith("gen_ai.")}
        super().__init__("invoke_agent", name, about | {"gen_ai.agent.name": name or None})

    def read(self, messages: list[Message], instructions: str, tools: Iterable[Tool]) -> None:
        if self.has_content:
            self.add(content.inputs(messages, instructions, tools))

    def finish(self, steps: Sequence[Result[Any]], outcome: str | BaseException) -> None:
        """`outcome` is the run's finish reason, or what it raised."""
        if self.is_recording:
            self.add(usage_attributes(total_usage(step.usage for step in steps)))
        if isinstance(outcome, BaseException):
            self.end(outcome)
            return
        self.add({"gen_ai.response.finish_reasons": [outcome]})
        if self.has_content:
            self.add(content.outputs(steps[-1]))
        self.end()


class CallSpan(Operation):
    """`tool` is `None` if the agent has none of that name."""

    def __init__(self, call: ToolCall, tool: Tool | None) -> None:
        attributes = {
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": call.id or None,
            "gen_ai.tool.description": (tool and tool.description) or None,
        }
        super().__init__("execute_tool", call.name, attributes)
        self._stopped: int | None = None
        if self.has_content:
            self.add({"gen_ai.tool.call.arguments": content.as_json(call.arguments)})

    def stop_clock(self, _: object) -> None:
        """The run may be busy with a hook when the tool returns."""
        self._stopped = time.time_ns()

    def finish(self, outcome: CallFinished | None) -> None:
        """A call that was interrupted has no outcome."""
        if outcome is None:
            self.end(asyncio.CancelledError())
            return
        if self.has_content and outcome.status == "ok":
            self.add({"gen_ai.tool.call.result": outcome.content})
        self.end("timeout" if outcome.status == "timeout" else outcome.error, at=self._stopped)
