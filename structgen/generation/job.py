"""What passes between the engine and the requests that it serves."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Generator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeAlias, TypeVar

from structgen.errors import CancelledError
from structgen.sampling.samplers import Logits

T = TypeVar("T")


@dataclass(slots=True)
class Read:
    """Asks for the logits after each of the last `outputs` of `tokens`. The engine puts them in `logits`.

    `tokens` is the whole sequence from its start. The engine works out which of them the cache lacks, so to jump ahead,
    to rewind or to try a guess, a request just names the tokens that it wants.
    """

    tokens: list[int]
    outputs: int = 1
    logits: list[Logits] = field(default_factory=list)

    @property
    def is_done(self) -> bool:
        return len(self.logits) == self.outputs


# A request's work. It yields one `Read` for each slot that it uses, and is resumed once all of them are done.
Work: TypeAlias = Generator[list[Read], None, T]


class Overdue(Exception):
    """Thrown into a request's work, in answer to each read that is not done by its deadline."""


class Job(Generic[T]):
    """One request, as the engine sees it. Any thread may call `cancel` and `wait`."""

    def __init__(
        self, work: Work[T], *, time_limit: float | None = None, cancel: threading.Event | None = None
    ) -> None:
        self.outcome: Future[T] = Future()
        self.reads: list[Read] = []
        self._work = work
        self._deadline = math.inf if time_limit is None else time.monotonic() + time_limit
        self._callers_signal = cancel
        self._cancelled = False

    def cancel(self) -> None:
        self._cancelled = True

    def wait(self) -> T:
        try:
            return self.outcome.result()
        finally:
            self.cancel()  # Nobody is left to take the result of an interrupted wait.

    def advance(self) -> None:
        """Runs the work until it waits for logits or ends. Its faults end this job alone."""
        try:
            while True:
                if self._cancelled or (self._callers_signal and self._callers_signal.is_set()):
                    raise CancelledError("the generation was cancelled")
                if all(read.is_done for read in self.reads):
                    self.reads = next(self._work)
                elif time.monotonic() >= self._deadline:
                    self.reads = self._work.throw(Overdue())
                else:
                    return
        except StopIteration as end:
            self.outcome.set_result(end.value)
        except BaseException as error:  # Even a KeyboardInterrupt from a user's callable belongs to that user.
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        self._work.close()
        self.outcome.set_exception(error)
