"""OpenAI's Completions."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from fastapi import APIRouter, Request, Response

from structgen.requests import Chunk, Result, TokenLogprob
from structgen.server import shapes
from structgen.server.bodies import read
from structgen.server.generations import Generations
from structgen.server.prompts import Continuation
from structgen.server.routes import choices
from structgen.server.service import service_of
from structgen.server.shapes import Json

router = APIRouter()


@router.post("/v1/completions")
async def completions(request: Request) -> Response:
    """OpenAI's Completions."""
    body, service = await read(request, Continuation), service_of(request)
    generations = Generations(request, body)
    heading = shapes.heading("cmpl-", "text_completion", service.name)
    written: Counter[int] = Counter()

    def choice(index: int, text: str, entries: Sequence[TokenLogprob], result: Result[Any] | None) -> Json:
        logprobs = None
        if body.logprobs is not None or body.n_probs:
            logprobs = _columns(shapes.logprob_entries(entries, service.tokenizer), written[index])
            written[index] += sum(_characters(entry.piece) for entry in entries)
        return {"index": index, "text": text, "logprobs": logprobs, "finish_reason": result and result.finish_reason}

    def pieces(index: int, chunk: Chunk[Any]) -> Iterator[Json]:
        if chunk.text or chunk.logprobs or chunk.result:
            yield choice(index, chunk.text, chunk.logprobs, chunk.result)

    if body.stream:
        return await choices.streamed(generations, heading, pieces)
    return await choices.whole(generations, heading, lambda index, it: choice(index, it.text, it.logprobs or (), it))


def _columns(entries: list[Json], start: int) -> Json:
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
