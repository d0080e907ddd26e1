"""Runs a bounded number of requests side by side, each of which can be cancelled while it waits or runs."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from structgen.backends.openai.connection import Check
from structgen.errors import CancelledError, ModelError

_SWEEP_SECONDS = 0.05


@dataclass(eq=False)
class _Errand:
    """Its future stays pending to the end, since a running one could not be cancelled."""

    work: Callable[[Check], Any]
    signal: threading.Event | None
    outcome: Future[Any] = field(default_factory=Future)

    @property
    def is_cancelled(self) -> bool:
        return self.outcome.cancelled() or (self.signal is not None and self.signal.is_set())

    def end(self, settle: Callable[[Any], None], value: object) -> None:
        if self.outcome.set_running_or_notify_cancel():
            settle(value)


class RequestPool:
    """A thread ends when nothing waits, so a model that was never closed leaves none behind."""

    def __init__(self) -> None:
        self.running = 0
        self._waiting: deque[_Errand] = deque()
        self._lock = threading.Lock()
        self._is_closed = False
        self._swept = 0.0

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    def start(self, work: Callable[[Check], Any], signal: threading.Event | None, most: int) -> Future[Any]:
        context = copy_context()  # Spans of the HTTP library find their parent in it.
        errand = _Errand(lambda check: context.run(work, check), signal)
        with self._lock:
            self.check_open()
            if self.running < most:
                threading.Thread(target=self._serve, args=(errand,), name="structgen-request", daemon=True).start()
                self.running += 1
            else:
                self._waiting.append(errand)
        return errand.outcome

    def check_open(self) -> None:
        if self._is_closed:
            raise ModelError("the model has been closed", code="model_closed")

    def close(self) -> None:
        with self._lock:
            self._is_closed = True

    def _serve(self, errand: _Errand | None) -> None:
        while done := errand:
            settle: Callable[[Any], None] = done.outcome.set_result
            try:
                value = done.work(lambda: self._check(done))
            except BaseException as error:  # Even a KeyboardInterrupt from a user's validator belongs to that user.
                settle, value = done.outcome.set_exception, error
            with self._lock:  # Before the caller hears, so that it finds the request gone.
                errand = self._waiting.popleft() if self._waiting else None
                self.running -= errand is None
            done.end(settle, value)

    def _check(self, errand: _Errand) -> None:
        """Nothing else watches the requests that wait, so those that run do it."""
        if self._waiting and time.monotonic() - self._swept > _SWEEP_SECONDS:
            with self._lock:
                self._swept, dropped = time.monotonic(), {it for it in self._waiting if it.is_cancelled}
                self._waiting = deque(it for it in self._waiting if it not in dropped)
            for it in dropped:
                it.end(it.outcome.set_exception, CancelledError("the generation was cancelled"))
        if self._is_closed:
            raise CancelledError("the model was closed")
        if errand.is_cancelled:
            raise CancelledError("the generation was cancelled")
