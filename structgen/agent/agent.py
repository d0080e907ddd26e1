"""`Agent`: a model with tools, and the checks on how it is set up."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, Unpack, overload

from typing_extensions import TypeVar

from structgen._internal.arguments import check_number, check_type, shown
from structgen.agent.calls import Approver, Toolbox
from structgen.agent.events import Watcher
from structgen.agent.host import AsyncHost, BlockingHost, Host
from structgen.agent.mcp.server import MCPServer
from structgen.agent.run import AgentResult, AgentRun, Plan
from structgen.agent.transcript import Transcript
from structgen.chat import Prompt
from structgen.chat.calls import ToolChoice, check_tools
from structgen.errors import OptionError
from structgen.model import Model
from structgen.requests.options import TurnOptions
from structgen.tools import Tool, ToolSource, as_tools

if TYPE_CHECKING:
    from structgen.constraints.outputs import Form, Text, Typed

T = TypeVar("T", default=Any)
Sources: TypeAlias = "Iterable[ToolSource | MCPServer]"
Timeouts: TypeAlias = float | Mapping[str, float | None] | None

_TOOL_TIMEOUT = 60


class AgentOptions(TurnOptions, total=False):
    """The keyword arguments of `Agent`: its own, and all `Options` but `raw`, `heal` and `continue_final_message`."""

    name: str
    instructions: str
    max_steps: int
    tool_timeout: Timeouts
    approve: Approver | None
    concurrent: bool


class Agent(Generic[T]):
    """A `model` with `tools`, which it calls until it can give an answer of the type `output`.

    | Option | Meaning |
    |---|---|
    | `instructions` | the system message |
    | `max_steps` | the model's turns in one run. In the last it must answer |
    | `tool_timeout` | seconds for each call, `None` for no limit, or a dict by name. The default is 60 |
    | `approve` | sees each `ToolCall` first, and returns `True`, `False` or a reason to refuse |
    | `concurrent` | runs a turn's calls all at once, and not in order |
    | `name` | the agent's name in traces |

    Other `options` are those of `Model.generate`, and apply to every step. A `tool_choice` that demands a call applies
    only to the first. A turn that `max_tokens` cuts runs none of its calls.

    The model reads a tool's string as it is, a generator as a list, and any other value as JSON. Of an exception it
    reads the type and the message, and of a `ToolError` only the message. The longest results are cut so as to leave
    `max_tokens` for the reply, or else a quarter of the context and at most 1,024 tokens.

    Async tools run on your event loop under `arun`, and on the agent's own under `run`. Plain functions run on a thread
    each. With no time limit and without `concurrent`, `run` calls them on your thread.

    An agent keeps nothing from one run to the next, so threads and tasks may share it.

    >>> def add(a: int, b: int) -> int: return a + b
    >>> agent = Agent(model, [add], int, max_steps=3)
    """

    @overload
    def __init__(
        self: Agent[str], model: Model, tools: Sources, output: Text = None, **options: Unpack[AgentOptions]
    ) -> None: ...
    @overload
    def __init__(self, model: Model, tools: Sources, output: Typed[T], **options: Unpack[AgentOptions]) -> None: ...
    @overload
    def __init__(self, model: Model, tools: Sources, output: Form[T], **options: Unpack[AgentOptions]) -> None: ...
    @overload
    def __init__(self, model: Model, tools: Sources, output: object, **options: Unpack[AgentOptions]) -> None: ...
    def __init__(
        self,
        model: Model,
        tools: Sources,
        output: object = None,
        *,
        name: str = "",
        instructions: str = "",
        max_steps: int = 10,
        tool_timeout: Timeouts = _TOOL_TIMEOUT,
        approve: Approver | None = None,
        concurrent: bool = False,
        **options: Unpack[TurnOptions],
    ) -> None:
        check_type("model", model, Model)
        check_type("name", name, str)
        check_type("instructions", instructions, str)
        check_type("concurrent", concurrent, bool)
        _check_hook("approve", approve)
        _check_names(options)
        max_steps = check_number("max_steps", max_steps, int, 1)
        self._tools = _runnable(tools)
        by_name = {tool.name: tool for tool in self._tools}
        self._host = BlockingHost()
        self._plan = Plan(
            name=name,
            model=model,
            output=output,
            instructions=instructions,
            max_steps=max_steps,
            toolbox=Toolbox(by_name, _timeouts(tool_timeout, by_name), approve, concurrent, options.get("cancel")),
            options={
                # The first step would use an iterator up.
                **{key: [*value] if isinstance(value, Iterator) else value for key, value in options.items()},
                "tools": self._tools,
                "cache": options.get("cache") is not False,
            },
        )
        self._plan.check("?")  # Refuses a bad option or output now.
        check_tools(self._tools)
        if max_steps == 1 and ToolChoice.of(options.get("tool_choice") or "auto", self._tools).is_required:
            raise OptionError("tool_choice demands a call, which needs max_steps of at least 2: the last is the answer")

    @property
    def model(self) -> Model:
        """The model that takes each step."""
        return self._plan.model

    @property
    def tools(self) -> tuple[Tool, ...]:
        """All that the model may call, the tools of MCP servers included."""
        return self._tools

    def run(
        self, prompt: Prompt | None = None, *, transcript: Transcript | None = None, on_event: Watcher | None = None
    ) -> AgentResult[T]:
        """Adds `prompt` to `transcript`, and goes on to an answer. With no prompt, it resumes an interrupted run.

        Resuming runs the transcript's pending calls, and a new prompt refuses them. `on_event` gets each `Event` as it
        happens. It may be async, as may `approve`. If either raises, the run ends with that exception.

        >>> is_cold = Agent(model, [], bool).run("Is ice cold?").value
        """
        return self._host.complete(self._new_run(self._host, transcript, on_event).finish(prompt))

    async def arun(
        self, prompt: Prompt | None = None, *, transcript: Transcript | None = None, on_event: Watcher | None = None
    ) -> AgentResult[T]:
        """Does `run` with this `prompt`, `transcript` and `on_event`, without blocking the event loop.

        Cancelling the task cancels the generation and async tools.

        >>> result = asyncio.run(Agent(model, [], bool).arun("Is ice cold?"))
        """
        return await self._new_run(AsyncHost(), transcript, on_event).finish(prompt)

    def _new_run(self, host: Host, transcript: Transcript | None, on_event: Watcher | None) -> AgentRun:
        _check_hook("on_event", on_event)
        if isinstance(transcript, str | os.PathLike):
            raise OptionError("transcript must be a Transcript. To read a file, pass Transcript.load(path).")
        transcript = Transcript() if transcript is None else check_type("transcript", transcript, Transcript)
        return AgentRun(self._plan, host, transcript, on_event)


def _check_hook(name: str, hook: object) -> None:
    if hook is not None and not callable(hook):
        raise OptionError(f"{name} must be callable, not {shown(hook)}")


def _check_names(options: Mapping[str, object]) -> None:
    """The model refuses the other unknown options."""
    if options.get("raw"):
        raise OptionError("raw must be False, since an agent needs the chat template")
    for name in options.keys() & _ELSEWHERE.keys():
        raise OptionError(f"an agent has no option {name}. Pass {_ELSEWHERE[name]}.")


# What other libraries call these, and what belongs to one run.
_ELSEWHERE = {
    **dict.fromkeys(["system", "system_prompt"], "instructions="),
    **dict.fromkeys(["output_type", "response_format"], "output="),
    **dict.fromkeys(["max_turns", "max_iterations"], "max_steps="),
    **dict.fromkeys(["mcp_servers", "toolsets"], "each MCPServer among the tools"),
    **dict.fromkeys(["on_event", "transcript"], "it to run"),
}


def _runnable(sources: Sources) -> tuple[Tool, ...]:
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
