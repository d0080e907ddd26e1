"""Stock llama.cpp reads each bundled grammar as it is, and each bundled schema's export, as the samples say."""

from contextlib import closing

import pytest

from structgen.constraints import bundled
from structgen.constraints.grammar import Grammar
from tests.constraints.test_bundled import SAMPLES
from tests.integration.conformance.stock import Stock, write_vocabulary


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundled") / "vocabulary.gguf"
    write_vocabulary(path)
    with closing(Stock(path)) as sampler:
        yield sampler


@pytest.mark.parametrize("name", SAMPLES)
def test_llama_cpp_accepts_and_rejects_the_samples(stock, name):
    kind, source = bundled.load(name)
    texts = SAMPLES[name]["accepts"] + SAMPLES[name]["rejects"]
    gbnf = source if kind == "gbnf" else Grammar.builtin(name).to_gbnf()
    walks = stock.walk(gbnf, [list(text.encode()) for text in texts])
    accepted = [text for text, walk in zip(texts, walks, strict=True) if walk.verdict == "accepted"]
    assert accepted == SAMPLES[name]["accepts"]
