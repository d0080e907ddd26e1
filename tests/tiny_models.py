"""Tiny random models that llama.cpp runs in microseconds, for tests, fuzz targets and measurements."""

import gguf
import numpy as np

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
    "{# Jinja would drop a final newline. #}"
)
WORDS = ["ab", "abc", "ba", "▁a", "é", "END", "EN", "D.", "xEND", '{"', '":', '▁"', '",', '"}', '"]', '["', "12", "▁1"]
WORDS += ["red", "blue", "green", "dark", "true", "false", "null", "://", ":/", "},", "]}", *'abcENDx.{}[]":,/12▁']
WIDTH = 32


def write_model(path, architecture="llama", metadata=None, layer=None):
    """`metadata` holds further keys of the header. `layer` is needed for an architecture that `LAYERS` lacks."""
    Kind = gguf.TokenType
    tokens = {"<unk>": Kind.UNKNOWN, "<s>": Kind.CONTROL, "<|im_end|>": Kind.CONTROL, "<|im_start|>": Kind.CONTROL}
    tokens |= {"<think>": Kind.USER_DEFINED, "</think>": Kind.USER_DEFINED}
    tokens |= {"[THINK]": Kind.CONTROL, "[/THINK]": Kind.CONTROL}
    tokens |= {f"<0x{byte:02X}>": Kind.BYTE for byte in range(256)} | dict.fromkeys(WORDS, Kind.NORMAL)
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(list(tokens))
    writer.add_token_types(list(tokens.values()))
    writer.add_token_scores([float(len(token)) for token in tokens])
    writer.add_add_space_prefix(False)
    writer.add_chat_template(CHATML)
    writer.add_context_length(2048)
    writer.add_embedding_length(WIDTH)
    writer.add_layer_norm_rms_eps(1e-5)
    shapes = {"token_embd.weight": (len(tokens), WIDTH), "output.weight": (len(tokens), WIDTH)}
    shapes |= {"output_norm.weight": (WIDTH,), "blk.0.attn_norm.weight": (WIDTH,)}
    # A layer names its tensors within block 0, or in full after a slash. A shape of `None` takes one away.
    for name, shape in (layer or LAYERS[architecture])(writer).items():
        shapes[name[1:] if name.startswith("/") else f"blk.0.{name}"] = shape
    shapes = {name: shape for name, shape in shapes.items() if shape}
    writer.add_block_count(1 + max(int(name.split(".")[1]) for name in shapes if name.startswith("blk.")))
    add_keys(writer, metadata or {})
    rng = np.random.default_rng(0)
    for name, shape in shapes.items():
        weights = np.ones(shape) if "norm" in name else rng.normal(0, 0.3, shape)
        writer.add_tensor(name, (-np.abs(weights) if name.endswith("ssm_a") else weights).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def add_keys(writer, keys):
    """A key that starts with a dot belongs to the architecture."""
    for key, value in keys.items():
        kind = gguf.GGUFValueType.UINT32 if type(value) is int and value >= 0 else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(writer.arch + key if key.startswith(".") else key, value, kind)


def attention_layer(writer):
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(1)
    names = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
    return {f"{name}.weight": (WIDTH, WIDTH) for name in names} | {"ffn_norm.weight": (WIDTH,)}


def sliding_window_layer(writer):
    writer.add_sliding_window(32)
    writer.add_key_length(WIDTH)
    writer.add_value_length(WIDTH)
    norms = ["post_attention_norm", "post_ffw_norm", "attn_q_norm", "attn_k_norm"]
    return attention_layer(writer) | {f"{name}.weight": (WIDTH,) for name in norms}


def recurrent_layer(writer):
    inner, state, rank, kernel = 2 * WIDTH, 16, 2, 4
    writer.add_feed_forward_length(0)
    writer.add_head_count(0)
    writer.add_ssm_conv_kernel(kernel)
    writer.add_ssm_inner_size(inner)
    writer.add_ssm_state_size(state)
    writer.add_ssm_time_step_rank(rank)
    return {
        "ssm_in.weight": (2 * inner, WIDTH),
        "ssm_conv1d.weight": (inner, kernel),
        "ssm_conv1d.bias": (inner,),
        "ssm_x.weight": (rank + 2 * state, inner),
        "ssm_dt.weight": (inner, rank),
        "ssm_dt.bias": (inner,),
        "ssm_a": (inner, state),
        "ssm_d": (inner,),
        "ssm_out.weight": (WIDTH, inner),
    }


def experts(writer):
    add_keys(writer, {".expert_count": 2, ".expert_used_count": 2, ".expert_feed_forward_length": WIDTH})
    writer.add_feed_forward_length(WIDTH)
    shapes = {"ffn_gate_inp.weight": (2, WIDTH)}
    for name in ("gate", "up", "down"):
        shapes |= {f"ffn_{name}_exps.weight": (2, WIDTH, WIDTH), f"ffn_{name}_shexp.weight": (WIDTH, WIDTH)}
    return shapes


def indexer(writer, width):
    keys = {"head_count": 1, "key_length": width, "top_k": 2048}
    add_keys(writer, {f".attention.indexer.{key}": value for key, value in keys.items()})


def compressed_layer(writer):
    """DeepSeek V4's: a short window, and one row for each four tokens before it."""
    streams, mixes, square, index = 4, 24, (WIDTH, WIDTH), 64  # llama.cpp rotates the index in blocks of 64.
    writer.add_head_count(1)
    indexer(writer, index)
    attention = {"q_lora_rank": WIDTH, "output_lora_rank": WIDTH, "output_group_count": 1, "sliding_window": 8}
    attention |= {"compress_ratios": [4, 4], "compress_rope_freq_base": 1e4}
    add_keys(writer, {f".attention.{key}": value for key, value in attention.items()})
    connections = {"count": streams, "sinkhorn_iterations": 2, "epsilon": 1e-6}
    add_keys(writer, {f".hyper_connection.{key}": value for key, value in connections.items()})
    add_keys(writer, {".expert_shared_count": 1, ".expert_weights_scale": 1.0, ".expert_weights_norm": True})
    add_keys(writer, {".expert_gating_func": 4, ".swiglu_clamp_exp": 10.0, ".hash_layer_count": 0})
    writer.add_rope_dimension_count(WIDTH // 2)
    shapes = dict.fromkeys(["attn_q_a", "attn_q_b", "attn_kv", "attn_output_a", "attn_output_b"], square)
    shapes |= dict.fromkeys(["attn_q_a_norm", "attn_kv_a_norm", "ffn_norm"], (WIDTH,))
    shapes |= {"attn_sinks": (1,), "indexer.proj": (1, WIDTH), "indexer.attn_q_b": (index, WIDTH)}
    for name, width in [("attn_compressor", WIDTH), ("indexer_compressor", index)]:
        shapes |= dict.fromkeys([f"{name}_kv", f"{name}_gate"], (2 * width, WIDTH))
        shapes |= {f"{name}_ape": (4, 2 * width), f"{name}_norm": (width,)}
    for name, rows, scales in [("hc_attn", mixes, 3), ("hc_ffn", mixes, 3), ("/output_hc", streams, 1)]:
        shapes |= {f"{name}_fn": (rows, streams * WIDTH), f"{name}_base": (rows,), f"{name}_scale": (scales,)}
    return {f"{name}.weight": shape for name, shape in shapes.items()} | experts(writer) | {"exp_probs_b.bias": (2,)}


def indexed_hybrid_layers(writer):
    """A recurrent layer, and then one of attention with an index."""
    streams, rank, square = 2, 8, (WIDTH, WIDTH)
    writer.add_head_count(1)
    indexer(writer, WIDTH)
    ssm = {"conv_kernel": 4, "inner_size": WIDTH, "state_size": WIDTH, "time_step_rank": 1, "group_count": 1}
    add_keys(writer, {f".ssm.{key}": value for key, value in ssm.items()})
    add_keys(writer, {".hyper_connection.count": streams, ".hyper_connection.low_rank": rank})
    add_keys(writer, {".full_attention_interval": 2, ".attention.compress_ratios": [0, 4]})
    writer.add_rope_dimension_sections([WIDTH // 4, WIDTH // 4, 0, 0])
    mixer = {"norm": (streams, WIDTH), "down": (rank, streams * WIDTH), "up": (streams * WIDTH, rank)}
    both = experts(writer) | {"ffn_gate_inp_shexp.weight": (WIDTH,)}
    for name, shape in (mixer | {"inject": (streams, streams * WIDTH)}).items():
        both |= {f"hc_attn_{name}.weight": shape, f"hc_ffn_{name}.weight": shape}
    first = {"attn_qkv": (3 * WIDTH, WIDTH), "attn_gate": square, "ssm_out": square, "ssm_conv1d": (3 * WIDTH, 4)}
    first |= {"ssm_alpha": (1, WIDTH), "ssm_beta": (1, WIDTH), "ssm_norm": (WIDTH,)}
    first |= {"attn_norm": None, "/output_norm": None} | {f"/output_hc_{name}": shape for name, shape in mixer.items()}
    second = dict.fromkeys(["attn_k", "attn_v", "attn_output", "indexer.q_proj", "indexer.k_proj"], square)
    second |= dict.fromkeys(["attn_q_norm", "attn_k_norm", "indexer.q_norm", "indexer.k_norm"], (WIDTH,))
    second["attn_q"] = (2 * WIDTH, WIDTH)
    return (
        {f"{name}.weight": shape for name, shape in first.items()}
        | {"ssm_a": (1,), "ssm_dt.bias": (1,), **both}
        | {f"/blk.1.{name}.weight": shape for name, shape in second.items()}
        | {f"/blk.1.{name}": shape for name, shape in both.items()}
    )


def plamo_layers(writer):
    """A recurrent layer, and then one of attention."""
    state, rank, square = 16, 64, (WIDTH, WIDTH)
    writer.add_feed_forward_length(WIDTH)
    ssm = {"conv_kernel": 4, "inner_size": WIDTH, "state_size": state, "time_step_rank": 1, "group_count": 0}
    add_keys(writer, {f".ssm.{key}": value for key, value in ssm.items()})
    attention = {"head_count": 1, "head_count_kv": [0, 1]}
    add_keys(writer, {f".attention.{key}": value for key, value in attention.items()})
    both = dict.fromkeys(["attn_norm.weight", "ffn_norm.weight", "post_attention_norm", "post_ffw_norm"], (WIDTH,))
    both |= {"ffn_down.weight": square, "ffn_up.weight": (2 * WIDTH, WIDTH)}
    first = {"ssm_in.weight": (2 * WIDTH, WIDTH), "ssm_conv1d.weight": (WIDTH, 4), "ssm_out.weight": square}
    first |= {"ssm_x.weight": (rank + 2 * state, WIDTH), "ssm_dt.weight": (1, rank), "ssm_dt_norm": (rank,)}
    first |= {"ssm_dt.bias": (1,), "ssm_a": (1,), "ssm_d": (1,), "ssm_b_norm": (state,), "ssm_c_norm": (state,)}
    second = {"attn_qkv.weight": (3 * WIDTH, WIDTH), "attn_output.weight": square}
    second |= {"attn_q_norm.weight": (1, WIDTH), "attn_k_norm.weight": (1, WIDTH)}
    return first | both | {f"/blk.1.{name}": shape for name, shape in (second | both).items()}


LAYERS = {"llama": attention_layer, "gemma3": sliding_window_layer, "mamba": recurrent_layer}
# llama.cpp aborts if asked to copy a range of the first two, or to read several sequences of the last at once.
FRAGILE_LAYERS = {"deepseek4": compressed_layer, "qwen4exp": indexed_hybrid_layers, "plamo2": plamo_layers}
