"""How many requests a model gets right with masks and without, from the very same prompt in the generic format.

    python benchmarks/tool_calls.py CASES.jsonl.xz [MODEL] [--every 5] [--offset 0] [--save FILE]

A case has a `name` that starts with its category, `messages`, `tools`, and the `expected` calls, as in the Berkeley
Function Calling Leaderboard: each argument lists the values that will do, and "" means that it may be left out.
"""

from __future__ import annotations

import argparse
import json
import lzma
import random
import re
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

import jsonschema

import structgen
from structgen.model import backend_of
from structgen.requests import Request
from structgen.requests.options import Settings

Calls: TypeAlias = list[tuple[str, Any]] | None  # `None` for calls that cannot be read.
MAX_TOKENS = 256


def masked(model: structgen.Model, case: dict[str, Any]) -> Calls:
    options: Any = {"tool_format": "generic", "check_calls": False, "max_tokens": MAX_TOKENS}
    result = model.generate(case["messages"], tools=case["tools"], **options)
    return [(call.name, call.arguments) for call in result.tool_calls]


def unmasked(model: structgen.Model, case: dict[str, Any]) -> str:
    settings = Settings.of({"tools": case["tools"], "tool_format": "generic"}, len(backend_of(model).tokenizer))
    prompt = backend_of(model)._prompter.open(Request(case["messages"], settings))
    return model.generate(prompt.prompts[0], raw=True, heal=False, max_tokens=MAX_TOKENS).text


def calls_in(text: str) -> Calls:
    """Reads the generic format generously: a block need not be closed, and a line `none` is no call."""
    calls = []
    for block in re.findall(r"<calls>(.*?)(?:</calls>|\Z)", text, re.DOTALL):
        while block := block.strip():
            name = re.split(r"[\s{]", block, maxsplit=1)[0]
            block = block.removeprefix(name).lstrip()
            if name == "none":
                block = block.partition("\n")[2] if block.startswith("{") else block
                continue
            try:
                arguments, end = json.JSONDecoder().raw_decode(block)
            except ValueError:
                return None
            calls.append((name, arguments))
            block = block[end:]
    return calls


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


def is_right(calls: Calls, case: dict[str, Any]) -> bool:
    if calls is None or len(calls) != len(case["expected"]):
        return False
    unused = dict(enumerate(calls))
    for wanted in case["expected"]:
        for index, (name, arguments) in unused.items():
            if name == wanted["name"] and is_as_wanted(arguments, wanted["arguments"]):
                del unused[index]
                break
    return not unused


def is_malformed(calls: Calls, case: dict[str, Any]) -> bool:
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in case["tools"]}
    return calls is None or not all(
        jsonschema.Draft202012Validator(schemas.get(name, False)).is_valid(arguments) for name, arguments in calls
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases")
    parser.add_argument("model", nargs="?")
    parser.add_argument("--every", type=int, default=5)
    parser.add_argument("--offset", type=int, default=0)
    parser.add_argument("--save", type=argparse.FileType("a", bufsize=1), help="append each case's calls to this file")
    args = parser.parse_args()
    with lzma.open(args.cases, "rt") as lines:
        cases = [json.loads(line) for line in lines][args.offset :: args.every]
    random.Random(0).shuffle(cases)  # What an interrupted run has saved is then a fair sample.
    rows: dict[str, list[list[bool]]] = defaultdict(list)
    began = time.perf_counter()
    with structgen.Model(args.model) as model, ThreadPoolExecutor(6) as pool:
        both = pool.map(lambda case: (masked(model, case), unmasked(model, case)), cases)
        for case, (found, text) in zip(cases, both, strict=True):
            answers = [found, calls_in(text)]
            for row in case["name"].rpartition("_")[0], "all":
                rows[row].append([is_right(calls, case) for calls in answers])
            rows["malformed"].append([is_malformed(calls, case) for calls in answers])
            if args.save:
                print(json.dumps([case["name"], *answers, text]), file=args.save)
    print(f"{'':16}{'requests':>10}{'masks':>10}{'no masks':>10}   in {time.perf_counter() - began:.0f} s")
    for row in sorted(rows, key=lambda name: (name == "malformed", name == "all", name)):
        print(f"{row:16}{len(rows[row]):10}" + "".join(f"{sum(marks):10}" for marks in zip(*rows[row], strict=True)))


if __name__ == "__main__":
    main()
