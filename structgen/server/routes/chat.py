"""OpenAI's Chat Completions."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable
from typing import Any

from fastapi import APIRouter, Request, Response

from structgen.generation import Chunk, Result, TokenLogprob, ToolCallDelta
from structgen.server import shapes
from structgen.server.bodies import Items, read, without_nulls
from structgen.server.events import DONE, Event, event_stream
from structgen.server.prompts import Conversation
from structgen.server.service import Generations, service_of

router = APIRouter()


class _Chat(Conversation):
    prompt_field = "messages"

    messages: Items[dict[str, Any]]
    logprobs: bool = False

    def conversation(self) -> list[dict[str, Any]]:
        return [without_nulls(message) for message in self.messages]

    @property
    def wants_logprobs(self) -> bool:
        return self.logprobs or bool(self.top_logprobs)


@router.post("/v1/chat/completions")
@router.post("/chat/completions")
async def chat(request: Request) -> Response:
    body, service = await read(request, _Chat), service_of(request)
    generations = Generations(request, body)
    heading = shapes.heading("chatcmpl-", "chat.completion.chunk" if body.stream else "chat.completion", service.name)

    def choice(index: int, entries: Iterable[TokenLogprob], result: Result[Any] | None) -> dict[str, Any]:
        content = shapes.logprob_entries(entries, service.model.tokenizer)
        logprobs = {"content": content, "refusal": None} if body.wants_logprobs else None
        return {"index": index, "logprobs": logprobs, "finish_reason": result and result.finish_reason}

    async def events(chunks: AsyncIterator[tuple[int, Chunk[Any]]]) -> AsyncIterator[Event]:
        results = {}
        for index in range(body.n):
            opening = {"role": "assistant", "content": None if body.tools else ""}
            yield heading | {"choices": [choice(index, (), None) | {"delta": opening}]}
        async for index, chunk in chunks:
            if (delta := _delta(chunk)) or chunk.logprobs:
                yield heading | {"choices": [choice(index, chunk.logprobs, None) | {"delta": delta}]}
            if chunk.result:
                results[index] = chunk.result
                yield heading | {"choices": [choice(index, (), chunk.result) | {"delta": {}}]}
        if body.stream_options.include_usage:
            yield heading | {"choices": []} | shapes.totals([results[index] for index in sorted(results)], body.n)
        yield DONE

    if body.stream:
        return event_stream(events(await generations.chunks()))
    results = await generations.results()
    choices = (
        choice(index, result.logprobs or (), result) | {"message": result.message}
        for index, result in enumerate(results)
    )
    return await shapes.reply(lambda: heading | {"choices": list(choices)} | shapes.totals(results, body.n))


def _delta(chunk: Chunk[Any]) -> dict[str, Any]:
    calls = list(map(_call, chunk.tool_calls))
    fields = {"reasoning_content": chunk.reasoning, "content": chunk.text, "tool_calls": calls}
    return {name: value for name, value in fields.items() if value}


def _call(delta: ToolCallDelta) -> dict[str, Any]:
    """Clients join the strings of a call's deltas, so only the first may carry its id and name."""
    if delta.name is None:
        return {"index": delta.index, "function": {"arguments": delta.arguments}}
    function = {"name": delta.name, "arguments": delta.arguments}
    return {"index": delta.index, "id": delta.id, "type": "function", "function": function}
