"""What a run tells its watcher. The transcript already holds whatever an event reports."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from structgen.chat.messages import Message
from structgen.requests import Chunk, Result
from structgen.tools import ToolCall

Status: TypeAlias = Literal["ok", "error", "timeout", "refused", "incomplete", "repeated"]


@dataclass(frozen=True, kw_only=True)
class StepStarted:
    """The model is about to read `messages`, in which long results may be cut. A run's steps have a `number` from 1.

    If the model repeats its calls within a turn, eight times in a row or until a limit, the turn is dropped. The step
    then starts again under the same number with one call allowed, so discard its earlier chunks.
    """

    number: int
    messages: list[Message] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class StepFinished:
    """In the step `number` the model has made its calls, or given its answer. `result` holds either."""

    number: int
    result: Result[Any]


@dataclass(frozen=True, kw_only=True)
class CallStarted:
    """`call` is valid and approved, and is about to run."""

    call: ToolCall


@dataclass(frozen=True, kw_only=True)
class CallFinished:
    """How `call` ended. Every call gets one, run or not.

    | `status` | When |
    |---|---|
    | `"ok"` | the tool returned `value` |
    | `"error"` | the tool raised `error`, or the call was invalid |
    | `"timeout"` | `tool_timeout` passed. An async tool is cancelled, and a plain function is abandoned |
    | `"refused"` | `approve` refused it, or a new prompt came first |
    | `"incomplete"` | a limit on tokens or time closed its turn, so it was not run |
    | `"repeated"` | the turn only repeated earlier calls, so it was not run, and the next step must answer |

    `content` is what the model is told, before any cut.

    A small model that is done often repeats a call, because `output` forbids the prose that it wants to write. So the
    agent tries such a turn once more without `output`, and runs the calls only if the model still calls a tool.
    """

    call: ToolCall
    status: Status
    content: str
    value: Any = field(default=None, repr=False)
    error: BaseException | None = None


Event: TypeAlias = StepStarted | Chunk[Any] | StepFinished | CallStarted | CallFinished
"""What `on_event` gets. The chunks of a step come between its `StepStarted` and its `StepFinished`."""
Watcher: TypeAlias = Callable[[Event], Awaitable[object] | object]
