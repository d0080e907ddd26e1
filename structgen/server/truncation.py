"""Drops the oldest turns of a conversation that does not fit the context."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable

from structgen.chat.calls.history import turns
from structgen.chat.messages import Message, as_messages


def truncated(messages: list[Message], fits: Callable[[list[Message]], bool]) -> list[Message]:
    """As much of the end as `fits`, or else the least that makes sense.

    The leading system messages and the user's last message stay. Before that message, a user's turn goes together with
    all that answers it. After it, a turn of calls goes together with its results.
    """
    if fits(messages):
        return messages
    checked = as_messages(messages)
    roles = [message["role"] for message in checked]
    head = len(list(itertools.takewhile("system".__eq__, roles)))
    users = [index for index, role in enumerate(roles) if role == "user"]
    later = [turn[0] for turn in turns(checked) if turn[0] > (users[-1] if users else head)]

    def kept(start: int) -> list[Message]:
        question = [messages[index] for index in users[-1:] if index < start]
        return [*messages[:head], *question, *messages[start:]]

    starts = [head, *users, *(index for index in later if checked[index].get("tool_calls"))]
    return kept(starts[bisect.bisect_left(starts, True, hi=len(starts) - 1, key=lambda start: fits(kept(start)))])
