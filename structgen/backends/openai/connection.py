"""HTTP to one server: streams that can be abandoned at any moment, and patience with a server that is busy."""

from __future__ import annotations

import queue
import random
import socket
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from structgen.backends.openai.address import Redactor
from structgen.backends.openai.events import DONE, events_of
from structgen.backends.openai.rejections import Rejection

if TYPE_CHECKING:
    from openai import OpenAI

T = TypeVar("T")

# Called during every wait. It raises to end the wait.
Check: TypeAlias = Callable[[], None]

_TICK = 0.05  # seconds between checks
_FIRST_DELAY = 0.5
_LONGEST_BACKOFF = 30.0
_LONGEST_WAIT = 300.0
_MOST_RATE_LIMITS = 10
_LOOKUP_SECONDS = 30.0
_LINGER = 0.25  # seconds for a stream to end after its last event, so that its connection can be used again
_END = object()


class ServerConnection:
    """It does the client's retrying itself, so that a wait can be cancelled, and one 429 holds back every request."""

    def __init__(self, client: OpenAI) -> None:
        self._client, self._most_retries = client.with_options(max_retries=0), client.max_retries
        self.redact = Redactor(self._client)
        self._paused_until = 0.0

    def get(self, path: str, check: Check, **query: str) -> Any:
        """The JSON at a `path` that counts from the client's base URL."""
        url = str(self._client.base_url.join(path))
        own: Any = getattr(self._client.timeout, "read", self._client.timeout)
        timeout = min(own or _LOOKUP_SECONDS, _LOOKUP_SECONDS)

        def read(call: _HttpCall) -> None:
            call.events.put(self._client.get(url, cast_to=object, options={"timeout": timeout, "params": query}))

        def ask() -> Any:
            with closing(self._received(read, check)) as answers:
                return next(answers)

        return self.patiently(ask, check)

    def patiently(self, ask: Callable[[], T], check: Check, may_repeat: Callable[[], bool] = lambda: True) -> T:
        """Asks again after a fault that may pass: as often as the client would, and more often for a rate limit."""
        faults = limits = 0
        resume = 0.0
        while True:
            check()
            while (left := max(resume, self._paused_until) - time.monotonic()) > 0:
                time.sleep(min(left, _TICK))
                check()
            try:
                return ask()
            except Rejection as rejection:
                limits, faults = limits + rejection.is_rate_limit, faults + (not rejection.is_rate_limit)
                backoff = min(_LONGEST_BACKOFF, _FIRST_DELAY * 2 ** (limits + faults - 1)) * random.uniform(0.75, 1)
                delay = rejection.delay or backoff
                is_spent = faults > self._most_retries or limits > _MOST_RATE_LIMITS or delay > _LONGEST_WAIT
                if is_spent or not rejection.may_pass or not may_repeat():
                    raise
                resume = time.monotonic() + delay
                if rejection.is_rate_limit:
                    self._paused_until = max(self._paused_until, resume)

    def events(self, body: dict[str, Any], check: Check) -> Generator[dict[str, Any], None, None]:
        """Each event of the reply, or the whole reply as one. Closing this hangs up, which stops the server's work."""
        return self._received(partial(self._read, body), check)

    def _received(self, read: Callable[[_HttpCall], None], check: Check) -> Generator[Any, None, None]:
        """What `read` puts in a call's queue. A read cannot be interrupted, so another thread does it."""
        call = _HttpCall()

        def run() -> None:
            try:
                read(call)
                call.events.put(_END)
            except Exception as error:  # It is not passed on, since it has the request's headers.
                call.events.put(self._rejection(error))

        threading.Thread(target=run, name="structgen-http", daemon=True).start()
        try:
            while True:
                check()
                with suppress(queue.Empty):
                    if (event := call.events.get(timeout=_TICK)) is _END:
                        return
                    if isinstance(event, Rejection):
                        raise event
                    yield event
                    if event is DONE:
                        with suppress(queue.Empty):
                            call.events.get(timeout=_LINGER)
                        return
        finally:
            call.hang_up()

    def _read(self, body: dict[str, Any], call: _HttpCall) -> None:
        route: Any = self._client.chat.completions if "messages" in body else self._client.completions
        named = {name: body[name] for name in ("model", "messages", "prompt", "stream") if name in body}
        extra = {name: value for name, value in body.items() if name not in named}
        with route.with_streaming_response.create(**named, extra_body=extra) as response:
            call.response = http = response.http_response
            self.redact.learn(http.request.headers)
            for event in events_of(() if call.is_abandoned else http.iter_bytes()):
                if call.is_abandoned:
                    return
                if isinstance(event, str):
                    raise Rejection(200, self.redact(f"its reply is not in OpenAI's form: {event}"))
                if event.get("error"):
                    raise Rejection.of(0, event, {}, self.redact)
                call.events.put(event)

    def _rejection(self, error: Exception) -> Rejection:
        import openai

        if isinstance(error, Rejection):
            return error
        links: list[Any] = [error, error.__context__]  # The package's own error may lack the headers that were sent.
        for link in links:
            with suppress(AttributeError, RuntimeError):
                self.redact.learn(link.request.headers)
        if isinstance(error, openai.APIStatusError):
            return Rejection.of(error.status_code, error.body, error.response.headers, self.redact)
        cause = error.__cause__ or error
        is_local = "LocalProtocol" in type(cause).__name__  # It quotes the header that it cannot send.
        reason = "the key or a header has a character that HTTP cannot carry" if is_local else str(cause) or str(error)
        return Rejection(0, self.redact(reason))


class _HttpCall:
    def __init__(self) -> None:
        self.events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.response: Any = None
        self.is_abandoned = False

    def hang_up(self) -> None:
        """Wakes a read that waits for a silent server. Over HTTP/2 the socket is other requests' too."""
        self.is_abandoned, response = True, self.response
        if response is not None and not response.is_closed and response.http_version.startswith("HTTP/1"):
            with suppress(OSError, KeyError, AttributeError):
                response.extensions["network_stream"].get_extra_info("socket").shutdown(socket.SHUT_RDWR)
