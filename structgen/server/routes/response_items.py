"""A reply of OpenAI's Responses, and the events that build it up."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator
from typing import Any

from structgen.masks import Tokenizer
from structgen.requests import Chunk, Result, ToolCallDelta
from structgen.server import shapes
from structgen.server.failures import Failure
from structgen.server.shapes import Json


class ResponseBuilder:
    """One item is open at a time. Events refer to the growing reply, so each must be sent before the next is taken."""

    def __init__(self, settings: Json, tokenizer: Tokenizer, most_calls: int | None) -> None:
        self._tokenizer, self._most_calls = tokenizer, most_calls
        self._numbers = itertools.count()
        self._items: list[Json] = []
        self._response = settings | {
            "id": shapes.new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": self._items,
            "store": False,
            "usage": None,
        }

    def whole(self, result: Result[Any]) -> Json:
        """The reply to a request that is not streamed: that of a stream of one chunk."""
        *_, last = self.add(shapes.as_one_chunk(result))
        response: Json = last["response"]
        return response

    def begin(self) -> Iterator[Json]:
        yield self._event("created", response=self._response)
        yield self._event("in_progress", response=self._response)

    def add(self, chunk: Chunk[Any]) -> Iterator[Json]:
        if chunk.reasoning:
            yield from self._reason(chunk.reasoning)
        has_no_answer = chunk.result and not (chunk.result.text or chunk.result.tool_calls)
        if chunk.text or has_no_answer:
            yield from self._write(chunk.text, shapes.logprob_entries(chunk.logprobs, self._tokenizer))
        for delta in chunk.tool_calls:
            if self._most_calls is None or delta.index < self._most_calls:
                yield from self._call(delta)
        if chunk.result:
            yield from self._finish(chunk.result)

    def fail(self, failure: Failure) -> Iterator[Json]:
        error = failure.body()["error"]
        # The API's reference has these keys at the top, and its client raises only for the key `error`.
        yield {**error, "error": error, "type": "error", "sequence_number": next(self._numbers)}
        self._response |= {"status": "failed", "error": {"code": "server_error", "message": error["message"]}}
        yield self._event("failed", response=self._response)

    def _reason(self, text: str) -> Iterator[Json]:
        if not self._is_in("reasoning"):
            yield from self._open("rs_", {"type": "reasoning", "summary": [], "content": []})
            yield from self._open_part({"type": "reasoning_text", "text": ""})
        self._items[-1]["content"][0]["text"] += text
        yield self._item_event("reasoning_text.delta", content_index=0, delta=text)

    def _write(self, text: str, logprobs: list[Json]) -> Iterator[Json]:
        if not self._is_in("message"):
            yield from self._open("msg_", {"type": "message", "role": "assistant", "content": []})
            yield from self._open_part({"type": "output_text", "text": "", "annotations": [], "logprobs": []})
        part = self._items[-1]["content"][0]
        part["text"] += text
        part["logprobs"] += logprobs
        yield self._item_event("output_text.delta", content_index=0, delta=text, logprobs=logprobs)

    def _call(self, delta: ToolCallDelta) -> Iterator[Json]:
        if delta.name:
            call = {"type": "function_call", "call_id": delta.id, "name": delta.name, "arguments": ""}
            yield from self._open("fc_", call)
        if delta.arguments:
            self._items[-1]["arguments"] += delta.arguments
            yield self._item_event("function_call_arguments.delta", delta=delta.arguments)

    def _finish(self, result: Result[Any]) -> Iterator[Json]:
        usage, is_cut = result.usage, result.finish_reason == "length"
        status = "incomplete" if is_cut else "completed"
        yield from self._close(status)
        self._response |= {"status": status, "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None}
        self._response["usage"] = {
            "input_tokens": usage.prompt_tokens,
            "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
            "output_tokens": usage.completion_tokens,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
            "total_tokens": usage.total_tokens,
        }
        yield self._event(status, response=self._response)

    def _is_in(self, kind: str) -> bool:
        return bool(self._items) and self._items[-1]["type"] == kind

    def _open(self, prefix: str, item: Json) -> Iterator[Json]:
        if self._items:
            yield from self._close("completed")
        self._items.append({"id": shapes.new_id(prefix), "status": "in_progress", **item})
        yield self._event("output_item.added", output_index=len(self._items) - 1, item=self._items[-1])

    def _open_part(self, part: Json) -> Iterator[Json]:
        self._items[-1]["content"].append(part)
        yield self._item_event("content_part.added", content_index=0, part=part)

    def _close(self, status: str) -> Iterator[Json]:
        item = self._items[-1]
        if item["type"] == "function_call":
            yield self._item_event("function_call_arguments.done", name=item["name"], arguments=item["arguments"])
        else:
            part = item["content"][0]
            fields = {key: part[key] for key in ("text", "logprobs") if key in part}
            yield self._item_event(f"{part['type']}.done", content_index=0, **fields)
            yield self._item_event("content_part.done", content_index=0, part=part)
        item["status"] = status
        yield self._event("output_item.done", output_index=len(self._items) - 1, item=item)

    def _item_event(self, name: str, /, **fields: Any) -> Json:
        return self._event(name, item_id=self._items[-1]["id"], output_index=len(self._items) - 1, **fields)

    def _event(self, name: str, /, **fields: Any) -> Json:
        return {"type": f"response.{name}", "sequence_number": next(self._numbers), **fields}
