"""Masks as arrays: filling a batch of them, and what to do with one."""

from __future__ import annotations

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from structgen._internal.arguments import check_number
from structgen.constraints.kernel import _native
from structgen.masks.matcher import Matcher

apply_bitmask = _native.apply_bitmask

_BYTES_A_THREAD = 2 << 20  # A thread takes longer to start than a smaller share takes to write.
_USUAL_THREADS = min(os.cpu_count() or 1, 8)
_MOST_THREADS = 256


def fill_bitmasks(
    matchers: Sequence[Matcher | None], bitmask: NDArray[np.int32], *, threads: int | None = None
) -> None:
    """Writes the mask of each of `matchers` into its row of `bitmask`, without the GIL. `None` allows every token.

    They must share a vocabulary. Rows are written on several `threads`, by default one for each 2 MB. For a torch
    tensor, pass its `.numpy()`. A row may be longer than the vocabulary, and the tokens past its end are masked.

    >>> vocabulary = Vocabulary([b"a", b"b", b""], end_tokens=[2])
    >>> fill_bitmasks([Matcher(Grammar.from_regex("b"), vocabulary), None], bitmask := vocabulary.new_bitmask(2))
    >>> bitmask.tolist()
    [[2], [-1]]
    """
    if threads is None:
        threads = min(getattr(bitmask, "nbytes", 0) // _BYTES_A_THREAD, _USUAL_THREADS) or 1
    else:
        threads = check_number("threads", threads, int, 1, _MOST_THREADS)
    _native.fill_bitmasks(matchers, bitmask, threads)


def allowed_tokens(row: NDArray[np.int32]) -> NDArray[np.int32]:
    """The ids of the tokens that the mask `row` allows, in order.

    >>> allowed_tokens(np.array([0b101], np.int32)).tolist()
    [0, 2]
    """
    tokens = np.empty(getattr(row, "nbytes", 0) * 8, dtype=np.int32)  # The kernel refuses what is not a row.
    return tokens[: _native.list_tokens(row, tokens)]
