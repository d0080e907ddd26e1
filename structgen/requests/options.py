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
    """The options that an agent passes on to each turn of its model. `Options` explains them."""

    describe: bool
    max_tokens: int | None
    time_limit: float | None
    cancel: threading.Event | None
    stop: Stop | Iterable[Stop] | None
    sampling: Sampling | None
    logits_processors: Iterable[Processor] | None
    stopping_criteria: Iterable[Criterion] | None
    logprobs: int | None
    think: bool | None
    reasoning_effort: Effort | None
    max_reasoning_tokens: int | None
    chat_template_kwargs: Mapping[str, Any] | None
    rewinds: int | None
    cache: bool | None
    draft: bool | None
    slot: int | None
    tool_choice: str | Mapping[str, Any] | None
    parallel_tool_calls: bool | None
    tool_format: str | ToolFormat | None
    max_tools: int | None
    check_calls: bool | None


class Options(TurnOptions, total=False):
    """The keyword arguments of `Model.generate` and its kin. `None` stands for the default.

    The prompt: `raw=True` skips the chat template, and `heal=False` then keeps the prompt's last tokens as they are.
    `describe=False` leaves the JSON Schema out of the system message. `chat_template_kwargs` are further variables for
    the template. With `continue_final_message` the model goes on with a last message of the assistant, and the result's
    text is what it adds.

    The end: `max_tokens` and `time_limit`, in seconds, close the output into a valid one. Setting `cancel` abandons it.
    `stop` holds strings, compiled regexes or token ids to end before, and `stopping_criteria` may end it too.

    The tokens: without `sampling` they are picked greedily, although `Sampling()` has the model's temperature, or 0.8.
    `logits_processors` see the masked logits. `logprobs` is the number of alternatives to report for each token.
    `think` turns reasoning on or off, within `max_reasoning_tokens` (1,024; -1 is no limit). `reasoning_effort` goes to
    the chat template, and without `think` it turns reasoning on, unless it is "none" or "minimal". A field that
    validation refuses is written again up to `rewinds` times (16).

    Speed: `cache` and `draft` turn the prefix cache and guessing ahead on or off, and `slot` picks where to run.

    Tools: the model may call any of `tools`, as far as `tool_choice` and `parallel_tool_calls` allow, in the
    template's own format or in `tool_format`. Of many tools it is shown the `max_tools` likeliest. `check_calls=False`
    takes each call as the model writes it, without weighing it against an answer or looking for made-up values.
    """

    raw: bool
    heal: bool
    continue_final_message: bool
    tools: Iterable[ToolSource] | None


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
