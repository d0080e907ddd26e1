"""The time to a first call, and how often it is right, with few tools on offer and with many.

    python -m benchmarks.many_tools CASES.jsonl.xz [MODEL] [--every 10] [--offset 0] [--counts 10 200]

A case has a `name`, `messages`, `tools`, and the `expected` calls, as in the Berkeley Function Calling Leaderboard:
each argument lists the values that will do, and "" means that it may be left out. Each request gets its own tools among
others that are drawn from all cases, and starts with nothing cached: no prompt, and no tool's meaning or grammar.
"""

from __future__ import annotations

import argparse
import json
import lzma
import random
import re
import time
from collections import defaultdict
from typing import Any

import structgen
from structgen.chat.calls import turn

MAX_TOKENS = 256


def is_as_wanted(value: Any, wanted: Any) -> bool:
    """Strings are compared without case, spaces and punctuation."""
    match value, wanted:
        case str(), str():
            return len({re.sub(r"[-\s,./_*^]", "", text.lower()) for text in (value, wanted)}) == 1
        case list(), list():
            return len(value) == len(wanted) and all(map(is_as_wanted, value, wanted))
        case dict(), dict():
            for key in value.keys() | wanted.keys():
                options = listed if isinstance(listed := wanted.get(key, []), list) else [listed]
                if not (any(is_as_wanted(value[key], one) for one in options) if key in value else "" in options):
                    return False
            return True
    return bool(value == wanted)


def is_right(calls: list[tuple[str, Any]], case: dict[str, Any]) -> bool:
    if len(calls) != len(case["expected"]):
        return False
    unused = dict(enumerate(calls))
    for wanted in case["expected"]:
        for index, (name, arguments) in unused.items():
            if name == wanted["name"] and is_as_wanted(arguments, wanted["arguments"]):
                del unused[index]
                break
    return not unused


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
