"""Each sampler against llama.cpp's own, through its C API."""

import ctypes

import llama_cpp
import numpy as np
import pytest

from structgen.backends.llamacpp.weights import Weights
from structgen.model import backend_of
from structgen.sampling import History, Sampler, Sampling, samplers
from tests.integration.decoding.conftest import load_tiny, tiny  # noqa: F401

SIZE = 3000
CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


def rows(count=40):
    """Random logits, from flat to peaked, with and without a mask."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        logits = rng.normal(0, rng.choice([1, 3, 6]), SIZE).astype(np.float32)
        logits[rng.permutation(SIZE)[rng.choice([3, 200, SIZE]) :]] = -np.inf
        yield logits


@pytest.fixture
def upstream():
    """Builds a chain, as a function from logits to its remaining candidates and its choice among them."""
    chains = []

    def build(*stages, accepted=()):
        chains.append(chain := llama_cpp.llama_sampler_chain_init(llama_cpp.llama_sampler_chain_default_params()))
        for stage in stages:
            llama_cpp.llama_sampler_chain_add(chain, stage)
        for token in accepted:
            llama_cpp.llama_sampler_accept(chain, token)

        def apply(logits):
            # llama.cpp's samplers misread -inf, so masked tokens are left out.
            tokens = np.flatnonzero(np.isfinite(logits))
            data = np.zeros(len(tokens), CANDIDATE)
            data["id"], data["logit"] = tokens, logits[tokens]
            array = llama_cpp.llama_token_data_array(data.ctypes.data_as(llama_cpp.llama_token_data_p), len(data), -1)
            llama_cpp.llama_sampler_apply(chain, ctypes.byref(array))
            start = (ctypes.addressof(array.data.contents) - data.ctypes.data) // data.itemsize  # XTC moves it.
            data = data[start:]
            return data[: array.size], data[array.selected]

        return apply

    yield build
    for chain in chains:
        llama_cpp.llama_sampler_free(chain)


def assert_same(ours, candidates):
    tokens = np.flatnonzero(np.isfinite(ours))
    candidates = np.sort(candidates[np.isfinite(candidates["logit"])], order="id")
    assert tokens.tolist() == candidates["id"].tolist()
    assert ours[tokens] - ours.max() == pytest.approx(candidates["logit"] - candidates["logit"].max(), abs=1e-4)


@pytest.mark.parametrize(
    ("ours", "theirs", "arguments"),
    [
        *[(samplers.top_k, "top_k", [k]) for k in (0, 1, 5, 40, 500, 5000)],
        *[(samplers.top_p, "top_p", [p, 1]) for p in (0, 0.3, 0.8, 0.95, 1)],
        *[(samplers.min_p, "min_p", [p, 1]) for p in (0, 0.001, 0.05, 0.5, 1)],
        *[(samplers.typical, "typical", [p, 1]) for p in (0, 0.2, 0.6, 0.9, 1)],
        *[(samplers.temperature, "temp", [t]) for t in (0, 0.3, 1, 2.5)],
    ],
)
def test_a_filter_keeps_the_same_tokens(upstream, ours, theirs, arguments):
    apply = upstream(getattr(llama_cpp, f"llama_sampler_init_{theirs}")(*arguments))
    for logits in rows():
        assert_same(ours(logits, arguments[0]), apply(logits)[0])


@pytest.mark.parametrize("threshold", [0, 0.01, 0.1, 0.3, 0.5, 0.6])
def test_xtc(upstream, threshold):
    apply = upstream(llama_cpp.llama_sampler_init_xtc(1, threshold, 0, 0))
    for logits in rows():
        assert_same(samplers.xtc(logits, threshold), apply(logits)[0])


@pytest.mark.parametrize("breakers", [[], ["\n", ":", '"', "*"], ["xy", "z"]])
@pytest.mark.parametrize(("base", "allowed"), [(1.75, 2), (1, 0), (1.2, 1), (3, 4)])
def test_dry(upstream, tiny, breakers, base, allowed):  # noqa: F811
    tokenizer, rng, penalised = backend_of(tiny).tokenizer, np.random.default_rng(0), 0
    vocabulary = llama_cpp.llama_model_get_vocab((weights := Weights(tiny.path, vocab_only=True)).pointer)
    spelled = (ctypes.c_char_p * len(breakers))(*map(str.encode, breakers))
    for _ in range(60):
        words = ["".join(rng.choice([*"xyq:z"], 3, p=[0.3, 0.3, 0.3, 0.05, 0.05])) for _ in range(3)]
        history = tokenizer.encode_continuation("".join(rng.choice(words, 30)).encode())
        stage = llama_cpp.llama_sampler_init_dry(vocabulary, 0.8, base, allowed, 64, spelled, len(breakers))
        logits = rng.normal(0, 3, len(tokenizer)).astype(np.float32)
        ours = samplers.dry(
            logits,
            history[-64:],
            tokenizer.pieces,
            multiplier=0.8,
            base=base,
            allowed_length=allowed,
            breakers=breakers,
        )
        assert ours == pytest.approx(upstream(stage, accepted=history)(logits)[0]["logit"], rel=1e-4, abs=1e-4)
        penalised += (ours != logits).any()
    assert penalised > 10
    del weights


def test_greedy(upstream):
    apply = upstream(llama_cpp.llama_sampler_init_greedy())
    assert [samplers.greedy(logits) for logits in rows()] == [apply(logits)[1]["id"] for logits in rows()]


def test_softmax(upstream):
    apply = upstream(llama_cpp.llama_sampler_init_dist(0))
    for logits in rows():
        candidates, _ = apply(logits)
        assert samplers.softmax(logits)[candidates["id"]] == pytest.approx(candidates["p"], rel=1e-4)


def test_logit_bias(upstream):
    biases = {0: 2.5, 7: -np.inf, 100: -30.0, SIZE - 1: 100.0}
    entries = (llama_cpp.llama_logit_bias * len(biases))(*biases.items())
    apply = upstream(llama_cpp.llama_sampler_init_logit_bias(SIZE, len(biases), entries))
    for logits in rows():
        assert_same(samplers.logit_bias(logits, biases), apply(logits)[0])


@pytest.mark.parametrize(("repeat", "frequency", "presence"), [(1.3, 0, 0), (1, 0.7, 0), (1, 0, -1), (0.8, 0.2, 2)])
def test_penalties(upstream, repeat, frequency, presence):
    history = np.random.default_rng(1).integers(0, 60, 200).tolist()
    apply = upstream(llama_cpp.llama_sampler_init_penalties(SIZE, 64, repeat, frequency, presence), accepted=history)
    for logits in rows():
        ours = samplers.penalties(logits, history[-64:], repeat=repeat, frequency=frequency, presence=presence)
        assert_same(ours, apply(logits)[0])


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("tau", "eta"), [(5, 0.1), (2, 0.3), (3.5, 0.02)])
def test_mirostat_keeps_the_same_tokens_as_its_target_moves(upstream, version, tau, eta):
    if version == 1:
        apply = upstream(llama_cpp.llama_sampler_init_mirostat(SIZE, 0, tau, eta, 100))
    else:
        apply = upstream(llama_cpp.llama_sampler_init_mirostat_v2(0, tau, eta))
    mu, counts = 2 * tau, set()
    for logits in rows():
        ours = samplers.mirostat_v1(logits, mu, SIZE) if version == 1 else samplers.mirostat_v2(logits, mu)
        candidates, chosen = apply(logits)
        assert_same(ours, candidates)
        mu = samplers.mirostat_update(mu, samplers.softmax(ours)[chosen["id"]], tau, eta)
        counts.add(len(candidates))
    assert len(counts) > 3


def test_the_whole_chain_draws_from_the_same_distribution(upstream):
    apply = upstream(
        llama_cpp.llama_sampler_init_penalties(SIZE, 64, 1.2, 0, 0),
        llama_cpp.llama_sampler_init_top_k(40),
        llama_cpp.llama_sampler_init_typical(0.9, 1),
        llama_cpp.llama_sampler_init_top_p(0.95, 1),
        llama_cpp.llama_sampler_init_min_p(0.05, 1),
        llama_cpp.llama_sampler_init_temp(1.7),
        llama_cpp.llama_sampler_init_dist(0),
        accepted=(history := samplers.ranked(logits := np.random.default_rng(2).normal(0, 3, SIZE), 2).tolist()),
    )
    candidates, _ = apply(logits)
    sampler = Sampler(Sampling(temperature=1.7, typical_p=0.9, repeat_penalty=1.2, seed=0))
    shares = np.bincount([sampler.sample(logits, History(history)) for _ in range(4000)], minlength=SIZE) / 4000
    assert np.flatnonzero(shares).tolist() == sorted(candidates["id"])
    assert shares[candidates["id"]] == pytest.approx(candidates["p"], abs=0.02)


@pytest.mark.parametrize("order", ["ekpmxt", "tmkex", "kxtep", "xk", "mpe"])
def test_a_chain_in_any_order_draws_from_the_same_distribution(upstream, order):
    stages = {
        "e": lambda: llama_cpp.llama_sampler_init_penalties(SIZE, 64, 1.2, 0, 0.5),
        "k": lambda: llama_cpp.llama_sampler_init_top_k(8),
        "p": lambda: llama_cpp.llama_sampler_init_top_p(0.8, 1),
        "m": lambda: llama_cpp.llama_sampler_init_min_p(0.1, 1),
        "x": lambda: llama_cpp.llama_sampler_init_xtc(1, 0.15, 0, 0),
        "t": lambda: llama_cpp.llama_sampler_init_temp(1.7),
    }
    history = samplers.ranked(logits := np.random.default_rng(2).normal(0, 3, 200), 4)[::3].tolist()
    chain = [*(stages[letter]() for letter in order), llama_cpp.llama_sampler_init_dist(0)]
    candidates, _ = upstream(*chain, accepted=history)(logits)
    settings = {"repeat_penalty": 1.2, "presence_penalty": 0.5, "top_k": 8, "top_p": 0.8, "min_p": 0.1}
    settings |= {"xtc_probability": 1, "xtc_threshold": 0.15, "temperature": 1.7}
    sampler = Sampler(Sampling(samplers=order, seed=0, **settings))
    shares = np.bincount([sampler.sample(logits, History(history)) for _ in range(2000)], minlength=200) / 2000
    assert np.flatnonzero(shares).tolist() == sorted(candidates["id"])
    assert shares[candidates["id"]] == pytest.approx(candidates["p"], abs=0.03)
