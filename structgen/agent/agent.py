"""`Agent`: asks the model, runs its calls, feeds back their results, and ends with a typed answer."""

from __future__ import annotations

import itertools
import math
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, Literal, TypeAlias, cast, overload

from typing_extensions import TypeVar

from structgen.agent.calls import Approver, Caller, Toolbox, cut_short, repeated, skip_pending, superseded
from structgen.agent.events import CallFinished, Event, StepFinished, StepStarted, Watcher
from structgen.agent.fitting import fitted
from structgen.agent.host import AsyncHost, BlockingHost, Host
from structgen.agent.mcp import MCPServer
from structgen.agent.transcript import Transcript, checked_messages, claimed, result_message
from structgen.chat import Prompt
from structgen.chat.calls import check_tools
from structgen.chat.calls.choice import ToolChoice
from structgen.chat.messages import Message, as_messages, with_instructions
from structgen.errors import OptionError, PromptError
from structgen.generation import Options, Result, Usage
from structgen.generation.batch import reusable
from structgen.generation.prompts import describe
from structgen.generation.result import total_usage
from structgen.grammar import compile_output
from structgen.model import Model
from structgen.sampling.settings import check_number
from structgen.tools import Tool, ToolSource, as_tools

T = TypeVar("T", default=Any)
Timeouts: TypeAlias = float | Mapping[str, float | None] | None
Ending: TypeAlias = Literal["stop", "max_steps", "length"]

_TOOL_TIMEOUT = 60
_TRIAL_TOKENS = 256  # Room for a remark and the start of a call, but not for a whole essay.


@dataclass(frozen=True)
class AgentResult(Generic[T]):
    """A run's answer, which is always valid. `steps` and `calls` are this run's, and `transcript` has earlier ones too.

    `finish_reason` is "max_steps" if the model had to answer at the last step, and "length" if a limit on tokens or
    time closed the answer.
    """

    value: T
    text: str
    finish_reason: Ending
    calls: tuple[CallFinished, ...]
    steps: tuple[Result[Any], ...] = field(repr=False)
    transcript: Transcript = field(repr=False)

    @property
    def usage(self) -> Usage:
        """The sum over the steps."""
        return total_usage(step.usage for step in self.steps)


class Agent(Generic[T]):
    """A model with tools. It keeps nothing from one run to the next, so threads and tasks may share it.

    A step is one turn of the model's, and the last of `max_steps` must be the answer. `tool_timeout` is in seconds, for
    all tools or by name. `approve` sees each call first, and returns True, False or a reason to refuse. A turn's calls
    run in order, or all at once if `concurrent`. `options` are those of `Model.generate`, and apply to every step,
    but a `tool_choice` that demands a call applies only to the first. See docs/agents.md.
    """

    @overload
    def __init__(
        self,
        model: Model,
        tools: Iterable[ToolSource | MCPServer],
        output: type[T],
        *,
        instructions: str = "",
        max_steps: int = 10,
        tool_timeout: Timeouts = _TOOL_TIMEOUT,
        approve: Approver | None = None,
        concurrent: bool = False,
        **options: Any,
    ) -> None: ...
    @overload
    def __init__(
        self,
        model: Model,
        tools: Iterable[ToolSource | MCPServer],
        output: object = None,
        *,
        instructions: str = "",
        max_steps: int = 10,
        tool_timeout: Timeouts = _TOOL_TIMEOUT,
        approve: Approver | None = None,
        concurrent: bool = False,
        **options: Any,
    ) -> None: ...
    def __init__(
        self,
        model: Model,
        tools: Iterable[ToolSource | MCPServer],
        output: object = None,
        *,
        instructions: str = "",
        max_steps: int = 10,
        tool_timeout: Timeouts = _TOOL_TIMEOUT,
        approve: Approver | None = None,
        concurrent: bool = False,
        **options: Any,
    ) -> None:
        for name, value, is_right, expected in [
            ("model", model, isinstance(model, Model), "a structgen.Model"),
            ("instructions", instructions, isinstance(instructions, str), "a string"),
            ("approve", approve, approve is None or callable(approve), "callable"),
            ("concurrent", concurrent, isinstance(concurrent, bool), "True or False"),
            ("raw", options.get("raw"), not options.get("raw"), "False, since an agent needs the chat template"),
        ]:
            if not is_right:
                raise OptionError(f"{name} must be {expected}, not {value!r}")
        self.model = model
        self._max_steps = int(check_number("max_steps", max_steps, int, 1))
        self.tools = _runnable(tools)
        self._output = output
        self._instructions = instructions
        lasting = reusable(cast(Options, options))
        self._options: dict[str, Any] = {**lasting, "tools": self.tools, "cache": options.get("cache") is not False}
        by_name = {tool.name: tool for tool in self.tools}
        self._toolbox = Toolbox(by_name, _timeouts(tool_timeout, by_name), approve, concurrent, options.get("cancel"))
        self._host = BlockingHost()
        self._count(self._instructed(as_messages("?")))  # Refuses a bad option or output now.
        check_tools(self.tools)
        if max_steps == 1 and ToolChoice.of(options.get("tool_choice") or "auto", self.tools).is_required:
            raise OptionError("tool_choice demands a call, which needs max_steps of at least 2: the last is the answer")

    def run(
        self, prompt: Prompt | None = None, *, transcript: Transcript | None = None, on_event: Watcher | None = None
    ) -> AgentResult[T]:
        """Adds `prompt` to `transcript`, and goes on to an answer. With no prompt, it resumes an interrupted run."""
        return self._host.complete(self._run(self._host, prompt, transcript, on_event))

    async def arun(
        self, prompt: Prompt | None = None, *, transcript: Transcript | None = None, on_event: Watcher | None = None
    ) -> AgentResult[T]:
        """As `run`, without blocking the event loop. Cancelling the task cancels the generation and async tools."""
        return await self._run(AsyncHost(), prompt, transcript, on_event)

    async def _run(
        self, host: Host, prompt: Prompt | None, transcript: Transcript | None, on_event: Watcher | None
    ) -> AgentResult[T]:
        if not isinstance(transcript, Transcript | None):
            raise OptionError(f"transcript must be a Transcript, not {type(transcript).__name__}")
        if on_event is not None and not callable(on_event):
            raise OptionError(f"on_event must be callable, not {on_event!r}")
        transcript = transcript or Transcript()
        calls: list[CallFinished] = []
        steps: list[Result[Any]] = []

        async def emit(event: Event) -> None:
            if isinstance(event, CallFinished):
                calls.append(event)
            if on_event is not None:
                await host.settle(on_event(event))

        caller = Caller(self._toolbox, host, transcript, emit)
        with claimed(transcript):
            for skipped in await self._open(host, prompt, transcript):
                await emit(skipped)
            must_answer = False
            for number in itertools.count(1):
                await caller.run_pending()
                is_resumed = prompt is None and transcript.messages[-1]["role"] == "tool"
                choice = "none" if must_answer else self._choice(number, is_resumed)
                messages = await host.compute(partial(self._fitted, transcript.messages))
                await emit(StepStarted(number, messages))
                steps.append(step := await self._generate(host, messages, self._output, emit, tool_choice=choice))
                is_cut = step.finish_reason == "length"
                must_answer = not is_cut and _repeats(step, calls) and await self._would_answer(host, messages)
                transcript.messages.append(step.message)
                unrun = skip_pending(transcript, cut_short if is_cut else repeated) if is_cut or must_answer else []
                await emit(StepFinished(number, step))
                for skipped in unrun:
                    await emit(skipped)
                if not step.tool_calls:
                    break
        was_forced = bool(self.tools) and number == self._max_steps
        ending: Ending = "length" if step.finish_reason == "length" else "max_steps" if was_forced else "stop"
        return AgentResult(step.value, step.text, ending, tuple(calls), tuple(steps), transcript)

    async def _open(self, host: Host, prompt: Prompt | None, transcript: Transcript) -> list[CallFinished]:
        """Adds the prompt, and returns the calls that it overtook. One that cannot be answered changes nothing."""
        if prompt is None:
            if not transcript.messages or (transcript.messages[-1]["role"] == "assistant" and not transcript.pending):
                raise PromptError("there is no unfinished run to resume, so a prompt is needed")
            return []
        added = as_messages(prompt) if isinstance(prompt, str) or not prompt else checked_messages(prompt)
        results = [result_message(call, superseded(call).content) for call in transcript.pending]
        await host.compute(lambda: self._count(self._fitted([*transcript.messages, *results, *added])))
        skipped = skip_pending(transcript, superseded)
        transcript.messages += added
        return skipped

    def _choice(self, number: int, is_resumed: bool) -> Any:
        choice = self._options.get("tool_choice")
        if choice == "none" or number == self._max_steps:
            return "none"
        if number == 1 and not is_resumed:
            return choice
        return self._free_choice()

    def _free_choice(self) -> Any:
        """Demands no call, and still keeps to the tools that the user allowed."""
        choice = self._options.get("tool_choice")
        if isinstance(choice, Mapping) and choice.get("type") == "allowed_tools":
            return {"type": "allowed_tools", "mode": "auto", "tools": ToolChoice.of(choice, self.tools).names}
        return None

    def _instructed(self, messages: list[Message]) -> list[Message]:
        return with_instructions(messages, self._instructions) if self._instructions else messages

    def _fitted(self, messages: list[Message]) -> list[Message]:
        whole = self._instructed(as_messages(messages))
        return fitted(whole, self._count, self.model.n_ctx, self._options.get("max_tokens"))

    def _count(self, messages: list[Message]) -> int:
        return self.model.count_tokens(messages, self._output, **self._options)

    async def _generate(
        self,
        host: Host,
        messages: list[Message],
        output: object,
        emit: Callable[[Event], Awaitable[None]] | None,
        **changes: Any,
    ) -> Result[Any]:
        options = self._options | changes
        with await host.compute(lambda: self.model.stream(messages, output, **options)) as stream:
            while (chunk := await host.read(stream)) is not None:
                if emit is not None:
                    await emit(chunk)
            result: Result[Any] = stream.result()
        return result

    async def _would_answer(self, host: Host, messages: list[Message]) -> bool:
        """Whether the model makes no call when the answer's mask is lifted.

        A small model that is done wants to answer in prose. With that masked, its next best token often opens a call.
        """
        if self._output is None:
            return False
        schema = compile_output(self._output, whitespace=self.model.whitespace).schema
        if schema is not None and self._options.get("describe") is not False:
            # The prompt stays the same, so it is cached.
            messages = with_instructions(messages, describe(schema, has_tools=True))
        most = min(_TRIAL_TOKENS, self._options.get("max_tokens") or _TRIAL_TOKENS)
        trial = await self._generate(host, messages, None, None, tool_choice=self._free_choice(), max_tokens=most)
        return not trial.tool_calls


def _repeats(step: Result[Any], earlier: list[CallFinished]) -> bool:
    made = [(finished.call.name, finished.call.arguments) for finished in earlier if finished.status != "incomplete"]
    return bool(step.tool_calls) and all((call.name, call.arguments) in made for call in step.tool_calls)


def _runnable(sources: Iterable[ToolSource | MCPServer]) -> tuple[Tool, ...]:
    if not isinstance(sources, Iterable) or isinstance(sources, str | bytes | Mapping):
        raise OptionError(f"tools must be a list, not {type(sources).__name__}")
    tools = as_tools(
        tool for source in sources for tool in (source.tools() if isinstance(source, MCPServer) else [source])
    )
    for tool in tools:
        if tool.function is None:
            raise OptionError(f"the tool {tool.name} has no function to run. Pass Tool.of(..., function=...).")
    return tools


def _timeouts(given: Timeouts, tools: Mapping[str, Tool]) -> dict[str, float]:
    named = given if isinstance(given, Mapping) else dict.fromkeys(tools, given)
    for name in named.keys() - tools.keys():
        raise OptionError(f"tool_timeout names {name!r}, which is not one of the tools")
    limits = {name: named.get(name, _TOOL_TIMEOUT) for name in tools}
    return {
        name: math.inf if limit is None else check_number("tool_timeout", limit, float, 0.001)
        for name, limit in limits.items()
    }
