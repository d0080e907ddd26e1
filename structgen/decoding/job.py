"""What passes between the engine and the requests that it serves."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar

from structgen.errors import CancelledError
from structgen.requests import Settings
from structgen.requests.result import Usage
from structgen.sampling.samplers import Logits

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Guess:
    """A token that may come next and those that it forces, with the `candidates` of the row after them."""

    tokens: list[int]
    candidates: list[int] | None = None


@dataclass(slots=True)
class Read:
    """Asks for the logits after each of the last `outputs` of `tokens`. The engine puts them in `logits`.

    `tokens` is the whole sequence from its start. The engine works out which of them the cache lacks, so to jump ahead
    or to rewind, a request just names the tokens that it wants. If there are `candidates`, only their logits are read.

    `guesses` may follow, one after another. For each that there is room for, `logits` gets one
    more row. `snapshot` is the state after `tokens`, which saves reading them. `slot` is where they were read.
    `branches` are other reads that start alike. Those for which there are idle slots are done in the same call. If
    this read `is_root`, later ones will start from its end. If it `is_switch` to another prompt, what its slot holds
    is kept in an idle one, to come back to.
    """

    tokens: list[int]
    outputs: int = 1
    candidates: list[int] | None = None
    guesses: list[Guess] = field(default_factory=list)
    branches: list[Read] = field(default_factory=list)
    is_root: bool = False
    is_switch: bool = False
    snapshot: bytes = b""
    logits: list[Logits] = field(default_factory=list)
    slot: int | None = None
    is_done: bool = False

    @property
    def reusable(self) -> int:
        """How many tokens may come from the cache. It keeps no logits, so any that still need theirs are read again."""
        return len(self.tokens) - self.outputs + len(self.logits)


# A request's work. It yields one `Read` for each slot that it uses, and is resumed once all of them are done.
Work: TypeAlias = Generator[list[Read], None, T]


class Overdue(Exception):
    """Thrown into a request's work, in answer to each read that is not done within its time limit."""


@dataclass(slots=True)
class Meter:
    """How one request was served. Times are `time.monotonic`'s."""

    cached_tokens: int = 0
    drafted_tokens: int = 0
    accepted_tokens: int = 0
    slot: int | None = None
    started: float | None = None
    prompt_read: float | None = None

    def seconds(self) -> tuple[float, float]:
        """The time spent on the prompt, and the time since."""
        now = time.monotonic()
        prompt_read = self.prompt_read or now
        return prompt_read - (self.started or prompt_read), now - prompt_read

    def usage(self, *, prompt_tokens: int, sampled_tokens: int, forced_tokens: int, reasoning_tokens: int = 0) -> Usage:
        """Those counts, with how they were served. An output that is all forced needs none of its prompt read."""
        prompt_seconds, completion_seconds = self.seconds()
        return Usage(
            prompt_tokens=prompt_tokens,
            sampled_tokens=sampled_tokens,
            forced_tokens=forced_tokens,
            reasoning_tokens=reasoning_tokens,
            cached_tokens=prompt_tokens if self.started is None else min(prompt_tokens, self.cached_tokens),
            drafted_tokens=self.drafted_tokens,
            accepted_tokens=self.accepted_tokens,
            prompt_seconds=prompt_seconds,
            completion_seconds=completion_seconds,
        )


class Job(Generic[T]):
    """One request, as the engine sees it. Any thread may call `cancel`, or cancel `outcome`.

    It runs in `slot` if that is given. Unless it `shares`, it takes nothing from other sequences. If it is `repeatable`
    and finds the engine idle, it clears all but the named slots: logits vary with where and how tokens were read.
    `tag` goes to the context with each of its feeds.
    """

    def __init__(self, work: Work[T], settings: Settings, meter: Meter | None = None, tag: object = None) -> None:
        self.outcome: Future[T] = Future()
        self.reads: list[Read] = []
        self.is_over = False
        self.meter = meter or Meter()
        self.tag = tag
        self.slot = settings.slot
        self.shares = settings.cache is not False
        self.repeatable = settings.is_repeatable
        self._work = work
        self._time_limit = math.inf if settings.time_limit is None else settings.time_limit
        self._callers_signal = settings.cancel
        self._cancelled = False

    def cancel(self) -> None:
        self._cancelled = True

    def advance(self) -> None:
        """Runs the work until it waits for logits or ends. Its faults end this job alone."""
        try:
            while not self.is_over:
                if self._is_cancelled():
                    raise CancelledError("the generation was cancelled")
                if all(read.is_done for read in self.reads):
                    if self.reads and self.meter.prompt_read is None:
                        self.meter.prompt_read = time.monotonic()
                    self.reads = next(self._work)
                elif sum(self.meter.seconds()) >= self._time_limit:
                    self.reads = self._work.throw(Overdue())
                else:
                    return
        except StopIteration as end:
            self._end(self.outcome.set_result, end.value)
        except BaseException as error:  # Even a KeyboardInterrupt from a user's callable belongs to that user.
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        self._work.close()
        self._end(self.outcome.set_exception, error)

    def _is_cancelled(self) -> bool:
        signal = self._callers_signal
        return self._cancelled or self.outcome.cancelled() or (signal is not None and signal.is_set())

    def _end(self, settle: Callable[[Any], None], value: object) -> None:
        if not self.is_over:
            self.is_over = True
            if self.outcome.set_running_or_notify_cancel():
                settle(value)
