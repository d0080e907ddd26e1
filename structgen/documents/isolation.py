"""Runs readers in a process of their own, so that a file which crashes or hangs a native library fails alone.

`multiprocessing` would import the user's script again, and cannot start from the worker of a pool.
"""

from __future__ import annotations

import atexit
import faulthandler
import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from structgen.documents.files import File
from structgen.errors import StructgenError

T = TypeVar("T")

MOST_SECONDS = 30
MOST_MEMORY = 4 << 30

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_READY = b"."
_OVERDUE = 1  # The status with which `faulthandler` ends a process.

_idle: list[subprocess.Popen[bytes]] = []
_is_worker = False


def isolated(reader: Callable[..., T], file: File, *arguments: Any) -> T:
    """`reader(file, *arguments)`, within the limits on time and memory. Threads each get a process."""
    worker = _take()
    assert worker.stdin
    assert worker.stdout
    try:
        pickle.dump((reader, file, arguments), worker.stdin)
        worker.stdin.flush()
        answer: T | StructgenError = pickle.load(worker.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        status = worker.wait()
        _stop(worker)
        if status == _OVERDUE:
            raise file.fault("takes too long to read. It may be damaged.") from None
        most = MOST_MEMORY >> 30
        raise file.fault(f"crashed its reader. It is damaged, or needs over {most} GiB of memory.") from None
    except BaseException:
        _stop(worker)
        raise
    _idle.append(worker)
    if isinstance(answer, StructgenError):
        raise answer
    return answer


def allow(seconds: float = MOST_SECONDS) -> None:
    """Gives the reader this long from now. One that works through pages calls this for each."""
    if _is_worker:
        faulthandler.dump_traceback_later(seconds, exit=True)  # Its thread needs no GIL, which native code may hold.


def serve() -> None:
    """The worker's life, which ends with its input."""
    global _is_worker
    _is_worker = True
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not pass for an answer.
    _limit_memory()
    gc.set_threshold(20_000)  # A page makes thousands of small tuples, and no cycles to look for among them.
    answers.write(_READY)
    answers.flush()
    with suppress(EOFError, BrokenPipeError):
        while True:
            _answer(answers, *pickle.load(sys.stdin.buffer))


def _answer(answers: BinaryIO, reader: Callable[..., Any], file: File, arguments: tuple[Any, ...]) -> None:
    allow()
    try:
        answer = reader(file, *arguments)
    except StructgenError as error:
        answer = error
    except RecursionError:
        answer = file.fault("is nested too deeply to be read.")
    except MemoryError:
        answer = file.fault(f"needs over {MOST_MEMORY >> 30} GiB of memory to read.")
    except BaseException as error:  # A damaged file can make a library raise anything, even Rust's panic.
        answer = file.fault(f"cannot be read, and may be damaged: {type(error).__name__}: {str(error)[:200]}")
    faulthandler.cancel_dump_traceback_later()
    pickle.dump(answer, answers)
    answers.flush()


def _limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # The limit is lower already.
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _take() -> subprocess.Popen[bytes]:
    with suppress(IndexError):
        while (worker := _idle.pop()).poll() is not None:
            _stop(worker)
        return worker
    # The current folder is left out, since it may be one of documents from anyone.
    folders = [*filter(os.path.isabs, sys.path), str(Path(__file__).parents[2])]
    worker = subprocess.Popen(
        [sys.executable, "-c", _START, *folders],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        # OpenBLAS would set memory aside for each core.
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        # Ctrl-C is the caller's to handle, and after Ctrl-Z the time would be up.
        start_new_session=True,
    )
    if not worker.stdout or worker.stdout.read(1) != _READY:
        _stop(worker)
        raise StructgenError(f"The process that reads documents did not start. It is run with {sys.executable}.")
    return worker


def _stop(worker: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), worker:
        worker.kill()


@atexit.register
def _stop_all() -> None:
    while _idle:
        _stop(_idle.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
