"""One call to a model's `forward`, whatever it names its arguments."""

from __future__ import annotations

import hashlib
import inspect
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from structgen.errors import ModelError, OptionError, UnsupportedError
from structgen.sampling.samplers import Logits

_CACHE_ARGUMENTS = ("cache", "past_key_values", "cache_params", "state")
_SAMPLED_WEIGHTS = 1024


class Network:
    """A causal model of transformers, also under a wrapper such as PEFT's or `torch.compile`'s."""

    def __init__(self, model: Any) -> None:
        kind = type(model).__name__
        if not hasattr(model, "can_generate"):
            raise OptionError(f"model must be a model from transformers, as AutoModelForCausalLM gives, not {kind}")
        if model.config.is_encoder_decoder or not model.can_generate():
            raise UnsupportedError(f"{kind} is no causal language model. Load one with AutoModelForCausalLM.")
        self.model, self.config = model, model.config.get_text_config(decoder=True)
        # A bound method leads through any wrapper to the model itself.
        arguments = inspect.signature(model.prepare_inputs_for_generation.__self__.forward).parameters
        self.cache_argument = next((name for name in _CACHE_ARGUMENTS if name in arguments), None)
        self._arguments = set(arguments)
        self.width: int = self.config.vocab_size

    @property
    def short_positions(self) -> float:
        """With LongRoPE, as in Phi-3, every token is placed anew once a sequence is longer than this."""
        rope = getattr(self.config, "rope_parameters", None) or {}
        return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else math.inf

    def version(self) -> int:
        """Changes when the weights are trained, cast or moved, and when PEFT switches an adapter."""
        return hash(
            tuple(
                (id(it), it.dtype, it.device, it.requires_grad, it.is_inference() or it._version)
                for it in self.model.parameters()
                if not it.is_meta  # Offloaded weights are made anew for each call.
            )
        )

    def read(self, tokens: Sequence[int], wanted: Sequence[int], cache: Any, **extra: Any) -> tuple[list[Logits], Any]:
        """The logits after the `wanted` indices of `tokens`, and the cache that now holds them too."""
        device = self.model.device
        kept = torch.tensor(wanted or [0], device=device)
        arguments = {name: value.to(device) for name, value in extra.items() if name in self._arguments}
        if self.cache_argument:
            arguments |= {self.cache_argument: cache, "use_cache": True}
        if "logits_to_keep" in self._arguments:
            arguments["logits_to_keep"] = kept
        try:
            with torch.inference_mode(), self._evaluating():
                output = self.model(input_ids=torch.tensor([tokens], device=device), return_dict=True, **arguments)
                logits = output.logits[0]
                rows = logits if "logits_to_keep" in arguments else logits[kept.to(logits.device)]
                rows = rows[: len(wanted)].float().cpu()
                # A few models give more or fewer logits than their configuration says.
                found = torch.nn.functional.pad(rows, (0, self.width - rows.shape[1]), value=-math.inf).numpy()
        except Exception as error:
            raise ModelError(f"{type(self.model).__name__} cannot read {len(tokens)} more tokens: {error}") from error
        return list(found), output.get(self.cache_argument)

    def digest(self) -> str:
        """Tells fine-tuned weights from those of the same name. Reading them all would take long."""
        digest = hashlib.sha256()
        for name, weights in self.model.named_parameters():
            digest.update(f"{name} {(*weights.shape,)} {weights.dtype}".encode())
            if not weights.is_meta:
                flat = weights.detach().flatten()
                digest.update(flat[:: len(flat) // _SAMPLED_WEIGHTS | 1].float().cpu().numpy().tobytes())
        return digest.hexdigest()

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """A model in the middle of training would apply dropout."""
        training = [module for module in self.model.modules() if module.training] if self.model.training else []
        for module in training:
            module.training = False
        try:
            yield
        finally:
            for module in training:
                module.training = True
