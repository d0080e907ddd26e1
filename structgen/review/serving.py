"""The page and its requests over HTTP, for this machine's own browser alone.

Every address starts with a random token. So another user of the machine cannot call it, nor can a page from elsewhere.
"""

from __future__ import annotations

import json
import re
import secrets
import socketserver
import sys
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib import resources
from typing import Any
from urllib.parse import parse_qsl

from pydantic import TypeAdapter

from structgen.errors import InputError, Option, OptionError, StructgenError
from structgen.review.edits import Edit
from structgen.review.session import OUTDATED, ReviewSession

_LARGEST_BODY = 2**20
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?")  # A tunnel may bring it to another port.
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class _EditRequest:
    key: str
    stamp: str
    edit: Edit


_EDIT_REQUEST = TypeAdapter(_EditRequest)


class ReviewServer(socketserver.ThreadingTCPServer):
    """`url` opens the page. `HTTPServer` is not the base, since it looks the host's name up, which can take long."""

    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # There, it would let two servers share a port.
    request_queue_size = 64

    def __init__(self, session: ReviewSession, port: int = 0) -> None:
        try:
            super().__init__(("127.0.0.1", port), _ReviewHandler)
        except OSError as error:
            raise OptionError(Option("port", port), f" cannot be used: {error.strerror}.") from None
        self.session, self.token = session, secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/{self.token}/"
        folder = resources.files(__package__).joinpath("static")
        self.files = {
            file.name: file.read_bytes() for file in folder.iterdir() if file.name.rpartition(".")[2] in _TYPES
        }

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A browser drops a picture that it no longer needs.
            super().handle_error(request, client_address)


class _ReviewHandler(BaseHTTPRequestHandler):
    server: ReviewServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def do_GET(self) -> None:
        self._answer()

    def do_POST(self) -> None:
        self._answer()

    def log_message(self, format: str, *args: Any) -> None:
        """An address holds the token."""

    def _answer(self) -> None:
        path, _, query = self.path.partition("?")
        token, slash, name = path.removeprefix("/").partition("/")
        if refusal := self._refusal(token + slash):
            self.close_connection = True
            return self._send_json({"error": refusal}, HTTPStatus.FORBIDDEN)
        try:
            if self.command == "POST":
                return self._post(name)
            return self._get(name or "index.html", dict(parse_qsl(query)))
        except (StructgenError, OSError) as error:
            if isinstance(error, ConnectionError):
                raise
            is_outdated = isinstance(error, InputError) and error.code == OUTDATED
            status = HTTPStatus.CONFLICT if is_outdated else HTTPStatus.UNPROCESSABLE_ENTITY
            return self._send_json({"error": str(error)}, status)
        except (ValueError, KeyError):
            self.close_connection = True
            return self._send_json({"error": "The request is malformed."}, HTTPStatus.BAD_REQUEST)

    def _refusal(self, folder: str) -> str | None:
        if not _OWN_HOST.fullmatch(host := self.headers.get("Host", "")):
            return "This server answers only to 127.0.0.1 and localhost."
        is_embedded = self.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        is_embedded &= self.headers.get("Sec-Fetch-Dest") != "document"
        if is_embedded or self.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return "Pages from other origins may not call this server."
        if not secrets.compare_digest(folder.encode(), f"{self.server.token}/".encode()):
            return "Open the whole address that structgen review printed."
        return None

    def _get(self, name: str, query: dict[str, str]) -> None:
        session = self.server.session
        match name:
            case "status":
                self._send_json(session.status(query.get("key")))
            case "record":
                self._send_json(session.record(query["key"]))
            case "following":
                self._send_json(session.following(query.get("key"), query["step"], query.get("source", "")))
            case "document":
                self._send_json(session.document(query["key"]))
            case "words":
                self._send_json(session.words(query["key"], int(query["page"])))
            case "picture":
                self._send(session.picture(query["key"], int(query["page"])), "image/png")
            case _ if name in self.server.files:
                self._send(self.server.files[name], f"{_TYPES[name.rpartition('.')[2]]}; charset=utf-8")
            case _:
                self._send_json({"error": "There is nothing at this address."}, HTTPStatus.NOT_FOUND)

    def _post(self, name: str) -> None:
        length = int(self.headers.get("Content-Length", ""))
        if not 0 <= length <= _LARGEST_BODY or self.headers.get_content_type() != "application/json":
            raise ValueError
        body = self.rfile.read(length)
        match name:
            case "edit":
                request = _EDIT_REQUEST.validate_json(body)
                self._send_json(self.server.session.edit(request.key, request.stamp, request.edit))
            case "undo":
                self._send_json(self.server.session.undo())
            case _:
                self._send_json({"error": "There is nothing at this address."}, HTTPStatus.NOT_FOUND)

    def _send_json(self, value: object, status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(json.dumps(value).encode(), "application/json", status)

    def _send(self, body: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        closing = {"Connection": "close"} if self.close_connection else {}
        for name, value in (_HEADERS | closing | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
