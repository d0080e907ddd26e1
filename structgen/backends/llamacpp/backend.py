"""Puts a GGUF file behind the decode loop."""

from __future__ import annotations

import os

from structgen._internal.arguments import check_number, check_type
from structgen.backends.llamacpp import hub
from structgen.backends.llamacpp.context import MOST_THREADS, LlamaContext
from structgen.backends.llamacpp.sampling import recommended_sampling
from structgen.backends.llamacpp.tokenizer import LlamaTokenizer
from structgen.backends.llamacpp.weights import Weights
from structgen.decoding.loop import DecodeLoop

_DEFAULT_CONTEXT = 4096
_LARGEST_CONTEXT = 2**24
_MOST_SEQUENCES = 256  # llama.cpp's own limit


def load(
    source: str | os.PathLike[str] | None,
    n_ctx: int | None,
    n_threads: int | None,
    n_gpu_layers: int,
    n_batch: int,
    n_parallel: int,
    flash_attn: bool | None,
    chat_template: str | None,
) -> DecodeLoop:
    """The arguments are those of `Model`. All are checked before anything is downloaded."""
    n_ctx = None if n_ctx is None else check_number("n_ctx", n_ctx, int, 2, _LARGEST_CONTEXT)
    n_threads = None if n_threads is None else check_number("n_threads", n_threads, int, 1, MOST_THREADS)
    n_gpu_layers = check_number("n_gpu_layers", n_gpu_layers, int, -1, 2**31 - 1)
    n_batch = check_number("n_batch", n_batch, int, 2, _LARGEST_CONTEXT)
    n_parallel = check_number("n_parallel", n_parallel, int, 1, _MOST_SEQUENCES)
    flash_attn = None if flash_attn is None else check_type("flash_attn", flash_attn, bool)
    chat_template = None if chat_template is None else check_type("chat_template", chat_template, str)
    weights = Weights(hub.pull(source), n_gpu_layers=n_gpu_layers)
    size = n_ctx or min(_DEFAULT_CONTEXT, weights.trained_context or _DEFAULT_CONTEXT)
    slots = max(2, n_parallel)  # Guidance needs a second one, for its negative prompt.
    context = LlamaContext(
        weights, size=size, slots=slots, batch_size=n_batch, threads=n_threads, flash_attn=flash_attn
    )
    templates = (chat_template, None) if chat_template else (weights.chat_template, weights.tool_template)
    backend = DecodeLoop(weights.path.name, LlamaTokenizer.from_weights(weights), context, n_parallel, *templates)
    backend.path, backend.default_sampling = weights.path, recommended_sampling(weights)
    return backend
