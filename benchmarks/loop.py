"""Whole generations, beside llama-cpp-python's `Llama` on the same model file and cores.

    python -m benchmarks.loop extraction MODEL.gguf [--records FILE.jsonl] [--every N]
    python -m benchmarks.loop free|same|memory MODEL.gguf

Decoding is greedy. Contestants take turns, so that a change in the machine's load falls on all of them.
"""

from __future__ import annotations

import argparse
import itertools
import json
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llama_cpp
import psutil

from benchmarks import records
from structgen import Model, Result, Sampling
from structgen.backends.llamacpp.context import LlamaContext
from structgen.backends.llamacpp.cores import available_cores
from structgen.backends.llamacpp.weights import Weights
from structgen.decoding.cache import shared_length
from structgen.decoding.context import Feed
from structgen.model import backend_of
from structgen.requests import Request

MAX_TOKENS = 256
TOPICS = ["a lighthouse keeper", "how bread rises", "the rules of chess", "a trip to the moon", "why seasons change"]
TOPICS += ["a lost dog", "the history of paper", "how vaccines work", "friendship", "the Roman roads"]


def load_llama(path: str) -> llama_cpp.Llama:
    threads = available_cores()
    return llama_cpp.Llama(path, n_ctx=2048, n_threads=threads, n_threads_batch=threads, verbose=False)


def timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    began = time.perf_counter()
    value = call(*arguments, **options)
    return time.perf_counter() - began, value


class Limit:
    """llama.cpp reading each finished record as one prompt, after what it shares with the record before.

    It has none of structgen's changes to its graph, unless it `is_hooked`.
    """

    def __init__(self, path: str, *, is_hooked: bool = False) -> None:
        self.context = LlamaContext(Weights(Path(path)), size=2048, batch_size=512, is_hooked=is_hooked)
        self.tokens: list[int] = []

    def read(self, tokens: list[int]) -> None:
        kept = self.context.truncate(0, min(shared_length(self.tokens, tokens), len(tokens) - 1))
        for start in range(kept, len(tokens), self.context.batch_size):
            self.context.decode([Feed(0, start, tokens[start : start + self.context.batch_size])])
        self.tokens = tokens


def extraction(args: argparse.Namespace) -> None:
    cases = (records.read(args.records) if args.records else records.orders(32))[:: args.every]
    llama, seconds, counts = load_llama(args.model), Counter(), Counter()
    limits = {"the limit": Limit(args.model), "the limit, our attention": Limit(args.model, is_hooked=True)}
    plain, single, batched = (Model(args.model) for _ in range(3))
    options: dict[str, Any] = {"describe": False, "max_tokens": MAX_TOKENS}
    for schema, group in itertools.groupby(cases, lambda case: case["schema"]):
        prompts = [records.messages(case) for case in group]
        spent, results = timed(batched.batch, prompts, schema, **options)
        seconds["structgen, batch"] += spent
        for prompt, result in zip(prompts, results, strict=True):
            counts.update({name: count for name, count in vars(result.usage).items() if name.endswith("_tokens")})
            tokens = backend_of(batched)._prompter.open(Request(prompt)).prompts[0]
            tokens += backend_of(batched).tokenizer.encode_continuation(result.text.encode())
            for name, limit in limits.items():
                seconds[name] += timed(limit.read, tokens)[0]
            if not args.batch_only:
                peer = {"response_format": {"type": "json_object", "schema": schema}, "max_tokens": MAX_TOKENS}
                seconds["llama-cpp-python"] += timed(llama.create_chat_completion, prompt, temperature=0, **peer)[0]
                seconds["structgen, no drafts"] += timed(plain.generate, prompt, schema, draft=False, **options)[0]
                seconds["structgen"] += timed(single.generate, prompt, schema, **options)[0]
    print(f"{f'{len(cases)} records':24}{'ms each':>10}{'of the limit':>14}{'of the peer':>14}")
    for name, spent in seconds.most_common():
        ratios = [spent / seconds[other] for other in ("the limit", "llama-cpp-python") if other in seconds]
        print(f"{name:24}{1000 * spent / len(cases):10,.0f}" + "".join(f"{ratio:14.2f}" for ratio in ratios))
    print("A record in the batch:", ", ".join(f"{count / len(cases):.1f} {name}" for name, count in counts.items()))


def free(args: argparse.Namespace) -> None:
    llama, model, ratios = load_llama(args.model), Model(args.model), []
    seconds, tokens = Counter(), Counter()
    llama.create_completion("Hello", max_tokens=4)
    model.generate("Hello", raw=True, max_tokens=4)
    for topic in TOPICS:
        prompt = [{"role": "user", "content": f"Write a long essay about {topic}."}]
        theirs, reply = timed(llama.create_chat_completion, prompt, temperature=0, max_tokens=128)
        ours, result = timed(model.generate, prompt, max_tokens=128)
        counts = {"Llama": reply["usage"]["completion_tokens"], "structgen": result.usage.completion_tokens}
        seconds.update({"Llama": theirs, "structgen": ours})
        tokens.update(counts)
        ratios.append(counts["structgen"] / ours / (counts["Llama"] / theirs))
    rates = {name: tokens[name] / seconds[name] for name in tokens}
    print(", ".join(f"{name}: {rate:.1f} tokens/s" for name, rate in rates.items()))
    print(f"ratio {rates['structgen'] / rates['Llama']:.3f}, by round", *(f"{ratio:.2f}" for ratio in sorted(ratios)))


def same(args: argparse.Namespace) -> None:
    """Examples teach the model the format, and only the records that come out the same both ways are counted."""
    cases, examples = records.orders(14), []
    for case in cases[:4]:
        examples += [records.messages(case)[1], {"role": "assistant", "content": json.dumps(case["expected"])}]
    prompts = [[system, *examples, user] for system, user in map(records.messages, cases[4:])]
    for draft in False, True:
        models, seconds, count = (Model(args.model), Model(args.model)), [0.0, 0.0], 0
        options: dict[str, Any] = {"describe": False, "max_tokens": MAX_TOKENS, "draft": draft}
        for model in models:
            model.save_state(prompts[-1][:-1])
        for prompt in prompts:
            without, unconstrained = timed(models[0].generate, prompt, **options)
            within, constrained = timed(models[1].generate, prompt, records.SCHEMA, **options)
            if unconstrained.text == constrained.text:
                seconds, count = [seconds[0] + without, seconds[1] + within], count + 1
        print(f"draft={draft}: {count} equal records, {seconds[1] / seconds[0]:.2f} of the time with the constraint")


def memory(args: argparse.Namespace) -> None:
    """Requests of many kinds, eight at a time, with a new schema for every tenth."""
    model, process = Model(args.model, n_ctx=512), psutil.Process()

    def submit(number: int) -> Any:
        outputs = [None, bool, {"enum": [f"v{number}", number]}, *[list[int]] * 7]
        sampling = Sampling(temperature=number % 2)
        return model.submit(f"{number} is", outputs[number % 10], raw=True, max_tokens=8, sampling=sampling)

    for start in range(0, 2000, 8):
        results: list[Result[Any]] = [future.result() for future in [submit(start + index) for index in range(8)]]
        if (done := start + len(results)) % 200 == 0:
            print(f"{done:6,} requests {process.memory_info().rss / 2**20:8.1f} MB", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (extraction, free, same, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("model", help="a GGUF file")
    parser.add_argument("--records", type=Path, help="JSON Lines with a text and a schema each")
    parser.add_argument("--every", type=int, default=1, help="take every Nth record")
    parser.add_argument("--batch-only", action="store_true", help="time only the batch and the limit")
    args = parser.parse_args()
    parts[args.part](args)


if __name__ == "__main__":
    main()
