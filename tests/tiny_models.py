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


def write_model(path, architecture="llama"):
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
    writer.add_block_count(1)
    writer.add_context_length(2048)
    writer.add_embedding_length(WIDTH)
    writer.add_layer_norm_rms_eps(1e-5)
    shapes = {"token_embd.weight": (len(tokens), WIDTH), "output.weight": (len(tokens), WIDTH)}
    shapes |= {"output_norm.weight": (WIDTH,), "blk.0.attn_norm.weight": (WIDTH,)}
    shapes |= {f"blk.0.{name}": shape for name, shape in LAYERS[architecture](writer).items()}
    rng = np.random.default_rng(0)
    for name, shape in shapes.items():
        weights = np.ones(shape) if "norm" in name else rng.normal(0, 0.3, shape)
        writer.add_tensor(name, (-np.abs(weights) if name.endswith("ssm_a") else weights).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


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


LAYERS = {"llama": attention_layer, "gemma3": sliding_window_layer, "mamba": recurrent_layer}
