import os
from contextlib import ExitStack

import httpx2
import openai
import pytest

from structgen import Model
from tests.backends.openai.fake_server import FakeServer

KEY = "sk-test-0123456789abcdef"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("structgen.backends.openai.connection._FIRST_DELAY", 0.001)
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def serve():
    """`serve(*replies, kind=, refuses=)` starts a `FakeServer`."""
    with ExitStack() as servers:

        def start(*replies, **settings):
            server = servers.enter_context(FakeServer(replies, **settings))
            servers.callback(server.shutdown)
            return server

        yield start


@pytest.fixture
def remote(serve):
    """`remote(*replies, ...)` gives a model, and the server behind it."""
    with ExitStack() as models:

        def start(*replies, kind="openai", refuses=None, **options):
            server = serve(*replies, kind=kind, refuses=refuses)
            # With no certificates to load, a client is made in a millisecond.
            http = models.enter_context(httpx2.Client(verify=False, trust_env=False))
            client = openai.OpenAI(base_url=server.url, api_key=KEY, http_client=http)
            return models.enter_context(Model.from_openai(client, "gpt", **options)), server

        yield start
