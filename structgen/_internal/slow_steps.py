"""Tells a person at a terminal how far a slow step has come. A program that has no terminal sees nothing.

It prints whole lines and never moves the cursor, so the caller's own output and progress bars stay readable.
"""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

T = TypeVar("T")

_FIRST_SECONDS = 3.0
_LATER_SECONDS = 15.0
_IS_IN_A_STEP = ContextVar("is_in_a_step", default=False)


@dataclass
class SlowStep:
    """What is being done, and with a `total`, how much of it is `done`."""

    title: str
    total: int = 0
    done: int = 0

    def advance(self, *_: object) -> None:
        self.done += 1

    def counting(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            yield item
            self.advance()

    def __str__(self) -> str:
        return f"{self.title}: {self.done:,} of {self.total:,}" if self.total else self.title


@contextmanager
def shown_if_slow(title: str, total: int = 0, done: int = 0) -> Iterator[SlowStep]:
    """A block that ends within a few seconds prints nothing. Nor does one within another."""
    step = SlowStep(title, total, done)
    if _IS_IN_A_STEP.get() or not _is_at_a_terminal():
        yield step
        return
    ended, token = threading.Event(), _IS_IN_A_STEP.set(True)
    (ticker := threading.Thread(target=_tick, args=(step, ended), daemon=True)).start()
    try:
        yield step
    finally:
        _IS_IN_A_STEP.reset(token)
        ended.set()
        ticker.join()


def _is_at_a_terminal() -> bool:
    with suppress(AttributeError, ValueError):  # A program may have no standard error, or have closed it.
        return sys.stderr.isatty()
    return False


def _tick(step: SlowStep, ended: threading.Event) -> None:
    began, pause = time.monotonic(), _FIRST_SECONDS
    while not ended.wait(pause):
        pause = _LATER_SECONDS
        print(f"{step} ({timedelta(seconds=round(time.monotonic() - began))})", file=sys.stderr, flush=True)
