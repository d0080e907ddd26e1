"""`Transcript`: a conversation with an agent, and its file."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from structgen.chat.messages import Message, as_messages
from structgen.errors import PromptError, TranscriptError
from structgen.files import replacing
from structgen.tools import ToolCall

VERSION = 1
_FORMAT = "structgen-transcript"

# Kept outside the transcripts, so that a copy made during a run is free.
_claims: dict[int, object] = {}


@dataclass(init=False)
class Transcript:
    """OpenAI-style `messages`. A run adds to them as it goes, so they outlast an error or an interruption."""

    messages: list[Message]

    def __init__(self, messages: Iterable[Mapping[str, Any]] = ()) -> None:
        self.messages = checked_messages(messages)

    @property
    def pending(self) -> tuple[ToolCall, ...]:
        """The calls of the last turn that have no result yet."""
        turn = self._last_turn()
        answered = {message.get("tool_call_id") for message in self.messages[turn + 1 :]}
        return tuple(call for call in self._calls(turn) if call.id not in answered)

    def add_result(self, call: ToolCall, content: str) -> None:
        """Answers a pending call."""
        if call.id not in [pending.id for pending in self.pending]:
            raise TranscriptError(f"the call {call.id} to {call.name} is not pending")
        turn = self._last_turn()
        # Most templates show no ids, so results must stand in the order of their calls.
        places = {made.id: place for place, made in enumerate(self._calls(turn))}
        results = [*self.messages[turn + 1 :], result_message(call, content)]
        self.messages[turn + 1 :] = sorted(results, key=lambda result: places.get(result.get("tool_call_id", ""), -1))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file atomically."""
        document = {"format": _FORMAT, "version": VERSION, "messages": self.messages}
        try:
            data = json.dumps(document, ensure_ascii=False, indent=1).encode() + b"\n"
            with replacing(path) as file:
                file.write(data)
        except (OSError, TypeError, ValueError, RecursionError) as error:
            raise TranscriptError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Transcript:
        try:
            return cls(_read(Path(path)))
        except (OSError, TypeError, ValueError, RecursionError) as error:
            raise TranscriptError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None

    def _last_turn(self) -> int:
        """The index of the last message that is no result, or -1."""
        return next((at for at in reversed(range(len(self.messages))) if self.messages[at]["role"] != "tool"), -1)

    def _calls(self, turn: int) -> list[ToolCall]:
        return [] if turn < 0 else _calls_of(self.messages[turn], f"messages[{turn}]")


@contextmanager
def claimed(transcript: Transcript) -> Iterator[None]:
    """Keeps out a second run, whose turns would mix with this one's."""
    claim = object()
    if _claims.setdefault(id(transcript), claim) is not claim:
        raise TranscriptError("another run is using this transcript. Pass a copy: Transcript(transcript.messages).")
    try:
        yield
    finally:
        del _claims[id(transcript)]


def checked_messages(messages: Iterable[Mapping[str, Any]]) -> list[Message]:
    """Copies of the messages as they were given."""
    if not isinstance(messages, Iterable) or isinstance(messages, str | bytes | Mapping):
        raise PromptError(f"messages must be a list, not {type(messages).__name__}")
    if given := list(messages):
        as_messages(given)
    for index, message in enumerate(given):
        _calls_of(message, f"messages[{index}]")
    return [copy.deepcopy(dict(message)) for message in given]


def result_message(call: ToolCall, content: str) -> Message:
    return {"role": "tool", "tool_call_id": call.id, "name": call.name, "content": content}


def _calls_of(message: Mapping[str, Any], place: str) -> list[ToolCall]:
    entries = message.get("tool_calls") or [] if message["role"] == "assistant" else []
    if not isinstance(entries, list | tuple):
        raise PromptError(f"{place}.tool_calls must be a list")
    calls = [_call(entry, f"{place}.tool_calls[{index}]") for index, entry in enumerate(entries)]
    if len({call.id for call in calls}) < len(calls):
        raise PromptError(f"{place} has two calls with one id")
    return calls


def _call(entry: object, place: str) -> ToolCall:
    match entry:
        case {"id": str(call_id), "function": {"name": str(name), "arguments": arguments}}:
            try:
                arguments = json.loads(arguments or "{}") if isinstance(arguments, str) else copy.deepcopy(arguments)
            except ValueError:
                arguments = None
            if isinstance(arguments, dict):
                return ToolCall(call_id, name, arguments)
    raise PromptError(f"{place} needs an id, and a function with a name and a JSON object as its arguments")


def _read(path: Path) -> Any:
    if path.exists() and not path.is_file():
        raise ValueError("it is not a file")
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"it is not whole JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise ValueError("it is not a transcript that structgen saved")
    if (version := document.get("version")) != VERSION:
        raise ValueError(f"its format version is {version!r}, and this release of structgen reads {VERSION}")
    return document.get("messages")
