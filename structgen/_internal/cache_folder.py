"""The cache folder, and how several processes write there safely."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

logger = logging.getLogger(__name__)


def root() -> Path:
    if chosen := os.environ.get("STRUCTGEN_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute() / "structgen"


@contextmanager
def locked(target: Path) -> Iterator[None]:
    """The sole right to write `target`. The system releases it if the process dies."""
    from filelock import FileLock, Timeout

    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{target}.lock")
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        logger.warning("Waiting for another process to finish %s", target.name)
        held = lock.acquire()
    with held:
        yield
