"""The changes to llama.cpp's graph give the logits that llama.cpp gives by itself."""

import platform
import random
import re
from pathlib import Path

import numpy as np
import pytest

from structgen import Sampling
from structgen.backends.llamacpp import hook
from structgen.backends.llamacpp.context import LlamaContext
from structgen.backends.llamacpp.weights import Weights
from structgen.decoding.context import Feed
from structgen.model import backend_of
from tests.tiny_models import WIDTH, attention_layer, write_model

pytestmark = pytest.mark.skipif(hook._look_up() is None, reason="this llama.cpp takes no hook")
HAS_AVX2 = platform.system() == "Linux" and "avx2" in Path("/proc/cpuinfo").read_text()
FEW = [9, 70, 290]


def heads(count, shared, key_width, value_width):
    def layer(writer):
        shapes = attention_layer(writer)
        del writer.kv_data[0][f"{writer.arch}.attention.head_count"]
        writer.add_head_count(count)
        writer.add_head_count_kv(shared)
        writer.add_key_length(key_width)
        writer.add_value_length(value_width)
        sizes = {"q": count * key_width, "k": shared * key_width, "v": shared * value_width}
        shapes |= {f"attn_{name}.weight": (size, WIDTH) for name, size in sizes.items()}
        return shapes | {"attn_output.weight": (WIDTH, count * value_width)}

    return layer


def contexts(path, threads=1):
    weights = Weights(path)
    return [LlamaContext(weights, size=1024, slots=3, threads=threads, is_hooked=it) for it in (True, False)]


def assert_alike(ours, theirs, feeds):
    rows = zip(ours.decode(feeds), theirs.decode(feeds), strict=True)
    for (row, expected), feed in zip(rows, [it for it in feeds for _ in range(it.outputs)], strict=True):
        read = slice(None) if feed.candidates is None else feed.candidates
        np.testing.assert_allclose(row[read], expected[read], atol=2e-3)


def read_random_calls(ours, theirs):
    """Three sequences with one start, in calls of equal and unequal runs, some of whose rows have candidates."""
    rng, lengths = random.Random(0), [150] * 3
    assert_alike(ours, theirs, [Feed(0, 0, rng.choices(range(8, 300), k=150), 150)])
    for context in ours, theirs:
        context.copy(0, 1, 150)
        context.copy(0, 2, 150)
    for counts in [(1, 0, 0)] * 4 + [(1, 1, 1), (2, 2, 2), (2, 2, 2), (5, 1, 3), (0, 70, 9), (1, 1, 1), (0, 0, 4)]:
        feeds = []
        for slot in [slot for slot in range(3) if counts[slot]]:
            tokens, outputs = rng.choices(range(8, 300), k=counts[slot]), rng.randint(1, min(2, counts[slot]))
            feeds.append(Feed(slot, lengths[slot], tokens, outputs, candidates=rng.choice([None, FEW])))
            lengths[slot] += len(tokens)
        assert_alike(ours, theirs, feeds)


@pytest.mark.parametrize("shape", [(2, 2, 16, 16), (4, 2, 32, 32), (9, 3, 64, 64), (8, 2, 80, 80), (7, 1, 16, 16)])
def test_attention_is_the_same_however_heads_share_their_keys(tmp_path, shape):
    ours, theirs = contexts(write_model(tmp_path / "model.gguf", layer=heads(*shape)), threads=1 + (shape[0] == 9))
    read_random_calls(ours, theirs)
    assert ours.hook.attention_nodes or not HAS_AVX2
    assert ours.hook.narrowed_rows


@pytest.mark.parametrize(
    ("architecture", "metadata", "layer", "takes_attention"),
    [
        ("gemma3", {".final_logit_softcapping": 2.0}, None, True),
        ("granite", {".logit_scale": 4.0, ".attention.scale": 0.1}, attention_layer, True),
        ("mamba", {}, None, False),
        ("llama", {}, heads(2, 1, 24, 24), False),
        ("refact", {}, attention_layer, False),  # It has ALiBi.
    ],
)
def test_other_graphs_keep_their_logits(tmp_path, architecture, metadata, layer, takes_attention):
    ours, theirs = contexts(write_model(tmp_path / "model.gguf", architecture, metadata, layer))
    read_random_calls(ours, theirs)
    assert bool(ours.hook.attention_nodes) == (takes_attention and HAS_AVX2)
    assert ours.hook.narrowed_rows


@pytest.mark.parametrize(
    "feeds",
    [
        [Feed(0, 1, [9], candidates=[-1]), Feed(1, 0, [9], candidates=[10**6])],
        [Feed(0, 1, [9], candidates=FEW), Feed(1, 0, [9]), Feed(0, 2, [9])],
    ],
)
def test_rows_stay_whole_if_a_candidate_is_no_token_or_their_order_is_in_doubt(tiny, feeds):
    ours, _ = contexts(tiny.path)
    ours.decode([Feed(0, 0, [8])])
    assert np.min(ours.decode(feeds)) > -100


def test_a_quantised_model_gives_a_candidate_the_logit_of_the_whole_row(model):
    context = LlamaContext(Weights(model.path), size=64)
    tokens, candidates = model.tokenize("The capital of France is"), list(range(0, 49152, 400))
    whole = context.decode([Feed(0, 0, tokens)])[0].copy()
    context.truncate(0, 0)
    [row] = context.decode([Feed(0, 0, tokens, candidates=candidates)])
    np.testing.assert_allclose(row[candidates], whole[candidates], atol=1e-3)
    assert context.hook.narrowed_rows == 1


@pytest.mark.parametrize(("commit", "is_hooked"), [(b"another", False), (b"", True)])
def test_a_library_from_elsewhere_is_hooked_only_if_its_commit_fits(monkeypatch, commit, is_hooked):
    monkeypatch.setenv("LLAMA_CPP_LIB_PATH", "elsewhere")
    monkeypatch.setattr(hook, "_COMMIT", commit)
    assert (hook._look_up.__wrapped__() is not None) == is_hooked


@pytest.mark.parametrize(
    ("options", "narrows"),
    [
        ({}, True),
        ({"sampling": Sampling(temperature=2, seed=1, repeat_penalty=1.5, logit_bias={9: 5})}, True),
        ({"logprobs": 0}, False),
        ({"logits_processors": [lambda ids, logits: logits]}, False),
        ({"stopping_criteria": [lambda ids, logits: False]}, False),
    ],
)
def test_only_a_request_that_reads_no_forbidden_logit_has_narrow_rows(tiny, options, narrows):
    pattern, counter = re.compile("[x./12]{12}"), backend_of(tiny)._engine.cache.context.hook
    expected = tiny.generate("ab", pattern, describe=False, **options | {"logprobs": 1})
    before = counter.narrowed_rows
    assert tiny.generate("ab", pattern, describe=False, **options).text == expected.text
    assert (counter.narrowed_rows > before) == narrows
