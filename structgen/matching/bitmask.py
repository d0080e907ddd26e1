"""What to do with a mask once a matcher has filled it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from structgen.kernel import _native

apply_bitmask = _native.apply_bitmask


def allowed_tokens(row: NDArray[np.int32]) -> NDArray[np.int32]:
    """The tokens in a mask, in order."""
    tokens = np.empty(row.size * 32, dtype=np.int32)
    return tokens[: _native.list_tokens(row, tokens)]
