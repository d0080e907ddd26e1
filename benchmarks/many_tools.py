"""The time to a first call, and how often it is right, with few tools on offer and with many.

    python -m benchmarks.many_tools CASES.jsonl.xz [MODEL] [--every 10] [--offset 0] [--counts 10 200]

The cases are those of `benchmarks.tool_calls`. Each request gets its own tools among others that are drawn from all
cases, and starts with nothing cached: no prompt, and no tool's meaning or grammar.
"""

from __future__ import annotations

import argparse
import json
import lzma
import random
import time
from collections import defaultdict
from typing import Any

import structgen
from benchmarks.tool_calls import MAX_TOKENS, is_right
from structgen.chat.calls import turn


def offered(case: dict[str, Any], pool: dict[str, Any], count: int) -> list[Any]:
    draw, own = random.Random(case["name"]), {tool["function"]["name"] for tool in case["tools"]}
    tools = case["tools"] + [pool[name] for name in draw.sample(sorted(pool.keys() - own), count - len(own))]
    return draw.sample(tools, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases")
    parser.add_argument("model", nargs="?")
    parser.add_argument("--every", type=int, default=10)
    parser.add_argument("--offset", type=int, default=0)
    parser.add_argument("--counts", type=int, nargs="+", default=[10, 200])
    args = parser.parse_args()
    with lzma.open(args.cases, "rt") as lines:
        cases = [json.loads(line) for line in lines]
    pool = {tool["function"]["name"]: tool for case in cases for tool in case["tools"]}
    marks: dict[int, list[tuple[float, bool]]] = defaultdict(list)
    with structgen.Model(args.model) as model:
        for case in [case for case in cases if case["expected"]][args.offset :: args.every]:
            for count in args.counts:
                model.clear_cache()
                turn._arguments.cache_clear()
                tools, began = offered(case, pool, count), time.perf_counter()
                result = model.generate(case["messages"], tools=tools, max_tokens=MAX_TOKENS)
                calls = [(call.name, call.arguments) for call in result.tool_calls]
                marks[count].append((time.perf_counter() - began, is_right(calls, case)))
                print(case["name"], count, f"{marks[count][-1][0]:.1f} s", marks[count][-1][1], calls, flush=True)
    for count, rows in marks.items():
        seconds, right = map(sum, zip(*rows, strict=True))
        print(f"{count:4} tools: {right} of {len(rows)} right, {seconds / len(rows):.1f} s a request")


if __name__ == "__main__":
    main()
