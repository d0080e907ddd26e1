"""Fixtures for the tiny models, and for a scripted one with their tokens."""

import pytest

import structgen
from tests.scripted import Script
from tests.tiny_models import CHATML, LAYERS, write_model


@pytest.fixture(scope="session")
def load_tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    paths = {architecture: write_model(folder / f"{architecture}.gguf", architecture) for architecture in LAYERS}

    def load(architecture="llama", template_tail=None, **options):
        template = None if template_tail is None else CHATML + template_tail
        return structgen.Model(paths[architecture], **{"n_threads": 1, "chat_template": template} | options)

    return load


@pytest.fixture(scope="session")
def tiny(load_tiny):
    return load_tiny()


@pytest.fixture(scope="session")
def scripted(tiny):
    return Script(tiny.path, n_ctx=tiny.n_ctx)


@pytest.fixture
def script(scripted):
    scripted.reset()
    scripted.clear_cache()
    return scripted
