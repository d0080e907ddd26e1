"""`Transcript`: a conversation with an agent, and its file."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from structgen._internal.arguments import check_path, check_type, shown
from structgen._internal.files import replacing
from structgen.chat.calls.history import Exchange, read_history
from structgen.chat.messages import Message, as_messages, checked_text
from structgen.errors import PromptError, TranscriptError
from structgen.tools import ToolCall

VERSION = 1
_FORMAT = "structgen-transcript"

# Kept outside the transcripts, so that a copy made during a run is free.
_claims: dict[int, object] = {}


@dataclass(init=False)
class Transcript:
    """A conversation with an agent, as OpenAI-style `messages`. It starts as a copy of those that are given.

    A run adds to them as it goes, so they outlast an error or an interruption. Two runs cannot use one transcript at
    once. To branch, copy it with `Transcript(transcript.messages)`.

    >>> transcript = Transcript([{"role": "user", "content": "Hello."}])
    """

    messages: list[Message]

    def __init__(self, messages: Iterable[Mapping[str, Any]] = ()) -> None:
        self.messages = checked_messages(messages)

    @property
    def pending(self) -> tuple[ToolCall, ...]:
        """The calls of the last turn that have no result yet."""
        exchange = self._last_exchange()
        return tuple(call for index, call in enumerate(exchange.calls) if index not in exchange.results)

    def add_result(self, call: ToolCall, content: str) -> None:
        """Answers a pending `call` with the text `content`.

        >>> transcript = Transcript([{"role": "assistant", "tool_calls": [{"id": "1", "name": "get_time"}]}])
        >>> transcript.add_result(transcript.pending[0], "12:00")
        """
        check_type("call", call, ToolCall)
        result = result_message(call, checked_text(check_type("content", content, str), "content"))
        exchange = self._last_exchange()
        index = next((index for index, made in enumerate(exchange.calls) if made.id == call.id), None)
        if index is None or index in exchange.results:
            raise TranscriptError(f"the call {call.id} to {call.name} is not pending")
        # Most templates show no ids, so results must stand in the order of their calls.
        start = len(self.messages) - len(exchange.results)
        results = dict(zip(exchange.results, self.messages[start:], strict=True)) | {index: result}
        self.messages[start:] = [results[index] for index in sorted(results)]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the messages to `path` as JSON, atomically. Raises `TranscriptError` if it cannot.

        The file is `{"format": "structgen-transcript", "version": 1, "messages": [...]}`. It holds neither the tools
        nor the agent's instructions.

        >>> Transcript().save("chat.json")
        """
        path = check_path("path", path)
        document = {"format": _FORMAT, "version": VERSION, "messages": self.messages}
        try:
            # Python's escape for a lone surrogate is also JSON's.
            data = json.dumps(document, ensure_ascii=False, indent=1).encode(errors="backslashreplace") + b"\n"
            with replacing(path) as file:
                file.write(data)
        except (OSError, TypeError, ValueError, RecursionError) as error:
            raise TranscriptError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads what `save` wrote to `path`. Raises `TranscriptError` if it is damaged, or of another version.

        >>> Transcript().save("chat.json")
        >>> transcript = Transcript.load("chat.json")
        """
        path = check_path("path", path)
        try:
            return cls(_read(Path(path)))
        except RecursionError:
            raise TranscriptError(f"cannot read {path}: it nests too deeply") from None
        except (OSError, ValueError) as error:
            raise TranscriptError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None

    def _last_exchange(self) -> Exchange:
        """The last turn and its results. If that turn made no calls, the exchange is empty."""
        turn = next((at for at in reversed(range(len(self.messages))) if self.messages[at].get("role") != "tool"), 0)
        items = read_history(as_messages(self.messages[turn:])) if self.messages else []
        return items[0] if items and isinstance(items[0], Exchange) else Exchange({}, [])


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
    """Copies of the messages as they were given. Each call needs an id of its own, by which to answer it."""
    if not isinstance(messages, Iterable) or isinstance(messages, str | bytes | Mapping):
        raise PromptError(f"messages must be a list, not {type(messages).__name__}")
    given, index = list(messages), 0
    for item in read_history(as_messages(given)) if given else ():
        if isinstance(item, Exchange):
            ids = {call.id for call in item.calls}
            if "" in ids or len(ids) < len(item.calls):
                raise PromptError(f"messages[{index}] has {'a call with no' if '' in ids else 'two calls with one'} id")
            index += len(item.results)
        index += 1
    try:
        return [copy.deepcopy(dict(message)) for message in given]
    except (TypeError, RecursionError) as error:
        raise PromptError(f"the messages cannot be copied: {error}") from None


def result_message(call: ToolCall, content: str) -> Message:
    return {"role": "tool", "tool_call_id": call.id, "name": call.name, "content": content}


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
        raise ValueError(f"its format version is {shown(version)}, and this release of structgen reads {VERSION}")
    return document.get("messages")
