"""From Anthropic's messages and their blocks to the turns that a chat template takes."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from pydantic import Field

from structgen._internal.arguments import shown
from structgen.server.bodies import Body, Items, checked
from structgen.server.failures import Failure, unsupported
from structgen.server.shapes import Json

Blocks = str | Items[dict[str, Any]]


class InputMessage(Body):
    role: Literal["user", "assistant", "system"]
    content: Blocks
    clear_at: Literal["never"] = "never"
    output_config: dict[str, Any] = Field(default_factory=dict)


class _Block(Body):
    type: str


class _TextBlock(_Block):
    text: str


class _ThinkingBlock(_Block):
    thinking: str


class _ToolUseBlock(_Block):
    id: str
    name: str = Field(min_length=1)
    input: dict[str, Any]


class _ToolResultBlock(_Block):
    tool_use_id: str
    content: Blocks = ""
    is_error: bool = False
    status: Literal["completed", "failed"] = "completed"


class _PlacedBlock(NamedTuple):
    block: _Block
    place: str


_TEXT: dict[str, type[_Block]] = {"text": _TextBlock}
# Only Anthropic can read redacted thinking, so it is left out.
_THOUGHTS: dict[str, type[_Block]] = {"thinking": _ThinkingBlock, "redacted_thinking": _Block}
_KINDS: dict[str, dict[str, type[_Block]]] = {
    "system": _TEXT,
    "user": _TEXT | {"tool_result": _ToolResultBlock},
    "assistant": _TEXT | {"tool_use": _ToolUseBlock} | _THOUGHTS,
}


def turns_of(system: Blocks, messages: list[InputMessage]) -> list[Json]:
    """As at Anthropic, consecutive messages of one role are one turn."""
    instructions = _text(_blocks(system, "system", _TEXT))
    turns: list[Json] = [{"role": "system", "content": instructions}] if instructions else []
    unanswered: Counter[str] = Counter()
    for role, group in itertools.groupby(enumerate(messages), lambda pair: pair[1].role):
        blocks = [block for index, message in group for block in _blocks_of(message, f"messages[{index}]")]
        if role == "assistant":
            turns.append(_assistant_turn(blocks))
        else:
            turns += (results := list(_results(blocks, unanswered)))
            if (text := _text(blocks)) or not results:
                turns.append({"role": role, "content": text})
        unanswered = Counter(block.id for block, _ in blocks if isinstance(block, _ToolUseBlock))
    return turns


def _blocks_of(message: InputMessage, place: str) -> list[_PlacedBlock]:
    if message.output_config:
        raise unsupported(f"{place}.output_config")
    return _blocks(message.content, f"{place}.content", _KINDS[message.role])


def _blocks(content: Blocks, place: str, kinds: dict[str, type[_Block]]) -> list[_PlacedBlock]:
    blocks = []
    for index, data in enumerate([{"type": "text", "text": content}] if isinstance(content, str) else content):
        own = f"{place}[{index}]"
        if (kind := checked(data, _Block, own).type) not in kinds:
            message = f"this server takes no {shown(kind)} block here, but only {', '.join(kinds)}"
            raise Failure(message, param=f"{own}.type", code="unsupported_parameter")
        blocks.append(_PlacedBlock(checked(data, kinds[kind], own), own))
    return blocks


def _text(blocks: list[_PlacedBlock]) -> str:
    return "\n".join(block.text for block, _ in blocks if isinstance(block, _TextBlock) and block.text)


def _assistant_turn(blocks: list[_PlacedBlock]) -> Json:
    thought = "\n".join(block.thinking for block, _ in blocks if isinstance(block, _ThinkingBlock) and block.thinking)
    calls = [
        {"id": block.id, "type": "function", "function": {"name": block.name, "arguments": block.input}}
        for block, _ in blocks
        if isinstance(block, _ToolUseBlock)
    ]
    extras = {"reasoning_content": thought, "tool_calls": calls}
    return {"role": "assistant", "content": _text(blocks)} | {key: value for key, value in extras.items() if value}


def _results(blocks: list[_PlacedBlock], unanswered: Counter[str]) -> Iterator[Json]:
    """The library checks the ids too, but its errors would count turns, and not the request's messages."""
    for block, place in blocks:
        if isinstance(block, _ToolResultBlock):
            if not unanswered[block.tool_use_id]:
                message = f"the turn before has no tool_use with the id {shown(block.tool_use_id)} that lacks a result"
                raise Failure(message, param=f"{place}.tool_use_id", code="invalid_prompt")
            unanswered[block.tool_use_id] -= 1
            text = _text(_blocks(block.content, f"{place}.content", _TEXT))
            # Chat templates have no flag for a failure, so the text must say it.
            if (block.is_error or block.status == "failed") and not text.lower().startswith("error"):
                text = f"Error: {text}"
            yield {"role": "tool", "tool_call_id": block.tool_use_id, "content": text}
