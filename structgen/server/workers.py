"""Processes for work whose time a request decides. A thread could not be stopped, and would hold the GIL."""

from __future__ import annotations

import asyncio
import os
import pickle
import struct
import subprocess
import sys
import threading
import time
import traceback
import warnings
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, TypeVarTuple

from structgen.errors import LimitError, StructgenError
from structgen.server.failures import Failure

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_SIZE = struct.Struct("<Q")
_MOST_WORKERS = 4
_QUICK = 1.0  # One worker is kept for calls that take no longer than this.
_PATIENCE = 0.2  # Most calls take a millisecond, so a short wait is cheaper than another process.
# multiprocessing and its kin would run the user's main script again in each process.
_COMMAND = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import work; work()"
# In a group of its own, a worker outlives the Ctrl-C after which the server drains its queue.
_APART: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


class Workers:
    """A pool that grows on demand. A call that takes over `seconds`, or runs on when cancelled, ends its process."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._idle: asyncio.LifoQueue[Process] = asyncio.LifoQueue()
        self._processes: set[Process] = set()
        self._turn = asyncio.Lock()
        self._slow_calls = 0
        self._starting: asyncio.Task[None] | None = None

    async def run(self, function: Callable[[*Arguments], T], *arguments: *Arguments, field: str | None = None) -> T:
        """Calls a top-level function. Its errors are laid to the request's `field`."""
        try:
            call = pickle.dumps((function, arguments))
            async with self._turn:
                process = await self._take()
            value: T | Exception = pickle.loads(await self._exchange(process, call))
            if isinstance(value, Exception):
                raise value
        except StructgenError as error:
            raise Failure.of(error, field) from None
        return value

    def grow(self) -> None:
        """Starts one more process, unless one is on its way. Raises what kept the last from starting."""
        if self._starting and self._starting.done():
            started, self._starting = self._starting, None
            started.result()
        if not self._starting and len(self._processes) < _MOST_WORKERS:
            self._starting = asyncio.create_task(self._start())

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.gather(self._starting, return_exceptions=True)
        for process in list(self._processes):
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()  # A call that was cancelled may still be reading its pipe.

    async def _take(self) -> Process:
        while True:
            try:
                async with asyncio.timeout(_PATIENCE):
                    process = await self._idle.get()
            except TimeoutError:
                self.grow()
                continue
            if process.returncode is None:
                return process
            self._processes.discard(process)

    async def _start(self) -> None:
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-c", _COMMAND, *sys.path, stdin=PIPE, stdout=PIPE, **_APART
        )
        self._processes.add(process)
        try:
            await _receive(process)
        except BaseException:
            await self._end(process)
            raise
        self._idle.put_nowait(process)

    async def _exchange(self, process: Process, call: bytes) -> bytes:
        assert process.stdin
        process.stdin.write(_SIZE.pack(len(call)) + call)
        answer = asyncio.create_task(_receive(process))
        try:
            await self._wait_for(answer)
        except asyncio.CancelledError:
            await asyncio.wait([answer], timeout=_PATIENCE)
            raise
        finally:
            if answer.done() and not answer.exception():
                self._idle.put_nowait(process)
            else:
                answer.cancel()
                await self._end(process)
        if answer.cancelled():
            raise LimitError(f"compiling it takes over {self._seconds:g} seconds, this server's limit")
        if answer.exception():
            raise LimitError("the process that compiled it was ended, probably for lack of memory")
        return answer.result()

    async def _wait_for(self, answer: asyncio.Task[bytes]) -> None:
        await asyncio.wait([answer], timeout=min(_QUICK, self._seconds))
        if answer.done() or self._seconds <= _QUICK:
            return
        if self._slow_calls >= _MOST_WORKERS - 1:
            message = "The server is busy compiling other slow constraints. Try again shortly."
            raise Failure(message, status=503, code="compilers_busy", headers={"Retry-After": "5"})
        self._slow_calls += 1
        try:
            await asyncio.wait([answer], timeout=self._seconds - _QUICK)
        finally:
            self._slow_calls -= 1

    async def _end(self, process: Process) -> None:
        self._processes.discard(process)
        with suppress(ProcessLookupError):
            process.kill()
        await asyncio.sleep(0)  # A reader that was cancelled lets go of the pipe.
        await process.communicate()  # Unlike `wait`, this also empties the pipe.


async def _receive(process: Process) -> bytes:
    assert process.stdout
    (size,) = _SIZE.unpack(await process.stdout.readexactly(_SIZE.size))
    return await process.stdout.readexactly(size)


def work() -> None:
    """A worker's life: an empty answer to say that it is ready, and then one for each call until the server goes."""
    calls, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A stray print must not land among the answers.
    warnings.simplefilter("ignore", SyntaxWarning)  # These are about a client's grammar.
    threading.Thread(target=_leave_with, args=(os.getppid(),), daemon=True).start()
    answer = b""
    with suppress(BrokenPipeError), answers:
        while True:
            answers.write(_SIZE.pack(len(answer)) + answer)
            answers.flush()
            if not (size := calls.read(_SIZE.size)):
                return
            answer = _answer(calls.read(*_SIZE.unpack(size)))


def _leave_with(server: int) -> None:
    """A server that is killed cannot end its workers, and one may be minutes from its next read.

    On Windows the parent's id never changes, so there a busy worker lives until its call ends.
    """
    while os.getppid() == server:
        time.sleep(1)
    os._exit(0)


def _answer(call: bytes) -> bytes:
    outcome: Any
    try:
        function, arguments = pickle.loads(call)
        return pickle.dumps(function(*arguments))
    except StructgenError as error:
        outcome = error
    except (MemoryError, RecursionError):
        outcome = LimitError("it is too large, or nests too deeply")
    except Exception:
        outcome = RuntimeError(traceback.format_exc())
    return pickle.dumps(outcome)
