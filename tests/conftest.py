import pytest

import structgen
from structgen import hub


@pytest.fixture(scope="session")
def model_path():
    return hub.resolve("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def model(model_path):
    with structgen.Model(model_path) as loaded:
        yield loaded
