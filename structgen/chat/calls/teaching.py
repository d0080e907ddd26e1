"""The words that teach tools to a model whose template does not."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from structgen.chat.calls.formats import GENERIC, NO_CALL, Format
from structgen.chat.calls.history import Exchange
from structgen.chat.calls.listing import listing
from structgen.chat.messages import Message, with_instructions
from structgen.tools import Tool, ToolCall

_RULE = (
    "If a tool does what the user asks, call it, once for each thing that is asked. If none does, answer without tools."
)
# A small model calls whatever tool it sees, unless "none" is offered beside the names and just before it chooses.
_NONE = "none: For any other request."
_WHICH = "Which tool does this, or none?"
_WHICH_NEXT = "If that is enough, call none and answer from it."

_TIDES = "get_tides: Get the times of the tides.\n- harbour (string): The harbour.\n- days (integer, optional)"
_RUG = "rug_price: Work out the price of a rug.\n- length (number): In metres.\n- width (number): In metres."
_ALARM = "set_alarm: Set an alarm.\n- hour (integer): From 0 to 23."
_BUS = "next_bus: Find the hour of the next bus.\n- stop (string): The name of the stop."
_PARCEL = "track_parcel: Find where a parcel is.\n- code (string): The tracking code."


def _says(content: str) -> Message:
    return {"role": "assistant", "content": content}


def _calls(name: str, *arguments: dict[str, Any], results: Sequence[str] = ()) -> Exchange:
    return Exchange(_says(""), [ToolCall("", name, given) for given in arguments], dict(enumerate(results)))


# The tools, the request, and what follows. Their mix and order set how readily a small model calls: measure any change.
# None refuses, since a small model would then refuse everything, even what a result has just told it.
_EXAMPLES: list[tuple[str, str, list[Message | Exchange]]] = [
    (_ALARM, "Good morning!", [_says("Good morning! How can I help?")]),
    (_TIDES, "Suggest a name for my boat.", [_says("How about Sea Breeze?")]),
    (
        _TIDES,
        "What are the tides in Dover and in Cork, for 2 days?",
        [_calls("get_tides", {"harbour": "Dover", "days": 2}, {"harbour": "Cork", "days": 2})],
    ),
    (_PARCEL, "Who invented the postage stamp?", [_says("Rowland Hill did.")]),
    (
        f"{_ALARM}\n{_BUS}",
        "Wake me for the next bus from Elm Road.",
        [
            _calls("next_bus", {"stop": "Elm Road"}, results=["7"]),
            _calls("set_alarm", {"hour": 7}, results=["Done."]),
            _says("I set an alarm for 7."),
        ],
    ),
    (_RUG, "Find the best colour for a kitchen.", [_says("Try a light yellow.")]),
    (_BUS, "Explain why buses are red in London.", [_says("One company chose red to stand out from its rivals.")]),
    (
        _RUG,
        "How much are rugs 4, 5 and 8 m long, all 2.5 m wide?",
        [
            _calls("rug_price", *({"length": size, "width": 2.5} for size in (4, 5, 8)), results=["40", "50", "80"]),
            _says("They cost 40, 50 and 80."),
        ],
    ),
]


@dataclass(frozen=True)
class Teacher:
    """Shows calls in `form` as the assistant's text, and results as the user's. Markers go through `trust`."""

    form: Format
    trust: Callable[[str], str]

    def turns(self, items: Iterable[Message | Exchange], lead: str = "") -> list[Message]:
        """`lead` opens each answer. Turns of one role are joined, since some templates refuse two in a row."""
        opened = (
            (turn, lead if turn is item and turn["role"] == "assistant" else "")
            for item in items
            for turn in (self._exchanged(item) if isinstance(item, Exchange) else [item])
        )
        turns = []
        for _, group in itertools.groupby(opened, key=lambda pair: pair[0]["role"]):
            run, leads = zip(*group, strict=True)
            turns.append(run[0] | {"content": leads[0] + "\n\n".join(turn["content"] for turn in run)})
        return turns

    def told(self, turns: list[Message], tools: Sequence[Tool]) -> list[Message]:
        """With the tools and the format in the system message."""
        sample = self.form.write([ToolCall("", "tool_name", {"argument": "value"})], self.trust)
        listed = "\n".join(map(listing, tools))
        return with_instructions(turns, f"Tools:\n{listed}\n\n{_RULE} To call a tool, write:\n{sample}")

    def shown(self, items: list[Message | Exchange], tools: Sequence[Tool]) -> list[Message]:
        """With example turns, and then the tools in the first user turn.

        A small model learns nothing from rules alone. Requests with the same system message share the examples.
        """
        system, *turns = with_instructions(self._turns_with_leads(items), _RULE)
        return [system, *self.examples(), *self._asked("\n".join(map(listing, tools)), turns)]

    def examples(self) -> list[Message]:
        return [
            turn
            for tools, request, items in _EXAMPLES
            for turn in self._asked(tools, self._turns_with_leads([{"role": "user", "content": request}, *items]))
        ]

    def _turns_with_leads(self, items: list[Message | Exchange]) -> list[Message]:
        return self.turns(items, self.trust(NO_CALL) if self.form == GENERIC else "")

    def _asked(self, tools: str, turns: list[Message]) -> list[Message]:
        if self.form == GENERIC:
            tools = f"{tools}\n{_NONE}"
            turns = [_with_question(turn) if turn["role"] == "user" else turn for turn in turns]
        if not turns or turns[0]["role"] != "user":
            return [{"role": "user", "content": f"Tools:\n{tools}"}, *turns]
        return [turns[0] | {"content": f"Tools:\n{tools}\n\nRequest: {turns[0]['content']}"}, *turns[1:]]

    def _exchanged(self, whole: Exchange) -> Iterable[Message]:
        for exchange in whole.in_turns(self.form):
            text = exchange.message["content"]
            yield exchange.message | {"content": (text and f"{text}\n") + self.form.write(exchange.calls, self.trust)}
            # A result cannot end itself early and go on in the user's voice.
            results = [result.replace("</result>", "<\\/result>") for _, result in sorted(exchange.results.items())]
            if results:
                yield {"role": "user", "content": "\n".join(f"<result>{result}</result>" for result in results)}


def _with_question(turn: Message) -> Message:
    return turn | {"content": f"{turn['content']}\n{_WHICH_NEXT if turn['content'].endswith('</result>') else _WHICH}"}
