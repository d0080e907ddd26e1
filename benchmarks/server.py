"""Schema-constrained extraction over HTTP, beside llama-server on the same model file and cores.

    python -m benchmarks.server MODEL.gguf --llama-server PATH [--records FILE.jsonl] [--every N] [--clients 1 8]

Both get the same greedy requests from the official client, with the schema in the system message. They take turns in
rounds, so that a change in the machine's load falls on both. The first request of each client is not timed.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import shlex
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jsonschema
import openai

from benchmarks import records
from structgen.backends.llamacpp.cores import available_cores

ROUND = 32
STRUCTGEN = [sys.executable, "-m", "structgen", "serve"]


@contextlib.contextmanager
def started(command: list[str]) -> Iterator[tuple[openai.OpenAI, subprocess.Popen[bytes]]]:
    """Runs a server on a free port of loopback, and waits until it answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=0)
    with subprocess.Popen([*command, "--port", str(port)]) as server:
        try:
            while not is_ready(client):
                if server.poll() is not None:
                    sys.exit(f"{shlex.join(command)} ended with {server.returncode}")
                time.sleep(0.2)
            yield client, server
        finally:
            server.terminate()


def is_ready(client: openai.OpenAI) -> bool:
    try:
        return bool(client.get("/health", cast_to=object))
    except openai.APIError:
        return False


def extract(client: openai.OpenAI, record: dict[str, Any]) -> Counter[str]:
    reply = client.chat.completions.create(
        model="default",
        messages=records.messages(record),
        response_format={"type": "json_schema", "json_schema": {"name": "record", "schema": record["schema"]}},
        temperature=0,
        max_tokens=256,
    )
    usage, choice = reply.usage, reply.choices[0]
    value = json.loads(choice.message.content) if choice.finish_reason == "stop" else {}
    expected = {name: text.lower() for name, text in record.get("expected", {}).items() if text}
    return Counter(
        {
            "valid": jsonschema.Draft202012Validator(record["schema"]).is_valid(value),
            "right fields": sum(str(value.get(name)).strip().lower() == text for name, text in expected.items()),
            "tokens read": usage.prompt_tokens - usage.prompt_tokens_details.cached_tokens,
            "tokens written": usage.completion_tokens,
        }
    )


def compare(servers: dict[str, openai.OpenAI], cases: list[dict[str, Any]], clients: int) -> None:
    totals: dict[str, Counter[str]] = {name: Counter() for name in servers}
    with ThreadPoolExecutor(clients) as pool:
        warm_up, cases = cases[:clients], cases[clients:]  # llama-server reads the system message once for each slot.
        for client in servers.values():
            list(pool.map(extract, [client] * clients, warm_up))
        for start in range(0, len(cases), ROUND):
            for name, client in servers.items():
                batch, began = cases[start : start + ROUND], time.perf_counter()
                totals[name] += sum(pool.map(extract, [client] * len(batch), batch), Counter())
                totals[name]["seconds"] += time.perf_counter() - began
    print(f"{len(cases)} requests from {clients} at once")
    for name, total in totals.items():
        counts = ", ".join(f"{count:,} {key}" for key, count in total.items() if key != "seconds")
        print(f"  {name:13}{len(cases) / total['seconds']:6.2f} requests/s, {counts}")
    print(f"  ratio        {totals['llama-server']['seconds'] / totals['structgen']['seconds']:6.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--llama-server", default="llama-server")
    parser.add_argument("--llama-flags", default="", help="more flags for llama-server, as in --llama-flags=-kvu")
    parser.add_argument("--records", type=Path)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 8])
    args = parser.parse_args()
    cases = (records.read(args.records) if args.records else records.orders(128))[:: args.every]
    flags = ["-m", args.model, "-t", str(available_cores()), "-c", "8192", "-np", str(max(args.clients))]
    theirs = [args.llama_server, *flags, "--jinja", "--log-disable", *shlex.split(args.llama_flags)]
    with started([*STRUCTGEN, *flags]) as (ours, _), started(theirs) as (peer, _):
        servers = {"structgen": ours, "llama-server": peer}
        for turn, clients in enumerate(args.clients):
            compare(servers, cases[turn :: len(args.clients)], clients)


if __name__ == "__main__":
    main()
