"""Anthropic's Messages: `body` and `turns` translate a request into a conversation, and `reply` translates back."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.responses import JSONResponse

from structgen.requests import Chunk
from structgen.server.bodies import read
from structgen.server.events import Event, event_stream
from structgen.server.generations import Generations
from structgen.server.previews import Preview
from structgen.server.routes.messages.body import MessagesBody
from structgen.server.routes.messages.reply import MessageBuilder
from structgen.server.service import service_of

router = APIRouter()


@router.post("/v1/messages")
async def messages(request: Request) -> Response:
    """Anthropic's Messages.

    It also takes the fields of a conversation, such as `temperature` and `regex`, which Anthropic's client sends in
    `extra_body`. A limit closes a call or a structured output into a valid one, so check `stop_reason` before you act
    on it. `input_tokens` and `cache_read_input_tokens` add up to the prompt's length.
    """
    body, service = await read(request, MessagesBody), service_of(request)
    conversation = body.translated()
    generations = Generations(request, conversation)
    builder = MessageBuilder(body, service.name, service.model.n_ctx)
    if body.stream:
        length = await Preview(request, conversation).length()
        return await event_stream(request, _events(builder, length, await generations.chunks()))
    (result,) = await generations.results()
    return JSONResponse(builder.whole(result))


@router.post("/v1/messages/count_tokens")
async def count_tokens(request: Request) -> Response:
    """The length of a request's prompt, in `input_tokens`, even if it is too long for the context."""
    body = await read(request, MessagesBody)
    return JSONResponse({"input_tokens": await Preview(request, body.translated()).length()})


async def _events(
    builder: MessageBuilder, prompt_tokens: int, chunks: AsyncIterator[tuple[int, Chunk[Any]]]
) -> AsyncIterator[Event]:
    yield builder.begin(prompt_tokens)
    async for _, chunk in chunks:
        for event in builder.add(chunk):
            yield event
