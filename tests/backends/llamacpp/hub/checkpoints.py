"""Small random checkpoints, saved as transformers saves them."""

import json

import numpy as np
from gguf.vocab import bytes_to_unicode

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "vocab_size": 288,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": True,
    "eos_token_id": 0,
}
GRANITE = {
    "architectures": ["GraniteForCausalLM"],
    "model_type": "granite",
    "attention_multiplier": 0.1,
    "embedding_multiplier": 3,
    "residual_multiplier": 0.4,
    "logits_scaling": 2,
}
GRANITE_4 = GRANITE | {
    "architectures": ["GraniteMoeHybridForCausalLM"],
    "model_type": "granitemoehybrid",
    "layer_types": ["attention", "attention"],
    "num_local_experts": 0,
    "position_embedding_type": "rope",
    "shared_intermediate_size": 128,
}
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
MERGES = ["1 2", "12 3", "123 4", "Ġ 1", "h i", "Ġ hi"]
TOKENS = ["<|end|>", *bytes_to_unicode().values(), *(merge.replace(" ", "") for merge in MERGES)]
TOKENIZER = {
    "model": {"type": "BPE", "vocab": {text: token for token, text in enumerate(TOKENS)}, "merges": MERGES},
    "added_tokens": [{"id": 0, "content": "<|end|>", "special": True}],
    "pre_tokenizer": BYTE_LEVEL,
}
TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}"


def random_weights(config, seed=0):
    random = np.random.default_rng(seed)
    width, inner, heads = config["hidden_size"], config["intermediate_size"], config["num_attention_heads"]
    size = config.get("head_dim", width // heads)
    keys = config["num_key_value_heads"] * size
    shapes = {"model.embed_tokens": (config["vocab_size"], width), "model.norm": (width,)}
    if not config["tie_word_embeddings"]:
        shapes["lm_head"] = (config["vocab_size"], width)
    mlp = {"mlp.gate_proj": (inner, width), "mlp.up_proj": (inner, width), "mlp.down_proj": (width, inner)}
    if inner := config.get("shared_intermediate_size"):
        mlp = {"shared_mlp.input_linear": (2 * inner, width), "shared_mlp.output_linear": (width, inner)}
    for layer in range(config["num_hidden_layers"]):
        for name, shape in {
            "input_layernorm": (width,),
            "post_attention_layernorm": (width,),
            "self_attn.q_proj": (heads * size, width),
            "self_attn.k_proj": (keys, width),
            "self_attn.v_proj": (keys, width),
            "self_attn.o_proj": (width, heads * size),
            **mlp,
        }.items():
            shapes[f"model.layers.{layer}.{name}"] = shape
    return {
        f"{name}.weight": random.normal(0, shape[1] ** -0.5, shape) if shape[1:] else random.uniform(0.5, 1.5, shape)
        for name, shape in shapes.items()
    }


def safetensors_bytes(weights, dtype):
    """Written by hand, because the library's NumPy writer has no bfloat16."""
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in weights.items():
        stored = values.astype({"F16": "<f2", "I8": "i1"}.get(dtype, "<f4"))
        raw = (stored.view("<u2")[..., 1::2] if dtype == "BF16" else stored).tobytes()
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": [len(data), len(data) + len(raw)]}
        data += raw
    encoded = json.dumps(header).encode()
    return len(encoded).to_bytes(8, "little") + encoded + data


def checkpoint_files(*, config=None, tokenizer=None, settings=None, weights=None, dtype="BF16", shards=1):
    config = CONFIG | (config or {})
    weights = weights or random_weights(config)
    documents = {
        "config.json": config,
        "tokenizer.json": TOKENIZER | (tokenizer or {}),
        "tokenizer_config.json": {"eos_token": "<|end|>", "chat_template": TEMPLATE} | (settings or {}),
    }
    homes = dict.fromkeys(weights, "model.safetensors")
    if shards > 1:
        homes = {
            name: f"model-{index % shards + 1:05}-of-{shards:05}.safetensors" for index, name in enumerate(weights)
        }
        documents["model.safetensors.index.json"] = {"metadata": {}, "weight_map": homes}
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    for shard in set(homes.values()):
        files[shard] = safetensors_bytes({name: weights[name] for name in weights if homes[name] == shard}, dtype)
    return files


def save(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder
