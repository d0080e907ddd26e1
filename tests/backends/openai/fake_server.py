"""A server on loopback that gives scripted replies, and refuses what OpenAI's API does unless it poses as another."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from openai.types.chat import completion_create_params

from tests.backends.openai.strict_rules import broken_rules

OPENAI_FIELDS = {"stream", *completion_create_params.CompletionCreateParamsBase.__annotations__}
CARDS = {
    "openai": [{"id": "gpt", "owned_by": "system"}, {"id": "other", "owned_by": "system"}],
    "llama.cpp": [{"id": "tiny.gguf", "owned_by": "llamacpp", "meta": {"n_ctx": 9000, "size": 1234}}],
    "vllm": [{"id": "gpt", "owned_by": "vllm", "max_model_len": 7000}],
    "ollama": [{"id": "gpt:latest", "owned_by": "library"}],
}


@dataclass
class Says:
    """A reply. With `then`, the server calls that after the text, and goes on only if it returns true."""

    text: str = ""
    calls: tuple = ()
    delta: dict = field(default_factory=dict)
    finish: str = "stop"
    logprob: float | None = None
    then: object = None

    def events(self):
        yield {"delta": {"role": "assistant", "content": None, **self.delta}}
        for piece in re.findall(r".{1,3}", self.text, re.DOTALL):
            entry = {"token": piece, "bytes": list(piece.encode()), "logprob": self.logprob, "top_logprobs": []}
            yield {"delta": {"content": piece}, "logprobs": self.logprob and {"content": [entry]}}
        for index, (name, arguments) in enumerate(self.calls):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            yield {"delta": {"tool_calls": [{"index": index, "id": f"id{index}", "function": {"name": name}}]}}
            for half in text[:5], text[5:]:
                yield {"delta": {"tool_calls": [{"index": index, "function": {"arguments": half}}]}}


@dataclass
class Fails:
    status: int
    message: str = "No."
    param: str | None = None
    code: str | None = None
    headers: dict = field(default_factory=dict)


class FakeServer(ThreadingHTTPServer):
    """Each of `replies` is a text, `Says`, `Fails`, or a function from the body to one. The last is repeated.

    `refuses` maps a field to its `Fails`. `bodies` are the requests that got one of the replies, and `seen` all.
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, replies, kind="openai", refuses=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replies, self.kind, self.refuses, self.cards = list(replies), kind, refuses or {}, CARDS.get(kind)
        self.bodies, self.seen, self.heads, self.lock = [], [], [], threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def reply_to(self, body):
        with self.lock:
            self.seen.append(body)
            refusals = [it for name, it in self.refuses.items() if name in body]
            if refusal := next(iter(refusals or (openai_refusals(body) if self.kind == "openai" else ())), None):
                return refusal
            self.bodies.append(body)
            reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        reply = reply(body) if callable(reply) else reply
        return Says(reply) if isinstance(reply, str) else reply


def openai_refusals(body):
    for name in body.keys() - OPENAI_FIELDS - {"prompt"}:
        yield Fails(400, f"Unrecognized request argument supplied: {name}")
    form = body.get("response_format", {})
    if (named := form.get("json_schema", {})).get("strict"):
        for rule in broken_rules(named["schema"]):
            yield Fails(400, f"Invalid schema for response_format 'output': {rule}", "response_format")
    elif named and named["schema"].get("type") != "object":
        yield Fails(400, "Invalid schema for response_format 'output': it must be an object", "response_format")
    if form.get("type") == "json_object" and "json" not in json.dumps(body["messages"]).lower():
        yield Fails(400, "'messages' must contain the word 'json' in some form", "messages")
    for function in (tool["function"] for tool in body.get("tools", ())):
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", function["name"]):
            yield Fails(
                400, "Invalid 'tools[0].function.name': string does not match pattern.", "tools[0].function.name"
            )
        for rule in broken_rules(function["parameters"]) if function.get("strict") else ():
            yield Fails(400, f"Invalid schema for function: {rule}", "tools[0].function.parameters")


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.heads.append((self.path, self.headers))
        if self.path.partition("?")[0].endswith("/models") and self.server.cards:
            self.answer(200, {"object": "list", "data": self.server.cards})
        elif self.path.startswith("/props") and self.server.kind == "llama.cpp":
            self.answer(200, {"total_slots": 3, "default_generation_settings": {"n_ctx": 3000}})
        else:
            self.answer(404, {"error": "There is no such page."})

    def do_POST(self):
        self.server.heads.append((self.path, self.headers))
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply, usage = self.server.reply_to(body), {"prompt_tokens": 10, "completion_tokens": 5}
        if isinstance(reply, Fails):
            error = {"message": reply.message, "param": reply.param, "code": reply.code}
            return self.answer(reply.status, {"error": error}, reply.headers)
        if isinstance(reply, bytes) or not body.get("stream"):
            whole = isinstance(reply, Says) and {"message": {"content": reply.text}, "finish_reason": reply.finish}
            return self.answer(200, {"choices": [whole], "usage": usage} if whole else reply)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for choice in reply.events():
            self.event({"choices": [{"text": choice["delta"].get("content")} if "prompt" in body else choice]})
        if reply.then is None or reply.then(self):
            self.event({"choices": [{"delta": {}, "finish_reason": reply.finish}]})
            self.event({"choices": [], "usage": usage})
            self.wfile.write(b"data: [DONE]\n\n")
        return None

    def event(self, data):
        self.wfile.write(f": keep-alive\r\n\r\ndata: {json.dumps(data, ensure_ascii=False)}\r\n\r\n".encode())

    def answer(self, status, data, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data if isinstance(data, bytes) else json.dumps(data).encode())

    def wait_for_hang_up(self):
        self.connection.recv(1)
