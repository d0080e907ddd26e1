"""Runs one engine over tokenised cases, for `masks.py`, in whichever environment has that engine.

    python -m benchmarks.replay ENGINE VOCAB CASES FIRST SECONDS

Prints a JSON line when the engine is ready, and then one for each case from number FIRST on.
"""

import json
import signal
import sys
import time
from itertools import islice

import psutil

from benchmarks.engines import ENGINES

# Lets an engine do its once-for-a-vocabulary work outside the timings.
WARM_UP = {"schema": {"type": "object", "properties": {"warm": {"type": "string"}}}, "tests": []}


def replay(engine, case):
    """Times are in nanoseconds. A mask's time includes consuming the token that follows it."""
    clock = time.perf_counter_ns
    began = clock()
    try:
        engine.compile(case["schema"])
        engine.start()
        engine.fill()
    except Exception:
        return {"outcome": "refused"}
    result = {"outcome": "pass", "first_mask": clock() - began, "masks": []}
    for test in case["tests"]:
        engine.start()
        times = []
        for token in test["tokens"]:
            before = clock()
            engine.fill()
            filled = clock()
            if not engine.allows(token):
                break
            checked = clock()
            engine.consume(token)
            times.append(clock() - checked + filled - before)
        accepted = len(times) == len(test["tokens"]) and engine.may_end()
        result["masks"].append(times)
        if accepted != test["valid"] and result["outcome"] != "accepts invalid":
            result["outcome"] = "accepts invalid" if accepted else "rejects valid"
    return result


def megabytes():
    return psutil.Process().memory_info().rss / 1e6


def main(name, vocab, cases, first, seconds):
    engine = ENGINES[name](vocab)
    loaded = megabytes()
    replay(engine, WARM_UP)
    print(json.dumps({"load_seconds": engine.load_seconds}), flush=True)
    with open(cases, encoding="utf-8") as lines:
        for line in islice(lines, int(first), None):
            signal.alarm(int(seconds))
            result = replay(engine, json.loads(line))
            print(json.dumps(result | {"growth": megabytes() - loaded}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
