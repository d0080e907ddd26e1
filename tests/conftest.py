import pytest
from opentelemetry import trace

import structgen
from structgen.backends.llamacpp import hub
from structgen.decoding.costs import Costs

TEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class SteadyCosts(Costs):
    def record(self, sequences, tokens, seconds):
        super().record(sequences, tokens, 2.5 + tokens)


@pytest.fixture(scope="session", autouse=True)
def steady_costs():
    """Which drafts are tried, and so the last digits of the logits, must not depend on the machine's load."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("structgen.decoding.scheduler.Costs", SteadyCosts)
        yield


@pytest.fixture(scope="session", autouse=True)
def vocabulary_cache(tmp_path_factory):
    """The tests' vocabularies must not push the user's own out of the cache."""
    folder = tmp_path_factory.mktemp("vocabularies")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("structgen.masks.tokenizers.stored._folder", lambda: folder)
        yield


@pytest.fixture
def unset_tracing(monkeypatch):
    """OpenTelemetry takes one provider for a whole process. This lets a test set one that no later test sees."""
    from structgen.requests.tracing import spans

    monkeypatch.setattr(trace, "_TRACER_PROVIDER", None)
    monkeypatch.setattr(trace, "_TRACER_PROVIDER_SET_ONCE", type(trace._TRACER_PROVIDER_SET_ONCE)())
    monkeypatch.setattr(spans, "_TRACER", trace.get_tracer("structgen"))


@pytest.fixture
def spans(unset_tracing, monkeypatch):
    """`spans(prefix)` gives the spans that have ended and whose names start so. None may be left open."""
    from tests.traces import recorded

    monkeypatch.delenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", raising=False)
    with recorded() as ended:
        yield ended


@pytest.fixture(scope="session")
def model_path():
    return hub.pull(TEST_MODEL)


@pytest.fixture(scope="session")
def model(model_path):
    with structgen.Model(model_path) as loaded:
        yield loaded


@pytest.fixture(scope="session")
def pretrained():
    """The tests' model as transformers runs it, with its tokenizer."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(TEST_MODEL, padding_side="left")
    return AutoModelForCausalLM.from_pretrained(TEST_MODEL, dtype="float32"), tokenizer
