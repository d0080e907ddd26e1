"""llama-server's /completion."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from structgen.masks import Tokenizer
from structgen.requests import Chunk, Options, Result, TokenLogprob
from structgen.sampling import Sampling
from structgen.server import shapes
from structgen.server.bodies import Items, read
from structgen.server.events import Event, event_stream
from structgen.server.generations import Generations
from structgen.server.prompts import Continuation
from structgen.server.service import Service, service_of

router = APIRouter()


class _Completion(Continuation):
    return_tokens: bool = False
    """Adds the ids of the written tokens."""
    response_fields: Items[str] = Field(default_factory=list, max_length=64)
    """Keeps only these paths of the reply, such as `timings/prompt_n`."""

    @property
    def only_reads(self) -> bool:
        """A limit of 0 puts the prompt in the cache. One token is then written, and left out of the reply."""
        return getattr(self, self.limit_field) == 0 and not self.constraint()

    def options(self, tokenizer: Tokenizer, defaults: Sampling) -> Options:
        options = super().options(tokenizer, defaults)
        if self.return_tokens or self.stream:
            options["logprobs"] = options["logprobs"] or 0  # The entries hold the ids.
        return options | {"max_tokens": 1} if self.only_reads else options


@router.post("/completion")
@router.post("/completions", include_in_schema=False)
async def completion(request: Request) -> Response:
    """llama-server's own completions. Several prompts or answers give a list.

    `"n_predict": 0` only reads the prompt into the cache. The reply's `id_slot` names the slot that holds it.
    """
    body, service = await read(request, _Completion), service_of(request)
    generations = Generations(request, body)
    replies = _Replies(body, service, generations)
    if body.stream:
        chunks = await generations.chunks()
        return await event_stream(request, replies.events(chunks, await generations.prompt_lengths()))
    results = await generations.results()
    whole = (replies.last(index, result) for index, result in enumerate(results))
    return await shapes.reply(lambda: list(whole) if len(results) > 1 else next(whole))


@dataclasses.dataclass(frozen=True)
class _Replies:
    body: _Completion
    service: Service
    generations: Generations

    async def events(self, chunks: AsyncIterator[tuple[int, Chunk[Any]]], lengths: list[int]) -> AsyncIterator[Event]:
        written: Counter[int] = Counter()
        async for index, chunk in chunks:
            if (chunk.text or chunk.logprobs) and not self.body.only_reads:
                written[index] += len(chunk.logprobs)
                counts = {"tokens_predicted": written[index], "tokens_evaluated": lengths[index // self.body.n]}
                yield self._piece(index, chunk.text, chunk.logprobs) | {"stop": False, "id_slot": -1} | counts
            if chunk.result:
                yield self.last(index, chunk.result)

    def last(self, index: int, result: Result[Any]) -> dict[str, Any]:
        body, usage, tokenizer = self.body, result.usage, self.service.tokenizer
        if body.only_reads:
            usage = dataclasses.replace(usage, sampled_tokens=0, forced_tokens=0)
        is_empty = body.stream or body.only_reads
        piece = self._piece(index, "", ()) if is_empty else self._piece(index, result.text, result.logprobs or ())
        is_cut = result.finish_reason == "length" or body.only_reads
        prompt = body.texts[index // body.n]
        reply = piece | {
            "stop": True,
            "id_slot": result.slot,
            "model": self.service.name,
            "tokens_predicted": usage.completion_tokens,
            "tokens_evaluated": usage.prompt_tokens,
            "tokens_cached": usage.cached_tokens,
            "generation_settings": shapes.generation_settings(self.generations.options) | {"stream": body.stream},
            "prompt": "".join(p if isinstance(p, str) else tokenizer.text_of([p]) for p in prompt),
            "has_new_line": "\n" in result.text,
            "truncated": is_cut and usage.total_tokens >= self.service.model.n_ctx,
            "stop_type": "limit" if is_cut else "eos" if result.stop_text is None else "word",
            "stopping_word": result.stop_text or "",
            "timings": shapes.timings(usage),
        }
        return _selected(reply, body.response_fields) if body.response_fields else reply

    def _piece(self, index: int, text: str, entries: Sequence[TokenLogprob]) -> dict[str, Any]:
        piece = {"index": index, "content": text, "tokens": [entry.token for entry in entries]}
        if entries and (self.body.n_probs or self.body.logprobs is not None):
            piece["completion_probabilities"] = shapes.logprob_entries(entries, self.service.tokenizer)
        return piece


def _selected(reply: dict[str, Any], paths: list[str]) -> dict[str, Any]:
    """The values at paths such as `timings/prompt_n`, each under its whole path."""
    selected = {}
    for path in paths:
        value: Any = reply
        for key in path.split("/"):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            selected[path] = value
    return selected
