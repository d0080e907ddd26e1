"""Earlier calls and their results in a list of messages, checked and brought into one shape."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from structgen._internal.arguments import shown
from structgen._internal.exact_json import is_deeper
from structgen.chat.calls.formats import Format
from structgen.chat.messages import Message
from structgen.errors import Place, PromptError
from structgen.tools import ToolCall

_DEEPEST = 100


@dataclass
class Exchange:
    """An assistant's `message` with its `calls`, and the `results` that follow it, by the index of their call."""

    message: Message
    calls: list[ToolCall]
    results: dict[int, str] = field(default_factory=dict)

    def in_turns(self, form: Format) -> Iterator[Exchange]:
        """Itself, or an exchange for each call if `form` has one call to a turn."""
        if form.separator is not None:
            yield self
            return
        for index, call in enumerate(self.calls):
            message = {"role": "assistant", "content": ""} if index else self.message
            yield Exchange(message, [call], {0: self.results[index]} if index in self.results else {})


def has_calls(messages: list[Message]) -> bool:
    return any(message.get("tool_calls") or message["role"] == "tool" for message in messages)


def read_history(messages: list[Message]) -> list[Message | Exchange]:
    """The messages, with each turn of calls and its results as one. Results keep their order.

    A call with no id gets the id "". A result with no id answers the next open call.
    """
    items: list[Message | Exchange] = []
    unanswered: _Unanswered | None = None
    for index, message in enumerate(messages):
        place, listed = f"messages[{index}]", message.get("tool_calls")
        # Templates test for the key, which clients send as null or as an empty list.
        message = {key: value for key, value in message.items() if key != "tool_calls"}
        if listed:
            if message["role"] != "assistant" or not isinstance(listed, list | tuple):
                raise PromptError(Place(place), ".tool_calls must be a list, in a message of the assistant")
            calls = [_call(call, f"{place}.tool_calls[{number}]") for number, call in enumerate(listed)]
            items.append(exchange := Exchange(message, calls))
            unanswered = _Unanswered(exchange)
        elif message["role"] != "tool":
            items.append(message)
            unanswered = None
        elif unanswered:
            unanswered.answer(message, place)
        else:
            raise PromptError(
                Place(place), " is a tool's result, but does not follow an assistant's message with tool_calls"
            )
    return items


def exchanges(messages: list[Message]) -> list[Message | Exchange]:
    """As `read_history`, for a template: with no gap among the results, and with ids that depend only on their place.

    Mistral's templates demand nine letters or digits, and a prompt should not change with the random ids of a run.
    """
    items = read_history(messages)
    fresh = (hashlib.sha256(str(number).encode()).hexdigest()[:9] for number in itertools.count())
    for exchange in (item for item in items if isinstance(item, Exchange)):
        exchange.calls = [replace(call, id=next(fresh)) for call in exchange.calls]
        # Most formats pair results with calls by their order alone.
        exchange.results = dict.fromkeys(range(max(exchange.results, default=0)), "No result.") | exchange.results
    return items


class _Unanswered:
    """Finds each result's call without a search, in whatever order the results come."""

    def __init__(self, exchange: Exchange) -> None:
        self._results = exchange.results
        self._all = deque(range(len(exchange.calls)))
        self._by_id: dict[str, deque[int]] = defaultdict(deque)
        for index, call in enumerate(exchange.calls):
            self._by_id[call.id].append(index)

    def answer(self, result: Message, place: str) -> None:
        wanted = _id(result.get("tool_call_id"), place)
        for queue in [self._by_id[wanted], self._by_id[""]] if wanted else [self._all]:
            while queue:
                if (index := queue.popleft()) not in self._results:
                    self._results[index] = result["content"]
                    return
        which = f"the call {shown(wanted)}" if wanted else "a call"
        raise PromptError(
            Place(place), f" answers {which} that the assistant's last message lacks, or that has a result already"
        )


def _call(call: Any, place: str) -> ToolCall:
    function = call.get("function", call) if isinstance(call, Mapping) else None
    if not isinstance(function, Mapping) or not isinstance(name := function.get("name"), str) or not name:
        raise PromptError(Place(place), ' needs a name, as in {"id": ..., "function": {"name": ..., "arguments": ...}}')
    given = function.get("arguments") or {}
    try:
        arguments = json.loads(given if isinstance(given, str) else json.dumps(given))
    except (TypeError, ValueError, RecursionError) as error:
        raise PromptError(f"the arguments of {place} are not JSON: {error}") from None
    if not isinstance(arguments, dict) or is_deeper(arguments, _DEEPEST):
        raise PromptError(f"the arguments of {place} must be a JSON object, at most {_DEEPEST} levels deep")
    return ToolCall(_id(call.get("id"), place), name, arguments)


def _id(given: object, place: str) -> str:
    if not isinstance(given, str | int | None):
        raise PromptError(f"the id in {place} must be a string, not {type(given).__name__}")
    return "" if given is None else str(given)
