"""The prompt that a request's generation would read, without the generation."""

from __future__ import annotations

from typing import Any

from starlette.concurrency import run_in_threadpool

from structgen.chat import Parts
from structgen.model import backend_of
from structgen.requests import AnyPrompt, Request
from structgen.requests.backend import settings_for
from structgen.server.generations import Generations


class Preview(Generations):
    """The body takes the same way as for a generation, so its schema and tools are in the prompt, and are checked.

    The prompt may be longer than the context, since clients ask in order to know how much to cut.
    """

    async def text(self) -> str:
        """As in llama-server, it lacks a BOS token that the tokenizer would add."""
        parts, tokenizer = await self._parts(), self._service.tokenizer
        if tokenizer.adds_bos and parts[:1] == [tokenizer.bos]:
            parts = parts[1:]
        pieces = (part.encode() if isinstance(part, str) else tokenizer.spelled(part) for part in parts)
        return b"".join(pieces).decode(errors="replace")

    async def length(self) -> int:
        return len(await run_in_threadpool(self._service.tokenizer.encode, await self._parts()))

    async def _parts(self) -> Parts:
        model, backend = self._service.model, backend_of(self._service.model)

        def render(prompt: AnyPrompt, output: object, **options: Any) -> Parts:
            return backend.render(Request.of(prompt, output, settings_for(backend, options), model.whitespace))

        return (await self._start(render))[0]
