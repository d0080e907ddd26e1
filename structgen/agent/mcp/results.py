"""A tool's result as the text that the model reads."""

from __future__ import annotations

import json
from typing import Any

from mcp import types
from mcp.client import ClientSession, MCPMessage, SendNext


async def allow_no_content(message: MCPMessage[ClientSession], send: SendNext) -> dict[str, Any]:
    """Middleware for the SDK, which would refuse a result that has only structured content."""
    result = await send(message)
    is_bare = message.method == "tools/call" and "structuredContent" in result and result.get("content") is None
    return result | {"content": []} if is_bare else result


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
            return f"[{block.type}, which cannot be shown]"


def _resource(*facts: str | None) -> str:
    return f"[resource: {', '.join(dict.fromkeys(filter(None, facts)))}]"
