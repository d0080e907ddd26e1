"""How a worker's process starts: apart from the server's script, from its folder, and from signals to its group."""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import Any

from loky.backend.context import LokyContext
from loky.backend.process import LokyProcess

# The server finishes its requests after these, which a terminal or a supervisor may send to all its processes.
_STOPS = signal.SIGINT, signal.SIGTERM
_starting = threading.Lock()  # pebble starts processes from its own threads too.


@contextmanager
def _apart() -> Iterator[None]:
    """A Python that starts in here imports nothing from the current folder, and holds back those signals."""
    with _starting, ExitStack() as stack:
        if not os.environ.get("PYTHONSAFEPATH"):
            os.environ["PYTHONSAFEPATH"] = "1"
            stack.callback(os.environ.pop, "PYTHONSAFEPATH", None)
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # Starting it lets the signals through again.
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS))
        yield


class _Process(LokyProcess):  # type: ignore[misc]
    def start(self) -> None:
        with _apart():
            super().start()


class WorkerContext(LokyContext):  # type: ignore[misc]
    """A fork would copy other threads' locks, and Python's own spawning would run the user's script again."""

    Process = _Process

    def RLock(self) -> Any:
        with _apart():  # The first lock starts a process that cleans up after all of them.
            return super().RLock()


def prepare_worker() -> None:
    if sys.platform != "win32":
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # This drops one that was held back.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)
    warnings.simplefilter("ignore", SyntaxWarning)  # These are about a client's grammar.
    threading.Thread(target=_leave_with, args=(os.getppid(),), daemon=True).start()


def _leave_with(server: int) -> None:
    """A server that is killed cannot end its workers, and one may be minutes from its next read.

    On Windows the parent's id never changes, so there a busy worker lives until its call ends.
    """
    while os.getppid() == server:
        time.sleep(1)
    os._exit(0)
