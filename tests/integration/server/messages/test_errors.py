"""Errors have Anthropic's shape, from whichever layer they come."""

import anthropic
import pytest

from structgen.errors import ModelError
from tests.integration.server.clients import Http, reply_on
from tests.integration.server.messages.conftest import ASK, MESSAGES, PAINT, RESULT, USE, anthropic_client, turns

SITE = "https://app.example.org"


def kind_of(reply):
    anthropic.types.ErrorResponse.model_validate(reply.json)
    return reply.status, reply.error["type"]


@pytest.fixture(scope="module")
def guarded(serve, scripted):
    return Http(serve(scripted, api_keys=["secret"], allowed_origins=[SITE], max_body_bytes=1000))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "user"}]}, "messages[0].content"),
        ({"messages": turns([{"type": "text", "text": 1}])}, "messages[0].content[0].text"),
        ({"messages": turns([{"type": []}])}, "messages[0].content[0].type"),
        ({"messages": turns([USE])}, "messages[0].content[0].type"),
        ({"messages": turns("a", [USE], [RESULT, RESULT])}, "messages[2].content[1].tool_use_id"),
        ({"messages": turns("a", [USE], "b", "c", [RESULT])}, "messages[4].content[0].tool_use_id"),
        ({"messages": turns("x" * 9000)}, "messages"),
        ({"system": [{"type": "image"}]}, "system[0].type"),
        ({"max_tokens": -1}, "max_tokens"),
        ({"max_tokens": 0, "regex": "a"}, "max_tokens"),
        ({"stop_sequences": ["x" * 999]}, "stop_sequences[0]"),
        ({"tools": [{"name": "paint"}]}, "tools[0].input_schema"),
        ({"tools": [PAINT, PAINT]}, "tools"),
        ({"tool_choice": "auto"}, "tool_choice"),
        ({"tool_choice": {"type": "any"}}, "tool_choice.type"),
        ({"tool_choice": {"type": "tool"}}, "tool_choice.name"),
        ({"tool_choice": {"type": "tool", "name": "dye"}, "tools": [PAINT]}, "tool_choice"),
        ({"output_config": {"format": {"type": "json_schema", "schema": {"type": "text"}}}}, "output_config.format"),
        ({"top_p": 7}, "top_p"),
        ({"n": 2}, "n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_names_its_field(http, script, fields, param, stream):
    reply = http.post(MESSAGES, **ASK | fields, stream=stream)
    assert (kind_of(reply), reply.error["param"]) == ((400, "invalid_request_error"), param)


@pytest.mark.parametrize(
    ("path", "body", "headers", "expected"),
    [
        (MESSAGES, ASK, {"X-Api-Key": "wrong"}, (401, "authentication_error")),
        (MESSAGES, ASK, {"Origin": "https://other.example.org"}, (403, "permission_error")),
        (MESSAGES, "{", {}, (400, "invalid_request_error")),
        (MESSAGES, " " * 1001, {}, (413, "invalid_request_error")),
        (f"{MESSAGES}/batches", ASK, {}, (404, "not_found_error")),
        ("/v1/files", ASK, {"Anthropic-Version": "2023-06-01"}, (404, "not_found_error")),
    ],
    ids=["key", "site", "json", "size", "path", "header"],
)
def test_the_layers_around_the_route_refuse_in_that_shape(guarded, path, body, headers, expected):
    assert kind_of(guarded.request("POST", path, body, {"X-Api-Key": "secret"} | headers)) == expected


def test_the_clients_key_is_taken_and_its_requests_are_counted(guarded, script):
    script.wants("xx")
    with anthropic_client(guarded.url, "secret") as client:
        assert client.messages.create(**ASK).usage.output_tokens == 2
        with pytest.raises(anthropic.AuthenticationError):
            client.with_options(api_key="wrong").messages.create(**ASK)
    metrics = guarded.get("/metrics", {"X-Api-Key": "secret"}).text
    assert 'structgen_requests_total{route="/v1/messages",status="200"} 1.0' in metrics
    assert "llamacpp:tokens_predicted_total 2.0" in metrics


def test_an_allowed_page_may_send_the_clients_headers(guarded):
    names = "x-api-key,anthropic-version,anthropic-beta,anthropic-dangerous-direct-browser-access"
    asked = {"Origin": SITE, "Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": names}
    assert guarded.request("OPTIONS", MESSAGES, headers=asked).headers["Access-Control-Allow-Headers"] == names
    assert guarded.request("POST", MESSAGES, ASK, {"Origin": SITE}).headers["Access-Control-Allow-Origin"] == SITE


def test_a_full_queue_is_a_rate_limit(serve, script, gate):
    gate.model = script.variant(n_parallel=1)
    http = Http(serve(gate.model, max_queue=0))
    with http.sent("POST", MESSAGES, ASK | {"regex": "[pq]{20}"}) as first:
        gate.wait_for(running=1)
        assert kind_of(http.post(MESSAGES, **ASK)) == (429, "rate_limit_error")
        gate.open()
        assert reply_on(first).status == 200


def test_a_fault_within_a_stream_is_raised_by_the_client(client, script):
    def fail_later(_, rows):
        if script.seen.endswith(b"xxx"):
            raise ModelError("out of memory")
        return rows

    script.wants("x" * 9)
    script.filter = fail_later
    with client.messages.stream(**ASK, extra_body={"draft": False}) as stream:
        assert next(stream.text_stream) == "x"
        with pytest.raises(anthropic.APIStatusError, match="out of memory") as caught:
            stream.until_done()
    assert (caught.value.body["type"], caught.value.body["error"]["type"]) == ("error", "api_error")
