"""The Llama architecture: its configuration, and what its tensors are called in GGUF."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import gguf
import numpy as np
from numpy.typing import NDArray
from pydantic import AliasChoices, BaseModel, Field, PositiveInt

from structgen.backends.llamacpp.hub.checkpoint import Checkpoint, Tensor

_Float32: TypeAlias = Annotated[float, Field(gt=0, le=3e38)]  # GGUF stores these in single precision.


class Rope(BaseModel):
    kind: str = Field("default", validation_alias=AliasChoices("rope_type", "type"))
    rope_theta: _Float32 | None = None
    partial_rotary_factor: float = 1
    factor: _Float32 = 1
    low_freq_factor: _Float32 = 1
    high_freq_factor: _Float32 = 4
    original_max_position_embeddings: PositiveInt = 8192


class Architecture(BaseModel):
    architectures: list[str] | None = None
    model_type: str | None = None


class Config(BaseModel):
    """`config.json`, with transformers' defaults."""

    vocab_size: int = Field(gt=0, le=2**24)
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    max_position_embeddings: int = Field(2048, gt=0, lt=2**32)
    rms_norm_eps: _Float32 = 1e-6
    tie_word_embeddings: bool = False
    bos_token_id: int | None = None
    eos_token_id: int | list[int] | None = None
    rope_theta: _Float32 = 10000
    rope_scaling: Rope | None = None
    rope_parameters: Rope | None = None  # transformers 5 moved the two keys above into this one.
    rope_interleaved: bool = False
    partial_rotary_factor: float = 1
    hidden_act: str = "silu"
    quantization_config: Any = None

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def rope(self) -> Rope:
        return self.rope_scaling or self.rope_parameters or Rope.model_validate({})

    @property
    def rope_base(self) -> float:
        return (self.rope_parameters or self.rope).rope_theta or self.rope_theta


@dataclass(frozen=True)
class Weight:
    """A tensor and its name in GGUF. The rows of a `rotary` one are reordered within each head."""

    name: str
    tensor: Tensor
    rotary: bool


def read_config(checkpoint: Checkpoint) -> Config:
    """The configuration, unless it asks for arithmetic that the converted model would not do."""
    declared = checkpoint.read("config.json", Architecture)
    names = declared.architectures or [declared.model_type or "unnamed"]
    if names not in (["LlamaForCausalLM"], ["LLaMAForCausalLM"], ["llama"]):
        raise checkpoint.unsupported(f"the architecture {', '.join(names)} is not Llama, so it")
    config = checkpoint.read("config.json", Config)
    refusals = {
        f"rope scaling of type {config.rope.kind}": config.rope.kind not in ("default", "linear", "llama3"),
        "a partial rotary embedding": config.partial_rotary_factor != 1 or config.rope.partial_rotary_factor != 1,
        "an interleaved rotary embedding": config.rope_interleaved,
        f"the activation {config.hidden_act}": config.hidden_act not in ("silu", "swish"),
        "a model that is already quantised": config.quantization_config is not None,
        f"a head size of {config.head_size}": config.head_size % 2 or not config.head_size,
        "attention heads in uneven groups": config.num_attention_heads % config.kv_heads,
    }
    for what, applies in refusals.items():
        if applies:
            raise checkpoint.unsupported(what)
    return config


def write_config(config: Config, writer: gguf.GGUFWriter) -> None:
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.kv_heads)
    writer.add_key_length(config.head_size)
    writer.add_value_length(config.head_size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(config.head_size)
    writer.add_rope_freq_base(config.rope_base)
    if config.rope.kind == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(config.rope.factor)


def rope_divisors(config: Config) -> NDArray[np.float32] | None:
    """Llama 3's scaling, which GGUF stores as a tensor: slow frequencies are divided by the factor, fast ones kept."""
    rope = config.rope
    if rope.kind != "llama3":
        return None
    frequencies = config.rope_base ** -(np.arange(0, config.head_size, 2) / config.head_size)
    turns = rope.original_max_position_embeddings * frequencies / (2 * np.pi)
    kept = np.interp(turns, [rope.low_freq_factor, rope.high_freq_factor], [0, 1])
    return np.asarray(1 / (kept + (1 - kept) / rope.factor), dtype=np.float32)


def interleave(rows: NDArray[np.float32], head_size: int) -> NDArray[np.float32]:
    """transformers rotates row `i` of a head with row `i + head_size / 2`, and llama.cpp rotates neighbours."""
    return rows.reshape(-1, 2, head_size // 2, rows.shape[-1]).swapaxes(1, 2).reshape(rows.shape)


def read_weights(checkpoint: Checkpoint, config: Config) -> list[Weight]:
    """Every tensor of the model. One that is missing, misshapen or unaccounted for is an error."""
    tensors = checkpoint.tensors()
    weights = []
    for source, name, shape in _layout(config):
        tensor = tensors.pop(f"{source}.weight", None)
        if tensor is None:
            raise checkpoint.error(f"the tensor {source}.weight is missing.")
        if tensor.shape != shape:
            raise checkpoint.error(f"{source}.weight has the shape {tensor.shape}, but config.json implies {shape}.")
        weights.append(Weight(f"{name}.weight", tensor, rotary=name.endswith(("attn_q", "attn_k"))))
    for name in tensors:
        # These two repeat what is stored elsewhere: a tied output matrix, and frequencies that follow from the base.
        if name != "lm_head.weight" and not name.endswith("rotary_emb.inv_freq"):
            raise checkpoint.unsupported(f"a model with the extra tensor {name}")
    return weights


def _layout(config: Config) -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """Each tensor's name in transformers, its name in GGUF, and its shape."""
    width, inner = config.hidden_size, config.intermediate_size
    queries, keys = config.num_attention_heads * config.head_size, config.kv_heads * config.head_size
    block = [
        ("input_layernorm", "attn_norm", (width,)),
        ("self_attn.q_proj", "attn_q", (queries, width)),
        ("self_attn.k_proj", "attn_k", (keys, width)),
        ("self_attn.v_proj", "attn_v", (keys, width)),
        ("self_attn.o_proj", "attn_output", (width, queries)),
        ("post_attention_layernorm", "ffn_norm", (width,)),
        ("mlp.gate_proj", "ffn_gate", (inner, width)),
        ("mlp.up_proj", "ffn_up", (inner, width)),
        ("mlp.down_proj", "ffn_down", (width, inner)),
    ]
    yield "model.embed_tokens", "token_embd", (config.vocab_size, width)
    for layer in range(config.num_hidden_layers):
        for source, name, shape in block:
            yield f"model.layers.{layer}.{source}", f"blk.{layer}.{name}", shape
    yield "model.norm", "output_norm", (width,)
    if not config.tie_word_embeddings:
        yield "lm_head", "output", (config.vocab_size, width)
