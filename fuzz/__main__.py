"""Runs one module of `fuzz/targets` under atheris: `python -m fuzz [--sanitized] regex -max_total_time=60`.

A target has `SEEDS`, a list of byte strings to start from, and `check(data)`, which raises on a fault. It may have
`WORDS`, the pieces of its syntax. Further arguments go to libFuzzer, and a file among them is replayed. The corpus and
any finding are kept in `build/fuzz/TARGET`, and a finding makes the exit status non-zero.

`--sanitized` is for the environment that `make fuzz` builds, whose kernel needs the sanitizers' runtime.
"""

import argparse
import importlib
import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path

import atheris

TARGETS = sorted(path.stem for path in (Path(__file__).parent / "targets").glob("[!_]*.py"))
DEFAULTS = ["-max_len=2048", "-timeout=30", "-rss_limit_mb=3072", "-print_final_stats=1"]


def restart_with_sanitizers(arguments):
    """Python is not instrumented, so the runtime must be loaded before it, and its leaks mean nothing.

    AddressSanitizer looks for C++'s `throw` as it starts, which is before the kernel would load it.
    """
    os.environ["LD_PRELOAD"] = f"{Path(atheris.path(), 'asan_with_fuzzer.so')} libstdc++.so.6"
    os.environ.setdefault("ASAN_OPTIONS", "detect_leaks=0")
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    os.execv(sys.executable, [sys.executable, "-m", "fuzz", *arguments])


def import_instrumented(name):
    # An editable install has a loader of its own, whose modules atheris passes over without a word.
    sys.meta_path.insert(0, PathFinder)
    with atheris.instrument_imports(include=["structgen"]):
        target = importlib.import_module(f"fuzz.targets.{name}")
    if "_trace_branch" not in sys.modules["structgen.errors"].locate.__code__.co_names:
        sys.exit("atheris did not instrument structgen, so it would fuzz blindly.")
    return target


def fuzz(name, arguments):
    target = import_instrumented(name)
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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sanitized", action="store_true")
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("libfuzzer", nargs=argparse.REMAINDER, help="libFuzzer's flags, and files to replay")
    arguments = parser.parse_args()
    if arguments.sanitized:
        restart_with_sanitizers([arguments.target, *arguments.libfuzzer])
    fuzz(arguments.target, arguments.libfuzzer)


main()
