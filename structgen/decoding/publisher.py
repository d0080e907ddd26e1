"""Decides what a stream shows, and when."""

from __future__ import annotations

import bisect
from typing import Any

from structgen.decoding.writer import Writer
from structgen.requests.backend import OnChunk
from structgen.requests.result import Chunk, GrowingText, Result, TokenLogprob, ToolCallDelta


class Publisher:
    """Posts each character of the final text and reasoning exactly once.

    If `holds_back`, the answer may yet be rewound, so until the end its chunks show it only as a partial one.
    The answer starts with `begun`, which is the user's own and is not posted.
    """

    def __init__(self, post: OnChunk | None, *, is_json: bool, holds_back: bool, begun: str = "") -> None:
        self.is_streamed = post is not None
        self._post = post
        self._holds_back = holds_back
        self._answer = GrowingText(begun, is_json)
        self._begun, self._characters = begun, len(begun)
        self._logprobs = self._reasoning = 0

    @property
    def can_take_back(self) -> bool:
        return self._characters == len(self._begun)

    def reasoning(self, text: str) -> None:
        if len(text) > self._reasoning:
            self._send(reasoning=text[self._reasoning :])
            self._reasoning = len(text)

    def answer(self, writer: Writer, text: str, start: int = 0) -> None:
        """`text` is the answer so far, which stands at `start` in all that `writer` wrote."""
        if not self.is_streamed or text == self._answer.text or not text.startswith(self._begun):
            return
        self._follow(text)
        if self._holds_back:
            self._send()
        else:
            self._release(logprobs_of(writer, start + self._characters, start + len(text)))

    def calls(self, deltas: tuple[ToolCallDelta, ...]) -> None:
        if deltas:
            self._send(tool_calls=deltas)

    def finish(self, result: Result[Any]) -> None:
        self._follow(self._begun + result.text)
        self._release((result.logprobs or ())[self._logprobs :], result)

    def _follow(self, text: str) -> None:
        if text.startswith(self._answer.text):
            self._answer.text = text
        else:  # After a rewind, earlier chunks keep the text that they saw.
            self._answer = GrowingText(text, self._answer.is_json)

    def _release(self, logprobs: tuple[TokenLogprob, ...], result: Result[Any] | None = None) -> None:
        self._send(text=self._answer.text[self._characters :], logprobs=logprobs, result=result)
        self._characters = len(self._answer.text)
        self._logprobs += len(logprobs)

    def _send(self, **news: Any) -> None:
        if self._post:
            self._post(Chunk(**news, _answer=self._answer, _length=len(self._answer.text)))


def logprobs_of(writer: Writer, start: int, end: int) -> tuple[TokenLogprob, ...]:
    """The entries of the tokens that end within those characters, so that none gives away a part of a stop string."""
    if writer.state.settings.logprobs is None:
        return ()
    first, last = (bisect.bisect(writer.offsets, len(writer.scanner.text[:at].encode())) - 1 for at in (start, end))
    return tuple(step.logprob for step in writer.steps[first:last] if step.piece and step.logprob)
