"""A client that sends exactly what it is given, for what the official one would refuse or hide."""

import contextlib
import json
import time
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage

CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "a"}]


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
