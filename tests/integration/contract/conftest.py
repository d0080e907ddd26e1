"""Each test runs once on every backend. All but the scripted one run the same small model."""

import json
import shutil
import subprocess
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from socket import socket
from urllib.request import ProxyHandler, build_opener

import openai
import pytest

from structgen import Model
from structgen.testing import ScriptedModel, call
from tests.integration.server.clients import serving, wait_until

HERE = Path(__file__).parent
NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
# What the scripted model tries to say, by the last of these words in its prompt.
SCRIPT = {
    "Ada Lovelace died": json.dumps({"name": "Ada Lovelace", "age": 36}),
    "Berlin Wall": "1989",
    "ice cold": ("true", "yes"),
    "Count": ", ".join(map(str, range(1, 2000))),
    "weather in Oslo": call("weather", city="Oslo"),
    "Sunny": "true",
}


def scripted_reply(prompt):
    return SCRIPT[max(SCRIPT, key=prompt.rfind)]


@contextmanager
def with_transformers(_):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    weights, tokenizer = (
        AutoModelForCausalLM.from_pretrained(NAME, dtype="float32"),
        AutoTokenizer.from_pretrained(NAME),
    )
    yield lambda: Model.from_transformers(weights, tokenizer)


@contextmanager
def with_client(url):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="none") as client:
        yield lambda: Model.from_openai(client, "small")


@contextmanager
def with_our_server(path):
    with Model(path) as served, serving(served) as url, with_client(url) as make:
        yield make


@contextmanager
def with_llama_server(path):
    program = shutil.which("llama-server", path=HERE.parents[2] / ".programs" / "bin") or shutil.which("llama-server")
    if not program:
        pytest.skip("llama-server is missing. `make programs` installs it, with micromamba.")
    with socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    flags = ["--port", str(port), "--ctx-size", "8192", "--threads", "2", "--chat-template-file", HERE / "tools.jinja"]

    def is_ready():
        assert server.poll() is None, "llama-server has ended"
        with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health", timeout=10):
            return True
        return False

    with subprocess.Popen([program, "--model", path, "--host", "127.0.0.1", "--verbosity", "1", *flags]) as server:
        try:
            wait_until(is_ready, 120)
            with with_client(f"http://127.0.0.1:{port}") as make:
                yield make
        finally:
            server.kill()


BACKENDS = {
    "llama.cpp": lambda path: nullcontext(lambda: Model(path)),
    "transformers": with_transformers,
    "scripted": lambda path: nullcontext(lambda: ScriptedModel(scripted_reply, strict=False)),
    "llama-server": with_llama_server,
    "our-server": with_our_server,
}


@pytest.fixture(scope="module", params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def new_model(backend, model_path):
    with BACKENDS[backend](model_path) as make:
        yield make


@pytest.fixture(scope="module")
def model(new_model):
    with new_model() as made:
        yield made
