"""Earlier calls and their results in a list of messages, checked and brought into one shape."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from structgen.chat.calls.formats import ToolFormat
from structgen.chat.messages import Message
from structgen.errors import PromptError
from structgen.tools import ToolCall

_DEEPEST = 100


@dataclass
class Exchange:
    """An assistant's `message` with its `calls`, and the `results` that follow it, by the index of their call."""

    message: Message
    calls: list[ToolCall]
    results: dict[int, str] = field(default_factory=dict)

    def in_turns(self, form: ToolFormat) -> Iterator[Exchange]:
        """Itself, or an exchange for each call if `form` has one call to a turn."""
        if form.separator is not None:
            yield self
            return
        for index, call in enumerate(self.calls):
            message = {"role": "assistant", "content": ""} if index else self.message
            yield Exchange(message, [call], {0: self.results[index]} if index in self.results else {})


def has_calls(messages: list[Message]) -> bool:
    return any(message.get("tool_calls") or message["role"] == "tool" for message in messages)


def exchanges(messages: list[Message]) -> list[Message | Exchange]:
    """The messages, with each turn of calls and its results as one. A result with no id answers the next open call.

    Calls get new ids that depend only on their place. Mistral's templates demand nine letters or digits, and a prompt
    should not change with the random ids of a run.
    """
    items: list[Message | Exchange] = []
    ids: list[object] = []
    fresh = (hashlib.sha256(str(number).encode()).hexdigest()[:9] for number in itertools.count())
    for index, message in enumerate(messages):
        place, listed = f"messages[{index}]", message.get("tool_calls")
        # Templates test for the key, which clients send as null or as an empty list.
        message = {key: value for key, value in message.items() if key != "tool_calls"}
        if listed:
            if message["role"] != "assistant" or not isinstance(listed, list | tuple):
                raise PromptError(f"{place}.tool_calls must be a list, in a message of the assistant")
            calls = [_call(call, f"{place}.tool_calls[{number}]", next(fresh)) for number, call in enumerate(listed)]
            items.append(Exchange(message, calls))
            ids = [call.get("id") for call in listed]
        elif message["role"] != "tool":
            items.append(message)
        elif items and isinstance(last := items[-1], Exchange):
            last.results[_answered(message, place, ids, last)] = message["content"]
        else:
            raise PromptError(f"{place} is a tool's result, but does not follow an assistant's message with tool_calls")
    # Most formats pair results with calls by their order alone.
    for exchange in (item for item in items if isinstance(item, Exchange)):
        exchange.results = dict.fromkeys(range(max(exchange.results, default=0)), "No result.") | exchange.results
    return items


def _answered(message: Message, place: str, ids: list[object], exchange: Exchange) -> int:
    wanted = message.get("tool_call_id")
    for index, call_id in enumerate(ids):
        if index not in exchange.results and (not wanted or call_id in (wanted, None)):
            return index
    which = f"the call {wanted!r}" if wanted else "a call"
    raise PromptError(f"{place} answers {which} that the assistant's last message lacks, or that has a result already")


def _call(call: object, place: str, call_id: str) -> ToolCall:
    function = call.get("function", call) if isinstance(call, Mapping) else None
    if not isinstance(function, Mapping) or not isinstance(name := function.get("name"), str) or not name:
        raise PromptError(f'{place} needs a name, as in {{"id": ..., "function": {{"name": ..., "arguments": ...}}}}')
    given = function.get("arguments") or {}
    try:
        arguments = json.loads(given if isinstance(given, str) else json.dumps(given))
    except (TypeError, ValueError, RecursionError) as error:
        raise PromptError(f"the arguments of {place} are not JSON: {error}") from None
    if not isinstance(arguments, dict) or _is_too_deep(arguments):
        raise PromptError(f"the arguments of {place} must be a JSON object, at most {_DEEPEST} levels deep")
    return ToolCall(call_id, name, arguments)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        if not (level := [part for parts in inner for part in parts if isinstance(part, dict | list)]):
            return False
    return True
