"""Good, bad and abandoned requests from many clients, to a server that this starts. Exits with 1 if any goes wrong.

    python -m benchmarks.soak MODEL.gguf [--requests 1000] [--clients 16] [--tiny]

Each good request has a constraint of its own that holds its number, so a reply that went astray is invalid, and so
that every cache fills. `--tiny` serves one layer of random weights with the model's vocabulary and chat template, which
makes 10,000 requests a matter of minutes. Memory is judged only in a run whose first half fills the caches.
"""

from __future__ import annotations

import argparse
import contextlib
import http.client
import json
import random
import re
import string
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gguf
import jsonschema
import numpy as np
import openai
import psutil

from benchmarks.server import STRUCTGEN, started
from tests.tiny_models import WIDTH, attention_layer

FILLING = 3500  # The requests that it takes to fill every cache.
MOST_GROWTH = (
    1.05  # Between the peaks of the run's halves, since memory falls whenever the cache of masks starts afresh.
)
BAD_FIELDS: list[dict[str, Any]] = [
    {"regex": "(a"},
    {"grammar": 'start ::= "a"'},
    {"json_schema": {"type": "text"}},
    {"json_schema": {}, "regex": "a"},
    {"n": 1000},
    {"top_p": 7},
    {"messages": [{"role": "user", "content": "word " * 9000}]},
    {"tool_choice": "required"},
]


def word(number: int) -> str:
    """A pattern with letters of its own, which needs masks of its own."""
    return f"[{''.join(random.Random(number).sample(string.ascii_lowercase, 16))}]{{1,8}}"


def schema(number: int) -> dict[str, Any]:
    properties = {
        "id": {"const": number},
        f"word{number}": {"type": "string", "pattern": f"^{word(number)}$"},
        "size": {"type": "integer", "minimum": number, "maximum": 3 * number},
    }
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def question(number: int) -> dict[str, Any]:
    return {"model": "default", "messages": [{"role": "user", "content": f"Word {number}?"}]}


def is_valid(number: int, text: str) -> bool:
    return jsonschema.Draft202012Validator(schema(number)).is_valid(json.loads(text))


def chat(client: openai.OpenAI, number: int) -> bool:
    reply = client.chat.completions.create(
        **question(number), n=2, extra_body={"json_schema": schema(number), "describe": False}
    )
    return [is_valid(number, choice.message.content) for choice in reply.choices] == [True, True]


def stream(client: openai.OpenAI, number: int) -> bool:
    regex = f"{word(number)} {number}"
    chunks = client.chat.completions.create(**question(number), stream=True, extra_body={"regex": regex})
    return bool(re.fullmatch(regex, "".join(chunk.choices[0].delta.content or "" for chunk in chunks)))


def response(client: openai.OpenAI, number: int) -> bool:
    text = {"format": {"type": "json_schema", "name": "word", "schema": schema(number)}}
    with client.responses.stream(model="default", input="A word?", text=text, extra_body={"describe": False}) as events:
        return is_valid(number, events.get_final_response().output_text)


def completion(client: openai.OpenAI, number: int) -> bool:
    grammar = f'root ::= " {number}" [a-z]{{1,5}}'
    body = {"prompt": "Once", "n_probs": 2, "grammar": grammar}
    reply = client.post(str(client.base_url.join("/completion")), body=body, cast_to=object)
    return bool(re.fullmatch(f" {number}[a-z]{{1,5}}", reply["content"]))


def message(client: openai.OpenAI, number: int) -> bool:
    config = {"format": {"type": "json_schema", "schema": schema(number)}}
    reply = client.post("/messages", body=question(number) | {"output_config": config}, cast_to=object)
    return is_valid(number, reply["content"][0]["text"])


def call(client: openai.OpenAI, number: int) -> bool:
    functions = [{"name": f"note{index}", "parameters": schema(number + index)} for index in range(6)]
    tools = [{"type": "function", "function": function} for function in functions]
    reply = client.chat.completions.create(**question(number), tools=tools, tool_choice="note0")
    return is_valid(number, reply.choices[0].message.tool_calls[0].function.arguments)


def bad(client: openai.OpenAI, number: int) -> bool:
    fields = random.Random(f"bad {number}").choice(BAD_FIELDS)
    try:
        client.chat.completions.create(**question(number), stream=number % 2 == 0, extra_body=fields)
    except openai.BadRequestError as error:
        return error.param in fields
    return False


def abandoned(client: openai.OpenAI, number: int) -> bool:
    """Hangs up on an answer that would take minutes, anywhere from before its compiling to after its first tokens."""
    body = question(number) | {"regex": f"{number} [a-z ]{{3000}}", "stream": number % 2 == 0}
    with contextlib.closing(http.client.HTTPConnection(client.base_url.host, client.base_url.port)) as connection:
        connection.request("POST", "/v1/chat/completions", json.dumps(body))
        time.sleep(random.Random(f"wait {number}").choice([0, 0.002, 0.05, 1]))
    return True


KINDS = {chat: 10, stream: 15, response: 10, message: 5, completion: 15, call: 5, bad: 20, abandoned: 20}


def send(client: openai.OpenAI, number: int) -> str:
    (kind,) = random.Random(number).choices(list(KINDS), list(KINDS.values()))
    try:
        return kind.__name__ if kind(client, number) else f"FAILED {kind.__name__}: a wrong reply"
    except (openai.APIError, ValueError, OSError) as error:
        return f"FAILED {kind.__name__}: {error!r}"


def write_tiny(source: str, path: str) -> str:
    """A model of one narrow, random layer, with the vocabulary and the chat template of `source`."""
    reader, writer = gguf.GGUFReader(source), gguf.GGUFWriter(path, "llama")
    for name, field in reader.fields.items():
        if name.startswith("tokenizer."):
            writer.add_key_value(name, field.contents(), *field.types)
    writer.add_context_length(8192)
    writer.add_embedding_length(WIDTH)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_block_count(1)
    shapes = {f"blk.0.{name}": shape for name, shape in attention_layer(writer).items()}
    shapes |= dict.fromkeys(["output_norm.weight", "blk.0.attn_norm.weight"], (WIDTH,))
    shapes["token_embd.weight"] = (len(reader.fields["tokenizer.ggml.tokens"].data), WIDTH)
    rng = np.random.default_rng(0)
    for name, shape in shapes.items():
        writer.add_tensor(name, (np.ones(shape) if "norm" in name else rng.normal(0, 0.3, shape)).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--tiny", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options = [write_tiny(args.model, f"{folder}/tiny.gguf"), "-t", "1"] if args.tiny else [args.model]
        soak([*STRUCTGEN, "-m", *options], args.requests, args.clients)


def soak(command: list[str], requests: int, clients: int) -> None:
    outcomes, sizes, began = Counter(), [], time.perf_counter()
    with started(command) as (client, server), ThreadPoolExecutor(clients) as pool:
        process = psutil.Process(server.pid)
        for done, outcome in enumerate(pool.map(send, [client] * requests, range(requests)), 1):
            outcomes[outcome] += 1
            if done % max(1, requests // 20) == 0:
                sizes.append(process.memory_info().rss / 2**20)
                children = [round(child.memory_info().rss / 2**20) for child in process.children()]
                print(f"{done:6} requests: {sizes[-1]:.1f} MiB, and {children} in child processes", flush=True)
        time.sleep(2)
        metrics = client.get(str(client.base_url.join("/metrics")), cast_to=str)
    print(f"{time.perf_counter() - began:.0f} s", *(f"{count:6} {name}" for name, count in outcomes.items()), sep="\n")
    checks = {
        "every reply was right": not any(name.startswith("FAILED") for name in outcomes),
        "no status was 5xx": 'status="5' not in metrics,
        "nothing still runs": all(f"llamacpp:requests_{it} 0.0" in metrics for it in ("processing", "deferred")),
    }
    if requests >= 2 * FILLING:
        checks["memory stayed flat"] = max(sizes) <= MOST_GROWTH * max(sizes[: len(sizes) // 2])
    print(*(f"{name}: {holds}" for name, holds in checks.items()), sep="\n")
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
