"""The one place that drives llama.cpp."""

from __future__ import annotations

import atexit
import threading
import weakref
from typing import Any

from structgen.errors import GenerationError, ModelError
from structgen.generation.job import Job, Read
from structgen.generation.slot import Slot
from structgen.runtime import Context


class Engine:
    """Serves jobs in the order of their arrival, on a thread that lives while there are any.

    Callers only wait, so Ctrl-C never lands in the middle of a step, and a slow reader of a stream delays nobody.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._slots = [Slot(context, index) for index in range(context.slots)]
        self._tenant: Job[Any] | None = None
        self._jobs: list[Job[Any]] = []
        self._worker: threading.Thread | None = None
        self._closed = False
        self._queue_lock = threading.Lock()
        self._context_lock = threading.Lock()
        _engines.add(self)

    def submit(self, job: Job[Any]) -> None:
        self._refuse_reentry()
        with self._queue_lock:
            if self._closed:
                raise ModelError("the model has been closed")
            self._jobs.append(job)
            if self._worker is None or not self._worker.is_alive():
                self._worker = threading.Thread(target=self._run, name="structgen-engine", daemon=True)
                self._worker.start()

    def close(self) -> None:
        """Cancels every job, waits for the call in progress, and frees the context."""
        self._refuse_reentry()
        with self._queue_lock:
            self._closed = True
            for job in self._jobs:
                job.cancel()
        with self._context_lock:
            self._context.close()

    def _refuse_reentry(self) -> None:
        if threading.current_thread() is self._worker:
            raise GenerationError("a processor, criterion or validator cannot use the model that is calling it")

    def _run(self) -> None:
        with self._context_lock:
            while jobs := self._open_jobs():
                for job in jobs:
                    job.advance()
                if job_in_turn := next((job for job in jobs if not job.outcome.done()), None):
                    self._serve(job_in_turn)

    def _open_jobs(self) -> list[Job[Any]]:
        with self._queue_lock:
            self._jobs = [job for job in self._jobs if not job.outcome.done()]
            if not self._jobs:
                self._worker = self._tenant = None
            return self._jobs.copy()

    def _serve(self, job: Job[Any]) -> None:
        try:
            if job is not self._tenant:
                # Logits vary slightly with how tokens were batched. From empty slots, a seed always gives one output.
                for slot in self._slots:
                    slot.truncate(0)
                self._tenant = job
            self._decode([pair for pair in zip(self._slots, job.reads, strict=False) if not pair[1].is_done])
        except Exception as error:
            job.fail(error)

    def _decode(self, wanted: list[tuple[Slot, Read]]) -> None:
        """Makes one call to llama.cpp, with as much of each read as fits."""
        room, feeds, receivers = self._context.batch_size, [], []
        for slot, read in wanted:
            slot.align(read)
            if room:
                feeds.append(feed := slot.feed(read, room))
                receivers += [read] * feed.outputs
                room -= len(feed.tokens)
        for read, row in zip(receivers, self._context.decode(feeds), strict=True):
            read.logits.append(row.copy())


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """The process must not unload llama.cpp under a running call."""
    for engine in list(_engines):
        engine.close()
