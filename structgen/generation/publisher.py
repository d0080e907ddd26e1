"""Decides what a stream shows, and when."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from structgen.generation.result import Chunk, Result, TokenLogprob, ToolCallDelta
from structgen.generation.writer import Writer


class Publisher:
    """Posts each character of the final text and reasoning exactly once.

    If `holds_back`, the answer may yet be rewound, so until the end its chunks carry only a draft.
    """

    def __init__(self, post: Callable[[Chunk[Any]], None] | None, *, is_json: bool, holds_back: bool) -> None:
        self._post = post
        self._is_json = is_json
        self._holds_back = holds_back
        self._draft = ""
        self._characters = self._logprobs = self._reasoning = 0

    @property
    def can_take_back(self) -> bool:
        return not self._characters

    def reasoning(self, text: str) -> None:
        if self._post and len(text) > self._reasoning:
            self._post(Chunk(reasoning=text[self._reasoning :], is_json=self._is_json))
            self._reasoning = len(text)

    def answer(self, draft: str, logprobs: Callable[[], tuple[TokenLogprob, ...]]) -> None:
        if not self._post or draft == self._draft:
            return
        self._draft = draft
        if self._holds_back:
            self._post(Chunk(draft=draft, is_json=self._is_json))
        else:
            self._release(draft, logprobs())

    def calls(self, deltas: tuple[ToolCallDelta, ...]) -> None:
        if self._post and deltas:
            self._post(Chunk(draft=self._draft, is_json=self._is_json, tool_calls=deltas))

    def finish(self, result: Result[Any]) -> None:
        self._release(result.text, result.logprobs or (), result)

    def _release(self, text: str, logprobs: tuple[TokenLogprob, ...], result: Result[Any] | None = None) -> None:
        if self._post:
            new_text, new_logprobs = text[self._characters :], logprobs[self._logprobs :]
            self._post(Chunk(new_text, "", new_logprobs, result, text, self._is_json))
            self._characters, self._logprobs = len(text), len(logprobs)


def logprobs_of(writer: Writer, text: str, start: int = 0) -> tuple[TokenLogprob, ...]:
    """The entries of the tokens that end in `text`, which is at `start`. None gives away a part of a stop string."""
    if writer.kit.settings.logprobs is None:
        return ()
    size = len(text.encode())
    entries, room = [], len(writer.scanner.text[:start].encode()) + size
    for step in writer.steps:
        if (room := room - len(step.piece)) < 0:
            break
        if room < size and step.piece and step.logprob:
            entries.append(step.logprob)
    return tuple(entries)
