"""Who may ask: by host name, by the site that a browser acts for, and by key."""

from __future__ import annotations

import re
import secrets

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from structgen.server.failures import Failure
from structgen.server.settings import ServerSettings

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_KEYLESS = re.compile(r"/|/health|/v1/health|/static/.*")


class Guard:
    """Any page that the user opens can send requests to loopback, so being local proves nothing.

    Such a page gives itself away by its `Origin`, or, if it has pointed its own name at this machine, by its `Host`.
    """

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app = app
        self._hosts = {*_LOOPBACK, *(host.lower() for host in settings.allowed_hosts)}
        self._origins = set(settings.allowed_origins)
        self._keys = [key.encode() for key in settings.api_keys]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            try:
                self._check_host(scope, headers)
                self._check_site(scope, headers)
                self._check_key(scope, headers)
            except Failure as failure:
                app = failure.response(scope)
        await app(scope, receive, send)

    def _check_host(self, scope: Scope, headers: Headers) -> None:
        host = re.sub(r":[0-9]*$", "", headers.get("host", "localhost").lower())
        own_address = (scope.get("server") or [None])[0]
        if host.strip("[]") != own_address and self._hosts.isdisjoint([host, "*"]):
            message = f"This server does not answer to the name {host!r}. Start it with --allowed-host to add it."
            raise Failure(message, status=403, code="host_not_allowed")

    def _check_site(self, scope: Scope, headers: Headers) -> None:
        if (origin := headers.get("origin")) is not None:
            is_own = origin.partition("://")[2] == headers.get("host")
            is_allowed = is_own or origin in self._origins
        else:
            # Images and scripts are fetched without an Origin. A link to the playground may be followed from anywhere.
            is_link = _route_path(scope) == "/" and headers.get("sec-fetch-dest") == "document"
            is_allowed = is_link or headers.get("sec-fetch-site") not in ("cross-site", "same-site")
        if not is_allowed and "*" not in self._origins:
            message = f"Pages of {origin or 'other sites'} may not use this server. Start it with --allowed-origin."
            raise Failure(message, status=403, code="origin_not_allowed")

    def _check_key(self, scope: Scope, headers: Headers) -> None:
        if not self._keys or (scope["method"] in ("GET", "HEAD") and _KEYLESS.fullmatch(_route_path(scope))):
            return
        offers = re.sub(r"(?i)^bearer +", "", headers.get("authorization", "")), headers.get("x-api-key", "")
        if not any(secrets.compare_digest(offer.encode(), key) for offer in offers for key in self._keys):
            raise Failure(
                "The API key is missing or wrong. Send it as the header Authorization: Bearer KEY, or X-Api-Key: KEY.",
                status=401,
                code="invalid_api_key",
                headers={"WWW-Authenticate": "Bearer"},
            )


def _route_path(scope: Scope) -> str:
    """The path without the prefix that the application is mounted at."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))
