"""Replies that are server-sent events."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator
from typing import Any, TypeAlias

from fastapi import Request, Response
from fastapi.routing import APIRoute
from fastapi.sse import EventSourceResponse, ServerSentEvent

from structgen.server.failures import Failure

Event: TypeAlias = dict[str, Any] | str


async def event_stream(request: Request, events: AsyncIterator[Event]) -> Response:
    """An error in `events` becomes the last event, since the status has been sent by then."""
    request.state.events = events
    return await _respond(request)


async def _events(request: Request) -> AsyncIterator[ServerSentEvent]:
    try:
        async for event in request.state.events:
            yield _spelled(event)
    except Exception as error:
        yield _spelled(Failure.of(error).body_for(request.scope))


def _spelled(event: Event) -> ServerSentEvent:
    if isinstance(event, str):
        return ServerSentEvent(raw_data=event)
    # All in ASCII, since some clients also end a line at U+2028 and its kin.
    return ServerSentEvent(raw_data=json.dumps(event, separators=(",", ":")), event=event.get("type"))


# FastAPI streams, and keeps a silent connection alive, only for a route that always does. Ours learn it from the body.
_respond = APIRoute("/", _events, response_class=EventSourceResponse, response_model=None).get_route_handler()
