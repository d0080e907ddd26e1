"""What to do with a mask once a matcher has filled it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from structgen.kernel._native import apply_bitmask, list_tokens

__all__ = ["allowed_tokens", "apply_bitmask"]


def allowed_tokens(row: NDArray[np.int32]) -> NDArray[np.int32]:
    """The tokens in a mask, in order."""
    tokens = np.empty(row.size * 32, dtype=np.int32)
    return tokens[: list_tokens(row, tokens)]
