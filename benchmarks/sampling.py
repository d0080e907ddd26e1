"""The time of one step's mask and sampling, beside llama.cpp's own sampler chain with no grammar.

    python benchmarks/sampling.py [VOCABULARY.gguf]

Both sides use llama.cpp's default settings and start from the same row of 128,000 random logits. structgen's side
follows a JSON document, so its masks range from a few tokens to nearly all. A GGUF file gives a real vocabulary in
place of the random one.
"""

from __future__ import annotations

import ctypes
import json
import random
import statistics
import string
import sys
import time

import llama_cpp
import numpy as np

from structgen import Grammar, Sampling, Vocabulary
from structgen.backends.llamacpp.tokenizer import LlamaTokenizer
from structgen.decoding.mask import Mask
from structgen.decoding.picker import Picker
from structgen.masks import vocabulary_of
from structgen.requests.options import Settings

ROUNDS = 30
SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "age": {"type": "integer"},
        "summary": {"type": "string"},
        "tags": {"type": "array", "items": {"enum": ["poet", "mathematician", "writer"]}},
    },
    "required": ["name", "age", "summary", "tags"],
}
DOCUMENT = {"name": "Ada Lovelace", "age": 36, "summary": "She wrote the first program.", "tags": ["poet", "writer"]}


def load(path: str | None) -> tuple[Vocabulary, list[int]]:
    """A vocabulary, and the document in its tokens."""
    text = json.dumps(DOCUMENT).encode()
    if path:
        tokenizer = LlamaTokenizer.from_gguf(path)
        return vocabulary_of(tokenizer), tokenizer.encode_continuation(text)
    chance, alphabet = random.Random(0), string.ascii_lowercase * 4 + string.printable
    pieces = dict.fromkeys(bytes([byte]) for byte in range(256))
    while len(pieces) < 127_999:
        pieces["".join(chance.choices(alphabet, k=chance.randint(2, 9))).encode()] = None
    return Vocabulary([*pieces, b""], [len(pieces)]), list(text)


class Upstream:
    def __init__(self, size: int) -> None:
        settings = Sampling()
        self.chain = llama_cpp.llama_sampler_chain_init(llama_cpp.llama_sampler_chain_default_params())
        for stage in (
            llama_cpp.llama_sampler_init_top_k(settings.top_k),
            llama_cpp.llama_sampler_init_top_p(settings.top_p, 1),
            llama_cpp.llama_sampler_init_min_p(settings.min_p, 1),
            llama_cpp.llama_sampler_init_temp(settings.temperature),
            llama_cpp.llama_sampler_init_dist(0),
        ):
            llama_cpp.llama_sampler_chain_add(self.chain, stage)
        self.data = np.zeros(size, [("id", np.int32), ("logit", np.float32), ("p", np.float32)])
        self.ids = np.arange(size, dtype=np.int32)

    def seconds(self, logits: np.ndarray) -> float:
        """The chain alone. llama.cpp also has to fill its array of candidates at each step, which is not counted."""
        self.data["id"], self.data["logit"] = self.ids, logits
        array = llama_cpp.llama_token_data_array(self.data.ctypes.data_as(llama_cpp.llama_token_data_p), len(logits))
        start = time.perf_counter()
        llama_cpp.llama_sampler_apply(self.chain, ctypes.byref(array))
        return time.perf_counter() - start


def main() -> None:
    vocabulary, tokens = load(sys.argv[1] if len(sys.argv) > 1 else None)
    grammar, upstream = Grammar.from_json_schema(SCHEMA), Upstream(len(vocabulary))
    picker, rng = Picker(Settings(sampling=Sampling(seed=0))), np.random.default_rng(0)
    ours, theirs = [], []
    for _ in range(ROUNDS):
        mask = Mask(grammar, vocabulary)
        for token in tokens:
            logits = rng.standard_normal(len(vocabulary), dtype=np.float32) * 3
            start = time.perf_counter()
            picker.pick([logits], mask, tokens=())
            ours.append(time.perf_counter() - start)
            theirs.append(upstream.seconds(logits))
            mask.matcher.consume(token)
    print(f"{len(vocabulary):,} logits, {len(ours):,} steps")
    print(f"{'µs a step':32}{'mean':>8}{'median':>8}")
    rows = {"structgen: mask and sampling": ours, "llama.cpp: sampling alone": theirs}
    for name, seconds in rows.items():
        print(f"{name:32}{statistics.mean(seconds) * 1e6:8.0f}{statistics.median(seconds) * 1e6:8.0f}")
    ratios = [average(ours) / average(theirs) for average in (statistics.mean, statistics.median)]
    print(f"{'ratio':32}{ratios[0]:8.2f}{ratios[1]:8.2f}")


if __name__ == "__main__":
    main()
