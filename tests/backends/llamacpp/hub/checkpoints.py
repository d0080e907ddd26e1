"""Small random Llama checkpoints, saved as transformers saves them, and a NumPy forward pass over any checkpoint."""

import json

import numpy as np
import safetensors
from gguf.vocab import bytes_to_unicode

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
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
    for layer in range(config["num_hidden_layers"]):
        for name, shape in {
            "input_layernorm": (width,),
            "post_attention_layernorm": (width,),
            "self_attn.q_proj": (heads * size, width),
            "self_attn.k_proj": (keys, width),
            "self_attn.v_proj": (keys, width),
            "self_attn.o_proj": (width, heads * size),
            "mlp.gate_proj": (inner, width),
            "mlp.up_proj": (inner, width),
            "mlp.down_proj": (width, inner),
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
        documents["model.safetensors.index.json"] = {"weight_map": homes}
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    for shard in set(homes.values()):
        files[shard] = safetensors_bytes({name: weights[name] for name in weights if homes[name] == shard}, dtype)
    return files


def save(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def load_weights(folder):
    weights = {}
    for path in folder.glob("*.safetensors"):
        for name, entry in safetensors.deserialize(path.read_bytes()):
            values = np.frombuffer(entry["data"], {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}[entry["dtype"]])
            if entry["dtype"] == "BF16":
                values = np.stack([np.zeros_like(values), values], axis=-1).view("<f4")
            weights[name.removesuffix(".weight")] = values.astype(np.float32).reshape(entry["shape"])
    return weights


def frequencies(config, size):
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    plain = rope.get("rope_theta", config.get("rope_theta", 10000)) ** (-np.arange(0, size, 2) / size)
    scaled = plain / rope.get("factor", 1)
    if rope.get("rope_type") != "llama3":
        return scaled
    low, high, trained = rope["low_freq_factor"], rope["high_freq_factor"], rope["original_max_position_embeddings"]
    wavelengths = 2 * np.pi / plain
    share = (trained / wavelengths - low) / (high - low)
    blended = (1 - share) * scaled + share * plain
    return np.select([wavelengths < trained / high, wavelengths > trained / low], [plain, scaled], blended)


def reference_logits(folder, tokens):
    """The logits at every position, computed from the checkpoint in transformers' layout."""
    config, weights = json.loads((folder / "config.json").read_text()), load_weights(folder)
    heads, count = config["num_attention_heads"], len(tokens)
    size = config.get("head_dim", config["hidden_size"] // heads)
    angles = np.tile(np.outer(np.arange(count), frequencies(config, size)), 2).astype(np.float32)

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"]) * weights[name]

    def project(x, name):
        split = (x @ weights[name].T).reshape(count, -1, size).swapaxes(0, 1)
        return split.repeat(heads // len(split), axis=0)

    def rotate(x):
        first, second = np.split(x, 2, axis=-1)
        return x * np.cos(angles) + np.concatenate([-second, first], axis=-1) * np.sin(angles)

    x = weights["model.embed_tokens"][tokens]
    for layer in (f"model.layers.{index}." for index in range(config["num_hidden_layers"])):
        normed = norm(x, layer + "input_layernorm")
        query, key, value = (project(normed, f"{layer}self_attn.{part}_proj") for part in "qkv")
        scores = np.where(np.tri(count, dtype=bool), rotate(query) @ rotate(key).swapaxes(1, 2) / size**0.5, -np.inf)
        attention = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = attention / attention.sum(-1, keepdims=True) @ value
        x = x + mixed.swapaxes(0, 1).reshape(count, -1) @ weights[layer + "self_attn.o_proj"].T
        normed = norm(x, layer + "post_attention_layernorm")
        gate, up = normed @ weights[layer + "mlp.gate_proj"].T, normed @ weights[layer + "mlp.up_proj"].T
        x = x + (gate * (1 + np.tanh(gate / 2)) / 2 * up) @ weights[layer + "mlp.down_proj"].T
    return norm(x, "model.norm") @ weights.get("lm_head", weights["model.embed_tokens"]).T
