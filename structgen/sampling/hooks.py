"""Users' own callables in the loop, with llama-cpp-python's signatures."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from structgen.errors import ProcessorError
from structgen.sampling.samplers import Logits

Processor: TypeAlias = Callable[[NDArray[np.intc], NDArray[np.single]], NDArray[np.single]]
Criterion: TypeAlias = Callable[[NDArray[np.intc], NDArray[np.single]], bool]

# Scores are clipped to this, so that +inf means "take this token" and no later sum overflows.
_LARGEST_SCORE = 1e30


def process(processors: Sequence[Processor], tokens: Sequence[int], logits: Logits) -> Logits:
    """The scores after each of `processors` in turn. A token whose logit is -inf stays at -inf whatever they do."""
    masked = np.isneginf(logits)
    scores = logits.astype(np.single)
    for processor in processors:
        scores = _checked(processor, processor(np.array(tokens, dtype=np.intc), scores), masked)
    return scores


def _checked(processor: Processor, returned: object, masked: NDArray[np.bool]) -> NDArray[np.single]:
    culprit = f"the logits processor {getattr(processor, '__qualname__', type(processor).__qualname__)}"
    try:
        with np.errstate(over="ignore"):
            scores = np.asarray(returned).astype(np.single, casting="same_kind")
    except (TypeError, ValueError):
        raise ProcessorError(f"{culprit} returned {type(returned).__name__}, not an array of scores") from None
    if scores.shape != masked.shape:
        raise ProcessorError(f"{culprit} returned scores of shape {scores.shape}, not {masked.shape}")
    # This comes before the check for NaN, which honest arithmetic on a masked score can give: -inf * 0.
    scores[masked] = -np.inf
    best = scores.max()
    if np.isnan(best):
        raise ProcessorError(f"{culprit} returned NaN for token {np.isnan(scores).argmax()}")
    if best == -np.inf:
        raise ProcessorError(f"{culprit} banned every token that is allowed here")
    return np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE, out=scores, where=scores > -np.inf)
