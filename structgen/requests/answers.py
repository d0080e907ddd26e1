"""Finds the likeliest of many possible answers to a question, and reads only the tokens that could still win.

An answer is a stretch of a text, so its tokens are known in advance. A run of them is read in one call, and each row
of logits says both how likely the model is to go on copying and how likely it is to stop.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from json.encoder import encode_basestring
from typing import Any, NamedTuple

import numpy as np

from structgen.masks import Tokenizer
from structgen.requests.request import Probe, Probed, ProbeRequest, Request, Steps
from structgen.requests.result import Result

_FIRST_RUN = 4  # Each later run is as long as all before it, so at most half of what is read is wasted.
_LONGEST_RUN = 16
_MOST_CALLS = 16
_RUNS_A_CALL = 3
_LINE_BREAKS = b"\\n", b"\\", b",", b"\n"  # what a model may write for one
_FIRST_CHARACTERS = 24  # enough to settle a text's first token


@dataclass(eq=False)
class Path:
    """A `text` that is an answer, or with `end` one whose beginnings are. A `bonus` is added to a log-probability.

    `end` gives a further bonus for each length, which is at most `best_end`, and -inf where no answer ends. `breaks`
    are the offsets of the spaces that stand for a line break. `lead` is written first, and is no part of an answer.
    `key` is for the caller.
    """

    text: str
    bonus: float = 0.0
    end: Callable[[int], float] | None = None
    best_end: float = 0.0
    breaks: Sequence[int] = ()
    lead: str = ""
    key: Any = None

    def bonus_at(self, length: int) -> float:
        whole = 0.0 if length == len(self.text) else -math.inf
        return self.bonus + (self.end(length) if self.end else whole)


class Answer(NamedTuple):
    """The first `length` characters of a path, with their log-probability, and that with their bonus."""

    path: Path
    length: int
    logprob: float
    score: float

    @property
    def text(self) -> str:
        return self.path.text[: self.length]


@dataclass
class Asker:
    """Puts questions after the prompt of `request`. `replies` collects the backend's, for their usage."""

    request: Request
    tokenizer: Tokenizer
    replies: list[Probed | Result[Any]] = field(default_factory=list)
    _firsts: dict[tuple[str, str], list[int]] = field(default_factory=dict)

    def raw(self, prompt: str) -> Asker:
        """One that asks after `prompt` alone, without the chat template."""
        settings = replace(self.request.settings, raw=True, heal=False, think=None)
        return replace(self, request=replace(self.request, prompt=prompt, settings=settings))

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode_continuation(text.encode())

    def first_tokens(self, lead: str, text: str) -> list[int]:
        """A model may mend the case of a first word, as it would in a sentence."""
        if (lead, text) not in self._firsts:
            cased = (text, text.capitalize(), text.lower()) if text[:1].isalpha() and not lead else (text,)
            runs = (self.encode(lead + _escaped(spelling)) for spelling in dict.fromkeys(cased))
            self._firsts[lead, text] = list(dict.fromkeys(run[0] for run in runs if run))
        return self._firsts[lead, text]

    def probe(self, probes: Sequence[Probe], watched: Sequence[int]) -> Steps[list[Any]]:
        reply: Probed = yield ProbeRequest(self.request, probes, watched)
        self.replies.append(reply._replace(logprobs=[]))
        return reply.logprobs

    def next_tokens(self, heads: Sequence[str], words: Sequence[str]) -> Steps[list[list[float]]]:
        """After each of `heads`, the log-probability of the first token of each of `words`."""
        watched = [token for word in words for token in self.encode(f"{_escaped(word)}_")[:1]]
        tables = yield from self.probe([Probe(self.encode(head)) for head in heads], watched)
        return [row.tolist() for [row] in tables]

    def likelihoods(self, head: str, texts: Sequence[str], *, closed: bool = False) -> Steps[list[float]]:
        """The log-probability of each of `texts` after `head`. If `closed`, a string must then end."""
        opening, runs = self.encode(head), [self.encode(text) for text in texts]
        closers = self.tokenizer.string_closers.get(b"", []) if closed else []
        ends = [bool(closers) and '"' in text for text in texts]
        # A run's rows serve all that it begins with, so only the longest are read.
        needed = {tuple(run if is_closed else run[:-1]) for run, is_closed in zip(runs, ends, strict=True)}
        longest = [run for run in sorted(needed) if not any(it != run and it[: len(run)] == run for it in needed)]
        watched = sorted({token for run in runs for token in run}.union(closers))
        probes = [Probe([*opening, *run], len(run) + (not index)) for index, run in enumerate(longest)]
        tables = yield from self.probe(probes, watched)
        rows = {
            run[: len(run) - len(table) + 1 + index]: dict(zip(watched, row.tolist(), strict=True))
            for run, table in zip(longest, tables, strict=True)
            for index, row in enumerate(table)
        }
        return [
            sum(rows[tuple(run[:index])][token] for index, token in enumerate(run))
            + (_total([rows[tuple(run)][token] for token in closers]) if is_closed else 0.0)
            for run, is_closed in zip(runs, ends, strict=True)
        ]

    def answers(
        self, head: str, paths: Sequence[Path], *, margin: float = 3.0, floor: float = -math.inf
    ) -> Steps[list[Answer]]:
        """The answers after `head`, which ends by opening a JSON string, with the best score first.

        A path is given up once it is `margin` behind the best answer or below `floor`.
        """
        opening, walks = self.encode(head), [_Progress(path, self) for path in paths]
        walks = [walk for walk in walks if walk.first]
        if not walks:
            return []
        watched = sorted({token for walk in walks for token in walk.first})
        [rows] = yield from self.probe([Probe(opening)], watched)
        firsts = dict(zip(watched, rows[0].tolist(), strict=True))
        own = {walk.first[0] for walk in walks}  # Another case counts only if no path begins so.
        for walk in walks:
            spellings = [walk.first[0], *(token for token in walk.first if token not in own)]
            walk.logprobs.append(_total([firsts[token] for token in spellings]))
        found: dict[tuple[Path, int], Answer] = {}
        for _ in range(_MOST_CALLS):
            least = max(floor, max((answer.score for answer in found.values()), default=-math.inf) - margin)
            live = sorted((walk for walk in walks if walk.hope > least and not walk.is_over), key=lambda it: -it.hope)
            if not live:
                break
            live = [walk for walk in live if walk.hope >= live[0].hope - margin]
            runs = list(dict.fromkeys(walk.next_run() for walk in live[: 4 * _RUNS_A_CALL]))[:_RUNS_A_CALL]
            yield from self._read(opening, runs, live, found)
        return sorted((it for it in found.values() if it.score > -math.inf), key=lambda answer: -answer.score)

    def _read(
        self,
        opening: list[int],
        runs: list[tuple[tuple[int, ...], int]],
        walks: list[_Progress],
        found: dict[tuple[Path, int], Answer],
    ) -> Steps[None]:
        """Moves each of `walks` on as far as its tokens are those of a run."""
        closers, stand_ins = (
            self.tokenizer.string_closers,
            [token for it in _LINE_BREAKS if (token := self.tokenizer.ids.get(it))],
        )
        walks = [walk for walk in walks if any(tokens[0] == walk.first[0] for tokens, _ in runs)]
        wanted = {token for walk in walks for token in walk.tokens} | {*stand_ins}
        watched = sorted(wanted.union(*closers.values()))
        tables = yield from self.probe([Probe([*opening, *tokens], count) for tokens, count in runs], watched)
        rows = {
            tokens[: len(tokens) - count + index + 1]: row
            for (tokens, count), table in zip(runs, tables, strict=True)
            for index, row in enumerate(table)
        }
        columns = {token: column for column, token in enumerate(watched)}
        for walk in walks:
            while not walk.is_over and (row := rows.get(walk.tokens[: len(walk.logprobs)])) is not None:
                for length, tokens in walk.endings(closers):
                    logprob = walk.logprobs[-1] + _total(row[[columns[token] for token in tokens]])
                    if earlier := found.get((walk.path, length)):
                        logprob = _total([logprob, earlier.logprob])
                    found[walk.path, length] = Answer(walk.path, length, logprob, logprob + walk.path.bonus_at(length))
                onward = walk.onward(stand_ins)
                walk.logprobs.append(walk.logprobs[-1] + _total(row[[columns[token] for token in onward]]))


class _Progress:
    """How far a path has been followed. `logprobs` has the log-probability of each of its beginnings in tokens."""

    def __init__(self, path: Path, asker: Asker) -> None:
        self.path, self._asker = path, asker
        self.logprobs: list[float] = []
        self.first = asker.first_tokens(path.lead, path.text[:_FIRST_CHARACTERS])

    @cached_property
    def tokens(self) -> tuple[int, ...]:
        return tuple(self._asker.tokenizer.encode_continuation(self._data))

    @property
    def hope(self) -> float:
        """No answer further along scores more."""
        return self.logprobs[-1] + self.path.bonus + self.path.best_end

    @property
    def is_over(self) -> bool:
        return len(self.logprobs) > 1 and len(self.logprobs) > len(self.tokens)

    def next_run(self) -> tuple[tuple[int, ...], int]:
        """The tokens to read next, and how many of them are new."""
        done = len(self.logprobs) - 1
        tokens = self.tokens[: done + min(max(_FIRST_RUN, done), _LONGEST_RUN)]
        return tokens, len(tokens) - done

    def endings(self, closers: Mapping[bytes, list[int]]) -> Iterator[tuple[int, list[int]]]:
        """Each answer that the next token could finish, and the tokens that would. They may hold its last bytes."""
        at = self._offsets[len(self.logprobs)]
        for end in range(at, at + 4):
            length, tokens = self._lengths.get(end), closers.get(self._data[at:end])
            if length and tokens and self.path.bonus_at(length) > -math.inf:
                yield length, tokens

    def onward(self, stand_ins: list[int]) -> list[int]:
        """The tokens that go on along the path. At a line break, the model may write that or a comma for the space."""
        following = [*self.tokens[len(self.logprobs) :][:1]]
        is_break = self._lengths.get(self._offsets[len(self.logprobs)]) in self.path.breaks
        return list({*following, *stand_ins}) if following and is_break else following

    @cached_property
    def _data(self) -> bytes:
        return (self.path.lead + _escaped(self.path.text)).encode()

    @cached_property
    def _offsets(self) -> list[int]:
        return list(accumulate((len(self._asker.tokenizer.pieces[token]) for token in self.tokens), initial=0))

    @cached_property
    def _lengths(self) -> dict[int, int]:
        """From an offset in the escaped bytes to that in characters."""
        sizes = (len(_escaped(character).encode()) for character in self.path.text)
        return {offset: length for length, offset in enumerate(accumulate(sizes, initial=len(self.path.lead)))}


def _escaped(text: str) -> str:
    return encode_basestring(text)[1:-1]


def _total(logprobs: Any) -> float:
    return float(np.logaddexp.reduce(logprobs, initial=-np.inf))
