"""Models that llama.cpp loads, but that write no text, are refused at once."""

import subprocess
import sys

import pytest

from structgen import Model, Vocabulary
from structgen.errors import ModelError
from tests.tiny_models import WIDTH, add_keys, attention_layer, compressed_layer, write_model


def speech_layer(writer):
    writer.add_layer_norm_eps(1e-5)
    biases = dict.fromkeys(["attn_norm.bias", "ffn_norm.bias", "/output_norm.bias"], (WIDTH,))
    return attention_layer(writer) | biases | {"ffn_gate.weight": None, "/output.weight": None}


def eagle_layer(writer):
    add_keys(writer, {".target_layers": [0, 1, 2], ".target_hidden_size": WIDTH})
    wide = dict.fromkeys(["attn_q.weight", "attn_k.weight", "attn_v.weight"], (WIDTH, 2 * WIDTH))
    return attention_layer(writer) | wide | {"attn_norm_2.weight": (WIDTH,), "/fc.weight": (WIDTH, 3 * WIDTH)}


def with_draft_layer(writer):
    """DeepSeek V4's layer, and one for multi-token prediction after it."""
    shapes = compressed_layer(writer) | {"attn_norm.weight": (WIDTH,)}
    draft = {name: shape for name, shape in shapes.items() if name[0] != "/"}
    draft |= {
        "nextn.eh_proj.weight": (WIDTH, 2 * WIDTH),
        "nextn.enorm.weight": (WIDTH,),
        "nextn.hnorm.weight": (WIDTH,),
    }
    writer.add_nextn_predict_layers(1)
    return shapes | {f"/blk.1.{name}": shape for name, shape in draft.items()}


def draft_layer_alone(writer):
    return {name: shape if name[0] == "/" else None for name, shape in with_draft_layer(writer).items()}


@pytest.mark.parametrize(
    ("architecture", "metadata", "layer", "kind"),
    [
        ("dream", {}, attention_layer, "a diffusion model"),
        ("llada", {}, attention_layer, "a diffusion model"),
        ("llama-embed", {}, attention_layer, "an embedding model"),
        ("llama", {".pooling_type": 3}, None, "an embedding model"),
        ("llama", {".pooling_type": 4}, None, "a reranking model"),
        ("llama", {".attention.causal": False}, None, "an encoder"),
        ("llama", {".decision.type": "kev"}, None, "a decision model"),
        ("pockettts", {}, speech_layer, "a part of a speech model"),
        ("eagle3", {}, eagle_layer, "a draft head"),
    ],
)
def test_a_model_that_writes_no_text_is_refused_but_lends_its_tokens(tmp_path, architecture, metadata, layer, kind):
    path = write_model(tmp_path / "other.gguf", architecture, metadata, layer)
    with pytest.raises(ModelError, match=f"other.gguf: it is {kind}"):
        Model(path, n_threads=1)
    assert len(Vocabulary.from_gguf(path)) > 256


def test_a_file_of_draft_layers_is_refused_before_it_can_crash(tmp_path):
    path = write_model(tmp_path / "head.gguf", "deepseek4", layer=draft_layer_alone)
    program = "import structgen, sys; structgen.Model(sys.argv[1], n_threads=1)"
    done = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
    assert done.returncode == 1
    assert "head.gguf: it is a draft head" in done.stderr


@pytest.mark.parametrize(
    ("architecture", "metadata", "layer"),
    [
        ("llama", {".pooling_type": 0, ".attention.causal": True}, None),
        ("llama", {".decision.type": "granite-switch"}, None),
        ("deepseek4", {}, with_draft_layer),
    ],
)
def test_a_model_that_only_looks_like_one_of_them_runs(tmp_path, architecture, metadata, layer):
    with Model(write_model(tmp_path / "tiny.gguf", architecture, metadata, layer), n_threads=1) as model:
        assert model("Is ice cold?", bool) in (True, False)
