"""A reply of Anthropic's Messages, and the events that build it up."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from structgen.requests import Chunk, Result, ToolCallDelta
from structgen.server import shapes
from structgen.server.routes.messages.body import MessagesBody
from structgen.server.shapes import Json

_SIGNATURE = "unsigned"  # Nothing checks it, but clients drop a thinking block that has none.


class MessageBuilder:
    """One block is open at a time. Events refer to the growing reply, so each must be sent before the next is taken."""

    def __init__(self, body: MessagesBody, model: str, n_ctx: int) -> None:
        self._body, self._n_ctx = body, n_ctx
        self._blocks: list[Json] = []
        self._arguments: list[str] = []
        self._message: Json = {
            "id": shapes.new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": self._blocks,
            "stop_reason": None,
            "stop_sequence": None,
        }

    def whole(self, result: Result[Any]) -> Json:
        """The reply to a request that is not streamed: that of a stream of one chunk."""
        list(self.add(shapes.as_one_chunk(result)))
        return self._message

    def begin(self, prompt_tokens: int) -> Json:
        """How much of the prompt was cached is known only at the end, where the counts are sent again."""
        return {"type": "message_start", "message": self._message | {"usage": _usage(prompt_tokens, 0, 0, 0)}}

    def add(self, chunk: Chunk[Any]) -> Iterator[Json]:
        if not self._body.only_reads:
            if chunk.reasoning:
                yield from self._think(chunk.reasoning)
            has_no_answer = chunk.result and not (chunk.result.text or chunk.result.tool_calls)
            if chunk.text or has_no_answer:
                yield from self._write(chunk.text)
            for delta in chunk.tool_calls:
                yield from self._call(delta)
        if chunk.result:
            yield from self._finish(chunk.result)

    def _think(self, text: str) -> Iterator[Json]:
        if not self._is_in("thinking"):
            yield from self._open({"type": "thinking", "thinking": "", "signature": ""})
        if self._body.shows_thinking:
            self._blocks[-1]["thinking"] += text
            yield self._delta("thinking_delta", thinking=text)

    def _write(self, text: str) -> Iterator[Json]:
        if not self._is_in("text"):
            yield from self._open({"type": "text", "text": ""})
        self._blocks[-1]["text"] += text
        yield self._delta("text_delta", text=text)

    def _call(self, delta: ToolCallDelta) -> Iterator[Json]:
        if delta.name:
            yield from self._open({"type": "tool_use", "id": delta.id, "name": delta.name, "input": {}})
        if delta.arguments:
            self._arguments.append(delta.arguments)
            yield self._delta("input_json_delta", partial_json=delta.arguments)

    def _finish(self, result: Result[Any]) -> Iterator[Json]:
        yield from self._close()
        reason, counts = self._stop_reason(result), result.usage
        ending = {"stop_reason": reason, "stop_sequence": result.stop_text if reason == "stop_sequence" else None}
        written = (0, 0) if self._body.only_reads else (counts.completion_tokens, counts.reasoning_tokens)
        usage = _usage(counts.prompt_tokens, counts.cached_tokens, *written)
        self._message |= ending | {"usage": usage}
        yield {"type": "message_delta", "delta": ending, "usage": usage}
        yield {"type": "message_stop"}

    def _stop_reason(self, result: Result[Any]) -> str:
        if self._body.only_reads:
            return "max_tokens"
        if result.finish_reason == "length":
            return "model_context_window_exceeded" if result.usage.total_tokens >= self._n_ctx else "max_tokens"
        if result.tool_calls:
            return "tool_use"
        return "stop_sequence" if result.stop_text in self._body.stop_sequences else "end_turn"

    def _is_in(self, kind: str) -> bool:
        return bool(self._blocks) and self._blocks[-1]["type"] == kind

    def _open(self, block: Json) -> Iterator[Json]:
        yield from self._close()
        self._blocks.append(block)
        yield self._event("start", content_block=block)

    def _close(self) -> Iterator[Json]:
        if self._is_in("thinking"):
            self._blocks[-1]["signature"] = _SIGNATURE
            yield self._delta("signature_delta", signature=_SIGNATURE)
        if self._arguments:
            self._blocks[-1]["input"], self._arguments = json.loads("".join(self._arguments)), []
        if self._blocks:
            yield self._event("stop")

    def _delta(self, kind: str, **fields: str) -> Json:
        return self._event("delta", delta={"type": kind, **fields})

    def _event(self, name: str, **fields: Json) -> Json:
        return {"type": f"content_block_{name}", "index": len(self._blocks) - 1, **fields}


def _usage(prompt: int, cached: int, written: int, thought: int) -> Json:
    """Unlike OpenAI's, these `input_tokens` leave out the cached ones."""
    return {
        "input_tokens": prompt - cached,
        "cache_read_input_tokens": cached,
        "cache_creation_input_tokens": 0,
        "output_tokens": written,
        "output_tokens_details": {"thinking_tokens": thought},
    }
