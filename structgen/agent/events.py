"""What a run tells its watcher. The transcript already holds whatever an event reports."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from structgen.chat.messages import Message
from structgen.generation import Chunk, Result
from structgen.tools import ToolCall

Status: TypeAlias = Literal["ok", "error", "timeout", "refused", "incomplete", "repeated"]


@dataclass(frozen=True)
class StepStarted:
    """The model is about to read `messages`, in which long results may be cut. Steps count from 1."""

    number: int
    messages: list[Message] = field(repr=False)


@dataclass(frozen=True)
class StepFinished:
    """The model has made its calls, or given its answer."""

    number: int
    result: Result[Any]


@dataclass(frozen=True)
class CallStarted:
    """A call is valid and approved, and is about to run."""

    call: ToolCall


@dataclass(frozen=True)
class CallFinished:
    """`content` is the call's result as the model is told it, before any cut. Every call gets one, run or not."""

    call: ToolCall
    status: Status
    content: str
    value: Any = field(default=None, repr=False)
    error: BaseException | None = None


Event: TypeAlias = StepStarted | Chunk[Any] | StepFinished | CallStarted | CallFinished
Watcher: TypeAlias = Callable[[Event], Awaitable[object] | object]
