"""Good, bad and abandoned requests from many clients, to a server that this starts. Exits with 1 if any goes wrong.

    python -m benchmarks.soak MODEL.gguf [--requests 1000] [--clients 16]

Each good request has a constraint of its own that holds its number, so a reply that went astray is invalid.
"""

from __future__ import annotations

import argparse
import contextlib
import http.client
import json
import random
import re
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jsonschema
import openai
import psutil

from benchmarks.server import STRUCTGEN, started

MOST_GROWTH = 1.05  # From the run's middle, by when the caches are full, to its end.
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


def schema(number: int) -> dict[str, Any]:
    properties = {"id": {"const": number}, "word": {"type": "string", "maxLength": 8}}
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
    regex = f"[a-z]{{1,12}} {number}"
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


def call(client: openai.OpenAI, number: int) -> bool:
    """The tool is always the same, since a new one would be a long prompt to read."""
    tools = [{"type": "function", "function": {"name": "note", "parameters": schema(0)}}]
    reply = client.chat.completions.create(**question(number), tools=tools, tool_choice="note")
    return is_valid(0, reply.choices[0].message.tool_calls[0].function.arguments)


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


KINDS = {chat: 10, stream: 20, response: 10, completion: 15, call: 5, bad: 20, abandoned: 20}


def send(client: openai.OpenAI, number: int) -> str:
    (kind,) = random.Random(number).choices(list(KINDS), list(KINDS.values()))
    try:
        return kind.__name__ if kind(client, number) else f"FAILED {kind.__name__}: a wrong reply"
    except (openai.APIError, ValueError, OSError) as error:
        return f"FAILED {kind.__name__}: {error!r}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=16)
    args = parser.parse_args()
    outcomes, sizes, began = Counter(), [], time.perf_counter()
    with started([*STRUCTGEN, "-m", args.model]) as (client, server), ThreadPoolExecutor(args.clients) as pool:
        process = psutil.Process(server.pid)
        for done, outcome in enumerate(pool.map(send, [client] * args.requests, range(args.requests)), 1):
            outcomes[outcome] += 1
            if done % max(1, args.requests // 10) == 0:
                sizes.append(process.memory_info().rss / 2**20)
                print(f"{done:6} requests: {sizes[-1]:.0f} MiB, {len(process.children())} workers", flush=True)
        time.sleep(2)
        metrics = client.get(str(client.base_url.join("/metrics")), cast_to=str)
    print(f"{time.perf_counter() - began:.0f} s", *(f"{count:6} {name}" for name, count in outcomes.items()), sep="\n")
    checks = {
        "every reply was right": not any(name.startswith("FAILED") for name in outcomes),
        "no status was 5xx": 'status="5' not in metrics,
        "nothing still runs": all(f"llamacpp:requests_{it} 0.0" in metrics for it in ("processing", "deferred")),
        "memory stayed flat": sizes[-1] <= MOST_GROWTH * sizes[len(sizes) // 2 - 1],
    }
    print(*(f"{name}: {holds}" for name, holds in checks.items()), sep="\n")
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
