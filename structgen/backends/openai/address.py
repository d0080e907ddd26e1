"""Where a server is, which key it gets, and how both are kept out of messages."""

from __future__ import annotations

import base64
import ipaddress
import logging
import os
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from structgen._internal.extras import missing_extra
from structgen.errors import Option, OptionError

if TYPE_CHECKING:
    from openai import OpenAI

_HIDDEN = "***"
_SHORTEST_KEY = 6  # A stand-in such as "none" is also a word of many messages.
_SHORTEST_IN_PATH = 16
_MOST_REMEMBERED = 256
_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie", re.IGNORECASE)
_URL = re.compile(r"(?P<scheme>\w+://)(?:[^\s/]*@)?(?P<host>[^\s/?#'\"]*)[^\s'\"]*")
_URL_LOGGERS = ("httpx", "httpx2", "openai._base_client")


def as_client(client: object) -> OpenAI:
    """`client` is one of the `openai` package's, or the URL of a server."""
    openai = _package()
    if isinstance(client, str):
        return client_for(client, None)
    if isinstance(client, openai.AsyncOpenAI):
        raise OptionError(Option("client"), " must be an openai.OpenAI, which serves agenerate and async for too")
    if not isinstance(client, openai.OpenAI):
        raise OptionError(Option("client"), f" must be an openai.OpenAI or a URL, not {type(client).__name__}")
    checked: OpenAI = client
    return checked


def client_for(url: str, key_variable: str | None) -> OpenAI:
    """A client that talks to `url` and to no other host. It has the key in the environment's `key_variable`.

    Left alone, the package would hand all that the environment holds for OpenAI to any server.
    """
    openai, parts = _package(), _parsed(url)
    is_openai = _is_meant_for_openai(parts)
    key = _key_in(key_variable or "OPENAI_API_KEY", is_needed=bool(key_variable)) if key_variable or is_openai else ""
    headers: dict[str, Any] = {}
    if not is_openai:
        ambient = (line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n"))
        names = {"OpenAI-Organization", "OpenAI-Project", *(it for it in ambient if it.lower() != "authorization")}
        headers = dict.fromkeys(filter(None, names), openai.Omit())
    headers["Authorization"] = f"Bearer {key or 'none'}"
    if parts.username or parts.password:
        if key_variable:
            raise OptionError("the server's URL has a password, which leaves no room for ", Option("api_key_env"))
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    client: OpenAI = openai.OpenAI(
        base_url=origin_of(url) + (parts.path.rstrip("/") or "/v1"),
        api_key=key or "none",
        default_headers=headers,
        default_query=dict(parse_qsl(parts.query)),
        http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not _is_loopback(parts)),
    )
    return client


def origin_of(url: str) -> str:
    """The scheme, the host and the port. Any other part of a URL may hold a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def with_bare_urls(text: str) -> str:
    """`text`, with each URL in it cut down to its origin."""
    return _URL.sub(r"\g<scheme>\g<host>", text)


class Redactor(logging.Filter):
    """Hides a client's secrets. Servers quote them in errors, and the HTTP library logs each URL whole."""

    def __init__(self, client: OpenAI) -> None:
        super().__init__()
        self._client, parts = client, urlsplit(str(client.base_url))
        values: list[object] = [parts.username, parts.password, *dict(parse_qsl(parts.query)).values()]
        values += [*client.default_query.values(), *(it for it in parts.path.split("/") if _looks_random(it))]
        self._in_url = {it for it in values if isinstance(it, str) and len(it) >= _SHORTEST_KEY}
        self._in_url |= {spell(it) for it in self._in_url for spell in (unquote, lambda it: quote(it, safe=""))}
        self._sent: tuple[str, ...] = ()
        self._lock = threading.Lock()
        self.learn(client.default_headers)

    def learn(self, headers: Mapping[str, Any]) -> None:
        """Only a request shows the keys that a token provider or the user's own HTTP client adds."""
        values = (it for name, it in headers.items() if _SECRET_HEADER.search(name) and isinstance(it, str))
        keys = dict.fromkeys(key for it in values for key in _keys_in(it))
        with self._lock:
            self._sent = (*keys, *(it for it in self._sent if it not in keys))[:_MOST_REMEMBERED]

    def __call__(self, text: str) -> str:
        for secret in sorted({self._client.api_key, *self._in_url, *self._sent}, key=len, reverse=True):
            if len(secret) >= _SHORTEST_KEY:
                text = text.replace(secret, _HIDDEN)
        return text

    def filter(self, record: logging.LogRecord) -> bool:
        if (hidden := self(message := record.getMessage())) != message:
            record.msg, record.args = hidden, ()
        return True

    def guard_logs(self) -> None:
        for name in _URL_LOGGERS if self._in_url else ():
            logging.getLogger(name).addFilter(self)

    def leave_logs(self) -> None:
        for name in _URL_LOGGERS:
            logging.getLogger(name).removeFilter(self)


def _keys_in(header: str) -> list[str]:
    scheme, _, key = header.rpartition(" ")
    with suppress(ValueError):
        return [key, *(base64.b64decode(key).decode().split(":", 1) if scheme == "Basic" else ())]
    return [key]


def _looks_random(step: str) -> bool:
    return len(step) >= _SHORTEST_IN_PATH or step.startswith("sk-")


def _package() -> Any:
    try:
        import openai
    except ImportError:
        raise missing_extra("A model on a server", "openai") from None
    return openai


def _parsed(url: str) -> SplitResult:
    """The error does not quote the URL, since there is no telling which part of a broken one is a key."""
    try:
        parts = urlsplit(url)
        is_plain = url.isprintable() and " " not in url
        if is_plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            parts.hostname.encode("idna")
            return parts
    except ValueError:
        pass
    raise OptionError("the server's URL must be like http://localhost:8080/v1", option="base_url")


def _is_meant_for_openai(parts: SplitResult) -> bool:
    """Whether the environment's OpenAI settings are this server's: it is OpenAI, or OPENAI_BASE_URL names it."""
    try:
        paired = origin_of(os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com")
    except ValueError:
        return False
    return origin_of(parts.geturl()).lower() == paired.lower()


def _key_in(variable: str, *, is_needed: bool) -> str:
    """The error does not quote `variable`, which may be a key that was given in its place."""
    key = os.environ.get(variable, "").strip()
    if is_needed and not key:
        raise OptionError(Option("api_key_env"), " must be the name of an environment variable that holds a key")
    if not (key.isascii() and key.isprintable()):
        raise OptionError(f"the key in {variable} has a character that HTTP cannot carry")
    return key


def _is_loopback(parts: SplitResult) -> bool:
    try:
        return ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return parts.hostname == "localhost"
