"""The words that teach tools to a model whose template does not."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from structgen.chat.calls.formats import ToolFormat
from structgen.chat.calls.history import Exchange
from structgen.chat.calls.listing import listing
from structgen.chat.messages import Message, with_instructions
from structgen.tools import Tool, ToolCall

_RULE = (
    "If a tool does what the user asks, call it, once for each thing that is asked. If none does, answer without tools."
)

_TIDES = "get_tides: Get the times of the tides.\n- harbour (string): The harbour.\n- days (integer, optional)"
_PAINT = "paint_needed: Work out the paint for a wall.\n- width (number): In metres.\n- height (number): In metres."
_ALARM = "set_alarm: Set an alarm.\n- hour (integer): From 0 to 23."
_BUS = "next_bus: Find the next bus.\n- stop (string): The name of the stop."


def _calls(name: str, *arguments: dict[str, Any]) -> list[ToolCall]:
    return [ToolCall("", name, given) for given in arguments]


# The tools, the request, the calls if there are any, their result, and the answer.
_EXAMPLES: list[tuple[str, str, list[ToolCall], str, str]] = [
    (_TIDES, "Book a ferry from Calais.", [], "", "I can't book ferries."),
    (
        _PAINT,
        "How much paint for a wall 2.5 m high and 4 m wide?",
        _calls("paint_needed", {"width": 4, "height": 2.5}),
        "1.2",
        "You need 1.2 litres.",
    ),
    (_ALARM, "Set alarms for 6 and 9.", _calls("set_alarm", {"hour": 6}, {"hour": 9}), "", ""),
    (_BUS, "Who invented the postage stamp?", [], "", "Rowland Hill did."),
]


@dataclass(frozen=True)
class Teacher:
    """Shows calls in `form`, as plain turns. Its own markers go through `trust`."""

    form: ToolFormat
    trust: Callable[[str], str]

    def told(self, messages: list[Message], tools: Sequence[Tool]) -> list[Message]:
        """With the tools and the format in the system message."""
        sample = self.form.write(_calls("tool_name", {"argument": "value"}), self.trust)
        return with_instructions(messages, f"{_listed(tools)}\n\n{_RULE} To call a tool, write:\n{sample}")

    def shown(self, messages: list[Message], tools: Sequence[Tool]) -> list[Message]:
        """With example turns, and then the tools in the first user turn.

        A small model learns nothing from rules alone. The examples come first, where all requests share them.
        """
        system, *rest = with_instructions(messages, _RULE)
        if not rest or rest[0]["role"] != "user":
            rest.insert(0, {"role": "user", "content": ""})
        first = rest[0] | {"content": _request(_listed(tools), rest[0]["content"])}
        return [system, *self.examples(), first, *rest[1:]]

    def examples(self) -> list[Message]:
        turns: list[Message] = []
        for tools, request, calls, result, answer in _EXAMPLES:
            turns.append({"role": "user", "content": _request(f"Tools:\n{tools}", request)})
            if calls:
                calls = calls[: 1 if self.form.separator is None else None]
                turns += self.turns(
                    Exchange({"role": "assistant", "content": ""}, calls, {0: result} if result else {})
                )
            if answer:
                turns.append({"role": "assistant", "content": answer})
        return turns

    def turns(self, exchange: Exchange) -> list[Message]:
        """The calls as the assistant's text, and their results as the user's."""
        text = exchange.message["content"] if self.form.follows_text else ""
        content = (text and f"{text}\n") + self.form.write(exchange.calls, self.trust)
        # A result cannot end itself early and go on in the user's voice.
        results = [exchange.results[index].replace("</result>", "<\\/result>") for index in sorted(exchange.results)]
        reply = {"role": "user", "content": "\n".join(f"<result>{result}</result>" for result in results)}
        return [exchange.message | {"content": content}, *[reply] * bool(results)]


def alternating(messages: list[Message]) -> list[Message]:
    """Joins the user's turn to the results before it, since some templates refuse two such turns in a row."""
    joined: list[Message] = []
    for message in messages:
        if joined and message["role"] == joined[-1]["role"] == "user":
            joined[-1] = joined[-1] | {"content": f"{joined[-1]['content']}\n\n{message['content']}"}
        else:
            joined.append(message)
    return joined


def _listed(tools: Sequence[Tool]) -> str:
    return "\n".join(["Tools:", *map(listing, tools)])


def _request(tools: str, request: str) -> str:
    return f"{tools}\n\nRequest: {request}" if request else tools
