"""Request bodies, sent to a server of a tiny model on loopback. None may get a 5xx, or a reply outside its constraint.

The first byte picks the route. Each further line is one member of the body, so that most mutants are still JSON. If no
line is a member, the bytes are sent as they are.
"""

import atexit
import contextlib
import functools
import json
import tempfile
from pathlib import Path

from structgen import Grammar, Model
from tests.integration.server.clients import Http, serving
from tests.tiny_models import write_model

ROUTES = [
    "/v1/chat/completions",
    "/v1/completions",
    "/completion",
    "/v1/responses",
    "/tokenize",
    "/detokenize",
    "/playground/gbnf",
    "/playground/samples",
    "/slots/0?action=save",
    "/slots/1?action=restore",
]
BRIEF = [b'"max_tokens":24', b'"max_reasoning_tokens":3', b'"time_limit":2']

USER = {"role": "user", "content": "a"}
CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": '{"a":1}'}}
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer", "maximum": 5}}, "required": ["a"]}
SAMPLERS = {"seed": 1, "top_k": 3, "temperature": 1, "logit_bias": [[9, 1], ["a", False]], "samplers": ["top_k"]}
BODIES = [
    (0, {"messages": [USER], "regex": "[ab]{3}", "n": 2, "logprobs": True, "top_logprobs": 2} | SAMPLERS),
    (0, {"messages": [USER], "stream": True, "stream_options": {"include_usage": True}, "stop": ["x"], "think": True}),
    (0, {"messages": [{"role": "user", "content": [{"type": "text", "text": "a"}]}], "builtin": "semver", "slot": 1}),
    (0, {"messages": [USER], "response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}}),
    (
        0,
        {
            "messages": [
                USER,
                {"role": "assistant", "tool_calls": [CALL]},
                {"role": "tool", "tool_call_id": "1", "content": "b"},
            ],
            "tools": [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}],
            "tool_choice": {"type": "function", "function": {"name": "f"}},
            "max_tokens": 90,
        },
    ),
    (1, {"prompt": ["a", [5, "b"]], "logprobs": 1, "grammar": 'root ::= "a"+ "."', "heal": True, "cache": False}),
    (1, {"prompt": "a", "stream": True, "lark": 'start: "a" | "b"', "cfg_scale": 2, "cfg_negative_prompt": "b"}),
    (2, {"prompt": [5, "a"], "json_schema": SCHEMA, "whitespace": "compact", "response_fields": ["timings/cache_n"]}),
    (2, {"prompt": "a", "n_predict": 0, "stream": True, "n_probs": 1, "ignore_eos": True, "logit_bias": {"9": -1}}),
    (3, {"input": "a", "instructions": "b", "text": {"format": {"type": "json_object"}}, "stream": True}),
    (
        3,
        {
            "input": [
                {"role": "user", "content": [{"type": "input_text", "text": "a"}]},
                {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "b"}]},
                {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
                {"type": "function_call_output", "call_id": "1", "output": "c"},
            ],
            "tools": [{"type": "function", "name": "f"}],
            "reasoning": {"effort": "low"},
            "include": ["message.output_text.logprobs"],
        },
    ),
    (4, {"content": ["é<s>", 5], "with_pieces": True, "add_special": True, "parse_special": False}),
    (5, {"tokens": [0, 1, 200]}),
    (6, {"json_schema": '{"uniqueItems": true}', "max_digits": 0}),
    (7, {"regex": "a+", "n": 2, "seed": 1}),
    (8, {"filename": "a.bin"}),
    (9, {"filename": "a.bin"}),
]
SEEDS = [
    bytes([route]) + "\n".join(json.dumps({key: body[key]})[1:-1] for key in body).encode() for route, body in BODIES
]
WORDS = ["null", "true", "false", "-1", "0", "1e308", "0.5", "9" * 30, '""', "[]", "{}", "[[]]", r"\u0000", r"\ud800"]
WORDS += sorted({f"\n{line}\n" for seed in SEEDS for line in seed[1:].decode().split("\n") if len(line) < 60})


@functools.cache
def server():
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    (folder / "slots").mkdir()
    model = stack.enter_context(Model(write_model(folder / "tiny.gguf"), n_threads=1, n_ctx=2048))
    return Http(stack.enter_context(serving(model, slot_save_path=folder / "slots")))


def is_member(line):
    try:
        return bool(json.loads(b"{" + line + b"}"))
    except (ValueError, RecursionError):
        return False


def check(data):
    route = ROUTES[data[0] % len(ROUTES)] if data else ROUTES[0]
    members = list(filter(is_member, data[1:].split(b"\n")))
    body = b"{" + b",".join(BRIEF + members) + b"}" if members else data[1:]
    reply = server().request("POST", route, body)
    assert reply.status in (200, 400, 422), reply.text
    if reply.status != 200:
        assert list(reply.error)[:4] == ["message", "type", "param", "code"]
    elif reply.headers["Content-Type"].startswith("text/event-stream"):
        assert reply.events
        errors = [event["error"] for event in reply.events if isinstance(event, dict) and "error" in event]
        assert all(error["type"] == "invalid_request_error" for error in errors), errors
    elif route == ROUTES[0] and isinstance(regex := json.loads(body).get("regex"), str):
        for message in (choice["message"] for choice in reply.json["choices"]):
            assert "tool_calls" in message or Grammar.from_regex(regex).matches(message["content"])
    else:
        assert isinstance(reply.json, dict | list)
