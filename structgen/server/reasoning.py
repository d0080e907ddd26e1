"""llama-server's `reasoning_format`: the reasoning as a part of the text, between the model's own markers."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from structgen.requests import Chunk, Result


@dataclass
class InlineReasoning:
    """Rewrites the answers to one request. If it `keeps_field`, each has its reasoning apart as well."""

    opening: str
    closing: str
    keeps_field: bool
    _thinking: set[int] = field(default_factory=set)

    def result(self, result: Result[Any]) -> Result[Any]:
        if not result.reasoning:
            return result
        text = self.opening + result.reasoning + self.closing + result.text
        return replace(result, text=text, reasoning=result.reasoning if self.keeps_field else None)

    def chunk(self, index: int, chunk: Chunk[Any]) -> Chunk[Any]:
        """The texts of the chunks of answer `index` add up to that of its result."""
        thought = chunk.reasoning
        if thought and index not in self._thinking:
            self._thinking.add(index)
            thought = self.opening + thought
        if index in self._thinking and (chunk.text or chunk.tool_calls or chunk.result):
            self._thinking.remove(index)
            thought += self.closing
        reasoning, result = chunk.reasoning if self.keeps_field else "", chunk.result and self.result(chunk.result)
        return replace(chunk, text=thought + chunk.text, reasoning=reasoning, result=result)
