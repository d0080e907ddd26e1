"""OpenAI's Completions."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from typing import Any

from fastapi import APIRouter, Request, Response

from structgen.generation import Chunk, Result, TokenLogprob
from structgen.server import shapes
from structgen.server.bodies import read
from structgen.server.events import DONE, Event, event_stream
from structgen.server.prompts import Continuation
from structgen.server.service import Generations, service_of

router = APIRouter()


@router.post("/v1/completions")
async def completions(request: Request) -> Response:
    body, service = await read(request, Continuation), service_of(request)
    generations = Generations(request, body)
    heading = shapes.heading("cmpl-", "text_completion", service.name)
    written: Counter[int] = Counter()

    def choice(index: int, text: str, entries: Sequence[TokenLogprob], result: Result[Any] | None) -> dict[str, Any]:
        logprobs = None
        if body.logprobs is not None or body.n_probs:
            logprobs = _columns(shapes.logprob_entries(entries, service.model.tokenizer), written[index])
            written[index] += sum(_characters(entry.piece) for entry in entries)
        return {"index": index, "text": text, "logprobs": logprobs, "finish_reason": result and result.finish_reason}

    async def events(chunks: AsyncIterator[tuple[int, Chunk[Any]]]) -> AsyncIterator[Event]:
        results = {}
        async for index, chunk in chunks:
            if chunk.text or chunk.logprobs or chunk.result:
                yield heading | {"choices": [choice(index, chunk.text, chunk.logprobs, chunk.result)]}
            if chunk.result:
                results[index] = chunk.result
        if body.stream_options.include_usage:
            yield heading | {"choices": []} | shapes.totals([results[index] for index in sorted(results)], body.n)
        yield DONE

    if body.stream:
        return event_stream(events(await generations.chunks()))
    results = await generations.results()
    choices = (choice(index, result.text, result.logprobs or (), result) for index, result in enumerate(results))
    return await shapes.reply(lambda: heading | {"choices": list(choices)} | shapes.totals(results, body.n))


def _columns(entries: list[dict[str, Any]], start: int) -> dict[str, Any]:
    """OpenAI's four lists, and the entries themselves where llama-server has them."""
    offsets = itertools.accumulate((_characters(entry["bytes"]) for entry in entries), initial=start)
    return {
        "tokens": [entry["token"] for entry in entries],
        "token_logprobs": [entry["logprob"] for entry in entries],
        "top_logprobs": [
            {top["token"]: top["logprob"] for top in [*entry["top_logprobs"], entry]} for entry in entries
        ],
        "text_offset": list(offsets)[:-1],
        "content": entries,
    }


def _characters(piece: Sequence[int]) -> int:
    """How many characters begin in these bytes of UTF-8."""
    return sum(byte & 0xC0 != 0x80 for byte in piece)
