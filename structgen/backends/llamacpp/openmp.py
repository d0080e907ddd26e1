"""Keeps the threads that a program's own `Llama` has left behind from slowing ours."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from structgen.backends.llamacpp.library import api

_SOFT_PAUSE = 1
_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC


def release_idle_threads() -> None:
    """Ends the calling thread's OpenMP workers, which start again when they are next needed.

    Once GCC's runtime has more threads than cores, even sleeping ones, it stops spinning at barriers, which makes each
    token about a quarter slower. After a fork it would wait for ever for threads that are gone, so then it is left.
    """
    with suppress(OSError, AttributeError):  # This is not Linux, or llama.cpp was built without OpenMP.
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
        if not flags & _FORKED_WITHOUT_EXEC:
            api()._lib.omp_pause_resource_all(_SOFT_PAUSE)
