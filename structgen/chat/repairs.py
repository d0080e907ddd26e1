"""Other shapes for a conversation that a chat template refuses, or of which it leaves a message out."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

from structgen.chat.messages import Message

# For a template that wants a user between two turns of the assistant. It must not read as consent.
SILENCE: Message = {"role": "user", "content": "(No reply.)"}
# For one that wants the assistant between a tool's result and the user.
RECEIPT: Message = {"role": "assistant", "content": "I have the results."}


def shapes(messages: list[Message]) -> Iterator[list[Message]]:
    """The messages as they are, and then with one repair more each time. Every shape keeps all the texts, in order."""
    yield messages
    for repair in _REPAIRS:
        if (repaired := repair(messages)) != messages:
            yield (messages := repaired)


def _with_texts_apart(messages: list[Message]) -> list[Message]:
    """What the assistant said beside its calls becomes a turn of its own, before them."""
    turns = []
    for message in messages:
        if message.get("tool_calls") and message["content"]:
            turns += [{"role": "assistant", "content": message["content"]}, message | {"content": ""}]
        else:
            turns.append(message)
    return turns


def _with_one_leading_system(messages: list[Message]) -> list[Message]:
    leading = list(itertools.takewhile(lambda message: message["role"] == "system", messages))
    return [joined(leading), *messages[len(leading) :]] if leading else messages


def _with_later_systems_as_users(messages: list[Message]) -> list[Message]:
    if all(message["role"] != "system" for message in messages[1:]):
        return messages
    return _with_runs_joined([messages[0], *map(_as_user, messages[1:])], "user")


def _with_roles_alternating(messages: list[Message]) -> list[Message]:
    turns: list[Message] = []
    for message in _with_runs_joined(_with_runs_joined(messages, "user"), "assistant"):
        match turns[-1]["role"] if turns else None, message["role"]:
            case "assistant", "assistant":
                turns.append(SILENCE)
            case "tool", "user":
                turns.append(RECEIPT)
        turns.append(message)
    return turns


def _without_system(messages: list[Message]) -> list[Message]:
    return _with_runs_joined(list(map(_as_user, messages)), "user")


def _as_user(message: Message) -> Message:
    return message | {"role": "user"} if message["role"] == "system" else message


def _with_runs_joined(messages: list[Message], role: str) -> list[Message]:
    runs = itertools.groupby(messages, lambda message: message["role"] == role and not message.get("tool_calls"))
    return [turn for is_joined, run in runs for turn in ([joined(list(run))] if is_joined else run)]


def joined(run: list[Message]) -> Message:
    """The first message, with the texts and the thoughts of all."""
    texts = {key: [message[key] for message in run if message.get(key)] for key in ("content", "reasoning_content")}
    return run[0] | {key: "\n\n".join(parts) for key, parts in texts.items() if parts}


# From the one that changes least.
_REPAIRS: tuple[Callable[[list[Message]], list[Message]], ...] = (
    _with_one_leading_system,
    _with_later_systems_as_users,
    _with_texts_apart,
    _with_roles_alternating,
    _without_system,
)
