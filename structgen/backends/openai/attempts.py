"""One request from its first try to its result: asking, validating, and asking again with the fault."""

from __future__ import annotations

import json
import time
from contextlib import closing
from dataclasses import replace
from itertools import accumulate
from typing import Any

from structgen.backends.openai.asking import Asking, RemoteModel
from structgen.backends.openai.connection import Check
from structgen.backends.openai.fields import refusal
from structgen.backends.openai.outlet import Outlet, PrefixFollower
from structgen.backends.openai.rejections import Rejection
from structgen.backends.openai.reply import ServerReply, WrittenCall
from structgen.constraints.grammar import program_of
from structgen.constraints.outputs import FREE_TEXT
from structgen.decoding.rewind.validators import may_refuse
from structgen.errors import (
    GenerationError,
    IncompleteOutputError,
    InvalidOutputError,
    RefusedOutputError,
    UndecidedOutputError,
    reframed,
)
from structgen.requests import Attempt, Request, Result, TokenLogprob, Usage
from structgen.requests.backend import OnChunk
from structgen.requests.result import total_usage
from structgen.tools import ToolCall

_GRACE = 10.0  # seconds for a server that keeps the time limit itself
_EVENTS_A_LOOK = 32
_LONGEST_PREAMBLE = 160  # characters before a required call


class _TimeIsUp(Exception):
    pass


class RemoteGeneration:
    """With or without `on_chunk`, the server is asked the same."""

    def __init__(self, remote: RemoteModel, request: Request, asking: Asking, on_chunk: OnChunk | None) -> None:
        self._remote, self._asking, self._settings, self._grammar = remote, asking, request.settings, request.grammar
        self._cut_short = request.cut_short
        self._is_text = request.grammar is FREE_TEXT
        self._outlet = Outlet(on_chunk, is_json=request.grammar.schema is not None)
        self._attempts: list[Attempt] = []
        self._usages: list[Usage] = []
        # What refused tries wrote of these stays, since a stream has shown it.
        self._earlier_reasoning = self._earlier_text = ""
        self._deadline: float | None = None
        self._server_keeps_time = "time_limit" in remote.served.kind.fields

    def run(self, check: Check) -> Result[Any]:
        if self._settings.time_limit is not None:
            self._deadline = time.monotonic() + self._settings.time_limit
        retries = self._remote.retries if self._settings.rewinds else 0
        while True:
            reply = self._ask(check)
            try:
                result = self._result(reply)
            except InvalidOutputError as fault:
                retries -= self._prepare_retry(reply, fault, may_retry=retries > 0)
            else:
                self._asking.remember()
                self._outlet.finish(result)
                return result

    def _prepare_retry(self, reply: ServerReply, fault: InvalidOutputError, *, may_retry: bool) -> bool:
        """Raises if there is to be none. Otherwise, whether the refused reply counts as one of the model's tries."""
        asking, text, redact = self._asking, reply.answer.text, self._remote.connection.redact
        # Some gateways give their errors as the model's words.
        fault = type(fault)(redact(fault.reason), redact(fault.text), fault.path)
        self._attempts.append(Attempt(text=fault.text or redact(text), path=fault.path, reason=fault.reason))
        self._earlier_reasoning = self._reasoning(reply)
        if self._shows_text_at_once:
            self._earlier_text = _joined(self._earlier_text, text)
        if asking.is_free and self._settings.tool_choice.is_required:
            asking.constrain_to_call()
            return False
        if asking.is_free and not reply.calls:
            asking.constrain()
            return False
        is_shown = bool(self._outlet.released) and not self._is_text
        if not may_retry or is_shown or isinstance(fault, UndecidedOutputError):
            raise reframed(RefusedOutputError(fault, self._attempts), f"{self._remote.name}: ") from None
        if asking.envelope.means == "grammar" and not reply.calls and not program_of(asking.grammar).matches(text):
            asking.weaken()  # The server has not enforced it.
        asking.tell("\n".join(filter(None, [text, *map(str, reply.calls)])), fault)
        return True

    def _ask(self, check: Check) -> ServerReply:
        def check_all() -> None:
            check()
            if self._deadline is not None and time.monotonic() >= self._deadline + _GRACE * self._server_keeps_time:
                raise _TimeIsUp

        def is_unseen() -> bool:
            is_shown = self._outlet.released != shown or self._reasoning(self._reply) != self._earlier_reasoning
            return not (self._outlet.is_streamed and is_shown)

        shown = self._outlet.released
        while True:
            body, self._reply = self._asking.body(), self._new_reply()
            try:
                self._remote.connection.patiently(lambda: self._read(body, check_all), check_all, is_unseen)  # noqa: B023
            except _TimeIsUp:
                self._reply.finish = "length"
            except Rejection as rejection:
                if is_unseen() and self._asking.give_way(rejection, body):
                    continue
                raise rejection.as_error(self._remote.name) from None
            self._reply.end()
            self._usages.append(self._reply.usage(self._asking.prompt_tokens()))
            return self._reply

    def _new_reply(self) -> ServerReply:
        is_held = self._settings.raw or self._asking.envelope.means == "grammar"
        return ServerReply(self._settings.stop, may_think=not is_held and self._remote.served.kind.name != "structgen")

    def _read(self, body: dict[str, Any], check: Check) -> None:
        reply = self._reply = self._new_reply()
        envelope, outlet = self._asking.envelope, self._outlet
        if self._deadline is not None and self._server_keeps_time:
            body = body | {"time_limit": max(0.0, self._deadline - time.monotonic())}
        # Under our own grammar, and with no validator to come, a valid start is as good as a valid whole.
        is_sure = outlet.is_streamed and envelope.means == "grammar" and not may_refuse(self._grammar)
        is_sure &= not program_of(self._grammar).has_distinct  # GBNF lets entries repeat.
        follower = PrefixFollower(self._grammar) if is_sure and not self._asking.writes_call else None
        must_call = self._asking.is_free and self._settings.tool_choice.is_required
        is_impatient = must_call and not self._remote.served.kind.forces_calls
        with closing(self._remote.connection.events(body, check)) as events:
            for number, event in enumerate(events, 1):
                reply.add(event)
                if outlet.is_streamed:
                    self._show(reply, follower)
                is_stalling = is_impatient and not reply.calls and len(reply.answer.text) > _LONGEST_PREAMBLE
                if reply.answer.match is not None or is_stalling:
                    reply.finish, reply.calls = "stop", []
                    return
                is_due = number % _EVENTS_A_LOOK == 0 and not reply.finish
                if self._cut_short and is_due and (whole := self._cut_short(reply.answer.text)):
                    reply.answer.text, reply.finish = whole, "length"
                    return
        if not reply.finish:
            raise Rejection(0, "its reply broke off")

    def _show(self, reply: ServerReply, follower: PrefixFollower | None) -> None:
        text = reply.answer.text[: reply.answer.settled]
        if self._shows_text_at_once:
            settled = len(text := _joined(self._earlier_text, text))
        elif self._settings.tool_choice.is_required:
            settled, text = 0, ""
        else:
            settled = follower.valid_length(text) if follower else 0
            text = self._asking.envelope.partial(text, self._grammar)
        self._outlet.show(self._reasoning(reply), text, settled)

    @property
    def _shows_text_at_once(self) -> bool:
        return self._is_text and not self._settings.tool_choice.is_required

    def _reasoning(self, reply: ServerReply) -> str:
        return "\n\n".join(filter(None, [self._earlier_reasoning, reply.reasoning.strip()]))

    def _result(self, reply: ServerReply) -> Result[Any]:
        """Raises `InvalidOutputError` if another try may help."""
        name, is_cut = self._remote.name, reply.finish == "length"
        if reply.refusal or reply.finish == "content_filter":
            reason = self._remote.connection.redact(reply.refusal) or "its content filter ended the reply"
            raise GenerationError(f"{name} declined to answer: {reason}", code="refusal")
        if reply.finish == "error":
            raise GenerationError(f"{name} gave up in the middle of its reply")
        try:
            text, value, calls = self._validated(reply)
        except InvalidOutputError:
            has_time = self._deadline is None or time.monotonic() < self._deadline
            was_unheld = self._asking.is_free and not reply.calls and has_time  # Under the constraint it may fit.
            if was_unheld or (not is_cut and reply.answer.match is None):
                raise
            written = self._remote.connection.redact(reply.answer.text or "\n".join(map(str, reply.calls)))
            limit = (
                f"{name} cannot close an output at a limit, and max_tokens, time_limit or the context ended this one"
            )
            raise IncompleteOutputError(limit if is_cut else "a stop string matched", written) from None
        self._check_reasoning(reply)
        return Result(
            value=value,
            text=text,
            finish_reason="length" if is_cut else "tool_calls" if calls else "stop",
            usage=total_usage(self._usages),
            reasoning=self._reasoning(reply) or None,
            logprobs=self._logprobs(reply),
            attempts=tuple(self._attempts),
            tool_calls=calls,
            stop_text=reply.answer.match,
        )

    def _validated(self, reply: ServerReply) -> tuple[str, Any, tuple[ToolCall, ...]]:
        asking, text = self._asking, reply.answer.text
        if asking.writes_call:
            call = asking.envelope.read(text, asking.grammar)[1]
            written = WrittenCall("", call["name"], json.dumps(call["arguments"]))
            return "", "" if self._is_text else None, asking.tools.read([written], may_call=True)
        try:
            calls = asking.tools.read(reply.calls, may_call=asking.may_call)
        except InvalidOutputError:
            if reply.finish != "length" or len(reply.calls) < 2:
                raise
            calls = asking.tools.read(reply.calls[:-1], may_call=asking.may_call)  # The limit fell within the last.
        if self._is_text:
            return (text := _joined(self._earlier_text, text)), text, calls
        if calls:
            return self._outlet.released, None, calls
        text, value = asking.envelope.read(text, self._grammar)
        if not text.startswith(self._outlet.released):
            raise InvalidOutputError("the server has not kept to the grammar", reply.answer.text)
        return text, value, ()

    def _check_reasoning(self, reply: ServerReply) -> None:
        """A chat template that knows nothing of reasoning ignores the wish for it, and the server does not say so."""
        served = self._remote.served
        served.has_reasoned |= bool(self._reasoning(reply))
        is_by_template = served.kind.name in ("llama.cpp", "vllm")
        if self._settings.think and is_by_template and not served.has_reasoned and (reply.answer.text or reply.calls):
            raise refusal(self._remote.name, "think", ": it was asked to reason, and did not")

    def _logprobs(self, reply: ServerReply) -> tuple[TokenLogprob, ...] | None:
        if (count := self._settings.logprobs) is None:
            return None
        if self._asking.writes_call:
            return ()
        if reply.answer.text and not reply.logprobs:
            if "logprobs" in self._settings.given:
                raise refusal(self._remote.name, "logprobs", ": it was asked for them, and gave none")
            return None
        ends = accumulate(len(entry.piece) for entry in reply.logprobs)
        size = len(reply.answer.text.encode())
        kept = (it for it, end in zip(reply.logprobs, ends, strict=True) if reply.answer.match is None or end <= size)
        return tuple(replace(entry, top=entry.top[:count]) for entry in kept if entry.piece)


def _joined(earlier: str, text: str) -> str:
    """A free text that goes on from an earlier try's. It only grows as `text` does, and a repeat adds nothing."""
    return earlier if earlier.startswith(text) else text if text.startswith(earlier) else f"{earlier}\n\n{text}"
