"""A model's `config.json` and `generation_config.json`: what they may ask for, and how GGUF says it."""

from __future__ import annotations

from typing import Annotated, Any, TypeAlias

import gguf
import numpy as np
from numpy.typing import NDArray
from pydantic import AliasChoices, BaseModel, Field, PositiveInt

_Float32: TypeAlias = Annotated[float, Field(gt=0, le=3e38)]  # GGUF stores these in single precision.
_Setting: TypeAlias = Annotated[float, Field(ge=0, le=3e38)] | None


class Rope(BaseModel):
    kind: str = Field("default", validation_alias=AliasChoices("rope_type", "type"))
    rope_theta: _Float32 | None = None
    partial_rotary_factor: float = 1
    factor: _Float32 = 1
    low_freq_factor: _Float32 = 1
    high_freq_factor: _Float32 = 4
    original_max_position_embeddings: PositiveInt = 8192


class Config(BaseModel):
    """A Llama's `config.json`, with transformers' defaults."""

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

    @property
    def feed_forward_size(self) -> int:
        return self.intermediate_size

    def refusals(self) -> dict[str, object]:
        """Arithmetic that the converted model would not do, and whether this configuration asks for it."""
        return {
            f"rope scaling of type {self.rope.kind}": self.rope.kind not in ("default", "linear", "llama3"),
            "a partial rotary embedding": self.partial_rotary_factor != 1 or self.rope.partial_rotary_factor != 1,
            "an interleaved rotary embedding": self.rope_interleaved,
            f"the activation {self.hidden_act}": self.hidden_act not in ("silu", "swish"),
            "a model that is already quantised": self.quantization_config is not None,
            f"a head size of {self.head_size}": self.head_size % 2 or not self.head_size,
            "attention heads in uneven groups": self.num_attention_heads % self.kv_heads,
        }

    def write(self, writer: gguf.GGUFWriter) -> None:
        writer.add_vocab_size(self.vocab_size)
        writer.add_context_length(self.max_position_embeddings)
        writer.add_block_count(self.num_hidden_layers)
        writer.add_embedding_length(self.hidden_size)
        writer.add_feed_forward_length(self.feed_forward_size)
        writer.add_head_count(self.num_attention_heads)
        writer.add_head_count_kv(self.kv_heads)
        writer.add_key_length(self.head_size)
        writer.add_value_length(self.head_size)
        writer.add_layer_norm_rms_eps(self.rms_norm_eps)
        writer.add_rope_dimension_count(self.head_size)
        writer.add_rope_freq_base(self.rope_base)
        if self.rope.kind == "linear":
            writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
            writer.add_rope_scaling_factor(self.rope.factor)

    def rope_divisors(self) -> NDArray[np.float32] | None:
        """Llama 3's scaling, as GGUF's tensor of it: slow frequencies are divided by the factor, fast ones kept."""
        rope = self.rope
        if rope.kind != "llama3":
            return None
        frequencies = self.rope_base ** -(np.arange(0, self.head_size, 2) / self.head_size)
        turns = rope.original_max_position_embeddings * frequencies / (2 * np.pi)
        kept = np.interp(turns, [rope.low_freq_factor, rope.high_freq_factor], [0, 1])
        return np.asarray(1 / (kept + (1 - kept) / rope.factor), dtype=np.float32)


class GraniteConfig(Config):
    """A Llama with four constant factors."""

    attention_multiplier: _Float32 = 1
    embedding_multiplier: _Float32 = 1
    residual_multiplier: _Float32 = 1
    logits_scaling: _Float32 = 1

    def write(self, writer: gguf.GGUFWriter) -> None:
        super().write(writer)
        writer.add_attention_scale(self.attention_multiplier)
        writer.add_embedding_scale(self.embedding_multiplier)
        writer.add_residual_scale(self.residual_multiplier)
        writer.add_logit_scale(self.logits_scaling)


class Granite4Config(GraniteConfig):
    """Granite 4 declares itself a hybrid with experts. Without Mamba layers and experts, it is a plain Granite."""

    shared_intermediate_size: PositiveInt = 1024
    num_local_experts: int | None = 8
    layer_types: list[str] | None = None
    position_embedding_type: str | None = None

    @property
    def feed_forward_size(self) -> int:
        return self.shared_intermediate_size

    def refusals(self) -> dict[str, object]:
        return super().refusals() | {
            "a model with Mamba layers": set(self.layer_types or ["mamba"]) - {"attention", "full_attention"},
            "a model with experts": self.num_local_experts,
            "a model without a rotary embedding": self.position_embedding_type != "rope",
        }


class GenerationConfig(BaseModel):
    """`generation_config.json`: where the model's makers stop it, and how they would sample from it."""

    eos_token_id: int | list[int] | None = None
    temperature: _Setting = None
    top_k: Annotated[int, Field(ge=-1, lt=2**31)] | None = None
    top_p: _Setting = None
    min_p: _Setting = None
    repetition_penalty: _Setting = None

    def write(self, writer: gguf.GGUFWriter) -> None:
        settings: list[tuple[Any, Any]] = [
            (writer.add_sampling_temp, self.temperature),
            (writer.add_sampling_top_k, self.top_k),
            (writer.add_sampling_top_p, self.top_p),
            (writer.add_sampling_min_p, self.min_p),
            (writer.add_sampling_penalty_repeat, self.repetition_penalty),
        ]
        for add, value in settings:
            if value is not None:
                add(value)
