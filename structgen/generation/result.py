"""What a generation gives back."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

import pydantic_core

from structgen.tools import ToolCall

T = TypeVar("T")


@dataclass(frozen=True)
class Usage:
    """Counts of tokens. `reasoning_tokens` are among the sampled and forced ones, and the end token is in none.

    `cached_tokens` are the prompt's tokens that did not have to be read. `drafted_tokens` were guessed ahead, and
    `accepted_tokens` are those of them that the model then chose. These and the times vary between runs of one request,
    so they take no part in comparisons.
    """

    prompt_tokens: int
    sampled_tokens: int
    forced_tokens: int
    reasoning_tokens: int = 0
    cached_tokens: int = field(default=0, compare=False)
    drafted_tokens: int = field(default=0, compare=False)
    accepted_tokens: int = field(default=0, compare=False)
    prompt_seconds: float = field(default=0, compare=False)
    completion_seconds: float = field(default=0, compare=False)

    @property
    def completion_tokens(self) -> int:
        return self.sampled_tokens + self.forced_tokens

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


def total_usage(usages: Iterable[Usage]) -> Usage:
    return Usage(*map(sum, zip(*map(astuple, usages), strict=True)))


@dataclass(frozen=True)
class Candidate:
    """A token at one position. `piece` may be part of a character."""

    token: int
    piece: bytes
    logprob: float


@dataclass(frozen=True)
class TokenLogprob(Candidate):
    """A token of the output. `logprob` and `top` are the model's, among the allowed tokens and before any sampler.

    `unmasked` is the token that the model liked best before the mask, with its log-probability among all tokens.
    The model is not asked about a forced token, so that has a `logprob` of 0 and no alternatives.
    """

    forced: bool = False
    top: tuple[Candidate, ...] = ()
    unmasked: Candidate | None = None


@dataclass(frozen=True)
class Attempt:
    """An output that validation refused, the keys and indices that lead to its fault, and the reason."""

    text: str
    path: tuple[str | int, ...]
    reason: str


@dataclass(frozen=True)
class Result(Generic[T]):
    """A valid output. `finish_reason` is "length" if a limit on tokens or time closed it early, even in a call.

    Beside `tool_calls`, `text` is what came before them, and an output type's `value` is `None`. `stop_text` is what a
    stop string or pattern matched, and `slot` is where the request ran.
    """

    value: T
    text: str
    finish_reason: Literal["stop", "length", "tool_calls"]
    usage: Usage
    reasoning: str | None = None
    logprobs: tuple[TokenLogprob, ...] | None = field(default=None, repr=False)
    attempts: tuple[Attempt, ...] = field(default=(), repr=False)
    tool_calls: tuple[ToolCall, ...] = field(default=(), kw_only=True)
    stop_text: str | None = field(default=None, repr=False, kw_only=True)
    slot: int | None = field(default=None, repr=False, compare=False, kw_only=True)

    @property
    def message(self) -> dict[str, Any]:
        """The assistant's turn in OpenAI's form, to add to the messages of the next request."""
        message: dict[str, Any] = {"role": "assistant", "content": self.text}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        if self.tool_calls:
            message |= {"content": self.text or None, "tool_calls": [_as_openai(call) for call in self.tool_calls]}
        return message


def _as_openai(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


@dataclass(frozen=True)
class ToolCallDelta:
    """More of the call at `index`. Only a call's first delta has its `name`. Its `arguments` add up to JSON text."""

    index: int
    id: str
    name: str | None
    arguments: str


@dataclass(frozen=True)
class Chunk(Generic[T]):
    """What a stream has added since its last chunk. Only the last chunk has a `result`.

    `draft` is the whole answer so far, even the part that is held back from `text` because it may yet be rewound.
    """

    text: str = ""
    reasoning: str = ""
    logprobs: tuple[TokenLogprob, ...] = ()
    result: Result[T] | None = None
    draft: str = field(default="", repr=False)
    is_json: bool = field(default=False, repr=False)
    tool_calls: tuple[ToolCallDelta, ...] = ()

    @cached_property
    def partial(self) -> Any:
        """The answer so far, not yet validated: plain data for JSON (`None` until there is some), and else the text."""
        if not self.is_json:
            return self.draft
        try:
            return pydantic_core.from_json(self.draft, allow_partial="trailing-strings")
        except ValueError:
            return None
