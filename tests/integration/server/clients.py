"""A server in this process, and a client that sends exactly what it is given, even what the official one would not."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage

from structgen import Sampling
from structgen.server import ServerSettings, create_app
from structgen.server.listening import http_server, listen

CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "a"}]
# Each pattern is within the library's own limits, and together they take minutes.
SLOW = {f"p{n}": {"type": "string", "pattern": f"^(?:(?!a.{{9}}{n}).)*$"} for n in range(1000)}


@contextlib.contextmanager
def serving(model, **settings):
    """A request that gives no seed gets 0, so that no test depends on chance."""
    server = http_server(create_app(model, ServerSettings(**{"sampling": Sampling(seed=0)} | settings)))
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@dataclass(frozen=True)
class Reply:
    status: int
    headers: HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def error(self):
        return self.json["error"]

    @property
    def events(self):
        data = [line.removeprefix("data: ") for line in self.text.split("\n") if line.startswith("data: ")]
        return [text if text == "[DONE]" else json.loads(text) for text in data]


@dataclass(frozen=True)
class Http:
    url: str

    def connect(self):
        return contextlib.closing(HTTPConnection(self.url.removeprefix("http://"), timeout=120))

    @contextlib.contextmanager
    def sent(self, method, path, body=None, headers=None):
        """The connection, once the request is on its way. Leaving the block hangs up."""
        with self.connect() as connection:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
            yield connection

    def request(self, method, path, body=None, headers=None):
        with self.sent(method, path, body, headers) as connection:
            return reply_on(connection)

    def get(self, path, headers=None):
        return self.request("GET", path, headers=headers)

    def post(self, path, **body):
        return self.request("POST", path, body)

    def chat(self, **body):
        return self.post(CHAT, **{"messages": HELLO, "temperature": 0} | body)


def reply_on(connection):
    response = connection.getresponse()
    return Reply(response.status, response.headers, response.read().decode())


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


def tool(name, /, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}
