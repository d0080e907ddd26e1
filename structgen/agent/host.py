"""Where a run waits: in the caller's thread, or on the caller's event loop.

The agent's loop is one coroutine that waits only through a `Host`. A `BlockingHost` never suspends, so with it the
coroutine runs to its end in one step, and needs no event loop. Hooks and Ctrl-C then act as in any plain function.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextvars
import inspect
import itertools
import math
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, TypeVar

from structgen.requests import Chunk, Stream

T = TypeVar("T")

WAKE_SECONDS = 0.25  # On Windows, Ctrl-C does not end a wait.
_THREAD = "structgen-tool"
_MOST_ITEMS = 1_000_000  # More than any context holds, and an endless generator must not fill the memory.


class Host(ABC):
    @abstractmethod
    def loop(self) -> asyncio.AbstractEventLoop:
        """Where the user's coroutines run."""

    @abstractmethod
    async def wait(self, futures: Collection[Future[Any]], timeout: float) -> None:
        """At most until one of `futures` is done, or the time is up."""

    @abstractmethod
    async def compute(self, work: Callable[[], T]) -> T:
        """The result of work that would hold up an event loop."""

    @abstractmethod
    async def read(self, stream: Stream[T]) -> Chunk[T] | None:
        """The next chunk, if there is one."""

    @abstractmethod
    async def settle(self, value: T | Awaitable[T]) -> T:
        """What a hook returned, awaited if need be."""

    def start(self, work: Callable[[], Any], future: Future[Any], *, may_block: bool = False) -> None:
        """Settles `future` with the result of `work`, which runs on a daemon thread: a pool's would delay an exit.

        An awaitable result runs on `loop`. Cancelling the future cancels that, but can only abandon a plain function.
        If it `may_block`, a blocking host uses the caller's own thread, to which objects such as SQLite's are tied.
        """
        arguments = (self._run, work, future)
        threading.Thread(target=contextvars.copy_context().run, args=arguments, name=_THREAD, daemon=True).start()

    def _run(self, work: Callable[[], Any], future: Future[Any]) -> None:
        try:
            value = work()
            if inspect.isasyncgen(value):
                value = _listed(value)
            if inspect.isawaitable(value):
                task = asyncio.run_coroutine_threadsafe(_settle(value, future), self.loop())
                future.add_done_callback(lambda _: future.cancelled() and task.cancel())
            else:
                # A generator's body is the work, so it must run here, within the time limit.
                future.set_result(list(itertools.islice(value, _MOST_ITEMS)) if isinstance(value, Iterator) else value)
        except BaseException as error:
            with suppress(InvalidStateError):
                future.set_exception(error)


class AsyncHost(Host):
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()

    def loop(self) -> asyncio.AbstractEventLoop:
        return self._loop

    async def wait(self, futures: Collection[Future[Any]], timeout: float) -> None:
        done = asyncio.Event()

        def wake(_: object) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(done.set)

        for future in futures:
            future.add_done_callback(wake)
        with suppress(TimeoutError):
            async with asyncio.timeout(None if timeout == math.inf else timeout):
                await done.wait()

    async def compute(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)

    async def read(self, stream: Stream[T]) -> Chunk[T] | None:
        return await anext(stream, None)

    async def settle(self, value: T | Awaitable[T]) -> T:
        return await value if isinstance(value, Awaitable) else value


class BlockingHost(Host):
    """Its event loop starts on first need and serves every run, since a tool may keep clients that are tied to it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    def complete(self, coroutine: Coroutine[Any, Any, T]) -> T:
        try:
            coroutine.send(None)
        except StopIteration as end:
            value: T = end.value
            return value
        raise AssertionError("the coroutine waited without its host")

    def start(self, work: Callable[[], Any], future: Future[Any], *, may_block: bool = False) -> None:
        if may_block:
            self._run(work, future)
        else:
            super().start(work, future)

    def loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                self._loop = loop = asyncio.new_event_loop()
                threading.Thread(target=_serve, args=(loop,), name="structgen-agent", daemon=True).start()
                weakref.finalize(self, loop.call_soon_threadsafe, loop.stop).atexit = False
            return self._loop

    async def wait(self, futures: Collection[Future[Any]], timeout: float) -> None:
        concurrent.futures.wait(futures, min(timeout, WAKE_SECONDS), concurrent.futures.FIRST_COMPLETED)

    async def compute(self, work: Callable[[], T]) -> T:
        return work()

    async def read(self, stream: Stream[T]) -> Chunk[T] | None:
        return next(stream, None)

    async def settle(self, value: T | Awaitable[T]) -> T:
        if not isinstance(value, Awaitable):
            return value
        future: Future[T] = Future()
        try:
            self._run(lambda: value, future)
            while not future.done():
                await self.wait([future], math.inf)
            return future.result()
        finally:
            future.cancel()


async def _settle(awaitable: Awaitable[Any], future: Future[Any]) -> None:
    try:
        future.set_result(await awaitable)
    except BaseException as error:  # Left to the task, a SystemExit would stop the whole loop.
        with suppress(InvalidStateError):
            future.set_exception(error)


async def _listed(items: AsyncIterator[Any]) -> list[Any]:
    listed = []
    async for item in items:
        listed.append(item)
        if len(listed) == _MOST_ITEMS:
            break
    return listed


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop):  # On leaving, it cancels what is left and closes the loop.
        loop.run_forever()
