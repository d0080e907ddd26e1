"""Prompts and outputs in the conventions' JSON. What is wrong with a prompt is for the backend to report."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, cast

from structgen.chat import Prompt
from structgen.chat.messages import Message, as_messages
from structgen.errors import PromptError
from structgen.requests.request import AnyPrompt
from structgen.requests.result import Result
from structgen.requests.tracing.spans import Attributes, encodable
from structgen.tools import Tool


def inputs(prompt: AnyPrompt | None, instructions: str, tools: Iterable[Tool]) -> Attributes:
    definitions = [{"type": "function", **tool.definition["function"]} for tool in tools]
    return {
        "gen_ai.input.messages": as_json(_messages(prompt) or None),
        "gen_ai.system_instructions": as_json([_text(instructions)] if instructions else None),
        "gen_ai.tool.definitions": as_json(definitions or None),
    }


def outputs(result: Result[Any]) -> Attributes:
    reason = "tool_call" if result.finish_reason == "tool_calls" else result.finish_reason
    message = {"role": "assistant", "parts": list(_parts(result.message)), "finish_reason": reason}
    return {"gen_ai.output.messages": as_json([message])}


def as_json(data: object) -> str | None:
    try:
        return None if data is None else encodable(json.dumps(data, ensure_ascii=False, default=str))
    except (TypeError, ValueError, RecursionError):
        return None


def _messages(prompt: AnyPrompt | None) -> list[dict[str, Any]]:
    with suppress(PromptError):
        return [{"role": it["role"], "parts": list(_parts(it))} for it in as_messages(cast(Prompt, prompt))]
    if isinstance(prompt, Sequence) and prompt and all(isinstance(piece, str | int) for piece in prompt):
        text = "".join(piece if isinstance(piece, str) else f"<token {piece}>" for piece in prompt)
        return [{"role": "user", "parts": [_text(text)]}]
    return []


def _parts(message: Message) -> Iterator[dict[str, Any]]:
    if message["role"] == "tool":
        yield {"type": "tool_call_response", "id": message.get("tool_call_id"), "response": message["content"]}
        return
    if thought := message.get("reasoning_content"):
        yield {"type": "reasoning", "content": thought}
    if message["content"]:
        yield _text(message["content"])
    calls = message.get("tool_calls")
    for call in calls if isinstance(calls, Sequence) else ():
        match call:
            case {"function": {"name": name, "arguments": arguments}}:
                yield {"type": "tool_call", "id": call.get("id"), "name": name, "arguments": _parsed(arguments)}


def _text(content: str) -> dict[str, Any]:
    return {"type": "text", "content": content}


def _parsed(arguments: Any) -> Any:
    try:
        return json.loads(arguments)
    except (TypeError, ValueError, RecursionError):
        return arguments
