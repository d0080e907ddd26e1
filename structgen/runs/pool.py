"""Shares texts among Ray actors, and finds out which text is to blame when one dies.

The texts of a batch that killed its actor are sent again one by one. One that kills an actor alone gets a last try, on
an actor that has just survived a harmless text. Only if that one dies too is the text's outcome an error.
"""

from __future__ import annotations

import heapq
import math
import time
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import ray
from filelock import FileLock

from structgen.documents.document import Document
from structgen.errors import GenerationError
from structgen.runs.actors import ActorHandle, Death
from structgen.runs.outcomes import Outcome

_BATCH_CHARACTERS = 2**17
_READING_SECONDS = 0.1  # How long texts are read before the actors are looked after.
# In a row, while loading the model or on a harmless text. One deadly text can take a neighbour with it three times.
_MOST_BLAMELESS_DEATHS = 4
_MOST_ERRORS_BEFORE_A_VALUE = 10


class _Input(NamedTuple):
    number: int
    text: str | Document
    deaths: int = 0

    @property
    def size(self) -> int:
        return len(self.text if isinstance(self.text, str) else self.text.text)


_SAMPLE = _Input(0, "Ada Lovelace of London paid $36.50 for order 1043 on 10 December 2015.")


@dataclass
class _Member:
    handle: ActorHandle
    batch: list[_Input] = field(default_factory=list)
    blameless_deaths: int = 0


class Pool:
    """Actors start when there is work for them, and take none until their model is loaded.

    So one that a cluster has no room for holds nothing up.
    """

    def __init__(self, handles: Iterable[ActorHandle], batch_size: int) -> None:
        self._members = [_Member(handle) for handle in handles]
        self._batch_size = batch_size
        self._waiting: list[_Input] = []  # A heap.
        self._done: dict[int, Outcome] = {}
        self._harmless = _SAMPLE
        self._errors = 0

    def outcomes(self, texts: Iterable[str | Document]) -> Generator[Outcome, None, None]:
        """As `extract_outcomes`. `texts` are read up to two batches for each actor ahead."""
        unread: Iterator[tuple[int, str | Document]] | None = enumerate(texts)
        sizes: dict[int, int] = {}  # Of those that are read and not yet yielded.
        fault: Exception | None = None
        turn = characters = 0
        try:
            while unread or sizes:
                deadline = time.monotonic() + _READING_SECONDS
                while (can_read := unread and self._has_room(len(sizes), characters)) and time.monotonic() < deadline:
                    assert unread
                    try:
                        item = _Input(*next(unread))
                    except StopIteration:
                        unread = None
                    except Exception as error:  # The texts that came before it are not lost.
                        unread, fault = None, error
                    else:
                        heapq.heappush(self._waiting, item)
                        sizes[item.number] = item.size
                        characters += item.size
                self._dispatch()
                self._collect(timeout=0 if can_read or turn in self._done or not sizes else None)
                self._dispatch()  # The actors work while the caller does.
                while turn in self._done:
                    characters -= sizes.pop(turn)
                    yield self._done.pop(turn)
                    turn += 1
        finally:
            self._waiting, self._done = [], {}
            for member in self._members:
                if member.handle.call:
                    member.handle.stop()
        if fault:
            raise fault

    def close(self) -> None:
        for member in self._members:
            member.handle.stop()

    def _has_room(self, count: int, characters: int) -> bool:
        batches = 2 * len(self._members)
        return count < batches or (count < batches * self._batch_size and characters < batches * _BATCH_CHARACTERS)

    def _dispatch(self) -> None:
        for member in self._members:
            while self._waiting and member.handle.is_started and not member.handle.call:
                if self._waiting[0].deaths > 1:
                    self._last_try(member)
                else:
                    self._send(member, self._next_batch())
        loading = sum(bool(member.handle.call and not member.batch) for member in self._members)
        stopped = [member for member in self._members if not member.handle.is_started]
        for member in stopped[: max(0, len(self._waiting) - loading)]:
            self._send(member, [])

    def _next_batch(self) -> list[_Input]:
        """A text that has seen a death goes alone. Otherwise, every actor gets a share of what is waiting."""
        most = min(self._batch_size, math.ceil(len(self._waiting) / len(self._members)))
        batch = [heapq.heappop(self._waiting)]
        room = 0 if batch[0].deaths else _BATCH_CHARACTERS - batch[0].size
        while len(batch) < most and self._waiting[0].size < room:
            batch.append(heapq.heappop(self._waiting))
            room -= batch[-1].size
        return batch

    def _collect(self, timeout: float | None) -> None:
        if not (busy := {member.handle.call: member for member in self._members if member.handle.call}):
            return
        ray.wait(list(busy), timeout=timeout)
        for call in ray.wait(list(busy), num_returns=len(busy), timeout=0)[0]:
            member = busy[call]
            if not isinstance(answer := member.handle.receive(), Death):
                self._keep(member, answer)
            elif not member.batch:
                self._excuse(member, answer, "while loading the model")
            else:
                for item in member.batch:
                    heapq.heappush(self._waiting, item._replace(deaths=item.deaths + 1))

    def _last_try(self, member: _Member) -> None:
        # When memory runs out, Ray kills other actors of the machine too. So no two pools on it do this at once.
        context = ray.get_runtime_context()
        with FileLock(Path(context.get_temp_dir(), context.get_session_name(), f"structgen-{context.get_job_id()}")):
            self._send(member, [self._harmless_text(member.blameless_deaths)])
            if isinstance(answer := member.handle.receive(), Death):
                self._excuse(member, answer, "on a text that should be harmless")
                return
            member.blameless_deaths = 0
            self._send(member, [heapq.heappop(self._waiting)])
            answer = member.handle.receive()
        if not isinstance(answer, Death):
            self._keep(member, answer)
            return
        self._errors += 1
        if self._harmless is _SAMPLE and self._errors >= _MOST_ERRORS_BEFORE_A_VALUE:
            raise GenerationError(
                f"Ray gave up: {self._errors} records have killed their workers, and none has given a value. "
                f"The last worker {answer.cause}. Try a few records without Ray to see why."
            )
        reason = f"the record killed its worker on each of three tries: the worker {answer.cause}"
        self._done[member.batch[0].number] = Outcome(error=reason)

    def _harmless_text(self, attempt: int) -> _Input:
        """One that has given a value. Until there is one, the sample, which may be deadly too, and others by turns."""
        if self._harmless is _SAMPLE and attempt % 2 and attempt < len(self._waiting):
            return self._waiting[attempt]
        return self._harmless

    def _send(self, member: _Member, batch: list[_Input]) -> None:
        member.batch = batch
        member.handle.send([item.text for item in batch])

    def _keep(self, member: _Member, outcomes: list[Outcome]) -> None:
        for item, outcome in zip(member.batch, outcomes, strict=True):
            self._done[item.number] = outcome
            member.blameless_deaths = 0
            if outcome.json is not None and (self._harmless is _SAMPLE or item.size < self._harmless.size):
                self._harmless = item

    def _excuse(self, member: _Member, death: Death, when: str) -> None:
        member.blameless_deaths += 1
        if member.blameless_deaths >= _MOST_BLAMELESS_DEATHS:
            raise GenerationError(
                f"Ray gave up: {member.blameless_deaths} workers in a row died through no record's fault. "
                f"The last one died {when}: it {death.cause}. Try a few records without Ray to see why."
            )
