"""The fastest context that gives a model's own logits.

transformers has hundreds of architectures, and one that is handed a cache or a mask that it does not expect may go on
in silence. So each context is tried on a few tokens, beside a plain call.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator

import numpy as np
import torch
from transformers import DynamicCache

from structgen.backends.transformers.network import Network
from structgen.backends.transformers.packed import PackedContext
from structgen.backends.transformers.separate import (
    AttentionContext,
    RescalingContext,
    SeparateContext,
    StepwiseContext,
    UncachedContext,
)
from structgen.decoding.context import Context, Feed
from structgen.errors import UnsupportedError
from structgen.sampling.samplers import Logits

logger = logging.getLogger(__name__)

_TRIAL_TOKENS = 12
_WINDOWS = ("sliding_window", "window_size", "attention_chunk_size")
# The largest mean error, as a share of the logits' spread. A GPU may multiply float32 with fewer bits.
_ON_CPU, _ON_GPU, _ROUNDED = 2e-4, 5e-3, 8e-2


def best_context(network: Network, tokens: list[int], size: int, slots: int, batch_size: int) -> Context:
    """`tokens` are any that the model knows, at least `_TRIAL_TOKENS` of them."""
    first = tokens[:_TRIAL_TOKENS]
    second = first[:3] + first[:2:-1]
    expected = [network.read(it, range(len(it)), None)[0] for it in (first, second)]
    is_exact = all(weights.dtype in (torch.float32, torch.float64) for weights in network.model.parameters())
    tolerance = _ROUNDED if not is_exact else _ON_CPU if network.model.device.type == "cpu" else _ON_GPU
    if not _agree(expected[0][:3], expected[1][:3], tolerance):
        raise UnsupportedError(f"{type(network.model).__name__} attends to later tokens, so it is no causal model")
    wanted = [*expected[0][3:7], *expected[1][3:6], expected[0][7], *expected[1][6:], *expected[0][8:]]
    for kind in _candidates(network, size):
        try:
            if _agree(_trial(kind(network, 2 * _TRIAL_TOKENS, 2, 2 * _TRIAL_TOKENS), first, second), wanted, tolerance):
                return kind(network, size, slots, batch_size)
        except Exception as error:
            logger.debug("%s does not suit this model: %s", kind.__name__, error)
    logger.warning("%s has no cache that works, so each token takes a whole reading", type(network.model).__name__)
    return UncachedContext(network, size, slots, batch_size)


def _candidates(network: Network, size: int) -> Iterator[type[PackedContext | SeparateContext]]:
    """A trial is too short to show a window, so those are ruled out by the configuration."""
    if not network.cache_argument:
        return
    layers = {type(layer).__name__ for layer in DynamicCache(config=network.model.config).layers}
    if layers <= {"DynamicLayer", "DynamicSlidingWindowLayer"}:
        settings = network.config.to_dict()
        windows = [it for name, it in settings.items() if name.endswith(_WINDOWS) and isinstance(it, int) and it > 0]
        takes_mask = (
            network.config._attn_implementation in ("sdpa", "eager") and network.model._supports_attention_backend
        )
        if takes_mask and min([*windows, network.short_positions]) >= size:
            yield PackedContext
        yield AttentionContext if network.short_positions >= size else RescalingContext
    yield from (SeparateContext, StepwiseContext)


def _trial(context: Context, first: list[int], second: list[int]) -> list[Logits]:
    """Two sequences that share a start, read in runs and by single tokens, together and apart."""
    context.decode([Feed(0, 0, first[:1], 0)])
    context.decode([Feed(0, 1, first[1:3], 0)])
    context.copy(0, 1, 3)
    rows = context.decode([Feed(0, 3, first[3:7], 4), Feed(1, 3, second[3:6], 3)])
    if context.can_rewind:
        context.decode([Feed(0, 7, second[7:9], 0)])
        context.truncate(0, 7)
    rows += context.decode([Feed(0, 7, first[7:8]), Feed(1, 6, second[6:], len(second) - 6)])
    return rows + context.decode([Feed(0, 8, first[8:], len(first) - 8)])


def _agree(found: list[Logits], expected: list[Logits], tolerance: float) -> bool:
    """Logits mean the same after a shift. Some models give unused tokens huge or infinite negative ones."""
    is_used = (np.array(expected) > -1e4).all(axis=0)
    a, b = np.array(found)[:, is_used], np.array(expected)[:, is_used]
    return bool((a - b).std(axis=1).mean() <= tolerance * b.std(axis=1).mean())
