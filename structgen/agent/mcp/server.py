"""`MCPServer`: where a server is, and its tools as `Tool`s."""

from __future__ import annotations

import asyncio
import importlib
import os
import re
import shlex
import threading
import weakref
from collections.abc import Mapping
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from structgen.errors import MCPServerError, MissingExtraError, OptionError
from structgen.sampling.settings import check_number
from structgen.tools import Tool

if TYPE_CHECKING:
    from structgen.agent.mcp.connection import Connection, Transport


class MCPServer:
    """A server of the Model Context Protocol, from `MCPServer.stdio` or `MCPServer.http`.

    It is started on first use, and has `timeout` seconds to list its tools. It is stopped by `close`, by leaving a
    `with` or `async with` block, by dropping it and its tools, or by the program's end. A later use starts it afresh.
    """

    def __init__(self, name: str, transport: Transport, timeout: float) -> None:
        self._name, self._transport = name, transport
        self._timeout = check_number("timeout", timeout, float, 0)
        self._lock = threading.Lock()
        self._connection: Connection | None = None

    @classmethod
    def stdio(
        cls,
        command: str | os.PathLike[str],
        *arguments: str | os.PathLike[str],
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        timeout: float = 30,
    ) -> Self:
        """A program to run, without a shell. Its environment is `env`, and a few basics such as `PATH` and `HOME`."""
        if not all(isinstance(word, str | os.PathLike) for word in (command, *arguments)):
            raise OptionError('a command is given word by word, as in MCPServer.stdio("python", "server.py")')
        if not isinstance(cwd, str | os.PathLike | None):
            raise OptionError(f"cwd must be a path, not {cwd!r}")
        words = [os.fspath(word) for word in (command, *arguments)]
        folder = None if cwd is None else os.fspath(cwd)
        return cls(f"`{shlex.join(words)}`", partial(_transports().stdio, words, _texts("env", env), folder), timeout)

    @classmethod
    def http(cls, url: str, *, headers: Mapping[str, str] | None = None, timeout: float = 30) -> Self:
        """A server that speaks streamable HTTP."""
        try:
            parts = urlsplit(url) if isinstance(url, str) else None
        except ValueError:
            parts = None
        if parts is None or parts.scheme not in ("http", "https") or not parts.hostname:
            raise OptionError(f"url must be one such as http://localhost:8000/mcp, not {url!r}")
        # Errors show the name, so it leaves out the parts that may hold a secret.
        name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        return cls(name, partial(_transports().http, url, _texts("headers", headers)), timeout)

    def tools(self) -> tuple[Tool, ...]:
        """What the server listed when it started. Each has an async function that returns the result as text."""
        return tuple(
            Tool(
                re.sub(r"[^\w.:/-]", "_", listed.name),
                listed.description or listed.title or "",
                listed.input_schema,
                partial(self._call, listed.name),
            )
            for listed in self._connect().listing()
        )

    def close(self) -> None:
        """Returns when the server's processes are gone. One that does not leave by itself is killed."""
        if (connection := self._connection) is not None:
            self._discard(connection)

    def __enter__(self) -> Self:
        self._connect()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        try:
            await self._aconnect()
        except asyncio.CancelledError:
            await asyncio.to_thread(self.close)
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def __repr__(self) -> str:
        return f"<MCPServer {self._name}>"

    async def _call(self, name: str, /, **arguments: Any) -> str:
        connection = await self._aconnect()
        try:
            return await connection.call(name, arguments)
        except MCPServerError:
            self._discard(connection)
            raise

    def _begin(self) -> Connection:
        from structgen.agent.mcp.connection import Connection

        with self._lock:
            if self._connection is None:
                self._connection = Connection(self._name, self._transport, self._timeout)
                self._finalizer = weakref.finalize(self, self._connection.stop)
            return self._connection

    def _connect(self, connection: Connection | None = None) -> Connection:
        connection = connection or self._begin()
        try:
            connection.listing()
        except BaseException:
            self._discard(connection)
            raise
        return connection

    async def _aconnect(self) -> Connection:
        connection = self._begin()
        return connection if connection.has_started else await asyncio.to_thread(self._connect, connection)

    def _discard(self, connection: Connection) -> None:
        with self._lock:
            if self._connection is connection:
                self._connection = None
                self._finalizer.detach()
        connection.close()


def _transports() -> ModuleType:
    try:
        return importlib.import_module("structgen.agent.mcp.transports")
    except ImportError as error:
        raise MissingExtraError("An MCP server", "mcp") from error


def _texts(name: str, given: Mapping[str, str] | None) -> dict[str, str]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(text, str) for pair in given.items() for text in pair):
        raise OptionError(f"{name} must map strings to strings")
    return dict(given)
