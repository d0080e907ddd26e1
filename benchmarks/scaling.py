"""Whether costs stay level as a job grows, and what applying a mask costs. Each figure is a ratio within one run.

python -m benchmarks.scaling MODEL.gguf
"""

import json
import random
import sys
import time
import timeit

import numpy as np

from structgen import Grammar, Matcher
from structgen.backends.llamacpp.tokenizer import LlamaTokenizer
from structgen.masks import apply_bitmask, vocabulary_of

RECORD = {"type": "object", "properties": {"id": {"type": "integer"}, "note": {"type": "string", "maxLength": 500}}}
ROWS = json.dumps([{"id": n, "note": "a short note on this row"} for n in range(8000)])
DOCUMENTS = {
    "array of records": (Grammar.from_json_schema({"type": "array", "items": RECORD}), ROWS),
    "counted array": (Grammar.from_json_schema({"type": "array", "items": RECORD, "maxItems": 10**6}), ROWS),
    "unique strings": (
        Grammar.from_json_schema({"type": "array", "items": {"type": "string"}, "uniqueItems": True}),
        json.dumps([f"tag {n}" for n in range(25_000)]),
    ),
    "bounded string": (Grammar.from_json_schema({"maxLength": 10**6}), json.dumps("one more word " * 40_000)),
    "right recursion": (Grammar.from_gbnf('root ::= [a-z]+ (", " root)?'), ", ".join(["word"] * 60_000)),
}


def mask_times(grammar, tokens, vocabulary):
    matcher, row, times = Matcher(grammar, vocabulary), vocabulary.new_bitmask(), []
    for token in tokens[:101_000]:
        began = time.perf_counter_ns()
        matcher.fill_bitmask(row)
        matcher.consume(token)
        times.append(time.perf_counter_ns() - began)
    return np.array(times) / 1000


def compare_orders(count, tokenizer, vocabulary):
    """An object with `count` required keys, read once in the declared order and once in a shuffled one."""
    chance = random.Random(0)
    words = [piece.decode().strip() for piece in vocabulary.pieces[2000:20_000] if piece.strip().isalpha()]
    keys = list({"_".join(chance.sample(words, 2)): None for _ in range(count)})
    schema = {"type": "object", "properties": {key: {"type": "integer"} for key in keys}, "required": keys}
    means = []
    for order, written in (("declared", keys), ("any", chance.sample(keys, len(keys)))):
        tokens = tokenizer.encode_continuation(json.dumps(dict.fromkeys(written, 1)).encode())
        means.append(mask_times(Grammar.from_json_schema(schema, property_order=order), tokens, vocabulary).mean())
    print(f"{count:,} keys: {means[0]:.1f} us a mask in one order, {means[1]:.1f} in any ({means[1] / means[0]:.2f})")


def best(work):
    return min(timeit.repeat(work, number=1, repeat=200)) * 1e6


def main(path):
    tokenizer = LlamaTokenizer.from_gguf(path)
    for name, (grammar, text) in DOCUMENTS.items():
        tokens = tokenizer.encode_continuation(text.encode())
        times = mask_times(grammar, tokens, vocabulary := vocabulary_of(tokenizer))
        early, late = np.median(times[100:1100]), np.median(times[100_000:])
        print(f"{name}: {early:.1f} us a mask at token 100, {late:.1f} at token 100,000 ({late / early:.2f})")

    for count in (10, 100, 1000, 10_000):
        compare_orders(count, tokenizer, vocabulary)

    row = np.random.default_rng(0).integers(-(2**31), 2**31, vocabulary.new_bitmask().size, dtype=np.int32)
    logits = np.zeros(len(vocabulary), np.float32)

    def with_numpy():
        np.putmask(logits, np.unpackbits(~row.view(np.uint8), count=logits.size, bitorder="little"), -np.inf)

    native, plain = best(lambda: apply_bitmask(logits, row)), best(with_numpy)
    print(f"applying a mask: {native:.1f} us, NumPy {plain:.1f} ({native / plain:.2f})")


if __name__ == "__main__":
    main(sys.argv[1])
