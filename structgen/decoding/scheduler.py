"""Decides which jobs run, and what each call to the context reads for them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from structgen.decoding.cache import Cache, Slot, shared_length
from structgen.decoding.context import Feed
from structgen.decoding.costs import Costs
from structgen.decoding.job import Job, Read
from structgen.errors import ModelError

_HEADROOM = 32  # Cells to spare for each running job before another starts, so that few have to be set aside.
_WORTH_SHARING = 8  # Tokens for which a job waits a call, or a checkpoint is kept.
_SLICES = 4  # In company, a prompt gets this fraction of a call, which bounds the others' wait for their next token.


@dataclass(eq=False, slots=True)
class SlotTask:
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
        self.running: dict[Job[Any], list[SlotTask]] = {}
        self.decode_calls = self.decoded_tokens = 0
        self._width = width
        self._weighed = 2 * width  # Waiting jobs that are passed over are weighed again at every step.
        self.reach = width + self._weighed  # A job that runs, or may start, is among the first this many.

    def step(self, jobs: Sequence[Job[Any]]) -> None:
        """Makes one call to the context. `jobs` are those that wait for a read, in the order of their arrival."""
        for job in [job for job in self.running if job.is_over or len(job.reads) > len(self.running[job])]:
            self._release(job)
        for task in self._waiting():
            self.cache.align(task.slot, task.read)
        self._admit([job for job in jobs if job not in self.running])
        while not self.cache.make_room(sum((shares := self._shares()).values())):
            if len(self.running) == 1:
                raise ModelError(f"the request needs more than the context's {self.cache.context.size:,} tokens")
            self._release(next(job for job in reversed(jobs) if job in self.running))
        if shares:
            self._call(shares)

    def _admit(self, waiting: list[Job[Any]]) -> None:
        for job in waiting[: self._weighed]:
            if len(self.running) == self._width or len(job.reads) > len(self.cache.idle()):
                break
            if (job.slot is not None and self.cache.slots[job.slot].is_busy) or self._follows(job):
                continue
            if job.repeatable and not self.running and job.meter.started is None:
                self.cache.clear(slot for slot in self.cache.slots if not slot.is_named)
            self._assign(job)
            wanted = sum(task.missing + _HEADROOM for task in self._waiting())
            size = self.cache.context.size
            if len(self.running) > 1 and self.cache.used + wanted > size and self.cache.held() + wanted > size:
                self._release(job)
                break
            self._start(job)

    def _follows(self, job: Job[Any]) -> bool:
        """Whether a running job is about to read a prefix that this one could then share."""
        read = job.reads[0]
        leaders = [task for task in self._waiting() if task.missing >= _WORTH_SHARING]
        if not job.shares or not leaders:
            return False
        _, cached = self.cache.best_source(read)
        for task in leaders:
            common = min(shared_length(task.read.tokens, read.tokens), read.reusable, task.checkpoint or read.reusable)
            if common >= max(cached, len(task.slot.tokens)) + _WORTH_SHARING:
                if not self.cache.context.can_rewind:
                    task.checkpoint = common
                return True
        return False

    def _assign(self, job: Job[Any]) -> None:
        self.running[job] = tasks = []
        for number, read in enumerate(job.reads):
            # What a model that cannot rewind has read before is likely to come a third time.
            rewinds = self.cache.context.can_rewind
            seen = 0 if rewinds else max(shared_length(slot.tokens, read.tokens) for slot in self.cache.slots)
            # With a width of 1 the second slot is only a spare, which users cannot name.
            first = 0 if self._width == 1 else job.slot
            slot = self.cache.take(read, None if number else first, shares=job.shares)
            slot.is_named = not number and (job.slot is not None or not (read.outputs or read.is_root))
            seen = min(seen, read.reusable)
            tasks.append(SlotTask(job, number, slot, seen if seen >= len(slot.tokens) + _WORTH_SHARING else 0))

    def _start(self, job: Job[Any]) -> None:
        first = self.running[job][0]
        job.meter.slot = first.slot.index
        if first.read.snapshot and first.missing:
            self.cache.restore(first.slot, first.read.tokens, first.read.snapshot)
        if job.meter.started is None:
            job.meter.started, job.meter.cached_tokens = time.monotonic(), len(first.slot.tokens)

    def _release(self, job: Job[Any]) -> None:
        for task in reversed(self.running.pop(job)):
            if task.number < len(job.reads) and task.read.guesses:
                self.cache.truncate(task.slot, len(task.read.tokens))
            self.cache.release(task.slot)

    def _waiting(self) -> list[SlotTask]:
        return [task for tasks in self.running.values() for task in tasks if task.is_waiting]

    def _shares(self) -> dict[SlotTask, int]:
        """How many tokens each task gets in the next call. Those who need least are served first, and in full."""
        tasks, room = sorted(self._waiting(), key=lambda task: task.missing), self.cache.context.batch_size
        most = room if len(self.running) == 1 else max(1, room // _SLICES)
        shares = {}
        for rank, task in enumerate(tasks):
            wanted = task.checkpoint - len(task.slot.tokens) if task.checkpoint else task.missing
            if room:
                shares[task] = min(max(0, wanted), task.missing, most, max(1, room // (len(tasks) - rank)))
                room -= shares[task]
        return shares

    def _call(self, shares: dict[SlotTask, int]) -> None:
        """If the context refuses the call, each job gets one of its own, and only those that fail alone are failed."""
        try:
            self._decode(shares)
        except ModelError as error:
            self.cache.clear(task.slot for task in shares)
            jobs = list(dict.fromkeys(task.job for task in shares))
            if len(jobs) == 1:
                jobs[0].fail(error)
            else:
                for job in jobs:
                    self._call({task: count for task, count in shares.items() if task.job is job})

    def _decode(self, shares: dict[SlotTask, int]) -> None:
        room = self.cache.context.batch_size - sum(shares.values())
        branches = self._branches(shares, room)
        feeds = [(read, feed) for read, _, feed in branches]
        room -= sum(len(feed.tokens) for _, feed in feeds)
        own = {task: [self._feed(task.job, task.read, task.slot, n)] if n else [] for task, n in shares.items()}
        for task in [task for task in shares if not task.missing]:
            for guess in task.read.guesses:
                if len(guess.tokens) > room or not self.cache.make_room(len(guess.tokens)):
                    break
                own[task].append(self.cache.extend(task.slot, guess.tokens, 1, task.job.tag, guess.candidates))
                room -= len(guess.tokens)
        feeds += [(task.read, feed) for task in own for feed in own[task]]
        try:
            self._read(feeds, len(shares))
        finally:
            for _, slot, _ in branches:
                self.cache.truncate(slot, 0)
                self.cache.release(slot)
        for read, _, _ in branches:
            read.is_done = True
        for task in shares:
            task.read.slot, task.read.is_done = task.slot.index, task.missing <= 0
            is_wanted_again = task.read.is_done and task.read.is_root and not self.cache.context.can_rewind
            if is_wanted_again or 0 < task.checkpoint <= len(task.slot.tokens):
                self.cache.checkpoint(task.slot)
                task.checkpoint = 0

    def _branches(self, shares: dict[SlotTask, int], room: int) -> list[tuple[Read, Slot, Feed]]:
        """They are copied before any share is fed, while each slot still holds only what has been decoded."""
        branches, reserved = [], sum(shares.values())
        spare = self.cache.spare() if any(task.read.branches for task in shares) else []
        for task in shares:
            for read in (read for read in task.read.branches if not read.is_done):
                if spare and self.cache.branch(task.slot, spare[0], read, reserved, room):
                    count = len(read.tokens) - len(spare[0].tokens)
                    branches.append((read, spare[0], self._feed(task.job, read, spare.pop(0), count)))
                    room -= count
        return branches

    def _feed(self, job: Job[Any], read: Read, slot: Slot, count: int) -> Feed:
        start = len(slot.tokens)
        outputs = max(0, start + count - read.reusable)
        return self.cache.extend(slot, read.tokens[start : start + count], outputs, job.tag, read.candidates)

    def _read(self, feeds: list[tuple[Read, Feed]], sequences: int) -> None:
        if feeds:
            began, count = time.perf_counter(), sum(len(feed.tokens) for _, feed in feeds)
            rows = self.cache.context.decode([feed for _, feed in feeds])
            self.costs.record(sequences, count, time.perf_counter() - began)
            self.decode_calls += 1
            self.decoded_tokens += count
            for read, row in zip([read for read, feed in feeds for _ in range(feed.outputs)], rows, strict=True):
                read.logits.append(row.copy())
