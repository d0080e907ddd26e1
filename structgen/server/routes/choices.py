"""What OpenAI's Chat Completions and Completions share: a reply that is a list of choices, whole or streamed."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

from fastapi import Response

from structgen.requests import Chunk, Result
from structgen.server import shapes
from structgen.server.events import Event, event_stream
from structgen.server.generations import Generations
from structgen.server.shapes import Json


async def whole(generations: Generations, heading: Json, choice: Callable[[int, Result[Any]], Json]) -> Response:
    results = await generations.results()
    choices = (choice(index, result) for index, result in enumerate(results))
    return await shapes.reply(lambda: heading | {"choices": list(choices)} | shapes.totals(results, generations.body.n))


async def streamed(
    generations: Generations,
    heading: Json,
    choices: Callable[[int, Chunk[Any]], Iterable[Json]],
    opening: Iterable[Json] = (),
) -> Response:
    """An event for each choice in `opening`, and then for each that `choices` makes of a chunk."""
    body, chunks = generations.body, await generations.chunks()

    async def events() -> AsyncIterator[Event]:
        results = {}
        for choice in opening:
            yield heading | {"choices": [choice]}
        async for index, chunk in chunks:
            for choice in choices(index, chunk):
                yield heading | {"choices": [choice]}
            if chunk.result:
                results[index] = chunk.result
        if body.stream_options.include_usage:
            yield heading | {"choices": []} | shapes.totals([results[index] for index in sorted(results)], body.n)
        yield "[DONE]"

    return await event_stream(generations.request, events())
