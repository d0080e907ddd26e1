"""Earlier calls and their results in a list of messages, checked and brought into one shape."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from structgen._internal.arguments import shown
from structgen._internal.exact_json import is_deeper
from structgen.chat.calls.formats import Format
from structgen.chat.messages import Message
from structgen.chat.repairs import joined
from structgen.errors import Place, PromptError
from structgen.tools import ToolCall

_DEEPEST = 100
_RAW = "raw_arguments"  # The key for arguments that are no JSON object, which is all that templates can show.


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
    for turn in turns(messages):
        # Templates test for the key, which clients send as null or as an empty list.
        first = {key: value for key, value in messages[turn[0]].items() if key != "tool_calls"}
        if first["role"] == "tool":
            reason = " is a tool's result, but does not follow an assistant's message with tool_calls"
            raise PromptError(Place(f"messages[{turn[0]}]"), reason)
        if not (calls := [call for index in turn for call in _calls(messages[index], f"messages[{index}]")]):
            items.append(first)
            continue
        said = [messages[index] for index in turn if messages[index]["role"] != "tool"]
        items.append(exchange := Exchange(joined([first, *said[1:]]), calls))
        unanswered = _Unanswered(exchange)
        for index in turn:
            if messages[index]["role"] == "tool":
                unanswered.answer(messages[index], f"messages[{index}]")
    return items


def turns(messages: list[Message]) -> Iterator[range]:
    """The indexes of each turn: one message, or one with calls and all that follows it up to their last result.

    Between a call and its result, the assistant may have said more and made further calls.
    """
    ends = list(range(len(messages)))
    callers: dict[str, int] = {}  # The last message that has a call of each id, since anyone else spoke.
    latest = None
    for index, message in enumerate(messages):
        place = f"messages[{index}]"
        if message["role"] == "tool":
            if latest is not None:
                wanted = _id(message.get("tool_call_id"), place)
                ends[callers.get(wanted, latest) if wanted else latest] = index
        elif message["role"] != "assistant":
            callers, latest = {}, None
        elif calls := _calls(message, place):
            callers |= dict.fromkeys((call.id for call in calls), latest := index)
    start = end = 0
    for index in range(len(messages)):
        if index == (end := max(end, ends[index])):
            yield range(start, start := index + 1)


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


def _calls(message: Message, place: str) -> list[ToolCall]:
    listed = message.get("tool_calls") or []
    if listed and (message["role"] != "assistant" or not isinstance(listed, list | tuple)):
        raise PromptError(Place(place), ".tool_calls must be a list, in a message of the assistant")
    return [_call(call, f"{place}.tool_calls[{number}]") for number, call in enumerate(listed)]


def _call(call: Any, place: str) -> ToolCall:
    function = call.get("function", call) if isinstance(call, Mapping) else None
    if not isinstance(function, Mapping) or not isinstance(name := function.get("name"), str) or not name:
        raise PromptError(Place(place), ' needs a name, as in {"id": ..., "function": {"name": ..., "arguments": ...}}')
    return ToolCall(_id(call.get("id"), place), name, _arguments(function.get("arguments") or {}, place))


def _arguments(given: object, place: str) -> dict[str, Any]:
    """A text may be anything, since some other model wrote it, and clients send it back with the error that it met."""
    if isinstance(given, str):
        with suppress(ValueError, RecursionError):
            if isinstance(arguments := json.loads(given), dict) and not is_deeper(arguments, _DEEPEST):
                return arguments
        return {_RAW: given}
    try:
        arguments = json.loads(json.dumps(given))
    except (TypeError, ValueError, RecursionError) as error:
        raise PromptError(f"the arguments of {place} are not JSON: {error}") from None
    if not isinstance(arguments, dict) or is_deeper(arguments, _DEEPEST):
        raise PromptError(f"the arguments of {place} must be a JSON object, at most {_DEEPEST} levels deep")
    return arguments


def _id(given: object, place: str) -> str:
    if not isinstance(given, str | int | None):
        raise PromptError(f"the id in {place} must be a string, not {type(given).__name__}")
    return "" if given is None else str(given)
