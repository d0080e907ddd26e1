"""The server and the command line. Each case has a server of its own on loopback, with a tiny random model.

Times are those of the server and its client together, without the processes that compile. Time limits are set to 1 s.
"""

import contextlib
import json
import select
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.limits.cases import growth, limit
from structgen import Model
from structgen.cli.faults import TextChecker
from structgen.cli.schema_files import parse_schema
from structgen.cli.text_files import read_text
from structgen.constraints.grammar import Grammar
from structgen.errors import InputError
from tests.integration.server.clients import CHAT, HELLO, SLOW, Http, reply_on, serving, tool, wait_until
from tests.tiny_models import write_model

FOLDER = tempfile.TemporaryDirectory()
OPEN = contextlib.ExitStack()  # It ends with the case's process.
ENDLESS = {"messages": HELLO, "ignore_eos": True}


class Refused(Exception):
    """A reply that is an error."""

    def __init__(self, reply):
        super().__init__(f"{reply.status} {reply.error['message']}")
        self.status = reply.status


def server(n_ctx=4096, **settings):
    model = Model(write_model(Path(FOLDER.name, "tiny.gguf")), n_threads=1, n_ctx=n_ctx)
    http = Http(OPEN.enter_context(serving(model, **settings)))
    wait_until(lambda: http.chat(regex="a").status == 200)
    return http


def accepted(reply):
    if reply.status != 200:
        raise Refused(reply)


def posting(http, route, body):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return lambda: accepted(http.request("POST", route, data))


def first_reply(connections):
    sockets = {connection.sock: connection for connection in connections}
    accepted(reply_on(sockets[select.select(sockets, [], [], 25)[0][0]]))


for name, match, route, body in [
    ("Nesting of a request", "400 The body cannot be read", CHAT, b'{"a":' + b"[" * 201 + b"]" * 201 + b"}"),
    ("Answers in one request", "400 n: must be less than or equal to 16", CHAT, {"n": 17}),
    ("Stop strings in a request", "400 stop: ", CHAT, {"stop": ["a"] * 65}),
    ("Length of a request's stop string", "at most 256 characters", CHAT, {"stop": "a" * 257}),
    ("Tools in a request", "at most 256 items", CHAT, {"tools": [tool(f"f{n}") for n in range(257)]}),
    ("Biases in a request", "at most 1024 items", CHAT, {"logit_bias": [[1, 1]] * 1025}),
    ("Alternatives for a token in a request", "400 top_logprobs", CHAT, {"top_logprobs": 21}),
    ("Rewinds in a request", "400 rewinds", CHAT, {"rewinds": 257}),
    ("Paths in response_fields", "at most 64 items", "/completion", {"prompt": "a", "response_fields": ["a"] * 65}),
    ("Characters for /tokenize", "1,048,576 characters", "/tokenize", {"content": "a" * (2**20 + 1)}),
    ("Tokens for /detokenize", "at most 1048576 items", "/detokenize", {"tokens": [9] * (2**20 + 1)}),
    ("Samples in the playground", "400 n: ", "/playground/samples", {"regex": "a", "n": 21}),
    ("Name of a slot's file", "at most 200 bytes", "/slots/0?action=save", {"filename": "a" * 201}),
]:

    @limit(name, Refused, match)
    def _(route=route, body=body):
        whole = {"messages": HELLO} | body if isinstance(body, dict) else body
        return posting(server(slot_save_path=FOLDER.name), route, whole)


@limit("Size of a request", Refused, "413 The body is over the limit of 4,194,304 bytes")
def _():
    return posting(server(), CHAT, b"{}".ljust(4 * 2**20 + 1))


@limit("Time to send a request", Refused, "408 The body did not arrive within 1 seconds")
def _():
    http = server(client_timeout=1)
    return lambda: accepted(http.request("POST", CHAT, b"{", {"Content-Length": "9"}))


@limit("Requests in the server at once", Refused, "429 The server's queue is full")
def _():
    http = server(n_ctx=65536)
    return lambda: first_reply([OPEN.enter_context(http.sent("POST", CHAT, ENDLESS)) for _ in range(16 + 64 + 1)])


@limit("Time to compile a request's constraint", Refused, "400 json_schema: compiling it takes over 1 seconds")
def _():
    return posting(server(compile_timeout=1), CHAT, {"messages": HELLO, "json_schema": {"properties": SLOW}})


@limit("Slow constraints compiling at once", Refused, "503 The server is busy")
def _():
    http = server(compile_timeout=60)
    bodies = [{"messages": HELLO, "json_schema": {"title": title, "properties": SLOW}} for title in "abcd"]
    return lambda: first_reply([OPEN.enter_context(http.sent("POST", CHAT, body)) for body in bodies])


@limit("Size of a constraint's or a prompt's file", InputError, "over the limit of 32 MiB")
def _():
    (path := Path(FOLDER.name, "large.json")).write_bytes(b" " * (32 * 2**20 + 1))
    return partial(read_text, path)


@limit("Values that YAML aliases add", InputError, "more than 1,000,000 values")
def _():
    text = f"a: &a [{'0, ' * 1000}]\nb: [{'*a, ' * 1000}]"
    return partial(parse_schema, text, "schema.yaml")


@limit("Nesting of a schema file", InputError, "nested too deeply")
def _():
    return partial(parse_schema, "[" * 500 + "]" * 500, "schema.yaml")


@growth("Bytes in a request's body", 400_000)
def _(size):
    metadata = {f"key {number:06}": [number % 10] for number in range(size // 20)}
    return posting(server(), "/v1/responses", {"input": "a", "max_output_tokens": 1, "metadata": metadata})


@growth("Characters sent to /tokenize", 100_000)
def _(size):
    return posting(server(), "/tokenize", {"content": "ab c " * (size // 5), "with_pieces": True})


@growth("Messages in a request", 30)
def _(size):
    messages = [{"role": ("user", "assistant")[number % 2], "content": str(number)} for number in range(size)]
    return posting(server(n_ctx=8192), CHAT, {"messages": messages, "max_tokens": 1})


@growth("Answers (n) of 100 tokens in a request", 1)
def _(size):
    return posting(server(), CHAT, ENDLESS | {"n": size, "max_tokens": 100})


@growth("Tokens streamed as a chat completion", 300)
def _(size):
    return posting(server(), CHAT, ENDLESS | {"stream": True, "max_tokens": size})


@growth("Tokens streamed as a response", 300)
def _(size):
    return posting(server(), "/v1/responses", {"input": "a", "stream": True, "regex": f"[f-w]{{{size}}}"})


@growth("Tokens streamed by /completion, with alternatives", 300)
def _(size):
    body = {"prompt": "a", "stream": True, "ignore_eos": True, "n_predict": size, "n_probs": 5}
    return posting(server(), "/completion", body)


@growth("Clients at once, with five requests each", 8)
def _(size):
    ask = posting(server(), CHAT, {"messages": HELLO, "regex": "[f-w]{20}", "stream": True})
    return lambda: list(ThreadPoolExecutor(size).map(lambda _: [ask() for _ in range(5)], range(size)))


@growth("Objects in a JSON file that `check` finds wrong at its end", 2000)
def _(size):
    schema = {"type": "array", "items": {"type": "object", "properties": {"id": {"type": "integer"}}}}
    judge = TextChecker(Grammar.from_json_schema(schema), match_suffices=True, any_spelling=True, is_exact=False)
    return partial(judge.file, json.dumps([{"id": number} for number in [*range(size), "last"]], indent=1))


@growth("Properties in a YAML schema file", 300)
def _(size):
    text = "properties:\n" + "".join(f"  p{number}:\n    type: string\n" for number in range(size))
    return partial(parse_schema, text, "schema.yaml")
