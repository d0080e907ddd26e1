"""Which of many tools a prompt shows. The choice changes only when the conversation asks for it, to keep the cache."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from typing import TypeAlias

import numpy as np
import regex

from structgen._internal.extras import require_learning
from structgen.chat.calls.history import Exchange, read_history
from structgen.chat.calls.notations import dumps
from structgen.chat.messages import Message
from structgen.errors import ModelError
from structgen.retrieval.arrays import Floats
from structgen.retrieval.embedding import sentence_model
from structgen.retrieval.similarity import TextIndex
from structgen.tools import Tool

# From a text to its similarity with each tool.
Comparison: TypeAlias = Callable[[str], Floats]

_log = logging.getLogger("structgen")

_MANY, _SHOWN = 32, 10
_RELATED = 0.2  # The similarity that "yes, please" or "and in Paris?" reaches with no tool.
_LAST_TURNS = 16
_EDGE = 500  # characters. A long message says what it wants at its start or its end.
_SENTENCES = 4  # at each edge
_SENTENCE_END = regex.compile(r"(?<=[.?!])\s+|(?<=[。？！\n])")
_WORD_BREAK = regex.compile(r"[_.:/-]+|(?<=\p{Ll})(?=\p{Lu})")
_NAME = regex.compile(r"[\w.:/-]+")


def usual_count(tools: Sequence[Tool], context_size: int) -> int:
    """All tools, unless they are very many or would take three quarters of the context, at four characters a token."""
    is_many = len(tools) > _MANY or sum(len(dumps(tool.definition)) for tool in tools) > 3 * context_size
    return _SHOWN if is_many else len(tools)


def shortlist(tools: Sequence[Tool], messages: list[Message], count: int, chosen: Sequence[str]) -> tuple[Tool, ...]:
    """The `count` tools that the conversation is likeliest to need, with as many as fit of those `chosen` by name.

    The first request sets the order. A tool that is wanted later takes the last place of those not wanted again.
    """
    names = [tool.name for tool in tools]
    compare = _comparison(tuple(map(_summary, tools)))
    wishes = [*_wishes(names, messages, compare, count), [*chosen]]
    latest = list(dict.fromkeys(name for wish in reversed([names, *wishes]) for name in wish))[:count]
    by_name = dict(zip(names, tools, strict=True))
    in_order = dict.fromkeys(name for wish in [*wishes, names] for name in wish)
    return tuple(by_name[name] for name in in_order if name in latest)


def _wishes(names: list[str], messages: list[Message], compare: Comparison, count: int) -> Iterator[list[str]]:
    """For each turn, the tools that it names, calls or resembles, with the likeliest first."""
    # A plain word such as `search` stands in many texts that do not mean the tool.
    plain = {name for name in names if not _WORD_BREAK.search(name)}
    known, items = set(names), read_history(messages)
    asks = [item for item in items if isinstance(item, dict) and item["role"] == "user"]
    read = {id(ask) for ask in asks[:1] + asks[-_LAST_TURNS:]}
    instructed: list[str] = []
    for item in items:
        if isinstance(item, Exchange):
            yield [call.name for call in item.calls if call.name in known]
            continue
        words = dict.fromkeys(word.rstrip(".:") for word in _NAME.findall(item["content"]))
        named = [word for word in words if word in known and word not in plain]
        if item["role"] == "system":
            instructed += named
        elif id(item) in read:
            is_first = item is asks[0]
            alike = [names[at] for at in _ranked(compare, item["content"], related_only=not is_first)]
            del alike[count if is_first else (count + 1) // 2 :]
            yield [*named[:count], *alike[: count // 2], *instructed[: count * is_first], *alike]


def _ranked(compare: Comparison, text: str, *, related_only: bool) -> list[int]:
    """A request may ask for several things, so its sentences take turns at naming their best tool."""
    start, end = text[:_EDGE], text[-_EDGE:]
    sentences = _SENTENCE_END.split(start)[:_SENTENCES] + _SENTENCE_END.split(end)[-_SENTENCES:]
    passages = dict.fromkeys(passage.strip() for passage in [start, end, *sentences] if passage.strip()) or [""]
    scores = np.array([compare(passage) for passage in passages])
    ranks = np.where(scores >= _RELATED, (-scores).argsort().argsort(), math.inf).min(axis=0)
    return [at for at in np.lexsort((-scores.max(axis=0), ranks)).tolist() if not related_only or ranks[at] < math.inf]


def _summary(tool: Tool) -> str:
    keys = properties if isinstance(properties := tool.parameters.get("properties"), dict) else ()
    return f"{_WORD_BREAK.sub(' ', tool.name)}: {tool.description[:_EDGE]} {_WORD_BREAK.sub(' ', ', '.join(keys))}"


@lru_cache(maxsize=8)
def _comparison(summaries: tuple[str, ...]) -> Comparison:
    require_learning("choosing among many tools")
    return lru_cache(maxsize=256)(TextIndex.of(summaries, by_meaning=_knows_meanings()).similarities)


@cache
def _knows_meanings() -> bool:
    try:
        sentence_model()
    except ModelError as error:
        _log.warning("%s. Tools are chosen by their words alone, which misses more of them.", error)
        return False
    return True
