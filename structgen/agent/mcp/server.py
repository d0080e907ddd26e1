"""`MCPServer`: where a server is, and its tools as `Tool`s."""

from __future__ import annotations

import asyncio
import importlib
import os
import shlex
import shutil
import threading
import weakref
from collections.abc import Mapping
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any, Never, Self
from urllib.parse import urlsplit

from structgen._internal.arguments import check_number, check_path, shown
from structgen._internal.extras import missing_extra
from structgen.errors import MCPServerError, OptionError
from structgen.tools import Tool

if TYPE_CHECKING:
    from structgen.agent.mcp.connection import Connection, Transport

_WORD_BY_WORD = 'a command is given word by word, as in MCPServer.stdio("python", "server.py")'


class MCPServer:
    """A server of the Model Context Protocol, from `MCPServer.stdio` or `MCPServer.http`.

    It starts on first use. It is stopped by `close`, by leaving a `with` or `async with` block, by dropping it and its
    tools, or by the program's end. Its standard error goes to the logger `structgen.mcp`, at the level `INFO`.

    The model reads a result's text, structured content and resources, and a short note in place of an image or audio.
    It also reads a tool's error, though a server built on the SDK hides the message of any but the SDK's `ToolError`.

    A call that passes `tool_timeout` is cancelled, and a server that then answers nothing for `timeout` seconds is
    killed. If a server dies or fails to start, the run ends with `MCPServerError`. A later use starts it afresh.
    """

    _name: str
    _transport: Transport
    _timeout: float
    _lock: threading.Lock
    _connection: Connection | None = None

    def __init__(self, *_: Never, **__: Never) -> None:
        raise OptionError('use MCPServer.stdio("python", "server.py") or MCPServer.http("http://localhost:8000/mcp")')

    @classmethod
    def stdio(
        cls,
        command: str | os.PathLike[str],
        *arguments: str | os.PathLike[str],
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        timeout: float = 30,
    ) -> Self:
        """The program `command`, run with `arguments` in the folder `cwd`, without a shell.

        Its environment is `env`, and a few basics such as `PATH` and `HOME`. It has `timeout` seconds to start.

        >>> server = MCPServer.stdio("python", "server.py", env={"DEBUG": "1"})
        """
        if any(isinstance(word, list | tuple) for word in (command, *arguments)):
            raise OptionError(_WORD_BY_WORD)
        words = [check_path("each word of a command", word) for word in (command, *arguments)]
        folder = None if cwd is None else check_path("cwd", cwd)
        if _is_no_program(words[0], folder):
            raise OptionError(f"{shown(words[0])} is no program: {_WORD_BY_WORD}")
        transport = partial(_transports().stdio, words, _texts("env", env), folder)
        return cls._at(f"`{shlex.join(words)}`", transport, timeout)

    @classmethod
    def http(cls, url: str, *, headers: Mapping[str, str] | None = None, timeout: float = 30) -> Self:
        """A server that speaks streamable HTTP at `url`, which usually ends in `/mcp`.

        Each request has `headers`. The server has `timeout` seconds to list its tools.

        >>> server = MCPServer.http("http://localhost:8000/mcp")
        """
        try:
            parts = urlsplit(url) if isinstance(url, str) else None
        except ValueError:
            parts = None
        if parts is None or parts.scheme not in ("http", "https") or not parts.hostname:
            raise OptionError(f"url must be one such as http://localhost:8000/mcp, not {shown(url)}")
        # Errors show the name, so it leaves out the parts that may hold a secret.
        name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        return cls._at(name, partial(_transports().http, url, _texts("headers", headers)), timeout)

    def tools(self) -> tuple[Tool, ...]:
        """The tools that the server listed when it started. It is started now if need be.

        Each has an async function that returns the result as text. A name that `Tool` would refuse is changed, and a
        tool that no model could call is left out, with a warning to the logger `structgen.mcp`.

        >>> tools = MCPServer.stdio("python", "server.py").tools()  # doctest: +SKIP
        """
        listed = self._connect().listing().tools()
        return tuple(Tool.of(tool, function=partial(self._call, name)) for name, tool in listed.items())

    def close(self) -> None:
        """Stops the server, and returns when its processes are gone. One that does not leave by itself is killed.

        >>> MCPServer.stdio("python", "server.py").close()
        """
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

    @classmethod
    def _at(cls, name: str, transport: Transport, timeout: float) -> Self:
        server = cls.__new__(cls)
        server._name, server._transport, server._lock = name, transport, threading.Lock()
        server._timeout = check_number("timeout", timeout, float, 0)
        return server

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


def _is_no_program(word: str, folder: str | None) -> bool:
    """Whether it is plainly a whole command line, or a script without its interpreter."""
    if shutil.which(word) or shutil.which(os.path.join(folder or "", word)):
        return False
    if " " in word and shutil.which(word.partition(" ")[0]):
        return True
    return word.endswith((".py", ".js")) and os.path.isfile(os.path.join(folder or "", word))


def _transports() -> ModuleType:
    try:
        return importlib.import_module("structgen.agent.mcp.transports")
    except ImportError as error:
        raise missing_extra("An MCP server", "mcp") from error


def _texts(name: str, given: Mapping[str, str] | None) -> dict[str, str]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(text, str) for pair in given.items() for text in pair):
        raise OptionError(f"{name} must map strings to strings")
    return dict(given)
