import json

import gguf
import numpy as np
import pytest

from structgen.backends.llamacpp.hub import pull
from structgen.errors import ModelError
from tests.backends.llamacpp.hub.checkpoints import (
    BYTE_LEVEL,
    CONFIG,
    GRANITE_4,
    TOKENIZER,
    checkpoint_files,
    random_weights,
    save,
)

WEIGHTS = random_weights(CONFIG)
FILES = checkpoint_files()
SHARDED = checkpoint_files(shards=2)
HUGE_VOCABULARY = FILES["config.json"].replace(b"288", b"16777217")


def without(mapping, key):
    return {name: value for name, value in mapping.items() if name != key}


def configured(**config):
    return checkpoint_files(config=config, weights=WEIGHTS)


def tokenized(**tokenizer):
    return checkpoint_files(tokenizer=tokenizer)


def opening_with(*tokens):
    return {
        "type": "TemplateProcessing",
        "single": [*({"SpecialToken": {"id": it}} for it in tokens), {"Sequence": {}}],
    }


def metadata(folder, files):
    return {name: field.contents() for name, field in gguf.GGUFReader(pull(save(folder, files))).fields.items()}


REFUSALS = {
    "the architecture Qwen2ForCausalLM": configured(architectures=["Qwen2ForCausalLM"]),
    "the architecture gpt2": FILES | {"config.json": b'{"model_type": "gpt2"}'},
    "a model with Mamba layers": configured(**GRANITE_4 | {"layer_types": ["mamba", "attention"]}),
    "a model with experts": configured(**GRANITE_4 | {"num_local_experts": 4}),
    "a model without a rotary embedding": configured(**GRANITE_4 | {"position_embedding_type": "nope"}),
    "starts each text with hi, which is not its BOS token": checkpoint_files(
        tokenizer={"post_processor": opening_with("hi")}, settings={"bos_token": "<|end|>"}
    ),
    "rope scaling of type yarn": configured(rope_scaling={"rope_type": "yarn", "factor": 4}),
    "rope scaling of type dynamic": configured(rope_scaling={"type": "dynamic", "factor": 4}),
    "rope scaling of type longrope": configured(rope_parameters={"rope_type": "longrope"}),
    "a partial rotary embedding": configured(partial_rotary_factor=0.5),
    "an interleaved rotary embedding": configured(rope_interleaved=True),
    "the activation gelu": configured(hidden_act="gelu"),
    "already quantised": configured(quantization_config={"quant_method": "gptq"}),
    "uneven groups": configured(num_key_value_heads=3),
    "config.json at hidden_size: Input should be a valid integer": configured(hidden_size="wide"),
    "config.json at rope_theta: Input should be less than": configured(rope_theta=1e39),
    "config.json at vocab_size: Input should be less than": FILES | {"config.json": HUGE_VOCABULARY},
    "config.json: Invalid JSON": FILES | {"config.json": FILES["config.json"][:-5]},
    r"\(96, 64\), but config.json implies \(128, 64\)": configured(intermediate_size=128),
    "model.layers.2.input_layernorm.weight is missing": configured(num_hidden_layers=10**9),
    "the extra tensor model.layers.1": configured(num_hidden_layers=1),
    "lm_head.weight is missing": configured(tie_word_embeddings=False),
    "q_proj.bias": checkpoint_files(weights=WEIGHTS | {"model.layers.0.self_attn.q_proj.bias": np.ones(64)}),
    "not finite": checkpoint_files(weights=WEIGHTS | {"model.norm.weight": np.full(64, np.nan)}),
    "stored as I8": checkpoint_files(dtype="I8"),
    "model.safetensors is truncated": FILES | {"model.safetensors": FILES["model.safetensors"][:-1]},
    "model-00002-of-00002.safetensors is missing": without(SHARDED, "model-00002-of-00002.safetensors"),
    "not beside it": SHARDED | {"model.safetensors.index.json": b'{"weight_map": {"a": "../other.safetensors"}}'},
    "holds no model": without(FILES, "model.safetensors"),
    "tokenizer.json is missing": without(FILES, "tokenizer.json"),
    "this Unigram tokenizer": tokenized(model={"type": "Unigram", "vocab": [["a", 0.5]]}),
    r"\(Lowercase, ByteLevel\) is unknown": tokenized(normalizer={"type": "Lowercase"}),
    r"\(ByteLevel\) is unknown": tokenized(pre_tokenizer=BYTE_LEVEL | {"add_prefix_space": True}),
    "the id 288, but the model has only 288": tokenized(added_tokens=[{"id": 288, "content": "<new>"}]),
    "'hi' more than one id": tokenized(added_tokens=[{"id": 280, "content": "hi"}]),
    "names an end token": checkpoint_files(config={"eos_token_id": None}, settings={"eos_token": None}),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_would_convert_wrongly_is_refused_and_leaves_nothing(tmp_path, cache, message):
    with pytest.raises(ModelError, match=message) as raised:
        pull(save(tmp_path / "m", REFUSALS[message]))
    assert str(tmp_path / "m") in str(raised.value)
    assert [path for path in cache.rglob("*.gguf*") if path.suffix != ".lock"] == []


def test_special_tokens_keep_their_roles(tmp_path):
    added = [{"id": 280, "content": "<|turn|>"}, {"id": 281, "content": "<think>"}, *TOKENIZER["added_tokens"]]
    files = checkpoint_files(
        config={"eos_token_id": [0, 280]},
        tokenizer={"added_tokens": added},
        settings={"eos_token": {"content": "<|end|>"}},
    )
    fields = gguf.GGUFReader(pull(save(tmp_path / "m", files))).fields
    types = fields["tokenizer.ggml.token_type"].contents()
    kinds = [gguf.TokenType(types[token]).name for token in (0, 1, 280, 281, 282)]
    assert kinds == ["CONTROL", "NORMAL", "CONTROL", "USER_DEFINED", "UNUSED"]
    assert [fields[f"tokenizer.ggml.{role}_token_id"].contents() for role in ("eos", "eot")] == [0, 280]


def test_named_templates_are_all_kept(tmp_path):
    templates = [{"name": "default", "template": "plain"}, {"name": "tool_use", "template": "tools"}]
    files = checkpoint_files(settings={"chat_template": templates})
    fields = gguf.GGUFReader(pull(save(tmp_path / "m", files))).fields
    assert [fields[f"tokenizer.chat_template{name}"].contents() for name in ("", ".tool_use")] == ["plain", "tools"]


def test_templates_in_files_of_their_own_win(tmp_path):
    files = FILES | {"chat_template.jinja": b"newer", "additional_chat_templates/tool_use.jinja": b"tools"}
    found = metadata(tmp_path / "m", files)
    assert [found[f"tokenizer.chat_template{name}"] for name in ("", ".tool_use")] == ["newer", "tools"]


@pytest.mark.parametrize(
    ("post_processor", "setting", "adds_bos"),
    [
        (opening_with("<|end|>"), False, True),
        ({"type": "Sequence", "processors": [BYTE_LEVEL, opening_with("<|end|>")]}, False, True),
        (opening_with(), True, False),
        (BYTE_LEVEL, True, False),
        (None, True, True),
        (None, None, False),
    ],
)
def test_the_post_processor_decides_on_a_bos_token(tmp_path, post_processor, setting, adds_bos):
    settings = {"bos_token": "<|end|>", "add_bos_token": setting}
    files = checkpoint_files(tokenizer={"post_processor": post_processor}, settings=settings)
    assert metadata(tmp_path / "m", files)["tokenizer.ggml.add_bos_token"] == adds_bos


def test_an_output_matrix_that_repeats_the_embeddings_is_stored_once(tmp_path):
    repeated = checkpoint_files(weights=WEIGHTS | {"lm_head.weight": WEIGHTS["model.embed_tokens.weight"]})
    first, second = save(tmp_path / "a" / "m", FILES), save(tmp_path / "b" / "m", repeated)
    assert pull(first).read_bytes() == pull(second).read_bytes()


def test_the_makers_sampling_and_end_tokens_are_kept(tmp_path):
    generation = {"eos_token_id": [0, 262], "temperature": 0.5, "top_k": 20, "repetition_penalty": 1.25, "top_p": None}
    found = metadata(tmp_path / "m", FILES | {"generation_config.json": json.dumps(generation).encode()})
    sampling = {name.rpartition(".")[2]: value for name, value in found.items() if name.startswith("general.sampling")}
    assert (sampling, found["tokenizer.ggml.eot_token_id"]) == ({"temp": 0.5, "top_k": 20, "penalty_repeat": 1.25}, 262)


@pytest.mark.parametrize("content", [b"", b'{"top_p": "most"}', b'{"top_k": 20,}'])
def test_a_broken_generation_config_is_named_and_passed_over(tmp_path, caplog, content):
    assert metadata(tmp_path / "a" / "m", FILES | {"generation_config.json": content}) == metadata(
        tmp_path / "m", FILES
    )
    assert "generation_config.json" in caplog.text


def test_a_configuration_saved_by_notepad_reads_the_same(tmp_path):
    edited = FILES | {"config.json": json.dumps(CONFIG, indent=2).replace("\n", "\r\n").encode("utf-8-sig")}
    first, second = save(tmp_path / "a" / "m", FILES), save(tmp_path / "b" / "m", edited)
    assert pull(first).read_bytes() == pull(second).read_bytes()
