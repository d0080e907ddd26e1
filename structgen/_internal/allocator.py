"""The C library's allocator, for a process that runs for long."""

from __future__ import annotations

import ctypes
import os
import platform

_M_ARENA_MAX = -8  # From glibc's malloc.h.


def share_one_heap() -> None:
    """Makes threads that start from now on use the heaps that exist, unless the user has chosen a number.

    glibc opens up to eight heaps for each core, and each keeps what it once held. The decode loop gets a new thread
    after every pause, so in time it would leave its largest buffers in all of them.
    """
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
