"""What a generation gives back."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import pydantic_core

from structgen.tools import ToolCall

if TYPE_CHECKING:
    from pydantic import JsonValue

T_co = TypeVar("T_co", covariant=True)


@dataclass(frozen=True, kw_only=True)
class Usage:
    """How many tokens a request took, and how it was served.

    The model read `prompt_tokens`, and chose `sampled_tokens`. The grammar left no choice about `forced_tokens`.
    `reasoning_tokens` are among the sampled and forced ones, and the end token is in none.

    `cached_tokens` are the prompt's tokens that did not have to be read. `drafted_tokens` were guessed ahead, and
    `accepted_tokens` are those of them that the model then chose. `prompt_seconds` and `completion_seconds` leave out
    any wait for a slot. These five vary between runs of one request, so they take no part in comparisons.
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
        """The tokens that were written: the sampled and the forced ones."""
        return self.sampled_tokens + self.forced_tokens

    @property
    def total_tokens(self) -> int:
        """The prompt's tokens and those that were written."""
        return self.prompt_tokens + self.completion_tokens


def total_usage(usages: Iterable[Usage]) -> Usage:
    parts = list(usages)
    return Usage(**{count.name: sum(getattr(part, count.name) for part in parts) for count in fields(Usage)})


@dataclass(frozen=True, kw_only=True)
class Activity:
    """What a model is doing now, and what it has done.

    `running` and `waiting` count requests, and `cached_tokens` the part of the context that is in use. Since the model
    was loaded, the engine has been called `decode_calls` times, to read `decoded_tokens`.
    """

    running: int
    waiting: int
    cached_tokens: int
    decode_calls: int
    decoded_tokens: int


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A token that could stand at one position, with the natural logarithm of its probability in `logprob`.

    `token` is its id, and `piece` its bytes, which may be part of a character.
    """

    token: int
    piece: bytes
    logprob: float


@dataclass(frozen=True, kw_only=True)
class TokenLogprob(Candidate):
    """A token of the output, with how likely the model found it and its best alternatives.

    `logprob` and the alternatives in `top` are the model's own among the allowed tokens, before any sampler.
    `unmasked` is the token that the model liked best before the mask, with its log-probability among all tokens.
    The model is not asked about a `forced` token, so that has a `logprob` of 0 and no alternatives.
    """

    forced: bool = False
    top: tuple[Candidate, ...] = ()
    unmasked: Candidate | None = None


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """An output that validation refused on the way to a result.

    `text` is the output, `path` holds the keys and indices that lead to its fault, and `reason` says what that is.
    """

    text: str
    path: tuple[str | int, ...]
    reason: str


@dataclass(frozen=True, kw_only=True)
class Result(Generic[T_co]):
    """A valid output, and how it came about.

    `value` is an object for a type, JSON data for a schema, and otherwise the text. `text` is the answer as written.
    `finish_reason` is "length" if a limit on tokens or time closed it early, even within a tool call. `usage` counts
    the tokens. `reasoning` is `None` unless the model reasoned, and `logprobs` unless they were asked for. `attempts`
    are the outputs that validation refused on the way.

    Beside `tool_calls`, `text` is what came before them, and an output type's `value` is `None`. `stop_text` is what a
    stop string or pattern matched, and `slot` is where the request ran, if the model had to be asked at all.
    """

    value: T_co
    text: str
    finish_reason: Literal["stop", "length", "tool_calls"]
    usage: Usage
    reasoning: str | None = None
    logprobs: tuple[TokenLogprob, ...] | None = field(default=None, repr=False)
    attempts: tuple[Attempt, ...] = field(default=(), repr=False)
    tool_calls: tuple[ToolCall, ...] = ()
    stop_text: str | None = field(default=None, repr=False)
    slot: int | None = field(default=None, repr=False, compare=False)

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


@dataclass(frozen=True, kw_only=True)
class ToolCallDelta:
    """What a stream has added to one tool call.

    `index` is the call's place in the turn, and `id` is that of the finished call. Only a call's first delta has its
    `name`. The `arguments` of all its deltas add up to a JSON text.
    """

    index: int
    id: str
    name: str | None
    arguments: str


@dataclass(slots=True)
class GrowingText:
    """A text that is only ever added to. Chunks share it, since a copy in each would take quadratic memory."""

    text: str = ""
    is_json: bool = False


@dataclass(frozen=True, kw_only=True)
class Chunk(Generic[T_co]):
    """What a stream has added since its last chunk.

    `text`, `reasoning` and `logprobs` hold what is new, and each joins to the same field of the result. `tool_calls`
    holds what is new of the calls. Only the last chunk has a `result`.

    If the output has validators, sets or unenforced keywords, a field may be written again. `text` is then held back
    until the last chunk, unless `rewinds=0`, while `partial` follows each attempt.
    """

    text: str = ""
    reasoning: str = ""
    logprobs: tuple[TokenLogprob, ...] = ()
    tool_calls: tuple[ToolCallDelta, ...] = ()
    result: Result[T_co] | None = None
    _answer: GrowingText = field(default_factory=GrowingText, repr=False, compare=False)
    _length: int = field(default=0, repr=False, compare=False)

    @property
    def partial_text(self) -> str:
        """The whole answer so far, even the part that is held back from `text` because it may be written again."""
        return self._answer.text[: self._length]

    @cached_property
    def partial(self) -> JsonValue:
        """The answer so far, not yet validated: plain data for JSON (`None` until there is some), and else the text.

        It is parsed from the whole answer, so on a very long one read it only as often as you show it.
        """
        if not self._answer.is_json:
            return self.partial_text
        try:
            value: JsonValue = pydantic_core.from_json(self.partial_text, allow_partial="trailing-strings")
        except ValueError:
            return None
        return value
