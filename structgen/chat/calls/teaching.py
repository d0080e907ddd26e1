"""The words that teach tools to a model whose template does not."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from structgen.chat.calls.formats import ToolFormat
from structgen.chat.calls.history import Exchange
from structgen.chat.calls.notations.notation import dumps
from structgen.chat.messages import Message, with_instructions
from structgen.tools import Tool, ToolCall


def taught(
    messages: list[Message], tools: Sequence[Tool], form: ToolFormat, trust: Callable[[str], str]
) -> list[Message]:
    listing = "\n".join(dumps(tool.definition["function"]) for tool in tools)
    sample = form.write([ToolCall("", "tool_name", {"argument": "value"})], trust)
    return with_instructions(messages, f"You have these tools:\n{listing}\n\nTo call one, write:\n{sample}")


def as_plain_turns(exchange: Exchange, form: ToolFormat, trust: Callable[[str], str]) -> list[Message]:
    """The calls as the assistant's text, and their results as the user's."""
    text = exchange.message["content"] if form.follows_text else ""
    turns = [exchange.message | {"content": f"{text}\n".lstrip() + form.write(exchange.calls, trust)}]
    results = [
        # A result cannot end itself early and go on in the user's voice.
        "<result>" + exchange.results[index].replace("</result>", "<\\/result>") + "</result>"
        for index in sorted(exchange.results)
    ]
    return [*turns, {"role": "user", "content": "\n".join(results)}] if results else turns
