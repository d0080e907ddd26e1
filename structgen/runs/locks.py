"""Only one process at a time writes an output and its journal."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from structgen.errors import OutputError

IN_USE = "output_in_use"


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """For a run, which waits for a review but is refused by another run."""
    lock, reviews = _lock(path, "lock"), _lock(path, "review.lock")
    if not _acquired(lock) and os.path.exists(reviews.lock_file):
        with reviews:
            _acquired(lock)
    with _held(lock, path):
        yield


@contextmanager
def locked_briefly(path: Path) -> Iterator[None]:
    """For a review, which waits for another review but is refused by a run."""
    with _lock(path, "review.lock"):
        _acquired(lock := _lock(path, "lock"))
        with _held(lock, path):
            yield


def _lock(path: Path, suffix: str) -> FileLock:
    real = path.resolve()
    return FileLock(real.with_name(f".{real.name}.{suffix}"))


def _acquired(lock: FileLock) -> bool:
    with suppress(Timeout):
        lock.acquire(blocking=False)
    return lock.is_locked


@contextmanager
def _held(lock: FileLock, path: Path) -> Iterator[None]:
    if not lock.is_locked:
        raise OutputError(f"Another run is writing {path}.", code=IN_USE)
    try:
        yield
    finally:
        with suppress(OSError):  # Windows keeps an open file, and removes this one on release.
            os.unlink(lock.lock_file)
        lock.release()
