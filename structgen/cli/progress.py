"""How far an extraction has come, on standard error: a bar in a terminal, and now and then a line in a log."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterable
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from structgen.documents.records import Record
from structgen.runs.outcomes import Finished, Outcome

_TICK_SECONDS = 1.0
_LOG_SECONDS = 10
_ERRORS_SHOWN = 5
_STALL_SECONDS = 90
_STALLED = (
    "note: no record has been finished for a while. A model that repeats itself goes on until the context is full. "
    "To bound each record, press Ctrl-C and add -n 1000 or --time-limit."
)


class Tally:
    """Counts records. The `earlier` ones take no part in the rate."""

    def __init__(self, total: int, earlier: Iterable[Finished], *, with_bar: bool, has_limit: bool) -> None:
        self.total = total
        self._may_advise = not has_limit
        self.done = self.failed = 0
        self._errors: list[str] = []
        self._began = self._logged = self._counted = time.monotonic()
        console = Console(stderr=True)
        columns = BarColumn(), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
        self._task = self._bar.add_task("", total=total)
        self._is_live = with_bar and console.is_terminal
        self._ended = threading.Event()
        self._ticker = threading.Thread(target=self._tick, daemon=True)
        for record, outcome in earlier:
            self._count(record, outcome)
        self._earlier = self.done

    def add(self, record: Record, outcome: Outcome) -> None:
        self._count(record, outcome)
        self.show()

    def _count(self, record: Record, outcome: Outcome) -> None:
        self.done += 1
        self._counted = time.monotonic()
        if outcome.error is not None:
            self.failed += 1
            if len(self._errors) < _ERRORS_SHOWN:
                line = f"{record.source}: {outcome.error}"[:300]
                self._errors.append("".join(char if char.isprintable() else " " for char in line))

    def show(self) -> None:
        if self._is_live:
            self._bar.update(self._task, completed=self.done, description=self._status())
        elif time.monotonic() - self._logged >= _LOG_SECONDS:
            self._logged = time.monotonic()
            print(self._status(), file=sys.stderr)

    def summary(self) -> str:
        line = f"{self.done:,} record{'s' * (self.done != 1)}: "
        line += f"{self.done - self.failed:,} extracted, {self.failed:,} failed."
        if self._earlier:
            line += f" {self._earlier:,} came from an earlier run."
        if self.done > self._earlier:
            line += f" Took {_duration(time.monotonic() - self._began)}, at {self._rate():,.2f} records/s."
        more = [f"... and {self.failed - len(self._errors):,} more"] if self.failed > len(self._errors) else []
        return "\n".join([*self._errors, *more, line])

    def __enter__(self) -> Self:
        self._began = self._logged = self._counted = time.monotonic()
        if self._is_live:
            self.show()
            self._bar.start()
        self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._ticker.join()
        if self._is_live:
            self._bar.stop()

    def _tick(self) -> None:
        """Records run together, so minutes may pass before the first is done. That must not look like a hang."""
        while not self._ended.wait(_TICK_SECONDS):
            self.show()
            if self._may_advise and time.monotonic() - self._counted >= _STALL_SECONDS:
                self._may_advise = False
                print(_STALLED, file=sys.stderr)

    def _rate(self) -> float:
        return (self.done - self._earlier) / max(time.monotonic() - self._began, 1e-3)

    def _status(self) -> str:
        status = f"{self.done:,}/{self.total:,} records, {self.failed:,} failed"
        if rate := self._rate():
            return f"{status}, {rate:,.2f}/s, {_duration((self.total - self.done) / rate)} left"
        return f"{status}, working for {_duration(time.monotonic() - self._began)}"


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
