"""Runs the application on a socket until it is told to stop."""

from __future__ import annotations

import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from structgen.errors import OptionError
from structgen.sampling.settings import check_number


def listen(host: str = "127.0.0.1", port: int = 8080) -> socket.socket:
    """Takes the port, which is worth doing before a slow model loads. Port 0 is any free one."""
    check_number("port", port, int, 0, 65535)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise OptionError(f"cannot listen on port {port} of {host}: {getattr(error, 'strerror', error)}") from None
    # Connections inherit this. Without it, a reply's body can wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def http_server(app: ASGIApp) -> uvicorn.Server:
    # An idle connection must outlast a proxy's or a client's, or they may send on one that is just closing.
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", lifespan="on", timeout_keep_alive=75))


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Serves until SIGINT or SIGTERM, and then finishes every request that it has taken. A second SIGINT does not."""
    with listener, suppress(KeyboardInterrupt):
        http_server(app).run([listener])
