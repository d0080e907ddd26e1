"""How many threads can compute at once.

llama.cpp's threads wait for the slowest after each operation. One that shares a core, runs on an efficiency core or is
held back by a quota therefore slows them all.

loky counts much the same, but importing it patches `multiprocessing`, it prints a traceback on ARM, and it misses the
quota of a nested control group, such as a systemd service's.
"""

from __future__ import annotations

import ctypes
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def available_cores() -> int:
    """The physical cores that this process may use, up to its CPU quota. Efficiency cores count only if all are."""
    if sys.platform == "darwin":
        return _sysctl(b"hw.perflevel0.physicalcpu") or _sysctl(b"hw.physicalcpu") or 1
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
    fast = allowed.intersection(_listed(_read("/sys/devices/cpu_core/cpus"))) or allowed
    cores = {_read(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings") or cpu for cpu in fast}
    return max(1, min([len(cores), *_quotas()]))


def _quotas() -> Iterator[int]:
    """In whole cores, for the process's control group and each above it. A container may see its own as the root."""
    for controllers, path in re.findall(r"^\d+:([^:]*):(.*)", _read("/proc/self/cgroup"), re.MULTILINE):
        for group in (PurePosixPath(path), *PurePosixPath(path).parents):
            if not controllers:
                limit = _read(f"/sys/fs/cgroup{group}/cpu.max")
            elif "cpu" in controllers.split(","):
                limit = " ".join(_read(f"/sys/fs/cgroup/cpu{group}/cpu.cfs_{name}_us") for name in ("quota", "period"))
            else:
                break
            if found := re.fullmatch(r"(\d+) ([1-9]\d*)", limit):  # No quota is "max" in version 2, and -1 in 1.
                yield int(found[1]) // int(found[2])


def _listed(text: str) -> Iterator[int]:
    """The processors of a list such as "0-3,8"."""
    for first, last in re.findall(r"(\d+)(?:-(\d+))?", text):
        yield from range(int(first), int(last or first) + 1)


def _read(path: str) -> str:
    try:
        return Path(path).read_text(errors="surrogateescape").strip()
    except OSError:
        return ""


def _sysctl(name: bytes) -> int:
    """0 if the system does not know `name`."""
    value = ctypes.c_int32()
    size = ctypes.c_size_t(ctypes.sizeof(value))
    ctypes.CDLL(None).sysctlbyname(name, ctypes.byref(value), ctypes.byref(size), None, ctypes.c_size_t(0))
    return value.value
