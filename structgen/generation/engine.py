"""The one thread that drives llama.cpp."""

from __future__ import annotations

import atexit
import threading
import weakref
from dataclasses import dataclass
from typing import Any, TypeVar

from structgen.errors import GenerationError, ModelError
from structgen.generation.cache import Cache
from structgen.generation.job import Job
from structgen.generation.scheduler import Scheduler
from structgen.runtime import Context, release_idle_threads

T = TypeVar("T")


@dataclass(frozen=True)
class Activity:
    """The requests and the tokens that a model holds now, and all that llama.cpp has read for it."""

    running: int
    waiting: int
    cached_tokens: int
    decode_calls: int
    decoded_tokens: int


class Engine:
    """Serves up to `width` jobs at once, on a thread that lives while there are any. Only jobs may touch `cache`.

    Callers only wait, so Ctrl-C never lands in the middle of a step, and a slow reader of a stream delays nobody.
    """

    def __init__(self, context: Context, width: int) -> None:
        self.cache = Cache(context)
        self._scheduler = Scheduler(self.cache, width)
        self.costs = self._scheduler.costs
        self._jobs: list[Job[Any]] = []
        self._worker: threading.Thread | None = None
        self._closed = False
        self._queue_lock = threading.Lock()
        self._context_lock = threading.Lock()
        _engines.add(self)

    def submit(self, *jobs: Job[Any]) -> None:
        self._refuse_reentry()
        with self._queue_lock:
            if self._closed:
                raise ModelError("the model has been closed")
            self._jobs += jobs
            if self._worker is None or not self._worker.is_alive():
                release_idle_threads()
                self._worker = threading.Thread(target=self._work, name="structgen-engine", daemon=True)
                self._worker.start()

    def run(self, job: Job[T]) -> T:
        try:
            self.submit(job)
            return job.wait()
        finally:
            job.cancel()  # Ctrl-C may land before the wait begins.

    def activity(self) -> Activity:
        scheduler = self._scheduler
        with self._queue_lock:
            seated = [job in scheduler.running for job in self._jobs if not job.is_over]
        return Activity(
            sum(seated), seated.count(False), self.cache.used, scheduler.decode_calls, scheduler.decoded_tokens
        )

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
            while jobs := self._open_jobs():
                for job in jobs:
                    job.advance()
                try:
                    self._scheduler.step([job for job in jobs if not job.is_over])
                except Exception as error:  # Such as a MemoryError. Nobody may be left waiting.
                    for job in list(self._scheduler.running) or jobs:
                        job.fail(error)

    def _open_jobs(self) -> list[Job[Any]]:
        with self._queue_lock:
            self._jobs = [job for job in self._jobs if not job.is_over]
            if not self._jobs:
                self._worker = None
            return self._jobs.copy()


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """The process must not unload llama.cpp under a running call."""
    for engine in list(_engines):
        engine.close()
