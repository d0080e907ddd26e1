"""What to do with a mask once a matcher has filled it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from structgen.constraints.kernel import _native

apply_bitmask = _native.apply_bitmask


def allowed_tokens(row: NDArray[np.int32]) -> NDArray[np.int32]:
    """The ids of the tokens that the mask `row` allows, in order.

    >>> allowed_tokens(np.array([0b101], np.int32)).tolist()
    [0, 2]
    """
    tokens = np.empty(getattr(row, "nbytes", 0) * 8, dtype=np.int32)  # The kernel refuses what is not a row.
    return tokens[: _native.list_tokens(row, tokens)]
