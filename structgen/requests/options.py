"""The options of one request, checked before any work starts."""

from __future__ import annotations

import difflib
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from structgen._internal.arguments import check_number, check_type, shown
from structgen.chat.calls import ToolChoice, ToolFormat, as_format
from structgen.chat.reasoning import EFFORTS, NO_EFFORTS, Effort
from structgen.chat.variables import checked_variables
from structgen.errors import Option, OptionError
from structgen.sampling import GREEDY, Criterion, Processor, Sampling, Stop, Stops
from structgen.sampling.sampler import draws, penalises
from structgen.tools import Tool, ToolSource, as_tools


class TurnOptions(TypedDict, total=False):
    """The options that an agent passes on to each turn of its model."""

    describe: bool
    """Whether the output's JSON Schema is added to the system message. Default: `True`."""
    max_tokens: int | None
    """The most tokens in the answer. Default: the room left in the context.

    At the limit the answer is closed into a valid one, with the shortest values that fit in any required fields left.
    """
    time_limit: float | None
    """Seconds after which the answer is closed into a valid one. A wait for a free slot does not count."""
    cancel: threading.Event | None
    """Setting this event abandons the request, which raises `CancelledError`."""
    stop: Stop | Iterable[Stop] | None
    r"""Strings, compiled regexes or token ids that the answer ends just before.

    A regex is tried after each token, so `$` and `\b` match there. If a constrained output is not yet valid at a stop,
    the call raises `IncompleteOutputError`.
    """
    sampling: Sampling | None
    """How each token is drawn. Default: the likeliest is taken."""
    logits_processors: Iterable[Processor] | None
    """Functions `(input_ids, scores) -> scores`, as in llama-cpp-python. `input_ids` includes the prompt.

    They run after the mask and `logit_bias`, and cannot unmask a token. They see every token except those that close an
    output at a limit, so forced tokens are read one by one, which is slower.
    """
    stopping_criteria: Iterable[Criterion] | None
    """Functions `(input_ids, logits) -> bool`, called after each token. `True` acts as a stop, but keeps the token."""
    logprobs: int | None
    """Report each token's probability in `Result.logprobs`, with this many alternatives."""
    think: bool | None
    """Whether the model reasons, without the constraint, before it answers. Default: as the model and its template do.

    With `True`, a model that has no reasoning block is asked to reason step by step.
    """
    reasoning_effort: Effort | None
    """For chat templates that read it. Without `think`, `"none"` and `"minimal"` turn reasoning off, and the rest on.
    """
    max_reasoning_tokens: int | None
    """The most tokens of reasoning, apart from `max_tokens`. Default: 1,024.

    With -1, reasoning only has to leave the answer its `max_tokens`, or half of the remaining context.
    """
    chat_template_kwargs: Mapping[str, Any] | None
    """Further variables for the chat template."""
    rewinds: int | None
    """How often a field that validation refuses is written again. Default: 16, and a request gets four times as many.

    The model is not told why, so this finds only values that it thinks nearly as likely.
    """
    cache: bool | None
    """Whether a start that an earlier request has read is reused. Default: yes, except for a seeded random draw.

    Reuse changes the logits slightly. Without it, a request that runs alone repeats exactly.
    """
    draft: bool | None
    """Whether likely tokens are guessed ahead, which saves calls and cannot bias the output. Default: as for `cache`.
    """
    slot: int | None
    """Which of the model's `n_parallel` slots to run in. A slot holds one sequence in the cache."""
    tool_choice: str | Mapping[str, Any] | None
    """`"auto"`, which is the default, `"none"`, `"required"`, or the tool that must be called."""
    parallel_tool_calls: bool | None
    """Whether one turn may hold several calls. Default: `True`."""
    tool_format: str | ToolFormat | None
    """How calls are written: a `ToolFormat` or its name. Default: the chat template's own way."""
    max_tools: int | None
    """How many tools the model is shown, when there are many. Those that best fit the conversation are chosen."""
    check_calls: bool | None
    """Whether each call is weighed against a plain answer, and checked for made-up values. Default: `True`."""


class Options(TurnOptions, total=False):
    """The keyword arguments of `Model.generate`, `stream`, `batch` and the like. `None` stands for the default."""

    raw: bool
    """Continue the prompt as plain text, without the chat template or the schema. Default: `False`.

    A raw prompt may be a list of strings and token ids, which is the way to write a control token. A BOS token is added
    only if it starts with a string.
    """
    heal: bool
    """Whether the model may write a raw prompt's last tokens again, as when `http:` ends inside `://`. Default: `True`.
    """
    continue_final_message: bool
    """Go on with a last message of the assistant, instead of starting a new turn. Default: `False`.

    The result's `text` is only what was added. A type or a schema covers the whole message, and so does `value`. A
    regex or a grammar covers only what is added. A message with tool calls cannot be continued.
    """
    tools: Iterable[ToolSource] | None
    """What the model may call: functions, `Tool` objects or OpenAI-style definitions."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`Options`, checked and with their defaults.

    `raw_logprobs` is no option of users'. It reports each token's probability without the masks, even if forced.
    `given` names the options that the user chose. A backend may go without the others, but must refuse these by name.
    """

    raw: bool = False
    heal: bool = True
    describe: bool = True
    continue_final_message: bool = False
    chat_template_kwargs: Mapping[str, Any] = field(default_factory=dict, hash=False)
    max_tokens: int | None = None
    time_limit: float | None = None
    cancel: threading.Event | None = None
    stop: Stops = Stops()  # noqa: RUF009  # It is frozen.
    sampling: Sampling = GREEDY
    logits_processors: tuple[Processor, ...] = ()
    stopping_criteria: tuple[Criterion, ...] = ()
    logprobs: int | None = None
    raw_logprobs: bool = False
    think: bool | None = None
    reasoning_effort: Effort | None = None
    max_reasoning_tokens: int = 1024
    rewinds: int = 16
    cache: bool | None = None
    draft: bool | None = None
    slot: int | None = None
    tools: tuple[Tool, ...] = ()
    tool_choice: ToolChoice = ToolChoice()  # noqa: RUF009  # It is frozen.
    tool_format: ToolFormat | None = None
    max_tools: int | None = None
    check_calls: bool = True
    given: frozenset[str] = field(default=frozenset(), compare=False)

    @classmethod
    def of(cls, options: Mapping[str, Any], n_vocab: int) -> Settings:
        for name in options.keys() - Options.__annotations__.keys():
            raise OptionError(f"there is no option {name}{_hint(name)}", option=name)
        given = {name: value for name, value in options.items() if value is not None}
        if "chat_template_kwargs" in given:
            given = _with_variables(given)
        chosen = frozenset(given)
        for name, value in given.items():
            if name in _NUMBERS:
                given[name] = check_number(name, value, *_NUMBERS[name])
            elif name in _CLASSES:
                check_type(name, value, _CLASSES[name])
        for name in given.keys() & {"logits_processors", "stopping_criteria"}:
            given[name] = _callables(name, given[name])
        if (effort := given.get("reasoning_effort")) is not None:
            if check_type("reasoning_effort", effort, str) not in EFFORTS:
                choices = f" must be one of {', '.join(EFFORTS)}, not {shown(effort)}"
                raise OptionError(Option("reasoning_effort"), choices)
            given.setdefault("think", effort not in NO_EFFORTS)
        given["stop"] = Stops.of(given.get("stop"), n_vocab)
        given["tools"], parallel = as_tools(given.get("tools", ())), given.pop("parallel_tool_calls", True)
        given["tool_choice"] = ToolChoice.of(given.get("tool_choice", "auto"), given["tools"], parallel=parallel)
        if "tool_format" in given:
            given["tool_format"] = as_format(given["tool_format"])
        settings = cls(**given, given=chosen)
        for name in ("continue_final_message", "chat_template_kwargs"):
            if settings.raw and getattr(settings, name):
                raise OptionError(Option(name), " needs the chat template, which ", Option("raw"), " skips")
        if (token := max(settings.sampling.logit_bias, default=0)) >= n_vocab:
            raise OptionError(Option("logit_bias"), f" names the token {token}, but ids run from 0 to {n_vocab - 1}")
        return settings

    @property
    def is_watched(self) -> bool:
        """Whether the logits of every token are needed, even those of a forced one."""
        return bool(self.logits_processors or self.stopping_criteria or self.raw_logprobs)

    @property
    def is_greedy(self) -> bool:
        """Whether each token is simply the model's likeliest of those allowed."""
        return not draws(self.sampling) and not self.adjusts_logits

    @property
    def adjusts_logits(self) -> bool:
        sampling = self.sampling
        return bool(self.is_guided or sampling.logit_bias or penalises(sampling) or self.logits_processors)

    @property
    def is_guided(self) -> bool:
        return self.sampling.cfg_scale != 1

    @property
    def is_repeatable(self) -> bool:
        """Whether the same logits matter more than speed, as they do to whoever seeds a random draw."""
        is_seeded = self.sampling.seed is not None and draws(self.sampling)
        return is_seeded if self.cache is None else not self.cache

    @property
    def drafts(self) -> bool:
        wanted = not self.is_repeatable if self.draft is None else self.draft
        return wanted and not self.is_watched and not self.is_guided


_NUMBERS: dict[str, tuple[Any, float]] = {
    "max_tokens": (int, 1),
    "time_limit": (float, 0),
    "logprobs": (int, 0),
    "max_reasoning_tokens": (int, -1),
    "rewinds": (int, 0),
    "slot": (int, 0),
    "max_tools": (int, 1),
}
_CLASSES: dict[str, type] = {
    "raw": bool,
    "heal": bool,
    "describe": bool,
    "continue_final_message": bool,
    "think": bool,
    "cache": bool,
    "draft": bool,
    "parallel_tool_calls": bool,
    "check_calls": bool,
    "cancel": threading.Event,
    "sampling": Sampling,
}


def _with_variables(given: dict[str, Any]) -> dict[str, Any]:
    """A template's variable that an option stands for becomes that option, unless the option is given too."""
    variables, options = checked_variables(given["chat_template_kwargs"]), {}
    if (think := variables.pop("enable_thinking", None)) is not None:
        options["think"] = think
    if variables.get("reasoning_effort") in EFFORTS:
        options["reasoning_effort"] = variables.pop("reasoning_effort")
    return options | given | {"chat_template_kwargs": variables}


def _callables(name: str, value: object) -> tuple[Callable[..., Any], ...]:
    items = tuple(value) if isinstance(value, Iterable) else (value,)
    for index, item in enumerate(items):
        if not callable(item):
            raise OptionError(Option(name), f"[{index}] must be callable, not {shown(item)}")
    return items


def _hint(name: str) -> str:
    if name in Sampling.__annotations__:
        return f". Pass sampling=Sampling({name}=...)."
    close = difflib.get_close_matches(name, Options.__annotations__, n=1)
    return f". Did you mean {close[0]}?" if close else ""
