"""Tiny random models that llama.cpp runs in microseconds, and a way to give one a mind of its own."""

import collections

import gguf
import numpy as np
import pytest

import structgen
from structgen.generation.costs import Costs
from structgen.runtime import Context

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
    "{# Jinja would drop a final newline. #}"
)
WORDS = ["ab", "abc", "ba", "▁a", "é", "END", "EN", "D.", "xEND", '{"', '":', '▁"', '",', '"}', '"]', '["', "12", "▁1"]
WORDS += ["red", "blue", "green", "dark", "true", "false", "null", "://", ":/", "},", "]}", *'abcENDx.{}[]":,/12▁']
WIDTH = 32


def write_model(path, architecture):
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


@pytest.fixture(scope="session")
def load_tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    paths = {architecture: write_model(folder / f"{architecture}.gguf", architecture) for architecture in LAYERS}

    def load(architecture="llama", template_tail=None, **options):
        template = None if template_tail is None else CHATML + template_tail
        return structgen.Model(paths[architecture], **{"n_threads": 1, "chat_template": template} | options)

    return load


@pytest.fixture(scope="session")
def tiny(load_tiny):
    return load_tiny()


class Script:
    """Watches the real calls to llama.cpp. After `wants`, it replaces their logits."""

    def __init__(self, tokenizer):
        self.tokenizer = tokenizer
        self.feeds = []
        self.slots = collections.defaultdict(list)
        self.tokens = []
        self.texts = []
        self.spellings = [piece or tokenizer.spelling(token).encode() for token, piece in enumerate(tokenizer.pieces)]

    def wants(self, *texts):
        """The model tries to answer with the first of `texts` that it still can, in the longest tokens, and end."""
        self.texts = [text.encode() + b"<|im_end|>" for text in texts]

    @property
    def seen(self):
        """All that the model has read in the slot that it was fed last."""
        return b"".join(self.spellings[token] for token in self.tokens)

    def record(self, feeds, rows):
        rows = iter(rows)
        for feed in feeds:
            self.feeds.append(feed)
            self.tokens = self.slots[feed.slot]
            self.tokens[feed.position :] = feed.tokens
            for row in [next(rows) for _ in range(feed.outputs)][-1:] if self.texts else []:
                self.steer(row)

    def steer(self, row):
        written = self.seen.rpartition(b"assistant\n")[2]
        row[:] = 0
        for rank, text in reversed(list(enumerate(self.texts))):
            for token, spelling in enumerate(self.spellings):
                if text.startswith(written + spelling):
                    row[token] = 100 * (len(self.texts) - rank) + len(spelling)


@pytest.fixture
def script(tiny, monkeypatch):
    script, decode, copy = Script(tiny.tokenizer), Context.decode, Context.copy
    tiny.clear_cache()

    def scripted(context, feeds):
        rows = decode(context, feeds)
        script.record(feeds, rows)
        return rows

    def copied(context, source, target, length):
        copy(context, source, target, length)
        script.slots[target] = script.slots[source][:length]

    monkeypatch.setattr(Context, "decode", scripted)
    monkeypatch.setattr(Context, "copy", copied)
    monkeypatch.setattr(Costs, "pays", lambda *_: False)  # Refused drafts would be among what it has seen.
    return script
