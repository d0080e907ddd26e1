"""The one thread that drives a context."""

from __future__ import annotations

import atexit
import itertools
import threading
import weakref
from concurrent.futures import Future
from typing import Any, TypeVar

from structgen.decoding.cache import Cache
from structgen.decoding.context import Context
from structgen.decoding.job import Job
from structgen.decoding.scheduler import Scheduler
from structgen.errors import GenerationError, ModelError
from structgen.requests import Activity
from structgen.requests.backend import SlotUse

T = TypeVar("T")

_FRONT = 64  # How many jobs are looked at in every step, beyond those that the scheduler may run.


class Engine:
    """Serves up to `width` jobs at once, on a thread that lives while there are any. Only jobs may touch `cache`.

    Callers only wait, so Ctrl-C never lands in the middle of a step, and a slow reader of a stream delays nobody.
    """

    def __init__(self, context: Context, width: int) -> None:
        self.cache = Cache(context)
        self._scheduler = Scheduler(self.cache, width)
        self.costs = self._scheduler.costs
        self._front = self._scheduler.reach + _FRONT
        self._jobs: list[Job[Any]] = []
        self._worker: threading.Thread | None = None
        self._closed = False
        self._queue_lock = threading.Lock()
        self._context_lock = threading.Lock()
        _engines.add(self)

    def submit(self, *jobs: Job[Any]) -> None:
        self._refuse_reentry()
        try:
            with self._queue_lock:
                if self._closed:
                    raise ModelError("the model has been closed", code="model_closed")
                self._jobs += jobs
                if self._worker is None or not self._worker.is_alive():
                    self.cache.context.wake()
                    self._worker = threading.Thread(target=self._work, name="structgen-engine", daemon=True)
                    self._worker.start()
        except BaseException:  # After a Ctrl-C here, the caller has no future to cancel.
            for job in jobs:
                job.cancel()
            raise

    def start(self, job: Job[T]) -> Future[T]:
        self.submit(job)
        return job.outcome

    def activity(self) -> Activity:
        scheduler = self._scheduler
        with self._queue_lock:
            started = [job in scheduler.running for job in self._jobs if not job.is_over]
        return Activity(
            running=sum(started),
            waiting=started.count(False),
            cached_tokens=self.cache.used,
            decode_calls=scheduler.decode_calls,
            decoded_tokens=scheduler.decoded_tokens,
        )

    def slots(self) -> list[SlotUse]:
        """Read without waiting for a step. A job that is over no longer counts, though it keeps its slot until one."""
        running = self._scheduler.running.copy()
        busy = {task.slot for job, tasks in running.items() if not job.is_over for task in tasks}
        return [SlotUse(slot in busy, len(slot.tokens), self.cache.context.can_rewind) for slot in self.cache.slots]

    def close(self) -> None:
        """Cancels every job, waits for the call in progress, and frees the context."""
        self._refuse_reentry()
        with self._queue_lock:
            self._closed = True
            for job in self._jobs:
                job.cancel()
        with self._context_lock:
            self.cache.context.close()

    def _refuse_reentry(self) -> None:
        if threading.current_thread() is self._worker:
            raise GenerationError(
                "a processor, criterion, validator or callback cannot use the model that is calling it"
            )

    def _work(self) -> None:
        with self._context_lock:
            for step in itertools.count():
                if not (jobs := self._due_jobs(step)):
                    return
                for job in jobs:
                    job.advance()
                try:
                    self._scheduler.step([job for job in jobs if not job.is_over])
                except Exception as error:  # Such as a MemoryError. Nobody may be left waiting.
                    for job in list(self._scheduler.running) or jobs:
                        job.fail(error)

    def _due_jobs(self, step: int) -> list[Job[Any]]:
        """The open jobs at the front of the queue, and now and then all, since one far back may have been cancelled.

        Looking at all in every step would make a long queue cost its square.
        """
        with self._queue_lock:
            count = self._front if step % (1 + len(self._jobs) // self._front) else len(self._jobs)
            jobs = list(itertools.islice((job for job in self._jobs if not job.is_over), count))
            if not jobs:
                self._jobs, self._worker = [], None
            else:
                self._jobs[: self._jobs.index(jobs[-1]) + 1] = jobs
            return jobs


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """The process must not unload an engine under a running call."""
    for engine in list(_engines):
        engine.close()
