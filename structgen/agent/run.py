"""One run of an agent: asks the model, runs its calls, feeds back their results, and ends with the answer."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, Literal

from typing_extensions import TypeVar

from structgen.agent.calls import NOT_RUN, Caller, Toolbox, skip_pending
from structgen.agent.events import CallFinished, Event, StepFinished, StepStarted, Watcher
from structgen.agent.fitting import fitted
from structgen.agent.host import Host
from structgen.agent.loops import LoopFinder
from structgen.agent.tracing import RunSpan
from structgen.agent.transcript import Transcript, checked_messages, claimed, result_message
from structgen.chat import Prompt
from structgen.chat.calls import ToolChoice
from structgen.chat.messages import Message, as_messages, with_instructions
from structgen.constraints.outputs import compile_output
from structgen.errors import IncompleteOutputError, PromptError
from structgen.model import Model
from structgen.requests import Result, Stream, Usage
from structgen.requests.describing import describe
from structgen.requests.result import total_usage

T = TypeVar("T", default=Any)

_TRIAL_TOKENS = 256  # Room for a remark and the start of a call, but not for a whole essay.


@dataclass(frozen=True, kw_only=True)
class AgentResult(Generic[T]):
    """A run's answer, which is always valid: its `text`, and its `value` as the agent's output type.

    `finish_reason` is "max_steps" if the model had to answer at the last step, "length" if a limit on tokens or time
    closed the answer, and otherwise "stop". `calls` has the outcome of each call of this run, and `steps` the `Result`
    of each turn. `transcript` is the whole conversation, earlier runs included.
    """

    value: T
    text: str
    finish_reason: Literal["stop", "max_steps", "length"]
    calls: tuple[CallFinished, ...]
    steps: tuple[Result[Any], ...] = field(repr=False)
    transcript: Transcript = field(repr=False)

    @property
    def usage(self) -> Usage:
        """The sum over the steps."""
        return total_usage(step.usage for step in self.steps)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What all runs of one agent share. `options` are those of each generation."""

    name: str
    model: Model
    output: object
    instructions: str
    max_steps: int
    toolbox: Toolbox
    options: dict[str, Any]

    def shown(self, messages: Prompt) -> list[Message]:
        """What the model is to read of a conversation."""
        whole = as_messages(messages)
        if self.instructions:
            whole = with_instructions(whole, self.instructions)
        return fitted(whole, self._count, self.model.n_ctx, self.options.get("max_tokens"))

    def check(self, messages: Prompt) -> None:
        """Raises what a step on this conversation would."""
        self._count(self.shown(messages))

    def choice(self, number: int, is_resumed: bool) -> Any:
        """The `tool_choice` of a step."""
        given = self.options.get("tool_choice")
        if given == "none" or number == self.max_steps:
            return "none"
        return given if number == 1 and not is_resumed else self.free_choice()

    def free_choice(self) -> Any:
        """Demands no call, and still keeps to the tools that the user allowed."""
        given = self.options.get("tool_choice")
        if isinstance(given, Mapping) and given.get("type") == "allowed_tools":
            return {"type": "allowed_tools", "mode": "auto", "tools": ToolChoice.of(given, self.options["tools"]).names}
        return None

    def _count(self, messages: list[Message]) -> int:
        return self.model.count_tokens(messages, self.output, **self.options)


class AgentRun:
    """Adds to `transcript` as it goes, and waits only through `host`."""

    def __init__(self, plan: Plan, host: Host, transcript: Transcript, on_event: Watcher | None) -> None:
        self._plan, self._host, self._transcript, self._on_event = plan, host, transcript, on_event
        self._calls: list[CallFinished] = []
        self._steps: list[Result[Any]] = []
        self._must_answer = False

    async def finish(self, prompt: Prompt | None) -> AgentResult[Any]:
        span = RunSpan(self._plan.name, self._plan.model)
        try:
            with span.current():
                result = await self._answer(prompt, span)
        except BaseException as error:
            span.finish(self._steps, error)
            raise
        span.finish(self._steps, result.finish_reason)
        return result

    async def _answer(self, prompt: Prompt | None, span: RunSpan) -> AgentResult[Any]:
        transcript = self._transcript
        caller = Caller(self._plan.toolbox, self._host, transcript, self._emit)
        with claimed(transcript):
            await self._open(prompt)
            span.read(transcript.messages, self._plan.instructions, self._plan.toolbox.tools.values())
            for number in itertools.count(1):
                await caller.run_pending(self._steps[-1].tool_calls if self._steps else ())
                is_resumed = prompt is None and transcript.messages[-1]["role"] == "tool"
                step = await self._step(number, "none" if self._must_answer else self._plan.choice(number, is_resumed))
                if not step.tool_calls:
                    break
        was_forced = bool(self._plan.toolbox.tools) and number == self._plan.max_steps
        return AgentResult(
            value=step.value,
            text=step.text,
            finish_reason="length" if step.finish_reason == "length" else "max_steps" if was_forced else "stop",
            calls=tuple(self._calls),
            steps=tuple(self._steps),
            transcript=transcript,
        )

    async def _open(self, prompt: Prompt | None) -> None:
        """Adds the prompt, which overtakes any pending calls. One that cannot be answered changes nothing."""
        transcript = self._transcript
        if prompt is None:
            if not transcript.messages or (transcript.messages[-1]["role"] == "assistant" and not transcript.pending):
                raise PromptError("there is no unfinished run to resume, so a prompt is needed")
            return
        added = as_messages(prompt) if isinstance(prompt, str) or not prompt else checked_messages(prompt)
        results = [result_message(call, NOT_RUN["refused"]) for call in transcript.pending]
        await self._host.compute(partial(self._plan.check, [*transcript.messages, *results, *added]))
        skipped = skip_pending(transcript, "refused")
        transcript.messages += added
        await self._emit(*skipped)

    async def _step(self, number: int, choice: Any) -> Result[Any]:
        """One turn of the model's. Its calls are left pending, unless they must not run."""
        messages = await self._host.compute(partial(self._plan.shown, self._transcript.messages))
        step = await self._write(number, messages, tool_choice=choice)
        self._steps.append(step)
        is_cut = step.finish_reason == "length"
        self._must_answer = not is_cut and self._repeats(step) and await self._would_answer(messages)
        self._transcript.messages.append(step.message)
        is_skipped = is_cut or self._must_answer
        skipped = skip_pending(self._transcript, "incomplete" if is_cut else "repeated") if is_skipped else []
        await self._emit(StepFinished(number=number, result=step), *skipped)
        return step

    async def _write(self, number: int, messages: list[Message], **changes: Any) -> Result[Any]:
        """A turn that loops is abandoned, and written again as one call, which cannot."""
        await self._emit(StepStarted(number=number, messages=messages))
        loop = LoopFinder()
        with await self._stream(messages, self._plan.output, **changes) as stream:
            while (chunk := await self._host.read(stream)) is not None and not loop.is_found(chunk):
                await self._emit(chunk)
            if chunk is None:
                return stream.result()
        return await self._write(number, messages, **changes, parallel_tool_calls=False)

    async def _stream(self, messages: list[Message], output: object, **changes: Any) -> Stream[Any]:
        options = self._plan.options | changes
        return await self._host.compute(lambda: self._plan.model.stream(messages, output, **options))

    def _repeats(self, step: Result[Any]) -> bool:
        made = [(done.call.name, done.call.arguments) for done in self._calls if done.status != "incomplete"]
        return bool(step.tool_calls) and all((call.name, call.arguments) in made for call in step.tool_calls)

    async def _would_answer(self, messages: list[Message]) -> bool:
        """Whether the model makes no call when the answer's mask is lifted.

        A small model that is done wants to answer in prose. With that masked, its next best token often opens a call.
        """
        plan = self._plan
        if plan.output is None:
            return False
        schema = compile_output(plan.output, whitespace=plan.model.whitespace).schema
        if schema is not None and plan.options.get("describe") is not False:
            # The prompt stays the same, so it is cached.
            messages = with_instructions(messages, describe(schema, has_tools=True))
        most = min(_TRIAL_TOKENS, plan.options.get("max_tokens") or _TRIAL_TOKENS)
        with await self._stream(messages, None, tool_choice=plan.free_choice(), max_tokens=most) as trial:
            try:
                while (chunk := await self._host.read(trial)) is not None and not chunk.tool_calls:
                    pass
            except IncompleteOutputError:  # A server cannot close a call that the limit has cut.
                return False
        return chunk is None

    async def _emit(self, *events: Event) -> None:
        for event in events:
            if isinstance(event, CallFinished):
                self._calls.append(event)
            if self._on_event is not None:
                await self._host.settle(self._on_event(event))
