"""The two ways to reach a server, as the SDK's transports."""

from __future__ import annotations

import logging
import os
import sys
import threading
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

_LOG = logging.getLogger("structgen.mcp")
_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_LONGEST_LINE = 500


@asynccontextmanager
async def stdio(
    command: Sequence[str], env: Mapping[str, str], cwd: str | None, diagnostics: deque[str]
) -> AsyncIterator[Any]:
    """Starts `command`. What it writes to standard error goes to the log, and to `diagnostics`."""
    # On Windows the SDK's job object does the supervisor's work, and a frozen program has no interpreter for it.
    if os.name == "posix" and not getattr(sys, "frozen", False):
        command = [sys.executable, "-I", "-S", str(_SUPERVISOR), str(os.getpid()), *command]
    parameters = StdioServerParameters(command=command[0], args=list(command[1:]), env=dict(env), cwd=cwd)
    source, sink = os.pipe()
    listener = threading.Thread(target=_listen, args=(source, diagnostics), name="structgen-mcp-log", daemon=True)
    listener.start()
    try:
        with open(sink, "w", encoding="utf-8") as errors:
            async with stdio_client(parameters, errors) as streams:
                yield streams
    finally:
        listener.join(1)  # A daemon that the server spawned may keep the pipe open.


@asynccontextmanager
async def http(url: str, headers: Mapping[str, str], diagnostics: deque[str]) -> AsyncIterator[Any]:
    """Connects to `url`. The status of a refusal, which the SDK does not pass on, goes to `diagnostics`."""

    async def note(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            diagnostics.clear()
            if response.is_error:
                diagnostics.append(f"HTTP {response.status_code} {response.reason_phrase}")
            if response.status_code == 404 and response.request.url.path == "/":
                diagnostics.append("Most servers listen at the path /mcp.")

    # A tool may take any time to answer. Its caller sets the limit.
    timeout = httpx2.Timeout(30, read=None)
    async with (
        httpx2.AsyncClient(headers=dict(headers), timeout=timeout, event_hooks={"response": [note]}) as client,
        streamable_http_client(url, http_client=client, keep_open_on_network_error=True) as streams,
    ):
        yield streams


def _listen(descriptor: int, diagnostics: deque[str]) -> None:
    with open(descriptor, encoding="utf-8", errors="replace") as stream:
        while line := stream.readline(_LONGEST_LINE):
            if line := line.rstrip():
                diagnostics.append(line)
                _LOG.info("%s", line)
