"""Time and peak memory of converting a model, beside the memory that reading its weights whole takes.

    python benchmarks/conversion.py [owner/name]

Exits with 1 if the peak reaches 2 GB. The weights are downloaded first, so the time is that of converting alone.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from structgen.backends.llamacpp.hub.checkpoint import Checkpoint
from structgen.backends.llamacpp.hub.repository import Repository

LIMIT = 2e9
CONVERT = "import sys, structgen.backends.llamacpp.hub; structgen.backends.llamacpp.hub.pull(sys.argv[1])"
LOAD = "import sys, pathlib, safetensors; [safetensors.deserialize(pathlib.Path(p).read_bytes()) for p in sys.argv[1:]]"


def measure(script: str, *arguments: str | Path, cache: str) -> tuple[float, int]:
    """The seconds that a fresh process takes over `script`, and its peak resident memory in bytes."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-c", script, *arguments], env=os.environ | {"STRUCTGEN_CACHE": cache})
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {script}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(name: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct") -> None:
    files = {tensor.path for tensor in Checkpoint(Repository(name).fetch, name).tensors().values()}
    with tempfile.TemporaryDirectory() as cache:
        seconds, peak = measure(CONVERT, name, cache=cache)
        written = sum(path.stat().st_size for path in Path(cache).rglob("*.gguf"))
        _, loaded = measure(LOAD, *files, cache=cache)
    weights = sum(path.stat().st_size for path in files)
    print(f"{name}: {weights / 1e6:,.0f} MB of weights to {written / 1e6:,.0f} MB in {seconds:.1f} s")
    print(f"peak memory: {peak / 1e6:,.0f} MB, {peak / loaded:.2f} of safetensors.deserialize's {loaded / 1e6:,.0f} MB")
    sys.exit(peak >= LIMIT)


if __name__ == "__main__":
    main(*sys.argv[1:])
