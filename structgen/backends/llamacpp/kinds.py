"""Models that llama.cpp loads, but that cannot write text token by token. Most would give nonsense, and some abort."""

from __future__ import annotations

from structgen.backends.llamacpp.library import api
from structgen.backends.llamacpp.weights import Weights
from structgen.errors import ModelError

_DRAFT = "a draft head, which only guesses tokens for another model"
_EMBEDDING = "an embedding model"
_RERANKING = "a reranking model"
_SPEECH = "a part of a speech model"
# Only their names give these away.
_ARCHITECTURES = {
    **dict.fromkeys(["eagle3", "dflash", "gemma4-assistant"], _DRAFT),
    **dict.fromkeys(["llama-embed", "gemma-embedding", "gemma-embedding2", "t5encoder"], _EMBEDDING),
    **dict.fromkeys(["qwen3tts", "pockettts", "zonos3", "moshi", "kokoro", "tiny-voca", "wavtokenizer-dec"], _SPEECH),
}
_POOLINGS = {"1": _EMBEDDING, "2": _EMBEDDING, "3": _EMBEDDING, "4": _RERANKING}  # mean, first, last and rank


def check_writes_text(weights: Weights) -> None:
    """It comes before any context, since llama.cpp crashes as it makes one for a file of draft layers."""
    if kind := _other_kind(weights):
        raise refusal(weights, kind)


def refusal(weights: Weights, kind: str) -> ModelError:
    return ModelError(f"cannot run {weights.path}: it is {kind}. Choose a model that writes text token by token.")


def _other_kind(weights: Weights) -> str | None:
    llama, architecture = api(), weights.architecture
    if kind := _ARCHITECTURES.get(architecture):
        return kind
    if llama.llama_model_is_diffusion(weights.pointer):
        return "a diffusion model"
    if llama.llama_model_has_encoder(weights.pointer):
        return "an encoder-decoder model"
    # Of these, llama-server offers text only from Granite's.
    if weights.metadata(f"{architecture}.decision.type") not in (None, "granite-switch"):
        return "a decision model, which only scores given options"
    # An `mtp-` file has its model's architecture and sizes, but only the layers that follow the model's own.
    if llama.llama_model_n_layer_nextn(weights.pointer) and not any(
        name.startswith("blk.0.") for name in weights.tensor_names()
    ):
        return _DRAFT
    return _POOLINGS.get(weights.metadata(f"{architecture}.pooling_type") or "")
