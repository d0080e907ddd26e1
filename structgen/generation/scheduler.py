"""Decides which jobs run, and what each call to llama.cpp reads for them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from structgen.errors import ModelError
from structgen.generation.cache import Cache, Slot, shared_length
from structgen.generation.costs import Costs
from structgen.generation.job import Job, Read
from structgen.runtime import Feed

_HEADROOM = 32  # Cells to spare for each running job before another starts, so that few have to be set aside.
_WORTH_SHARING = 8  # Tokens for which a job waits a call, or a checkpoint is kept.
_SLICES = 4  # In company, a prompt gets this fraction of a call, which bounds the others' wait for their next token.


@dataclass(eq=False, slots=True)
class Seat:
    """Where one of a job's reads runs. The slot is to be checkpointed when it has `checkpoint` tokens."""

    job: Job[Any]
    number: int
    slot: Slot
    checkpoint: int = 0

    @property
    def read(self) -> Read:
        return self.job.reads[self.number]

    @property
    def is_waiting(self) -> bool:
        return self.number < len(self.job.reads) and not self.read.is_done

    @property
    def missing(self) -> int:
        return len(self.read.tokens) - len(self.slot.tokens)


class Scheduler:
    """Runs up to `width` jobs at once, first come first served.

    A job that the cache has no room for waits. If running jobs outgrow it, the newest is set aside and later reads its
    tokens again. Any one job fits alone, so the oldest always moves on.
    """

    def __init__(self, cache: Cache, width: int) -> None:
        self.cache = cache
        self.costs = Costs()
        self.running: dict[Job[Any], list[Seat]] = {}
        self.decode_calls = self.decoded_tokens = 0
        self._width = width
        self._weighed = 2 * width  # Waiting jobs that are passed over are weighed again at every step.
        self.reach = width + self._weighed  # A job that runs, or may start, is among the first this many.

    def step(self, jobs: Sequence[Job[Any]]) -> None:
        """Makes one call to llama.cpp. `jobs` are those that wait for a read, in the order of their arrival."""
        for job in [job for job in self.running if job.is_over or len(job.reads) > len(self.running[job])]:
            self._unseat(job)
        for seat in self._waiting_seats():
            self.cache.align(seat.slot, seat.read)
        self._admit([job for job in jobs if job not in self.running])
        while not self.cache.make_room(sum((shares := self._shares()).values())):
            if len(self.running) == 1:
                raise ModelError(f"the request needs more than the context's {self.cache.context.size:,} tokens")
            self._unseat(next(job for job in reversed(jobs) if job in self.running))
        if shares:
            self._call(shares)

    def _admit(self, waiting: list[Job[Any]]) -> None:
        for job in waiting[: self._weighed]:
            if len(self.running) == self._width or len(job.reads) > len(self.cache.idle()):
                break
            if (job.slot is not None and self.cache.slots[job.slot].is_busy) or self._follows(job):
                continue
            if job.repeatable and not self.running and job.meter.seated is None:
                self.cache.clear(slot for slot in self.cache.slots if not slot.is_named)
            self._seat(job)
            wanted = sum(seat.missing + _HEADROOM for seat in self._waiting_seats())
            size = self.cache.context.size
            if len(self.running) > 1 and self.cache.used + wanted > size and self.cache.held() + wanted > size:
                self._unseat(job)
                break
            self._start(job)

    def _follows(self, job: Job[Any]) -> bool:
        """Whether a running job is about to read a prefix that this one could then share."""
        read = job.reads[0]
        leaders = [seat for seat in self._waiting_seats() if seat.missing >= _WORTH_SHARING]
        if not job.shares or not leaders:
            return False
        _, cached = self.cache.best_source(read)
        for seat in leaders:
            common = min(shared_length(seat.read.tokens, read.tokens), read.reusable, seat.checkpoint or read.reusable)
            if common >= max(cached, len(seat.slot.tokens)) + _WORTH_SHARING:
                if not self.cache.context.can_rewind:
                    seat.checkpoint = common
                return True
        return False

    def _seat(self, job: Job[Any]) -> None:
        self.running[job] = seats = []
        for number, read in enumerate(job.reads):
            # What a model that cannot rewind has read before is likely to come a third time.
            rewinds = self.cache.context.can_rewind
            seen = 0 if rewinds else max(shared_length(slot.tokens, read.tokens) for slot in self.cache.slots)
            # With a width of 1 the second slot is only a spare, which users cannot name.
            first = 0 if self._width == 1 else job.slot
            slot = self.cache.take(read, None if number else first, shares=job.shares)
            slot.is_named = not number and (job.slot is not None or not read.outputs)
            seen = min(seen, read.reusable)
            seats.append(Seat(job, number, slot, seen if seen >= len(slot.tokens) + _WORTH_SHARING else 0))

    def _start(self, job: Job[Any]) -> None:
        first = self.running[job][0]
        job.meter.slot = first.slot.index
        if first.read.snapshot and first.missing:
            self.cache.restore(first.slot, first.read.tokens, first.read.snapshot)
        if job.meter.seated is None:
            job.meter.seated, job.meter.cached_tokens = time.monotonic(), len(first.slot.tokens)

    def _unseat(self, job: Job[Any]) -> None:
        for seat in reversed(self.running.pop(job)):
            if seat.number < len(job.reads) and seat.read.guesses:
                self.cache.truncate(seat.slot, len(seat.read.tokens))
            self.cache.release(seat.slot)

    def _waiting_seats(self) -> list[Seat]:
        return [seat for seats in self.running.values() for seat in seats if seat.is_waiting]

    def _shares(self) -> dict[Seat, int]:
        """How many tokens each seat gets in the next call. Those who need least are served first, and in full."""
        seats, room = sorted(self._waiting_seats(), key=lambda seat: seat.missing), self.cache.context.batch_size
        most = room if len(self.running) == 1 else max(1, room // _SLICES)
        shares = {}
        for rank, seat in enumerate(seats):
            wanted = seat.checkpoint - len(seat.slot.tokens) if seat.checkpoint else seat.missing
            if room:
                shares[seat] = min(max(0, wanted), seat.missing, most, max(1, room // (len(seats) - rank)))
                room -= shares[seat]
        return shares

    def _call(self, shares: dict[Seat, int]) -> None:
        """If llama.cpp refuses the call, each job gets one of its own, and only those that fail alone are failed."""
        try:
            self._decode(shares)
        except ModelError as error:
            self.cache.clear(seat.slot for seat in shares)
            jobs = list(dict.fromkeys(seat.job for seat in shares))
            if len(jobs) == 1:
                jobs[0].fail(error)
            else:
                for job in jobs:
                    self._call({seat: count for seat, count in shares.items() if seat.job is job})

    def _decode(self, shares: dict[Seat, int]) -> None:
        feeds = [(seat, self._feed(seat, count)) for seat, count in shares.items() if count]
        room = self.cache.context.batch_size - sum(shares.values())
        for seat in [seat for seat in shares if not seat.missing]:
            for guess in seat.read.guesses:
                if len(guess) > room or not self.cache.make_room(len(guess)):
                    break
                feeds.append((seat, self.cache.extend(seat.slot, guess, outputs=1)))
                room -= len(guess)
        if feeds:
            began, count = time.perf_counter(), self.cache.context.batch_size - room
            rows = self.cache.context.decode([feed for _, feed in feeds])
            self.costs.record(len(shares), count, time.perf_counter() - began)
            self.decode_calls += 1
            self.decoded_tokens += count
            for read, row in zip([seat.read for seat, feed in feeds for _ in range(feed.outputs)], rows, strict=True):
                read.logits.append(row.copy())
        for seat in shares:
            seat.read.slot, seat.read.is_done = seat.slot.index, seat.missing <= 0
            if 0 < seat.checkpoint <= len(seat.slot.tokens):
                self.cache.checkpoint(seat.slot)
                seat.checkpoint = 0

    def _feed(self, seat: Seat, count: int) -> Feed:
        start = len(seat.slot.tokens)
        outputs = max(0, start + count - seat.read.reusable)
        return self.cache.extend(seat.slot, seat.read.tokens[start : start + count], outputs)
