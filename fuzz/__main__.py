"""Runs one module of `fuzz/targets` under atheris: `python -m fuzz regex -max_total_time=60`.

A target has `SEEDS`, a list of byte strings to start from, and `check(data)`, which raises on a fault. It may have
`WORDS`, the pieces of its syntax. Further arguments go to libFuzzer, and a file among them is replayed.
"""

import importlib
import sys
from pathlib import Path

import atheris

DEFAULTS = ["-max_len=2048", "-timeout=30", "-rss_limit_mb=3072", "-print_final_stats=1"]


def main(name, *arguments):
    with atheris.instrument_imports(include=["structgen"]):
        target = importlib.import_module(f"fuzz.targets.{name}")
    folder = Path("build/fuzz", name)
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(target.SEEDS):
        (corpus / f"seed-{index}").write_bytes(seed)
    flags = [*DEFAULTS, f"-artifact_prefix={folder}/", *arguments]
    if words := getattr(target, "WORDS", ()):
        escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
        (folder / "words").write_text("".join(f'"{word}"\n' for word in escaped))
        flags.append(f"-dict={folder / 'words'}")
    is_replay = any(not argument.startswith("-") for argument in arguments)
    atheris.Setup([name, *flags, *([] if is_replay else [str(corpus)])], atheris.instrument_func(target.check))
    atheris.Fuzz()


main(*sys.argv[1:])
