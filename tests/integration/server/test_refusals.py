"""Bad requests, and those who may not ask."""

import copy
import json
import random
import select
import socket

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from structgen.errors import OptionError
from structgen.server import ServerSettings, create_app
from tests.integration.server.clients import CHAT, HELLO, Http, reply_on, tool

ROUTES = {
    CHAT: {"messages": HELLO},
    "/v1/completions": {"prompt": "a"},
    "/completion": {"prompt": "a"},
    "/v1/responses": {"input": "a"},
}
KEY = {"Authorization": "Bearer second"}


@pytest.fixture(scope="module")
def guarded(serve, tiny):
    settings = {"allowed_hosts": ["LLM.example.org"], "allowed_origins": ["https://app.example.org"]}
    return Http(serve(tiny, api_keys=["first", "second"], max_body_bytes=1000, **settings))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("fields", "param", "place"),
    [
        ({"regex": "a(b"}, "regex", {"line": 1, "column": 2, "offset": 1}),
        ({"grammar": 'root ::= "a"\nother ::= missing'}, "grammar", {"line": 2, "column": 11}),
        ({"json_schema": {"items": {"type": "text"}}}, "json_schema", {"pointer": "/items/type"}),
        ({"json_schema": '{"type": }'}, "json_schema", {"column": 10}),
        ({"json_schema": False}, "json_schema", {"pointer": ""}),
        ({"grammar": "root ::= <no-such-token>"}, "grammar", {}),
        ({"lark": "start: missing"}, "lark", {"line": 1, "column": 8}),
        ({"response_format": {"type": "structural_tag"}}, "response_format", {"pointer": "/format"}),
        (
            {"response_format": {"type": "structural_tag", "format": {"type": "any_text", "max_tokens": 1}}},
            "response_format",
            {"pointer": "/format/max_tokens"},
        ),
        ({"response_format": {"type": "structural_tag", "schema": {}}}, "response_format", {}),
        ({"response_format": {"type": "text", "triggers": ["a"]}}, "response_format", {}),
        ({"builtin": "jsn"}, "builtin", {"code": "invalid_constraint"}),
        ({"regex": "a", "whitespace": "compact"}, "whitespace", {}),
        ({"regex": "a", "grammar": 'root ::= "a"'}, "grammar", {"code": "conflicting_constraints"}),
        ({"response_format": {"type": "json_object"}, "json_schema": {}}, "json_schema", {}),
        ({"response_format": {"type": "json_schema", "json_schema": {"name": "a"}}}, "response_format", {}),
        (
            {"response_format": {"type": "json_object", "json_schema": {"const": 1}}},
            "response_format.json_schema.const",
            {},
        ),
        ({"response_format": {"type": "text", "regex": "q"}}, "response_format.regex", {}),
        ({"format": {"const": 1}}, "format", {}),
        ({"response_format": {"type": "text", "schema": {"type": "integer"}}}, "response_format", {}),
        ({"response_format": {"type": "yaml"}}, "response_format.type", {}),
        ({"guided_json": {"type": "integer"}}, "guided_json", {"code": "unsupported_parameter"}),
        ({"grammar": 'root ::= "a"\nb ::= "b"', "start": "b"}, "start", {"code": "unsupported_parameter"}),
        ({"stop_regex": "[0-9]"}, "stop_regex", {"code": "unsupported_parameter"}),
        ({"json_schema": {}, "verbatim": True}, "verbatim", {"code": "unsupported_parameter"}),
        ({"regex": "q{9}", "max_tokens": 2}, "max_tokens", {"code": "budget_too_small"}),
    ],
)
def test_a_bad_constraint_is_placed_before_any_token(http, script, route, fields, param, place):
    reply = http.post(route, **ROUTES[route], **fields, stream=True)
    assert (reply.status, reply.error["type"], reply.error["param"]) == (400, "invalid_request_error", param)
    assert reply.error["message"].startswith(param)
    assert place.items() <= reply.error.items()
    assert not script.feeds


@pytest.mark.parametrize(
    ("route", "field", "value"),
    [
        ("/v1/chat/completions", "raw", True),
        ("/v1/chat/completions", "heal", True),
        ("/completion", "raw", False),
        ("/completion", "think", True),
        ("/completion", "describe", True),
    ],
)
def test_a_keyword_of_the_other_kind_of_route_is_refused_unless_it_asks_for_nothing(http, route, field, value):
    assert http.post(route, **ROUTES[route], **{field: value}).error["param"] == field
    assert http.post(route, **ROUTES[route], **{field: not value}, max_tokens=1).status == 200


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"messages": None}, "messages", "is required"),
        ({"messages": []}, "messages", "empty"),
        ({"messages": [*HELLO, "b"]}, "messages[1]", "must be an object"),
        ({"messages": [{"role": "wizard", "content": "a"}]}, "messages", "messages[0] has the role 'wizard'"),
        ({"n": 17}, "n", "16"),
        ({"n": True}, "n", "integer"),
        ({"stream": "yes"}, "stream", "boolean"),
        ({"stream_options": {"include_usage": 1}}, "stream_options.include_usage", "boolean"),
        ({"stop": ["a", 5]}, "stop[1]", "string"),
        ({"stop": 5}, "stop", "string or a valid list"),
        ({"stop": ["a"] * 65}, "stop", "at most 64"),
        ({"stop": "a" * 257}, "stop", "at most 256"),
        ({"tools": [tool("f")] * 257}, "tools", "at most 256"),
        ({"logit_bias": [[1, 1]] * 1025}, "logit_bias", "at most 1024"),
        ({"rewinds": 257}, "rewinds", "256"),
        ({"tool_format": "generic"}, "tool_format", "does not support"),
        ({"top_p": 2}, "top_p", "from 0 to 1"),
        ({"temperature": "hot"}, "temperature", "number"),
        ({"max_completion_tokens": 0}, "max_completion_tokens", "at least 1"),
        ({"top_logprobs": 21}, "top_logprobs", "20"),
        ({"logit_bias": {"999999": 1}}, "logit_bias", "999999"),
        ({"logit_bias": [[1]]}, "logit_bias", "each entry"),
        ({"id_slot": 16}, "id_slot", "from 0 to 15"),
        ({"top_n_sigma": 0.8}, "top_n_sigma", "does not support"),
        ({"samplers": ["temperature", "infill"]}, "samplers", "has 'infill'"),
        ({"tools": [{"type": "web_search"}]}, "tools", "tools[0]"),
        ({"tools": [tool("f"), tool("f")]}, "tools", "2 tools are named f"),
        ({"tools": [tool("f"), tool("g", a={"type": "text"})]}, "tools", "the tool g, at /properties/a/type"),
        ({"tools": [{"function": {"name": "f"}, "parameters": {}}]}, "tools[0].parameters", "inside"),
        ({"text": {"format": {"type": "json_object"}}}, "text", "does not support"),
        ({"chat_template_kwargs": {"tools": []}}, "chat_template_kwargs", "cannot set tools"),
        ({"tool_choice": "required"}, "tool_choice", "tools"),
    ],
)
def test_a_bad_field_is_named(http, fields, param, words):
    reply = http.chat(**fields)
    assert (reply.status, reply.error["param"]) == (400, param)
    assert words in reply.error["message"]


@pytest.mark.parametrize(
    ("route", "body", "param"),
    [
        ("/completion", {"prompt": [1, 10**6]}, "prompt"),
        ("/completion", {"prompt": [1] * 5000}, "prompt"),
        ("/completion", {"prompt": ["a"] * 9, "n_cmpl": 2}, "prompt"),
        ("/v1/completions", {"prompt": "a", "tools": [tool("f")]}, "tools"),
        ("/v1/responses", {"input": "a", "text": {"type": "json_object"}}, "text.type"),
        ("/v1/completions", {"prompt": "a", "echo": True}, "echo"),
        ("/tokenize", {"content": ["a", -1]}, "content[1]"),
        ("/tokenize", {"content": ["a" * 2**20, "a"]}, "content"),
        ("/completion", {"prompt": "a", "response_fields": ["a"] * 65}, "response_fields"),
        ("/detokenize", {"tokens": [9] * (2**20 + 1)}, "tokens"),
        ("/detokenize", {"tokens": [10**30]}, "tokens[0]"),
        ("/v1/responses", {"input": "a", "previous_response_id": "resp_1"}, "previous_response_id"),
        ("/v1/responses", {"input": [{"type": "item_reference", "id": "1"}]}, "input[0].type"),
        ("/v1/responses", {"input": [{"type": "function_call", "name": "f"}]}, "input[0].call_id"),
        ("/v1/responses", {"input": "a", "text": {"format": {"type": "json_schema", "schema": False}}}, "text.format"),
    ],
)
def test_a_bad_field_of_another_route_is_named(http, route, body, param):
    reply = http.post(route, **body)
    assert (reply.status, reply.error["param"]) == (400, param)


def test_a_prompt_that_is_too_long_has_openais_code(http):
    error = http.chat(messages=[{"role": "user", "content": "q" * 5000}]).error
    assert (error["param"], error["code"]) == ("messages", "context_length_exceeded")


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"\xff",
        b'{"top_p": NaN}',
        b'{"metadata": {"a": 1e999}}',
        b'{"regex": "\\ud800"}',
        b'{"a":' + b"[" * 201 + b"]" * 201 + b"}",
    ],
)
def test_a_body_must_be_a_json_object_of_bounded_depth(http, body):
    reply = http.request("POST", CHAT, body)
    assert (reply.status, reply.error["code"]) == (400, "invalid_json")


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_body_has_a_limit(guarded, is_chunked):
    def status(size):
        body = b'{"content": "a"}'.ljust(size)
        return guarded.request("POST", "/tokenize", iter([body[:600], body[600:]]) if is_chunked else body, KEY).status

    assert (status(1000), status(1001)) == (200, 413)


def test_a_stalled_upload_is_ended(serve, tiny):
    with Http(serve(tiny, client_timeout=0.1)).sent("POST", CHAT, b"{", {"Content-Length": "9"}) as connection:
        assert reply_on(connection).status == 408


@pytest.mark.parametrize(
    ("method", "path", "status"), [("GET", CHAT, 405), ("POST", "/v1/none", 404), ("GET", "/docs", 404)]
)
def test_a_wrong_route_has_the_same_shape(http, method, path, status):
    reply = http.request(method, path)
    assert (reply.status, list(reply.error)) == (status, ["message", "type", "param", "code"])


def test_a_request_cannot_make_the_server_load_anything(http, tmp_path):
    (path := tmp_path / "schema.json").write_text('{"const": 1}')
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json"
        for name in url, str(path), path.as_uri(), "decimal:Decimal":
            image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": name}}]}]
            for fields in [
                {"json_schema": {"$ref": name}},
                {"json_schema": name},
                {"grammar": name},
                {"builtin": name},
                {"lark": f"%import {name}.A\nstart: A"},
                {"tools": [tool("f", a={"$ref": name})]},
                {"messages": image},
                {"chat_template": name},
            ]:
                assert http.chat(**fields).status == 400
            assert http.chat(model=name, json_schema={"$schema": name, "$id": name, "const": 2}).status in (200, 400)
        assert select.select([listener], [], [], 0)[0] == []


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/v1/models", {}, 401),
        ("/metrics", {}, 401),
        ("/static/../props", {}, 404),
        ("/v1/models", {"Authorization": "Bearer firs"}, 401),
        ("/v1/models", {"Authorization": "Bearer é"}, 401),
        ("/v1/models", {"Authorization": "bearer first"}, 200),
        ("/v1/models", {"X-Api-Key": "second", "Authorization": "Bearer none"}, 200),
        ("/health", {}, 200),
        ("/health", {"Host": "localhost:1"}, 200),
        ("/health", {"Host": "[::1]:8080"}, 200),
        ("/health", {"Host": "llm.example.org"}, 200),
        ("/health", {"Host": "other.example.org"}, 403),
        ("/health", {"Host": "localhost.example.org"}, 403),
        ("/health", {"Host": "other.example.org", "Origin": "http://other.example.org"}, 403),
        ("/health", {"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ("/health", {"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ("/health", {"Origin": "https://app.example.org"}, 200),
        ("/health", {"Origin": "https://other.example.org"}, 403),
        ("/health", {"Origin": "null"}, 403),
        ("/health", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
        ("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
    ],
    ids=str,
)
def test_who_may_ask(guarded, path, headers, status):
    assert guarded.get(path, headers).status == status


def test_by_default_no_other_site_or_name_may(http, script):
    for headers in {"Origin": "https://app.example.org"}, {"Host": "llm.example.org"}:
        reply = http.request("POST", CHAT, {"messages": HELLO}, headers)
        assert (reply.status, reply.error["type"]) == (403, "permission_error")
    assert not script.feeds


def test_an_allowed_site_gets_its_preflight_and_can_read_refusals(guarded):
    origin = {"Origin": "https://app.example.org"}
    asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    replies = guarded.request("OPTIONS", CHAT, headers=origin | asks), guarded.request("POST", CHAT, {}, origin)
    assert [reply.status for reply in replies] == [200, 401]
    assert {reply.headers["Access-Control-Allow-Origin"] for reply in replies} == {origin["Origin"]}


@pytest.mark.parametrize(
    "settings",
    [
        {"api_keys": [""]},
        {"api_keys": "key"},
        {"allowed_hosts": ["example.org:80"]},
        {"allowed_origins": ["https://example.org/"]},
        {"slot_save_path": __file__},
        {"max_queue": -1},
        {"slot_save_path": 1},
        {"allowed_hosts": None},
        {"alias": 5},
        {"sampling": {"temperature": 0}},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_a_setting_that_could_not_work_is_refused(settings):
    with pytest.raises(OptionError):
        ServerSettings(**settings)


def test_keys_from_an_iterator_still_guard(serve, tiny):
    http = Http(serve(tiny, api_keys=map(str.strip, ["second\n"])))
    assert [http.get("/v1/models", headers).status for headers in ({}, KEY)] == [401, 200]


def test_a_mounted_app_answers_and_guards(tiny):
    outer, settings = FastAPI(), ServerSettings(api_keys=["second"], allowed_hosts=["testserver"])
    outer.mount("/llm", inner := create_app(tiny, settings))
    with TestClient(outer) as client:
        replies = [client.post("/llm/completion", json={"prompt": "a", "regex": "q"}, headers=it) for it in ({}, KEY)]
        client.portal.call(inner.state.service.workers.close)  # A mounted app is not told of the end.
    assert (replies[0].status_code, replies[1].json()["content"]) == (401, "q")


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/health", {}, 200),
        ("/static/main.js", {}, 200),
        ("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("/props", {}, 401),
        ("/v1/models/health", {}, 401),
    ],
)
def test_a_mounted_app_needs_no_key_for_its_health_and_its_page(tiny, path, headers, status):
    outer = FastAPI()
    outer.mount("/llm", create_app(tiny, ServerSettings(api_keys=["second"], allowed_hosts=["testserver"])))
    assert TestClient(outer).get(f"/llm{path}", headers=headers).status_code == status


def test_an_app_needs_a_model_and_settings(tiny):
    for name, arguments in {"model": ["model.gguf"], "settings": [tiny, {"alias": "a"}]}.items():
        with pytest.raises(OptionError, match=f"^{name} must be"):
            create_app(*arguments)


ODD_VALUES = [None, True, -1, 0, 10**400, 1e308, "", "a", "\0", [], [[]], [None], {}, {"type": []}, {"a": {}}]
CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
SAMPLERS = {"seed": 1, "top_k": 3, "temperature": 1, "stop": ["x"], "logit_bias": [[9, 1]], "repeat_last_n": 5}
GOOD_BODIES = {
    CHAT: SAMPLERS
    | {
        "messages": [
            *HELLO,
            {"role": "assistant", "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "1", "content": "b"},
        ],
        "tools": [tool("f", a={"type": "integer", "maximum": 5})],
        "tool_choice": {"type": "function", "function": {"name": "f"}},
        "reasoning_budget_tokens": 2,
    },
    "/completion": SAMPLERS
    | {"prompt": ["a", [5]], "json_schema": {"enum": [1]}, "response_fields": ["stop"], "n_probs": 1},
    "/v1/responses": {
        "input": [{"role": "user", "content": [{"type": "input_text", "text": "a"}]}],
        "tools": [{"type": "function", "name": "f", "parameters": {"type": "object"}}],
        "text": {"format": {"type": "json_schema", "schema": {"const": 1}}},
        "tool_choice": "none",
    },
}


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("route", GOOD_BODIES)
def test_no_odd_value_in_any_place_causes_a_server_error(http, route):
    rng = random.Random(0)
    assert http.post(route, **GOOD_BODIES[route], max_tokens=80).status == 200
    for _ in range(100):
        body = copy.deepcopy(GOOD_BODIES[route])
        container, key = rng.choice(list(places(body)))
        container[key] = rng.choice(ODD_VALUES)
        reply = http.post(route, **body, max_tokens=80)
        assert reply.status in (200, 400, 422), json.dumps(body)
