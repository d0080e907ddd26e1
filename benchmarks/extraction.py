"""Slot F1, time and the worth of `confidence`, for extraction on labelled texts.

    python benchmarks/extraction.py CASES.jsonl[.xz] [MODEL ...] [--every N] [--offset K]

A case is one line: {"schema": ..., "text": ..., "expected": {field: text}}. A field is right when it equals the
expected text, ignoring letter case. Decoding is greedy. Loading a model is not timed, and reading the shared prompt is.
"""

import argparse
import itertools
import json
import lzma
import time

import structgen


def measure(source, cases):
    fields = []  # The confidence of each field that was given, and whether it is right.
    with structgen.Model(source) as model:
        began = time.perf_counter()
        for schema, group in itertools.groupby(cases, lambda case: case["schema"]):
            group = list(group)
            records = model.extract_many([case["text"] for case in group], schema)
            for case, record in zip(group, records, strict=True):
                fields += [
                    (record.confidence[f"/{key}"], value.lower() == case["expected"].get(key, "").lower())
                    for key, value in record.value.items()
                    if value is not None
                ]
        seconds, tokens = time.perf_counter() - began, model.activity().decoded_tokens
    right = [is_right for _, is_right in sorted(fields, key=lambda field: -field[0])]
    wanted, half = sum(len(case["expected"]) for case in cases), len(right) // 2
    print(f"{model.path.name}: {len(cases)} records, {len(right)} fields given, {wanted} expected")
    print(
        f"  precision {share(right)}, recall {sum(right) / wanted:.1%}, F1 {2 * sum(right) / (len(right) + wanted):.1%}"
    )
    print(f"  precision of the more confident half {share(right[:half])}, of the rest {share(right[half:])}")
    for low, high in itertools.pairwise([0, 0.1, 0.25, 0.5, 1.01]):
        band = [is_right for confidence, is_right in fields if low <= confidence < high]
        print(f"  confidence from {low}: {len(band)} fields, precision {share(band)}")
    print(f"  {seconds / len(cases):.2f} s and {tokens / len(cases):.0f} tokens read for each record", flush=True)


def share(flags):
    return f"{sum(flags) / max(1, len(flags)):.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases")
    parser.add_argument("models", nargs="*", default=[None])
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    parser.add_argument("--offset", type=int, default=0, help="from this one on")
    args = parser.parse_args()
    with (lzma.open if args.cases.endswith(".xz") else open)(args.cases, "rt", encoding="utf-8") as lines:
        cases = [json.loads(line) for line in lines][args.offset :: args.every]
    for source in args.models:
        measure(source, cases)


if __name__ == "__main__":
    main()
