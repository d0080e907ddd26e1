"""Real servers on loopback, in this process, so that `script` can steer their tiny model."""

import contextlib
import threading

import openai
import pytest

from structgen import ToolCall
from structgen.chat.calls import FORMATS
from structgen.runtime import Context
from tests.integration.generation.conftest import load_tiny, script  # noqa: F401
from tests.integration.server.clients import Http, serving, wait_until


@pytest.fixture(scope="session")
def tiny(load_tiny):  # noqa: F811
    """Nearly every byte is a token to it, so a prompt with tools is long."""
    return load_tiny(n_ctx=4096)


@pytest.fixture
def calling(script):  # noqa: F811
    """`calling((name, arguments), ...)` makes the tiny model want those calls."""
    return lambda *calls, text="": script.wants(text + FORMATS["generic"].write(ToolCall("", *call) for call in calls))


@pytest.fixture(scope="module")
def serve():
    """`serve(model, **settings)` starts a server for the rest of the module, and gives its URL."""
    with contextlib.ExitStack() as servers:
        yield lambda model, **settings: servers.enter_context(serving(model, **settings))


@pytest.fixture(scope="session")
def http(tiny):
    """Plain requests to a server of the tiny model."""
    with serving(tiny) as url:
        yield Http(url)


@pytest.fixture(scope="session")
def client(http):
    """The official client, for the same server."""
    with official_client(http.url) as opened:
        yield opened


@pytest.fixture(scope="session")
def real_client(model):
    """The official client, for a server of the small trained model."""
    with serving(model) as url, official_client(url) as opened:
        yield opened


def official_client(url):
    # The private option makes the client check every reply against its own types.
    return openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, _strict_response_validation=True)


class Gate:
    """Holds up every call to llama.cpp until it is opened, so that a test need not race the model."""

    def __init__(self, model):
        self.model = model
        self.passes = threading.Semaphore(0)
        self.is_open = False

    def open(self):
        self.is_open = True
        self.passes.release()

    def wait_for(self, *, running, waiting=0):
        """Waits until the engine has that many jobs, and then lets calls through singly until they are so seated."""

        def step():
            now = self.model.activity()
            if now.running + now.waiting >= running + waiting and (now.running, now.waiting) != (running, waiting):
                self.passes.release()
                wait_until(lambda: self.model.activity() != now)
            return (now.running, now.waiting) == (running, waiting)

        wait_until(step)


@pytest.fixture
def gate(tiny, monkeypatch):
    gate, decode = Gate(tiny), Context.decode

    def held(context, feeds):
        if not gate.is_open:
            gate.passes.acquire()
        return decode(context, feeds)

    monkeypatch.setattr(Context, "decode", held)
    yield gate
    gate.open()
