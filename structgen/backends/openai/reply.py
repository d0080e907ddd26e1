"""One reply of a server's, gathered from its events."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from typing import Any

from structgen.backends.openai.rejections import Rejection
from structgen.requests import Candidate, TokenLogprob, Usage
from structgen.sampling import Stops, StopScanner

_OPENER, _CLOSER = "<think>", "</think>"
_NO_ID = -1
# Other servers' words for a reply that is not whole.
_FINISHES = dict.fromkeys(["max_tokens", "max_output_tokens", "model_length"], "length")
_FINISHES |= dict.fromkeys(["abort", "cancelled", "insufficient_system_resource"], "error")


@dataclass
class WrittenCall:
    id: str = ""
    name: str = ""
    arguments: str = ""

    def __str__(self) -> str:
        return f"{self.name}({self.arguments})"


class ServerReply:
    """`answer` holds the text as far as the first stop. `finish` is the server's reason, once it has ended.

    A server with no parser for a model's reasoning leaves it in the text, so if it `may_think`, that is taken out.
    """

    def __init__(self, stops: Stops, *, may_think: bool) -> None:
        self.answer = StopScanner(stops)
        self.reasoning = self.refusal = self.finish = ""
        self.calls: list[WrittenCall] = []
        self.logprobs: list[TokenLogprob] = []
        self._by_index: dict[object, WrittenCall] = {}
        self._undecided: str | None = "" if may_think else None  # The text so far, while it may be a thought.
        self._is_after_thought = False
        self._counts: dict[str, Any] = {}
        self._events = 0
        self._began = self._first = self._last = time.monotonic()

    def add(self, event: dict[str, Any]) -> None:
        try:
            self._counts = dict(event.get("usage") or self._counts)
            for choice in (event.get("choices") or [])[:1]:
                self._add_choice(choice)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise Rejection(200, "its reply is not in OpenAI's form") from None
        if event.get("done"):
            self.finish = self.finish or "stop"

    def end(self) -> None:
        held, self._undecided = self._undecided or "", None
        if held.lstrip().startswith(_OPENER):
            self.reasoning += held.lstrip().removeprefix(_OPENER)
        else:
            self._add_text(held)

    def usage(self, prompt_estimate: int) -> Usage:
        """A reply that was abandoned has no counts, so its events stand for its tokens."""

        def count(*keys: str, otherwise: int = 0) -> int:
            value: Any = self._counts
            for key in keys:
                value = value.get(key) if isinstance(value, dict) else None
            return value if type(value) is int else otherwise

        return Usage(
            prompt_tokens=count("prompt_tokens", otherwise=prompt_estimate),
            sampled_tokens=count("completion_tokens", otherwise=self._events),
            forced_tokens=0,
            reasoning_tokens=count("completion_tokens_details", "reasoning_tokens"),
            cached_tokens=count("prompt_tokens_details", "cached_tokens"),
            prompt_seconds=self._first - self._began,
            completion_seconds=self._last - self._first,
        )

    def _add_choice(self, choice: dict[str, Any]) -> None:
        delta = choice.get("delta") or choice.get("message") or {"content": choice.get("text")}
        text, thought = _text(delta.get("content")), _text(delta.get("reasoning_content") or delta.get("reasoning"))
        if text or thought or delta.get("tool_calls"):
            self._events, self._last = self._events + 1, time.monotonic()
            self._first = self._last if self._events == 1 else self._first
        self.reasoning += thought
        self.refusal += _text(delta.get("refusal"))
        self._add_text(text)
        for call in delta.get("tool_calls") or ():
            self._add_call(call)
        if text or not thought:
            self.logprobs += map(_logprob, (choice.get("logprobs") or {}).get("content") or ())
        finish = _text(choice.get("finish_reason")).lower()
        self.finish = _FINISHES.get(finish, finish) or self.finish

    def _add_text(self, text: str) -> None:
        if self._undecided is not None:
            held = self._undecided = self._undecided + text
            thought, closer, after = held.lstrip().partition(_CLOSER)
            is_thought = thought.startswith(_OPENER)
            if (is_thought and not closer) or _OPENER.startswith(held.lstrip()):
                return
            self._undecided, self._is_after_thought, text = None, is_thought, after if is_thought else held
            self.reasoning += thought.removeprefix(_OPENER) if is_thought else ""
        self.answer.feed((text.lstrip() if self._is_after_thought and not self.answer.text else text).encode())

    def _add_call(self, delta: dict[str, Any]) -> None:
        """Some servers give every call the index 0, or none, so a new id begins a new call too."""
        id, function, index = _text(delta.get("id")), delta.get("function") or {}, delta.get("index")
        call = self._by_index.get(index)
        if call is None or (id and call.id and id != call.id) or (index is None and function.get("name")):
            self.calls.append(call := WrittenCall())
            self._by_index[index] = call
        arguments = function.get("arguments")
        call.id, call.name = call.id or id, call.name or _text(function.get("name"))
        call.arguments += json.dumps(arguments) if isinstance(arguments, dict) else _text(arguments)


def _text(content: Any) -> str:
    """A lone surrogate, which JSON can spell, becomes U+FFFD."""
    if isinstance(content, list):
        content = "".join(part.get("text") or "" for part in content if part.get("type") == "text")
    text: str = (content or "").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _candidate(entry: dict[str, Any]) -> Candidate:
    piece = bytes(list(entry["bytes"])) if entry.get("bytes") else _text(entry.get("token")).encode()
    logprob = -9999.0 if entry["logprob"] is None else float(entry["logprob"])  # JSON cannot spell minus infinity.
    return Candidate(token=int(entry.get("id", _NO_ID)), piece=piece, logprob=logprob)


def _logprob(entry: dict[str, Any]) -> TokenLogprob:
    """Only our own server says whether a token was forced, and what the model wanted without the mask."""
    return TokenLogprob(
        **vars(_candidate(entry)),
        top=tuple(map(_candidate, entry.get("top_logprobs") or ())),
        forced=bool(entry.get("forced")),
        unmasked=_candidate(entry["unmasked"]) if entry.get("unmasked") else None,
    )
