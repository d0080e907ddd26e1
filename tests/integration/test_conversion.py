"""Converted models, run by llama.cpp, against their checkpoints run by transformers."""

from contextlib import closing
from pathlib import Path

import gguf
import numpy as np
import pytest
import tokenizers
import torch
from huggingface_hub import hf_hub_download
from llama_cpp import Llama
from transformers import AutoModelForCausalLM

from structgen.backends.llamacpp.hub import DEFAULT_MODEL, pull
from tests.backends.llamacpp.hub.checkpoints import (
    BYTE_LEVEL,
    CONFIG,
    GRANITE,
    GRANITE_4,
    TOKENIZER,
    checkpoint_files,
    random_weights,
    save,
)

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REAL_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "factor": 8,
    "low_freq_factor": 1,
    "high_freq_factor": 4,
    "original_max_position_embeddings": 64,
}


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STRUCTGEN_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def unquantised(empty_cache, monkeypatch):
    """Keeps weights as floats. The noise of Q8_0 would hide a small mistake, such as a wrong frequency."""
    monkeypatch.setattr(
        "structgen.backends.llamacpp.hub.convert._stored_type", lambda weight: gguf.GGMLQuantizationType.F32
    )


def logits(path, tokens):
    with closing(Llama(str(path), n_ctx=128, n_threads=1, n_threads_batch=1, logits_all=True, verbose=False)) as llama:
        llama.eval(tokens)
        return llama.scores[: len(tokens)].copy()


def reference_logits(folder, tokens):
    with torch.no_grad():
        return (
            AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)(torch.tensor([tokens])).logits[0].numpy()
        )


def pieces(path, text):
    with closing(Llama(str(path), vocab_only=True, verbose=False)) as llama:
        return [llama.detokenize([token], special=True).decode() for token in llama.tokenize(text.encode())]


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected - expected.mean(-1, keepdims=True))


def log_probabilities(logits):
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


@pytest.fixture(scope="module", params=[SMALL_MODEL, DEFAULT_MODEL])
def real(request):
    """A real model's folder, its converted file, a sentence's tokens, and their logits by transformers."""
    folder = [Path(hf_hub_download(request.param, name)) for name in REAL_FILES][-1].parent
    with closing(Llama(str(path := pull(request.param)), vocab_only=True, verbose=False)) as llama:
        tokens = llama.tokenize(b"Ada Lovelace was born in London in 1815. She wrote the first program for a machine.")
    return folder, path, tokens, reference_logits(folder, tokens)


def test_a_real_model_predicts_as_its_checkpoint_does(real):
    _, path, tokens, reference = real
    found, expected = log_probabilities(logits(path, tokens)), log_probabilities(reference)
    # Q8_0 alone costs about 0.02 nats here, and query rows in the wrong order cost 1.
    assert (np.exp(expected) * (expected - found)).sum(-1).mean() < 0.06


@pytest.mark.usefixtures("unquantised")
def test_a_real_model_gives_the_logits_of_its_checkpoint(real):
    folder, _, tokens, reference = real
    path = pull(folder)
    found = logits(path, tokens)
    path.unlink()
    assert relative_error(found, reference) < 0.005


def test_a_real_tokenizer_cuts_text_as_its_own_does(real):
    folder, path, _, _ = real
    text = "They'RE at 12345 Elm St.,\r\n\n\tfor £1,250.50 — naïve 東京 😀!\n\n    def f(x):\n        return x**2  "
    with closing(Llama(str(path), vocab_only=True, verbose=False)) as llama:
        assert (
            llama.tokenize(text.encode()) == tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json").encode(text).ids
        )


def test_a_real_tokenizer_splits_digits_and_adds_no_start_token():
    assert pieces(pull(SMALL_MODEL), "born in 1815") == ["born", " in", " ", "1", "8", "1", "5"]


CHECKPOINTS = {
    "tied": {},
    "untied": {"config": {"tie_word_embeddings": False}},
    "tied, but with an output matrix of its own": {"weights": random_weights(CONFIG | {"tie_word_embeddings": False})},
    "granite": {"config": GRANITE},
    "granite 4": {"config": GRANITE_4},
    "granite 4 in float32": {"config": GRANITE_4, "dtype": "F32"},
    "sharded float16": {"shards": 3, "dtype": "F16"},
    "float32": {"dtype": "F32"},
    "one key for each head": {"config": {"num_key_value_heads": 4}},
    "heads wider than the model": {"config": {"head_dim": 32}},
    "more heads than are read at once": {"config": {"num_attention_heads": 16, "head_dim": 16}},
    "rows that are not whole blocks": {"config": {"intermediate_size": 100}},
    "linear rope": {"config": {"rope_scaling": {"type": "linear", "factor": 4}}},
    "llama 3 rope": {"config": {"rope_scaling": LLAMA_3_ROPE}},
    "rope_parameters": {"config": {"rope_parameters": {"rope_type": "default", "rope_theta": 500}}},
}


@pytest.mark.parametrize(("setting", "tolerance"), [("empty_cache", 0.08), ("unquantised", 0.005)], ids=["Q8_0", "F32"])
@pytest.mark.parametrize("name", CHECKPOINTS)
def test_each_kind_of_checkpoint_gives_its_own_logits(request, tmp_path, name, setting, tolerance):
    if name in ("rope_parameters", "tied, but with an output matrix of its own"):
        pytest.importorskip("transformers", "5", reason="the older reference ignores this")
    request.getfixturevalue(setting)
    folder = save(tmp_path / "m", checkpoint_files(**CHECKPOINTS[name]))
    tokens = np.random.default_rng(0).integers(1, 256, 100).tolist()
    assert relative_error(logits(pull(folder), tokens), reference_logits(folder, tokens)) < tolerance


def steps(*steps):
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": list(steps)}}


LLAMA_3_SPLIT = {
    "type": "Split",
    "behavior": "Isolated",
    "invert": False,
    "pattern": {
        "Regex": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
        r"|\s*[\r\n]+|\s+(?!\S)|\s+"
    },
}
WORDS = ["<|end|>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "h", "i", "1", "2", "3", "▁hi", "12", "23", "hi"]
SENTENCEPIECE = {
    "model": {
        "type": "BPE",
        "byte_fallback": True,
        "vocab": {text: token for token, text in enumerate(WORDS)},
        "merges": [["h", "i"], ["2", "3"], ["1", "2"], ["▁", "hi"]],
    },
    "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False},
    "post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<|end|>"}}, {"Sequence": {}}]},
}


@pytest.mark.usefixtures("empty_cache")
@pytest.mark.parametrize(
    ("tokenizer", "expected"),
    [
        ({}, ["hi", " ", "1234"]),
        (steps({"type": "Digits", "individual_digits": True}, BYTE_LEVEL), ["hi", " ", "1", "2", "3", "4"]),
        (
            steps(LLAMA_3_SPLIT, BYTE_LEVEL | {"use_regex": False})
            | {"model": TOKENIZER["model"] | {"ignore_merges": True}},
            ["hi", " ", "123", "4"],
        ),
        (
            steps(LLAMA_3_SPLIT | {"behavior": "Removed", "invert": True}, BYTE_LEVEL | {"use_regex": False}),
            ["hi", " ", "123", "4"],
        ),
        (SENTENCEPIECE, ["<|end|>", " hi", " ", "1", "23", "4"]),
    ],
    ids=["gpt-2", "smollm", "llama 3", "granite", "sentencepiece"],
)
def test_each_kind_of_tokenizer_splits_text_its_own_way(tmp_path, tokenizer, expected):
    folder = save(tmp_path / "m", checkpoint_files(config={"bos_token_id": 0}, tokenizer=tokenizer))
    assert pieces(pull(folder), "hi 1234") == expected
