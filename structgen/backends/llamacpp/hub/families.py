"""The families of models that can be converted, and what their tensors are called in GGUF."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pydantic import BaseModel

from structgen.backends.llamacpp.hub.checkpoint import Checkpoint, Tensor
from structgen.backends.llamacpp.hub.config import Config, Granite4Config, GraniteConfig


@dataclass(frozen=True)
class Family:
    """`names` are those that `config.json` may give it, and `architecture` is llama.cpp's.

    `layer` maps each tensor of a layer to its names in GGUF. With several, the tensor is theirs stacked in that order.
    """

    names: tuple[str, ...]
    architecture: str
    config: type[Config]
    layer: Mapping[str, tuple[str, ...]]


_ATTENTION: dict[str, tuple[str, ...]] = {
    "input_layernorm": ("attn_norm",),
    "self_attn.q_proj": ("attn_q",),
    "self_attn.k_proj": ("attn_k",),
    "self_attn.v_proj": ("attn_v",),
    "self_attn.o_proj": ("attn_output",),
    "post_attention_layernorm": ("ffn_norm",),
}
_MLP = {"mlp.gate_proj": ("ffn_gate",), "mlp.up_proj": ("ffn_up",), "mlp.down_proj": ("ffn_down",)}
_SHARED_MLP = {"shared_mlp.input_linear": ("ffn_gate", "ffn_up"), "shared_mlp.output_linear": ("ffn_down",)}

FAMILIES = (
    Family(("LlamaForCausalLM", "LLaMAForCausalLM", "llama"), "llama", Config, _ATTENTION | _MLP),
    Family(("GraniteForCausalLM", "granite"), "granite", GraniteConfig, _ATTENTION | _MLP),
    Family(("GraniteMoeHybridForCausalLM", "granitemoehybrid"), "granite", Granite4Config, _ATTENTION | _SHARED_MLP),
)


@dataclass(frozen=True)
class Weight:
    """A tensor and its name in GGUF."""

    name: str
    tensor: Tensor


class _Declared(BaseModel):
    architectures: list[str] | None = None
    model_type: str | None = None


def read_config(checkpoint: Checkpoint) -> tuple[Family, Config]:
    """The family and the configuration, unless that asks for arithmetic that the converted model would not do."""
    declared = checkpoint.read("config.json", _Declared)
    name = ", ".join(declared.architectures or [declared.model_type or "unnamed"])
    family = next((family for family in FAMILIES if name in family.names), None)
    if family is None:
        known = ", ".join(family.names[0] for family in FAMILIES)
        raise checkpoint.unsupported(f"the architecture {name} is none of {known}, so it")
    config = checkpoint.read("config.json", family.config)
    for what, applies in config.refusals().items():
        if applies:
            raise checkpoint.unsupported(what)
    return family, config


def read_weights(checkpoint: Checkpoint, family: Family, config: Config) -> list[Weight]:
    """Every tensor of the model. One that is missing, misshapen or unaccounted for is an error."""
    tensors, shapes, layout = checkpoint.tensors(), _shapes(config), _layout(family, config)
    weights: list[Weight] = []
    # Whatever config.json says, an output matrix that differs from the embeddings is the one that was trained.
    head, embeddings = tensors.get("lm_head.weight"), tensors.get("model.embed_tokens.weight")
    if config.tie_word_embeddings and (head is None or (embeddings and head.equals(embeddings))):
        tensors.pop("lm_head.weight", None)
        layout = (row for row in layout if row[0] != "lm_head")
    for source, prefix, names in layout:
        if (tensor := tensors.pop(f"{source}.weight", None)) is None:
            raise checkpoint.error(f"the tensor {source}.weight is missing.")
        rows, *rest = shapes[names[0]]
        if tensor.shape != (shape := (rows * len(names), *rest)):
            raise checkpoint.error(f"{source}.weight has the shape {tensor.shape}, but config.json implies {shape}.")
        weights += map(Weight, (f"{prefix}{name}.weight" for name in names), tensor.split(len(names)))
    for name in tensors:
        if not name.endswith("rotary_emb.inv_freq"):  # These follow from the base.
            raise checkpoint.unsupported(f"a model with the extra tensor {name}")
    return weights


def _layout(family: Family, config: Config) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each tensor's name in transformers, and the prefix and the names that it has in GGUF."""
    yield "model.embed_tokens", "", ("token_embd",)
    for layer in range(config.num_hidden_layers):
        for source, names in family.layer.items():
            yield f"model.layers.{layer}.{source}", f"blk.{layer}.", names
    yield "model.norm", "", ("output_norm",)
    yield "lm_head", "", ("output",)


def _shapes(config: Config) -> dict[str, tuple[int, ...]]:
    width, inner = config.hidden_size, config.feed_forward_size
    queries, keys = config.num_attention_heads * config.head_size, config.kv_heads * config.head_size
    return {
        **dict.fromkeys(("token_embd", "output"), (config.vocab_size, width)),
        **dict.fromkeys(("attn_norm", "ffn_norm", "output_norm"), (width,)),
        "attn_q": (queries, width),
        **dict.fromkeys(("attn_k", "attn_v"), (keys, width)),
        "attn_output": (width, queries),
        **dict.fromkeys(("ffn_gate", "ffn_up"), (inner, width)),
        "ffn_down": (width, inner),
    }
