"""Whether the memory of `structgen extract` grows with its input. The figure is a ratio within one run.

python -m benchmarks.table_memory MODEL.gguf [COUNT...]

`tiny` in place of a model takes the tests' random one, whose weights are too small to hide any growth.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string", "maxLength": 12, "pattern": "^[a-z]+$"}},
    "required": ["city"],
}
SYLLABLES = ["ba", "lo", "mi", "ren", "tor", "vik", "su", "da", "ken", "pol"]


def measure(model, count, folder):
    """The peak resident memory in MB, and the seconds. The texts differ, so each compiles a grammar of its own."""
    rng, source, output = random.Random(0), folder / f"{count}.csv", folder / f"{count}.jsonl"
    rows = (f"{number},Flat {number} in {''.join(rng.choices(SYLLABLES, k=3)).title()}\n" for number in range(count))
    source.write_text("id,text\n" + "".join(rows))
    flags = ["-j", json.dumps(SCHEMA), "--verbatim", "-m", model, "-o", output, "--report", output.with_suffix(".html")]
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "structgen", "extract", source, *flags])
    _, status, usage = os.wait4(process.pid, 0)
    if status or output.read_bytes().count(b"\n") != count:
        sys.exit("The run failed.")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), time.perf_counter() - began


def main(model, *counts):
    first = None
    with tempfile.TemporaryDirectory() as folder:
        if model == "tiny":
            from tests.tiny_models import write_model

            model = write_model(Path(folder, "tiny.gguf"), "llama")
        for count in map(int, counts or (200, 2000)):
            peak, seconds = measure(model, count, Path(folder))
            first = first or peak
            print(f"{count:,} records: peak {peak:.1f} MB ({peak / first:.3f}), {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
