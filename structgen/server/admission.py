"""How much a request may hold, and for how long: its body, its place in the queue, and its sequences."""

from __future__ import annotations

import asyncio
import threading

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from structgen.server.failures import Failure
from structgen.server.settings import ServerSettings


class Admission:
    """Lets `places` POST requests in at once, and cancels each as soon as its client leaves.

    `request.state.ended` is an event that is set however the request ends. Its generations take that as their `cancel`.
    """

    def __init__(self, app: ASGIApp, settings: ServerSettings, places: int) -> None:
        self._app = app
        self._settings = settings
        self._places = places
        self._inside: set[threading.Event] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] != "POST":
            return await self._app(scope, receive, send)
        try:
            # The body comes first, so that a stalled upload takes nobody's place.
            body = await self._read(Request(scope, receive))
        except ClientDisconnect:
            return None
        except Failure as failure:
            return await failure.response(scope)(scope, receive, send)
        if len(self._inside) >= self._places:
            message = "The server's queue is full. Try again shortly."
            refusal = Failure(message, status=429, code="queue_full", headers={"Retry-After": "1"})
            return await refusal.response(scope)(scope, receive, send)
        ended = scope.setdefault("state", {})["ended"] = threading.Event()

        async def send_and_leave(message: Message) -> None:
            if is_last(message):  # The client's next request may come before this task runs again.
                self._inside.discard(ended)
            await send(message)

        self._inside.add(ended)
        try:
            await self._serve(scope, body, receive, send_and_leave)
        finally:
            self._inside.discard(ended)
            ended.set()

    async def _read(self, request: Request) -> bytes:
        most, seconds = self._settings.max_body_bytes, self._settings.client_timeout
        too_large = Failure(f"The body is over the limit of {most:,} bytes.", status=413, code="body_too_large")
        if int(request.headers.get("content-length", 0)) > most:
            raise too_large
        body = bytearray()
        try:
            async with asyncio.timeout(seconds):
                async for piece in request.stream():
                    body += piece
                    if len(body) > most:
                        raise too_large
        except TimeoutError:
            message = f"The body did not arrive within {seconds:g} seconds."
            raise Failure(message, status=408, code="body_timeout", headers={"Connection": "close"}) from None
        return bytes(body)

    async def _serve(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        inbox: asyncio.Queue[Message] = asyncio.Queue()
        inbox.put_nowait({"type": "http.request", "body": body})

        answering = asyncio.ensure_future(self._app(scope, inbox.get, send))
        leaving = asyncio.ensure_future(receive())  # After the body, the only message is that the exchange is over.
        try:
            await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            answering.cancel()
            leaving.cancel()
        await asyncio.wait([answering])
        if not answering.cancelled():
            answering.result()


def is_last(message: Message) -> bool:
    return message["type"] == "http.response.body" and not message.get("more_body")
