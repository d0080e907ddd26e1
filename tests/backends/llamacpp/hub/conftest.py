import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants, file_download, hf_hub_url


def commit_of(revision):
    return hashlib.sha1(revision.encode()).hexdigest()


class MockHub(ThreadingHTTPServer):
    """The part of the hub's protocol that downloads use, on loopback."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        self.requests = []
        self.can_list = True
        self.failures = {}  # A file's name, and the status and error code that it answers with.
        self.stalls = set()  # Files whose download stops half way, until `resume` is set.
        self.stalled, self.resume = threading.Event(), threading.Event()

    def downloads(self):
        return [path.rpartition("/")[2] for method, path in self.requests if method == "GET" and "/resolve/" in path]

    def handle_error(self, request, client_address):
        """Some tests kill their client."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        listing = re.fullmatch(r"/api/models/([^/]+/[^/]+)/tree/([^/]+)", path)
        match = listing or re.fullmatch(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path)
        if not match:
            return self.answer(404)
        hub.requests.append((self.command, path))
        revision = "main" if match[2] == commit_of("main") else match[2]
        files = hub.repositories.get(match[1] if revision == "main" else f"{match[1]}@{revision}")
        if files is None:
            return self.answer(404, code="RevisionNotFound" if match[1] in hub.repositories else "RepoNotFound")
        if listing:
            entries = [{"type": "file", "path": name, "size": len(data), "oid": "0"} for name, data in files.items()]
            return self.answer(200, json.dumps(entries).encode()) if hub.can_list else self.answer(403)
        if match[3] in hub.failures:
            status, code = hub.failures[match[3]]
            return self.answer(status, code=code)
        if match[3] not in files:
            return self.answer(404, code="EntryNotFound", revision=revision)
        return self.answer(200, files[match[3]], revision=revision, stall=match[3] in hub.stalls)

    do_HEAD = do_GET

    def answer(self, status, body=b"", *, code=None, revision="main", stall=False):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", commit_of(revision))
        if code:
            self.send_header("X-Error-Code", code)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2])
            if stall:
                self.server.stalled.set()
                self.server.resume.wait()
            self.wfile.write(body[len(body) // 2 :])

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """Points the hub's client, in this process and in its children, at a mock hub and an empty cache."""
    server = MockHub()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    for module in (constants, file_download):  # Older clients read a copy.
        monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
    assert hf_hub_url("o/m", "file").startswith(server.url), "these tests must never ask the real hub"
    settings = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_IMPLICIT_TOKEN": True}
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
        monkeypatch.setattr(constants, name, value)
    yield server
    server.resume.set()
    server.shutdown()
    server.server_close()
