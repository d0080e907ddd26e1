"""One session with a server, from its start to its end.

It lives on a thread and an event loop of its own. So callers may be sync or on any loop, and neither Ctrl-C nor a
caller's cancellation lands in the middle of the SDK's shutdown.
"""

from __future__ import annotations

import asyncio
import atexit
import threading
from collections import deque
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeAlias

import anyio
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from structgen.agent.host import WAKE_SECONDS
from structgen.agent.mcp.listing import Listing
from structgen.agent.mcp.results import result_text, screen_result
from structgen.errors import MCPServerError, ToolError

# It is given a place for the last things that the server said outside the protocol, which explain a failure.
Transport: TypeAlias = Callable[[deque[str]], AbstractAsyncContextManager[Any]]


class Connection:
    def __init__(self, name: str, transport: Transport, timeout: float) -> None:
        self._name, self._transport, self._timeout = name, transport, timeout
        self._diagnostics: deque[str] = deque(maxlen=12)
        self._listing = Listing(name)
        self._client: Client | None = None
        self._loop = asyncio.new_event_loop()
        self._started, self._ended = threading.Event(), threading.Event()
        self._stopping, self._needs_probe = asyncio.Event(), asyncio.Event()
        # Nothing is handed to the loop once `_ending` is set. The lock is reentrant since a finalizer may take it.
        self._lock = threading.RLock()
        self._ending: str | None = None
        atexit.register(self.close)
        threading.Thread(target=self._run, name="structgen-mcp", daemon=True).start()

    @property
    def has_started(self) -> bool:
        return self._client is not None

    def listing(self) -> Listing:
        """Waits for the server to start."""
        while not self._started.wait(WAKE_SECONDS):
            pass
        if self._client is None:
            raise self._error()
        return self._listing

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        """The result as text. Raises `ToolError` if the tool failed, and `MCPServerError` if the server did."""
        with self._lock:
            future = None if self._ending else asyncio.run_coroutine_threadsafe(self._call(name, arguments), self._loop)
        if future is not None:
            answer = asyncio.wrap_future(future)
            try:
                await asyncio.wait([answer])
            finally:
                answer.cancel()
            if not answer.cancelled() and (text := answer.result()) is not None:
                return text
        await asyncio.to_thread(self._ended.wait)
        raise self._error()

    def stop(self, ending: str = "was closed") -> None:
        with self._lock:
            if self._ending is None:
                self._ending = ending
                self._loop.call_soon_threadsafe(self._stopping.set)

    def close(self) -> None:
        """Returns when the server's processes are gone."""
        self.stop()
        self._ended.wait()

    def _error(self) -> MCPServerError:
        diagnostics = "".join(f"\n  {line}" for line in list(self._diagnostics))
        return MCPServerError(f"the MCP server {self._name} {self._ending}{diagnostics and ':'}{diagnostics}")

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._serve())
        finally:
            atexit.unregister(self.close)
            self._ended.set()
            self._started.set()

    async def _serve(self) -> None:
        # The SDK shields its shutdown from anyio's cancellation, but not from asyncio's.
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._hold)
            with anyio.move_on_after(self._timeout):
                await self._stopping.wait()
            if self._client is None:
                self.stop(f"did not start within its timeout of {self._timeout:g} s")
            await self._stopping.wait()
            tasks.cancel_scope.cancel()

    async def _hold(self) -> None:
        try:
            middleware = self._listing.screen, screen_result
            async with Client(self._transport(self._diagnostics), cache=None, middleware=middleware) as client:
                await self._listing.read(client)
                self._client = client
                self._started.set()
                await self._watch(client)
        except Exception as error:
            self.stop(f"{'failed' if self._client else 'did not start'} ({_cause(error)})")

    async def _watch(self, client: Client) -> None:
        """After a call was given up, tells a slow tool from a server that has hung as a whole."""
        while True:
            await self._needs_probe.wait()
            self._needs_probe.clear()
            with anyio.move_on_after(self._timeout) as scope:
                await client.list_tools()
            if scope.cancelled_caught:
                self.stop(f"hung in a call, and answered nothing else for {self._timeout:g} s")

    async def _call(self, name: str, arguments: dict[str, Any]) -> str | None:
        """`None` if the connection ended first."""
        assert self._client is not None
        try:
            result = await self._client.call_tool(name, arguments)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            self.stop(f"was lost in a call to {name} ({_cause(error)})")
            return None
        except asyncio.CancelledError:
            self._needs_probe.set()
            raise
        except Exception as error:
            if self._ending:
                return None
            raise ToolError(error.message if isinstance(error, MCPError) else _cause(error)) from error
        if result.is_error:
            raise ToolError(result_text(result) or f"{name} failed, and gave no reason")
        return result_text(result)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionClosedError) and error.__cause__ is not None:
        error = error.__cause__
    return str(error) or type(error).__name__
