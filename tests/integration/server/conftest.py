"""Real servers on loopback, in this process, of the tiny model or of a scripted one."""

import contextlib
import functools
import threading

import openai
import pytest

from structgen import ToolCall
from structgen.chat.calls import FORMATS
from tests.integration.decoding.conftest import load_tiny, script, scripted  # noqa: F401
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
def url_of():
    with contextlib.ExitStack() as servers:
        yield functools.cache(lambda model: servers.enter_context(serving(model)))


@pytest.fixture
def http(request, url_of):
    """Plain requests to a server: of the scripted model if the test uses that, and otherwise of the tiny one."""
    return Http(url_of(request.getfixturevalue("script" if "script" in request.fixturenames else "tiny")))


@pytest.fixture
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
    """Holds up every call to the scripted model until it is opened, so that a test need not race the model."""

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
def gate(script):  # noqa: F811
    gate = Gate(script)

    def held(_, rows):
        if not gate.is_open:
            gate.passes.acquire()
        return rows

    script.filter = held
    yield gate
    gate.open()
