"""OpenAI's Chat Completions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from fastapi import APIRouter, Request, Response

from structgen.requests import Chunk, Result, TokenLogprob, ToolCallDelta
from structgen.server import shapes
from structgen.server.bodies import Items, read, without_nulls
from structgen.server.generations import Generations
from structgen.server.prompts import Conversation
from structgen.server.routes import choices
from structgen.server.service import service_of
from structgen.server.shapes import Json

router = APIRouter()


class ChatBody(Conversation):
    prompt_field = "messages"

    messages: Items[dict[str, Any]]
    """The conversation."""
    logprobs: bool = False
    """Reports each token's probability."""

    def conversation(self) -> list[dict[str, Any]]:
        return [without_nulls(message) for message in self.messages]

    @property
    def wants_logprobs(self) -> bool:
        return self.logprobs or bool(self.top_logprobs)


@router.post("/v1/chat/completions")
@router.post("/chat/completions", include_in_schema=False)
async def chat(request: Request) -> Response:
    """OpenAI's Chat Completions. Reasoning comes back in `reasoning_content`."""
    body, service = await read(request, ChatBody), service_of(request)
    generations = Generations(request, body)
    heading = shapes.heading("chatcmpl-", "chat.completion.chunk" if body.stream else "chat.completion", service.name)

    def choice(index: int, entries: Iterable[TokenLogprob], result: Result[Any] | None, **more: Json) -> Json:
        content = shapes.logprob_entries(entries, service.tokenizer)
        logprobs = {"content": content, "refusal": None} if body.wants_logprobs else None
        return {"index": index, "logprobs": logprobs, "finish_reason": result and result.finish_reason, **more}

    def deltas(index: int, chunk: Chunk[Any]) -> Iterator[Json]:
        if (delta := _delta(chunk)) or chunk.logprobs:
            yield choice(index, chunk.logprobs, None, delta=delta)
        if chunk.result:
            yield choice(index, (), chunk.result, delta={})

    def message(index: int, result: Result[Any]) -> Json:
        return choice(index, result.logprobs or (), result, message=result.message)

    if not body.stream:
        return await choices.whole(generations, heading, message)
    role = {"role": "assistant", "content": None if body.tools else ""}
    opening = [choice(index, (), None, delta=role) for index in range(body.n)]
    return await choices.streamed(generations, heading, deltas, opening)


def _delta(chunk: Chunk[Any]) -> Json:
    calls = list(map(_call, chunk.tool_calls))
    fields = {"reasoning_content": chunk.reasoning, "content": chunk.text, "tool_calls": calls}
    return {name: value for name, value in fields.items() if value}


def _call(delta: ToolCallDelta) -> Json:
    """Clients join the strings of a call's deltas, so only the first may carry its id and name."""
    if delta.name is None:
        return {"index": delta.index, "function": {"arguments": delta.arguments}}
    function = {"name": delta.name, "arguments": delta.arguments}
    return {"index": delta.index, "id": delta.id, "type": "function", "function": function}
