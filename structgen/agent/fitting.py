"""Cuts tools' results until a conversation fits the context."""

from __future__ import annotations

import bisect
import math
from collections.abc import Callable

from structgen.chat.messages import Message
from structgen.errors import PromptError

_RESERVE = 1024
_SHORTEST_CUT = 16
_GROWTH = 1.2


def fitted(
    messages: list[Message], count: Callable[[list[Message]], int], n_ctx: int, max_tokens: int | None
) -> list[Message]:
    """`messages`, with the longest results cut to one length so that the model has room to reply.

    `count` gives a prompt's tokens, and raises `PromptError` if they do not fit. Lengths come from a fixed series, so
    a cut stays the same over several steps. A result keeps its start, so even a deeper cut keeps that much cached.
    """
    longest = max(map(_length, messages))
    reserve = max_tokens or min(_RESERVE, n_ctx // 4)

    def overflows(length: int) -> bool:
        try:
            return count(_cut(messages, length)) > n_ctx - reserve
        except PromptError:
            return True

    if not longest or not overflows(longest):
        return messages
    # Results and the reply share what the rest leaves. If the rest alone is too long, this raises.
    reserve = min(reserve, (n_ctx - count(_cut(messages, 0))) // 2)
    steps = math.ceil(math.log(longest / _SHORTEST_CUT, _GROWTH))
    lengths = [0, *(int(_SHORTEST_CUT * _GROWTH**step) for step in range(steps)), longest]
    return _cut(messages, lengths[bisect.bisect_left(lengths, True, lo=1, key=overflows) - 1])


def _length(message: Message) -> int:
    return len(message["content"]) if message["role"] == "tool" else 0


def _cut(messages: list[Message], length: int) -> list[Message]:
    return [
        message | {"content": _shortened(message["content"], length)} if _length(message) > length else message
        for message in messages
    ]


def _shortened(text: str, length: int) -> str:
    notice = f"\n[Cut to fit the context: this is the first {length:,} of {len(text):,} characters.]"
    return text if len(text) <= length + len(notice) else text[:length] + notice
