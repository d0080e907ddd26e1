"""Decides what a stream shows of a reply that may yet be refused."""

from __future__ import annotations

import json
from functools import cache
from typing import Any

from structgen.constraints.grammar import Grammar
from structgen.errors import TokenError
from structgen.masks import Matcher, Vocabulary
from structgen.requests import Chunk, Result, ToolCallDelta
from structgen.requests.backend import OnChunk
from structgen.requests.result import GrowingText


class Outlet:
    """Posts each character of the final text and reasoning once. What is not `released` shows only as a partial text.

    Calls and log-probabilities wait for the end, when the reply is known to be valid.
    """

    def __init__(self, post: OnChunk | None, *, is_json: bool) -> None:
        self.is_streamed = post is not None
        self.released = ""
        self._post, self._answer, self._reasoning = post, GrowingText("", is_json), 0

    def show(self, reasoning: str, partial: str, settled: int) -> None:
        """The first `settled` characters of `partial` will be those of the result, if there is to be one."""
        if self._post and (partial != self._answer.text or max(len(reasoning) - self._reasoning, 0)):
            self._send(reasoning, partial, settled)

    def finish(self, result: Result[Any]) -> None:
        for index, call in enumerate(result.tool_calls):
            arguments = json.dumps(call.arguments, ensure_ascii=False)
            delta = ToolCallDelta(index=index, id=call.id, name=call.name, arguments=arguments)
            self._send(result.reasoning or "", result.text, len(result.text), tool_calls=(delta,))
        self._send(result.reasoning or "", result.text, len(result.text), logprobs=result.logprobs or (), result=result)

    def _send(self, reasoning: str, partial: str, settled: int, **news: Any) -> None:
        if not self._post:
            return
        if partial.startswith(self._answer.text):
            self._answer.text = partial
        else:  # Earlier chunks keep the text that they saw.
            self._answer = GrowingText(partial, self._answer.is_json)
        text, thought = partial[len(self.released) : settled], reasoning[self._reasoning :]
        self.released, self._reasoning = self.released + text, self._reasoning + len(thought)
        self._post(Chunk(text=text, reasoning=thought, **news, _answer=self._answer, _length=len(partial)))


class PrefixFollower:
    """How much of a growing text can begin a text of `grammar`. llama-server ignores a grammar that it cannot load."""

    def __init__(self, grammar: Grammar) -> None:
        self._matcher: Matcher | None = Matcher(grammar, _bytes())
        self._length = 0

    def valid_length(self, text: str) -> int:
        try:
            if self._matcher:
                for byte in text[self._length :].encode():
                    self._matcher.consume(byte)
                self._length = len(text)
        except TokenError:
            self._matcher = None
        return self._length


@cache
def _bytes() -> Vocabulary:
    return Vocabulary([bytes([byte]) for byte in range(256)], [], cache_bytes=8 << 20)
