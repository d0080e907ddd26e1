"""Runs one step's calls: validation, approval, time limits, and results as text."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import pydantic_core

from structgen.agent.events import CallFinished, CallStarted, Event, Status
from structgen.agent.host import Host
from structgen.agent.tracing import CallSpan
from structgen.agent.transcript import Transcript
from structgen.errors import CancelledError, InvalidOutputError, MCPServerError, OptionError, ToolError
from structgen.tools import Tool, ToolCall

Approver: TypeAlias = Callable[[ToolCall], Awaitable[bool | str] | bool | str]

# What the model is told of a pending call that is skipped.
NOT_RUN: dict[Status, str] = {
    "incomplete": "Error: your turn reached its limit on length, so this call was not run.",
    "repeated": "You have made this call already. Answer with what it gave.",
    "refused": "The user went on without running this call.",
}
_INTERRUPTED = "Error: the call was interrupted, and may or may not have taken effect."
_CANCEL_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Toolbox:
    """An agent's tools and their time limits by name, and its rules for running them."""

    tools: Mapping[str, Tool]
    timeouts: Mapping[str, float]
    approve: Approver | None
    concurrent: bool
    cancel: threading.Event | None


class Caller:
    """Serves one run. Each call's result goes into `transcript` before `emit` hears of it."""

    def __init__(
        self, toolbox: Toolbox, host: Host, transcript: Transcript, emit: Callable[[Event], Awaitable[None]]
    ) -> None:
        self._toolbox = toolbox
        self._host = host
        self._transcript = transcript
        self._emit = emit
        self._running: dict[Future[Any], tuple[ToolCall, float, CallSpan]] = {}  # The number is a deadline.

    async def run_pending(self, made: Sequence[ToolCall]) -> None:
        """`made` are the calls of the step before, whose confidence a transcript does not keep."""
        confidences = {call.id: call.confidence for call in made}
        calls = [replace(call, confidence=confidences.get(call.id)) for call in self._transcript.pending]
        try:
            for group in [calls] if self._toolbox.concurrent else [[call] for call in calls]:
                # All are approved before any starts, so that no clock runs while someone decides.
                for call, work in [(call, await self._admit(call)) for call in group]:
                    if work is not None:
                        await self._start(call, work)
                while self._running:
                    await self._collect()
        finally:
            # A call that has started must never stay pending, or a continued run would repeat it.
            while self._running:
                future, (call, _, span) = self._running.popitem()
                outcome = None if future.cancel() else _outcome(call, future)
                self._transcript.add_result(call, outcome.content if outcome else _INTERRUPTED)
                span.finish(outcome)

    async def _admit(self, call: ToolCall) -> Callable[[], Any] | None:
        """The call's work, unless it was refused."""
        self._check_cancel()
        try:
            if call.name not in self._toolbox.tools:  # A transcript may come from another agent.
                raise ToolError(f"there is no tool named {call.name}")
            work = self._toolbox.tools[call.name].bind(call.arguments)
        except Exception as error:
            await self._finish(_failure(call, error), CallSpan(call, self._toolbox.tools.get(call.name)))
            return None
        approve = self._toolbox.approve
        verdict: object = True if approve is None else await self._host.settle(approve(call))
        if verdict is True:
            return work
        if not isinstance(verdict, bool | str):
            raise OptionError(f"approve must return True, False or a reason to refuse, not {verdict!r}")
        await self._finish(_finished(call, "refused", f"The user refused this call. {verdict or ''}".strip()))
        return None

    async def _start(self, call: ToolCall, work: Callable[[], Any]) -> None:
        self._check_cancel()
        await self._emit(CallStarted(call=call))
        future: Future[Any] = Future()
        timeout = self._toolbox.timeouts[call.name]
        span = CallSpan(call, self._toolbox.tools[call.name])
        future.add_done_callback(span.stop_clock)
        self._running[future] = call, time.monotonic() + timeout, span
        with span.current():
            self._host.start(work, future, may_block=timeout == math.inf and not self._toolbox.concurrent)

    async def _collect(self) -> None:
        left = min(deadline for _, deadline, _ in self._running.values()) - time.monotonic()
        if self._toolbox.cancel is not None:
            left = min(left, _CANCEL_POLL_SECONDS)
        await self._host.wait(self._running, max(0, left))
        for future, (call, deadline, span) in list(self._running.items()):
            if time.monotonic() >= deadline and future.cancel():
                content = f"Error: {call.name} gave no result within {self._toolbox.timeouts[call.name]:g} s."
                outcome = _finished(call, "timeout", content)
            elif future.done():
                outcome = _outcome(call, future)
            else:
                continue
            del self._running[future]
            await self._finish(outcome, span)
            if isinstance(outcome.error, MCPServerError | KeyboardInterrupt):
                raise outcome.error
        if self._running:
            self._check_cancel()

    async def _finish(self, outcome: CallFinished, span: CallSpan | None = None) -> None:
        self._transcript.add_result(outcome.call, outcome.content)
        if span is not None:
            span.finish(outcome)
        await self._emit(outcome)

    def _check_cancel(self) -> None:
        if self._toolbox.cancel is not None and self._toolbox.cancel.is_set():
            raise CancelledError("the run was cancelled")


def skip_pending(transcript: Transcript, status: Status) -> list[CallFinished]:
    """Answers every pending call without running it."""
    outcomes = [_finished(call, status, NOT_RUN[status]) for call in transcript.pending]
    for outcome in outcomes:
        transcript.add_result(outcome.call, outcome.content)
    return outcomes


def _outcome(call: ToolCall, future: Future[Any]) -> CallFinished:
    if (error := future.exception()) is not None:
        return _failure(call, error)
    try:
        return _finished(call, "ok", _text(future.result()), value=future.result())
    except Exception as fault:  # The value's own methods run here.
        return _failure(call, fault)


def _failure(call: ToolCall, error: BaseException) -> CallFinished:
    match error:
        case ToolError():
            content = f"Error: {error}"
        case KeyboardInterrupt() | MCPServerError():  # A server's log and command line are not for the model.
            content = _INTERRUPTED
        case InvalidOutputError(path=path, reason=reason):
            content = f"Error: {'.'.join(map(str, path)) or 'the value'} is invalid: {reason}"
        case _:
            content = f"Error: {type(error).__name__}: {error}".removesuffix(": ")
    return _finished(call, "error", content, error=error)


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    try:
        return pydantic_core.to_json(value, fallback=_plain).decode()
    except pydantic_core.PydanticSerializationError:
        return repr(value)


def _plain(value: Any) -> Any:
    """NumPy's values as data, and anything else that JSON lacks as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _finished(
    call: ToolCall, status: Status, content: str, value: object = None, error: BaseException | None = None
) -> CallFinished:
    # File names and the like may hold lone surrogates, which no prompt can.
    content = content.encode(errors="backslashreplace").decode()
    return CallFinished(call=call, status=status, content=content, value=value, error=error)
