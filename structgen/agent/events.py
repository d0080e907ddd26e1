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

    A step whose turn loops over the same calls starts again under its number, and its earlier chunks are void.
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

    If it ran, `status` is "ok", "error" or "timeout". Otherwise it is "error" for an invalid call, "refused",
    "incomplete" if a limit closed its turn, or "repeated" if the model only repeated itself.

    `content` is what the model is told, before any cut. `value` is what the tool returned, and `error` what it raised.
    """

    call: ToolCall
    status: Status
    content: str
    value: Any = field(default=None, repr=False)
    error: BaseException | None = None


Event: TypeAlias = StepStarted | Chunk[Any] | StepFinished | CallStarted | CallFinished
Watcher: TypeAlias = Callable[[Event], Awaitable[object] | object]
