"""A prompt as a server takes it, and a guess at its length."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any

import regex

from structgen.backends.openai.calls import wire_name
from structgen.backends.openai.servers import ServerKind
from structgen.chat.calls.history import Exchange, read_history
from structgen.chat.messages import Message, as_messages, checked_text
from structgen.errors import PromptError, UnsupportedError
from structgen.requests import AnyPrompt

# Where a server takes an earlier turn's reasoning. Hosted ones may refuse a key that they do not know.
_THOUGHT_KEYS = {"llama.cpp": "reasoning_content", "structgen": "reasoning_content", "vllm": "reasoning"}
_THOUGHT_KEYS["ollama"] = "reasoning"
# Each is about one token: a few letters, a digit, a mark, or some white space that no word takes with it.
_TOKEN = regex.compile(r" ?(?:[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|[!-/:-@\[-`{-~])|[ ]{1,8}|[\x00-\x7f]")
_TOKENS_A_TURN = 6
_TOKENS_A_PROMPT = 32  # Many templates add a system message of their own.


def wire_messages(prompt: Any, kind: ServerKind) -> list[Message]:
    messages: list[Message] = []
    for number, item in enumerate(read_history(as_messages(prompt))):
        messages += _with_calls(item, number, kind) if isinstance(item, Exchange) else [_turn(item, kind)]
    return messages


def raw_text(prompt: AnyPrompt, backend: str) -> str:
    parts = [prompt] if isinstance(prompt, str) else prompt
    if not isinstance(parts, list | tuple) or not all(isinstance(part, str | int) for part in parts):
        raise PromptError("a raw prompt is a string, or a list of strings and token ids")
    if not all(isinstance(part, str) for part in parts):
        raise UnsupportedError(f"{backend} cannot take token ids in a prompt", option="prompt")
    return checked_text("".join(map(str, parts)), "the prompt")


def estimate(text: str) -> int:
    """Tokens, for a tokenizer that is not at hand. Beyond ASCII, one is taken to hold two bytes."""
    beyond_ascii = len(text.encode(errors="replace")) - len(text.encode("ascii", errors="ignore"))
    return len(_TOKEN.findall(text)) + math.ceil(beyond_ascii / 2)


def estimate_prompt(body: dict[str, Any]) -> int:
    turns = body.get("messages", ())
    data = [body.get("tools"), *(turn.get("tool_calls") for turn in turns)]
    texts = [body.get("prompt"), *(turn["content"] for turn in turns), *(json.dumps(it) for it in data if it)]
    return sum(map(estimate, filter(None, texts))) + _TOKENS_A_TURN * len(turns) + _TOKENS_A_PROMPT * bool(turns)


def _turn(message: Message, kind: ServerKind) -> Message:
    turn = {key: message[key] for key in ("role", "content", "name") if isinstance(message.get(key), str)}
    if (thought := message.get("reasoning_content")) and kind.name in _THOUGHT_KEYS:
        turn[_THOUGHT_KEYS[kind.name]] = thought
    return turn


def _with_calls(exchange: Exchange, number: int, kind: ServerKind) -> Iterator[Message]:
    ids = [call.id or f"call_{number}_{index}" for index, call in enumerate(exchange.calls)]
    functions = (
        {"name": wire_name(call.name, kind), "arguments": json.dumps(call.arguments, ensure_ascii=False)}
        for call in exchange.calls
    )
    calls = [{"id": id, "type": "function", "function": it} for id, it in zip(ids, functions, strict=True)]
    yield _turn(exchange.message, kind) | {"content": exchange.message["content"] or None, "tool_calls": calls}
    for index, result in exchange.results.items():
        yield {"role": "tool", "tool_call_id": ids[index], "content": result}
