"""A tool's result as the text that the model reads."""

from __future__ import annotations

import json
from typing import Any

import pydantic
from mcp import types
from mcp.client import ClientSession, MCPMessage, SendNext
from mcp.types.methods import validate_server_result


async def screen_result(message: MCPMessage[ClientSession], send: SendNext) -> dict[str, Any]:
    """Middleware for the SDK, which would refuse a whole result for a missing `content` or for one unknown block."""
    result = await send(message)
    if message.method != "tools/call" or result.get("resultType", "complete") != "complete":
        return result
    if not isinstance(blocks := result.get("content") or [], list):
        return result
    version = message.context.protocol_version or ""
    return result | {"content": [_readable(block, version) for block in blocks]}


def _readable(block: Any, version: str) -> Any:
    """The block, or else its text or a note if the SDK would refuse it."""
    try:
        validate_server_result("tools/call", version, {"resultType": "complete", "content": [block]})
    except pydantic.ValidationError:
        match block:
            case {"type": "text", "text": str(text)}:
                return {"type": "text", "text": text}
            case {"type": str(kind)}:
                return {"type": "text", "text": _note(kind[:40])}
        return {"type": "text", "text": _note("a block")}
    return block


def result_text(result: types.CallToolResult) -> str:
    """Each block, and then the structured content, unless the blocks have said the same."""
    lines = list(map(_block_text, result.content))
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    if (data := result.structured_content) is not None and not _is_among(data, texts):
        lines.append(json.dumps(data, ensure_ascii=False))
    return "\n".join(lines)


def _is_among(data: object, texts: list[str]) -> bool:
    """The Python SDK wraps any value but an object in {"result": ...}, and writes a block for each item of a list."""
    if any(_spells(text, data) for text in texts):
        return True
    match data:
        case {"result": value, **others} if not others:
            return _is_among(value, texts)
        case [_, *_] if len(data) == len(texts):
            return all(map(_spells, texts, data))
    return False


def _spells(text: str, data: object) -> bool:
    try:
        return text == data or bool(json.loads(text) == data)
    except (ValueError, RecursionError):
        return False


def _block_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.ResourceLink():
            size = None if block.size is None else f"{block.size} bytes"
            note = _resource(block.uri, block.name, block.title, block.mime_type, size)
            return f"{note} {block.description or ''}".rstrip()
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"{_resource(resource.uri, resource.mime_type)}\n{resource.text}"
        case types.EmbeddedResource(resource=blob):
            return _resource(blob.uri, blob.mime_type, "which cannot be shown")
        case _:
            return _note(block.type)


def _note(kind: str) -> str:
    return f"[{kind}, which cannot be shown]"


def _resource(*facts: str | None) -> str:
    return f"[resource: {', '.join(dict.fromkeys(filter(None, facts)))}]"
