"""Processes for work whose time a request decides. A thread could not be stopped, and would hold the GIL."""

from __future__ import annotations

import asyncio
import gc
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

from pebble import ProcessExpired, ProcessPool

from structgen.errors import LimitError, StructgenError
from structgen.server.failures import Failure
from structgen.server.spawning import WorkerContext, prepare_worker

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_MOST_WORKERS = 4
_QUICK = 1.0  # One worker is kept for calls that take no longer than this.
_PATIENCE = 0.2  # Most calls take a millisecond, so a short wait is cheaper than another process.


class Workers:
    """A call that takes over `seconds`, or is cancelled, ends its process.

    pebble starts all of a pool's processes at once, so each worker is a pool of one, which is started when needed.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._pools: set[ProcessPool] = set()
        self._idle: asyncio.LifoQueue[ProcessPool] = asyncio.LifoQueue()
        self._starting: asyncio.Task[None] | None = None
        self._slow_calls = 0

    async def run(self, function: Callable[[*Arguments], T], *arguments: *Arguments, field: str | None = None) -> T:
        """Calls a top-level function. Its errors are laid to the request's `field`."""
        pool = await self._take()
        call = asyncio.wrap_future(pool.schedule(function, arguments, timeout=self._seconds))
        try:
            return await self._wait_for(call)
        except TimeoutError:
            error: StructgenError = LimitError(
                f"compiling it takes over {self._seconds:g} seconds, this server's limit"
            )
        except (ProcessExpired, BrokenProcessPool):
            error = LimitError("the process that compiled it was ended, probably for lack of memory")
        except (MemoryError, RecursionError):
            error = LimitError("it is too large, or nests too deeply")
        except StructgenError as refusal:
            error = refusal
        except asyncio.CancelledError:
            await asyncio.wait([call], timeout=_PATIENCE)  # If it ends by then, its process is spared.
            raise
        finally:
            if call.done() and isinstance(call.exception(), StructgenError | None):
                self._idle.put_nowait(pool)
            else:
                call.cancel()
                await self._end(pool)
        raise Failure.of(error, field)

    def grow(self) -> None:
        """Starts one more process, unless one is on its way. Raises what kept the last from starting."""
        if self._starting and self._starting.done():
            started, self._starting = self._starting, None
            started.result()
        if not self._starting and len(self._pools) < _MOST_WORKERS:
            self._starting = asyncio.create_task(self._start())

    async def close(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.gather(self._starting, return_exceptions=True)
        while self._pools:
            _stop(self._pools.pop())
        # After SIGTERM no exit handler runs, and loky would warn of the locks of any pool that was not yet collected.
        self._idle = asyncio.LifoQueue()
        gc.collect()

    async def _take(self) -> ProcessPool:
        while True:
            with suppress(TimeoutError):
                if (pool := await asyncio.wait_for(self._idle.get(), _PATIENCE)).active:
                    return pool
                await self._end(pool)
            self.grow()

    async def _start(self) -> None:
        self._pools.add(pool := ProcessPool(1, initializer=prepare_worker, context=WorkerContext()))
        try:
            await asyncio.wrap_future(pool.schedule(int))  # A call's time is not to include the start.
        except Exception:
            await self._end(pool)
            raise
        self._idle.put_nowait(pool)

    async def _wait_for(self, call: asyncio.Future[T]) -> T:
        await asyncio.wait([call], timeout=_QUICK)
        if not call.done():
            if self._slow_calls >= _MOST_WORKERS - 1:
                message = "The server is busy compiling other slow constraints. Try again shortly."
                raise Failure(message, status=503, code="compilers_busy", headers={"Retry-After": "5"})
            self._slow_calls += 1
            try:
                await asyncio.wait([call])
            finally:
                self._slow_calls -= 1
        return call.result()

    async def _end(self, pool: ProcessPool) -> None:
        self._pools.discard(pool)
        await asyncio.shield(asyncio.to_thread(_stop, pool))


def _stop(pool: ProcessPool) -> None:
    pool.stop()  # type: ignore[no-untyped-call]
    pool.join()
