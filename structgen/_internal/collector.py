"""Holds Python's garbage collector back from work that makes many objects and frees them itself."""

from __future__ import annotations

import gc
import os
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Beyond this many new objects the collector still runs, so that other threads' garbage stays bounded. No program
# would choose this very number, so it also shows whether the threshold is still ours to put back.
_RAISED = 500_009

_lock = threading.Lock()
_usual = 0


def without_collections(work: Callable[[], T]) -> T:
    """Each collection that an object lives through makes it older, and enough old ones set off a pass over the heap.

    Only the call that raised the threshold puts it back. So calls may overlap in threads, and none prolongs another.
    """
    global _usual
    if not _lock.acquire(blocking=False):
        return work()
    try:
        if 0 < (threshold := gc.get_threshold()[0]) < _RAISED:
            _usual = threshold
            gc.set_threshold(_RAISED)
        return work()
    finally:
        _restore()


def _restore() -> None:
    if _usual and gc.get_threshold()[0] == _RAISED:
        gc.set_threshold(_usual)
    if _lock.locked():
        _lock.release()


if hasattr(os, "register_at_fork"):
    # The thread that would have put it back does not exist in a child.
    os.register_at_fork(after_in_child=_restore)
