import pytest

from structgen.masks import Vocabulary
from tests.integration.conformance.stock import Stock, write_vocabulary


@pytest.fixture(scope="session")
def small_gguf(tmp_path_factory):
    path = tmp_path_factory.mktemp("conformance") / "vocabulary.gguf"
    write_vocabulary(path)
    return path


@pytest.fixture(scope="session")
def small_vocabulary(small_gguf):
    return Vocabulary.from_gguf(small_gguf)


@pytest.fixture(scope="session")
def stock(small_gguf):
    sampler = Stock(small_gguf)
    yield sampler
    sampler.close()
