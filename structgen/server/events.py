"""Server-sent events."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any, TypeAlias

from starlette.responses import StreamingResponse

from structgen.server.failures import Failure

Event: TypeAlias = dict[str, Any] | str

PING_SECONDS = 15.0  # Proxies close a silent connection, and a request may wait long for its first token.


def event_stream(events: AsyncIterator[Event]) -> StreamingResponse:
    """An error in `events` becomes the last event, since the status has been sent by then."""
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(_lines(events), headers=headers, media_type="text/event-stream")


async def _lines(events: AsyncIterator[Event]) -> AsyncIterator[str]:
    while True:
        coming = asyncio.ensure_future(anext(events, None))
        try:
            while not (await asyncio.wait([coming], timeout=PING_SECONDS))[0]:
                yield ":\n\n"
        finally:
            coming.cancel()
        try:
            if (event := coming.result()) is None:
                return
        except Exception as error:
            yield _spelled(Failure.of(error).body())
            return
        yield _spelled(event)


def _spelled(event: Event) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    # All in ASCII, since some clients also end a line at U+2028 and its kin.
    return f"{name}data: {json.dumps(event, separators=(',', ':'))}\n\n"
