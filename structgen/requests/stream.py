"""A generation's chunks, for `for` and for `async for`."""

from __future__ import annotations

import asyncio
import queue
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, Self, TypeVar

from structgen.requests.backend import wait
from structgen.requests.result import Chunk, Result

T = TypeVar("T")


class Inbox(Generic[T]):
    """Carries chunks from the engine's thread to their reader. `None` follows the last."""

    def __init__(self) -> None:
        self.chunks: queue.SimpleQueue[Chunk[T] | None] = queue.SimpleQueue()
        self.wake: Callable[[], object] | None = None

    def post(self, chunk: Chunk[T] | None) -> None:
        self.chunks.put(chunk)
        if wake := self.wake:
            with suppress(RuntimeError):  # The reader's event loop has closed.
                wake()


class Stream(Generic[T]):
    """The chunks of one generation, for `for` or `async for` and for one reader. `Model.stream` makes it.

    The generation runs ahead of its reader. It is cancelled by `close`, by leaving a `with` block, by dropping the
    stream, and by Ctrl-C or a task's cancellation during a wait for a chunk.
    """

    def __init__(self, future: Future[Result[T]], inbox: Inbox[T]) -> None:
        self._future = future
        self._inbox = inbox
        self._ended = False
        future.add_done_callback(lambda _: inbox.post(None))
        weakref.finalize(self, future.cancel)

    def result(self) -> Result[T]:
        """Waits for the end, and returns what the last chunk holds.

        >>> is_cold = model.stream("Is ice cold?", bool).result().value
        """
        return wait(self._future)

    def close(self) -> None:
        """Cancels the generation, and ends the iteration.

        >>> model.stream("Write a long poem.").close()
        """
        self._ended = True
        self._future.cancel()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Chunk[T]:
        if (chunk := self._take()) is None:
            raise StopIteration
        return chunk

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Chunk[T]:
        loop, arrived = asyncio.get_running_loop(), asyncio.Event()
        self._inbox.wake = lambda: loop.call_soon_threadsafe(arrived.set)
        try:
            while not self._ended and self._inbox.chunks.empty():
                await arrived.wait()
                arrived.clear()
        except BaseException:
            self.close()
            raise
        finally:
            self._inbox.wake = None
        if (chunk := self._take()) is None:
            raise StopAsyncIteration
        return chunk

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _take(self) -> Chunk[T] | None:
        try:
            chunk = None if self._ended else self._inbox.chunks.get()
        except BaseException:
            self.close()
            raise
        if chunk is None and not self._ended:
            self._ended = True
            wait(self._future)  # Raises what the generation raised.
        return chunk
