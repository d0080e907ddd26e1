"""Schema coverage and mask speed on MaskBench, beside other engines, one engine at a time on one thread.

    python -m benchmarks.masks MASKBENCH --vocab MODEL.gguf --peers PYTHON [--every N] [--plot OUT.svg]

MASKBENCH is the folder `maskbench/data` of guidance-ai/jsonschemabench, or a JSON Lines file of its cases.
Each peer's times are compared with structgen's on the schemas that both of them pass.
"""

import argparse
import json
import lzma
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.engines import ENGINES
from structgen.backends.llamacpp.tokenizer import LlamaTokenizer

ROOT = Path(__file__).parent.parent
OUTCOMES = ("pass", "refused", "rejects valid", "accepts invalid", "timeout", "crash")
PERCENTILES = (10, 25, 50, 75, 90, 95, 99, 99.9)
SUMMARIES = {"mean": np.mean, "median": np.median} | {f"p{q}": partial(np.percentile, q=q) for q in (99, 99.9)}


def read_cases(source):
    if source.is_dir():
        return [json.loads(path.read_text(encoding="utf-8")) for path in sorted(source.glob("*.json"))]
    with (lzma.open if source.suffix == ".xz" else open)(source, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def write_tokenised(cases, vocab, path):
    encode = LlamaTokenizer.from_gguf(vocab).encode_continuation
    with open(path, "w", encoding="utf-8") as out:
        for case in cases:
            texts = [(test, json.dumps(test["data"], ensure_ascii=False)) for test in case.get("tests", [])]
            tests = [{"valid": test["valid"], "tokens": encode(text.encode(errors="replace"))} for test, text in texts]
            print(json.dumps({"schema": case["schema"], "tests": tests}), file=out)


def run(python, name, vocab, path, count, seconds):
    """The seconds that loading took, and a result for each case. A crash or a hang costs one case."""
    results = []
    while len(results) < count:
        command = [python, "-m", "benchmarks.replay", name, vocab, path, str(len(results)), str(seconds)]
        with tempfile.TemporaryFile("w+") as out:
            done = subprocess.run(command, cwd=ROOT, stdout=out, stderr=subprocess.PIPE, text=True, errors="replace")
            out.seek(0)
            lines = [json.loads(line) for line in out if line.startswith("{")]
        if not lines:
            sys.exit(f"{name} did not start:\n{done.stderr[-2000:]}")
        results += lines[1:]
        if len(results) < count:
            results.append({"outcome": "timeout" if done.returncode == -signal.SIGALRM else "crash"})
    return lines[0]["load_seconds"], results


def series(results, indices):
    """Microseconds, of every mask, of the masks of each schema's first text, and to each schema's first mask."""
    chosen = [results[index] for index in indices]
    return {
        "mask": np.array([t for result in chosen for times in result["masks"] for t in times]) / 1000,
        "cold mask": np.array([t for result in chosen for times in result["masks"][:1] for t in times]) / 1000,
        "first mask": np.array([result["first_mask"] for result in chosen]) / 1000,
    }


def passed(*engines):
    return [index for index, row in enumerate(zip(*engines, strict=True)) if all(r["outcome"] == "pass" for r in row)]


def figures(results, indices):
    return {
        f"{name} {label}": summary(times)
        for name, times in series(results, indices).items()
        for label, summary in SUMMARIES.items()
    }


def column(load_seconds, results, ours):
    counts, both = Counter(result["outcome"] for result in results), passed(results, ours)
    cells = {outcome: f"{counts[outcome]:,}" for outcome in OUTCOMES}
    cells["pass %"] = f"{100 * counts['pass'] / len(results):.1f}"
    cells["vocabulary, ms"] = f"{1000 * load_seconds:,.0f}"
    cells["memory growth, MB"] = f"{max(result.get('growth', 0) for result in results):,.0f}"
    own = figures(ours, both) if both else {}
    for name, value in (figures(results, both) if both else {}).items():
        cells[f"{name}, us"] = f"{value:,.1f}" + ("" if results is ours else f" ({own[name] / value:.2g})")
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("maskbench", type=Path)
    parser.add_argument("--vocab", required=True, type=Path, help="a GGUF model, or a vocabulary-only one")
    parser.add_argument("--peers", default=sys.executable, type=Path, help="a Python that has benchmarks/peers.txt")
    parser.add_argument("--engines", default=",".join(list(ENGINES)[1:]), help="the peers (default: %(default)s)")
    parser.add_argument("--every", type=int, default=1, help="take every Nth schema")
    parser.add_argument("--seconds", type=int, default=20, help="the time limit for one schema and its texts")
    parser.add_argument("--plot", type=Path, help="draw the distributions, on the schemas that all engines pass")
    args = parser.parse_args()

    cases, vocab, peers = read_cases(args.maskbench)[:: args.every], args.vocab.absolute(), args.peers.absolute()
    if not cases:
        sys.exit(f"{args.maskbench} holds no cases")
    runs = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cases.jsonl")
        write_tokenised(cases, vocab, path)
        for name in ["structgen", *filter(None, args.engines.split(","))]:
            print(f"running {name}", file=sys.stderr)
            python = sys.executable if name == "structgen" else peers
            runs[name] = run(python, name, vocab, path, len(cases), args.seconds)

    columns = {name: column(*found, runs["structgen"][1]) for name, found in runs.items()}
    print(f"{len(cases):,} schemas. In brackets: structgen's time over the peer's.\n")
    print(f"| | {' | '.join(columns)} |\n|---{'|--:' * len(columns)}|")
    for row in columns["structgen"]:
        print(f"| {row} | {' | '.join(cells.get(row, '') for cells in columns.values())} |")
    if args.plot:
        shared = passed(*(results for _, results in runs.values()))
        curves = {
            name: {kind: np.percentile(times, PERCENTILES).tolist() for kind, times in series(results, shared).items()}
            for name, (_, results) in runs.items()
        }
        data = json.dumps({"schemas": len(shared), "percentiles": PERCENTILES, "curves": curves})
        subprocess.run([peers, ROOT / "benchmarks" / "plot.py", args.plot], input=data, text=True, check=True)


if __name__ == "__main__":
    main()
