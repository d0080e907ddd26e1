"""Runs the application on a socket until it is told to stop."""

from __future__ import annotations

import asyncio
import dataclasses
import ipaddress
import math
import socket
import sys
from contextlib import suppress

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.h11_impl import H11Protocol

from structgen._internal.allocator import share_one_heap
from structgen._internal.arguments import check_number, check_type
from structgen.errors import OptionError
from structgen.model import Model, backend_of
from structgen.server.app import create_app
from structgen.server.settings import ServerSettings


def serve(model: Model, settings: ServerSettings | None = None, *, host: str = "127.0.0.1", port: int = 8080) -> None:
    """Serves `model` with these `settings` at `host` and `port`, as `structgen serve` does.

    Port 0 takes a free one, and the address is printed on standard error. After Ctrl-C or SIGTERM it finishes the
    requests that it took, queued ones too. A second Ctrl-C does not wait.

    >>> serve(model, port=8000)  # doctest: +SKIP
    """
    settings = ServerSettings() if settings is None else check_type("settings", settings, ServerSettings)
    with listen(host, port) as listener:
        run(model, settings, listener, host)


def run(model: Model, settings: ServerSettings, listener: socket.socket, host: str) -> None:
    """Serves on the socket that `listen` opened for `host`."""
    address, port = listener.getsockname()[:2]
    name = f"[{host}]" if ":" in host else host or address
    app = create_app(model, dataclasses.replace(settings, allowed_hosts=[*settings.allowed_hosts, name]))
    if not settings.api_keys and not ipaddress.ip_address(address).is_loopback:
        print("warning: anyone who can reach this port can use the model. Set --api-key.", file=sys.stderr)
    print(f"Serving {backend_of(model).name} at http://{name}:{port}", file=sys.stderr)
    share_one_heap()
    with suppress(KeyboardInterrupt):
        http_server(app).run([listener])


def listen(host: str, port: int) -> socket.socket:
    """Takes the port, which is worth doing before a slow model loads."""
    check_type("host", host, str)
    check_number("port", port, int, 0, 65535)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise OptionError(f"cannot listen on port {port} of {host}: {getattr(error, 'strerror', error)}") from None
    # Connections inherit this. Without it, a reply's body can wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def http_server(app: FastAPI) -> uvicorn.Server:
    protocol = _with_write_timeout(app.state.service.settings.client_timeout)
    # An idle connection must outlast a proxy's or a client's, or they may send on one that is just closing.
    return _Server(
        uvicorn.Config(app, http=protocol, ws="none", lifespan="on", log_level="warning", timeout_keep_alive=75)
    )


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """When forced, ends each request as if its client had left. uvicorn would log a traceback for each."""
        await super().shutdown(sockets)
        if self.force_exit:
            for connection in list(self.server_state.connections):
                connection.transport.abort()
            if self.server_state.tasks:
                await asyncio.wait(self.server_state.tasks, timeout=5)
            await self.lifespan.shutdown()


def _with_write_timeout(seconds: float) -> type[asyncio.Protocol]:
    class TimedProtocol(H11Protocol):
        """Drops a client that takes nothing of its reply, which would hold its memory, and a shutdown, for ever."""

        _timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            transport.set_write_buffer_limits(0)  # Writing then pauses whenever anything is left unsent.

        def pause_writing(self) -> None:
            super().pause_writing()
            self._watch(math.inf)

        def resume_writing(self) -> None:
            super().resume_writing()
            if self._timer:
                self._timer.cancel()

        def _watch(self, unsent_before: float) -> None:
            if (unsent := self.transport.get_write_buffer_size()) >= unsent_before:
                self.transport.abort()
            elif unsent:
                self._timer = self.loop.call_later(seconds, self._watch, unsent)

    return TimedProtocol
