"""The playground's files and its two routes, without a browser."""

import json
import re
import socket
from pathlib import Path

import jsonschema
import pytest

from structgen import Grammar
from structgen.server import playground
from tests.integration.server.clients import Http

STATIC = Path(playground.__file__).with_name("static")
ROUTES = ["/playground/gbnf", "/playground/samples"]
PAIR = {"type": "object", "properties": {"b": {"enum": [1, 2]}, "a": {"type": "boolean"}}, "required": ["a", "b"]}


@pytest.mark.parametrize("path", sorted(STATIC.iterdir()), ids=lambda path: path.name)
def test_every_file_is_served_under_the_policy_and_names_no_other_site(http, path):
    reply = http.get(f"/static/{path.name}")
    assert reply.text == path.read_text(encoding="utf-8")
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert "://" not in reply.text.replace('xmlns="http://www.w3.org/2000/svg"', "")


def test_the_policy_allows_nothing_but_the_server_itself(http):
    policy = dict(part.split(" ", 1) for part in http.get("/").headers["Content-Security-Policy"].split("; "))
    assert policy.pop("require-trusted-types-for") == "'script'"
    assert set(policy.values()) == {"'none'", "'self'"}
    assert policy["frame-ancestors"] == policy["form-action"] == policy["base-uri"] == "'none'"


@pytest.mark.parametrize("name", ["absent.js", "..", "../playground.py", "..%2Fplayground.py", "..%5Capp.py", "%00"])
def test_no_other_file_is_served(http, name):
    assert http.get(f"/static/{name}").status == 404


@pytest.mark.parametrize(
    ("body", "grammar"),
    [
        ({"json_schema": {"enum": [1, "a"]}}, Grammar.from_json_schema({"enum": [1, "a"]})),
        ({"json_schema": '{"type": "integer"}'}, Grammar.from_json_schema({"type": "integer"})),
        ({"regex": "a[0-9]+", "grammar": None}, Grammar.from_regex("a[0-9]+")),
        ({"grammar": 'root ::= root "a" | "b"'}, Grammar.from_gbnf('root ::= root "a" | "b"')),
    ],
)
def test_the_gbnf_is_the_librarys(http, body, grammar):
    assert http.post("/playground/gbnf", **body).json == {"gbnf": grammar.to_gbnf(), "no_gbnf": None, "unenforced": []}


def test_the_gbnf_has_the_models_whitespace(serve, load_tiny):
    reply = Http(serve(load_tiny(whitespace="compact"))).post("/playground/gbnf", json_schema=PAIR)
    assert reply.json["gbnf"] == Grammar.from_json_schema(PAIR, whitespace="compact").to_gbnf()


def test_keywords_left_to_validation_are_listed(http):
    schema = {"type": "array", "items": {"type": "string"}, "uniqueItems": True}
    [entry] = http.post("/playground/gbnf", json_schema=schema).json["unenforced"]
    assert (entry["pointer"], entry["keyword"]) == ("/uniqueItems", "uniqueItems")


def test_a_constraint_with_no_gbnf_is_not_an_error(http):
    rules = [f'r{at} ::= r{(at + 1) % 200} "a" | "b"' for at in range(200)]
    reply = http.post("/playground/gbnf", grammar="\n".join(["root ::= r0", *rules]))
    assert (reply.status, reply.json["gbnf"]) == (200, None)
    assert "cannot be written as GBNF" in reply.json["no_gbnf"]


def test_samples_are_valid_and_on_one_line(http):
    texts = http.post("/playground/samples", json_schema=PAIR, n=20, seed=0).json["samples"]
    assert len(texts) == 20
    for text in texts:
        jsonschema.validate(json.loads(text), PAIR)
        assert text == json.dumps(json.loads(text))


def test_only_a_seed_repeats_samples(http):
    def draw(**seed):
        return http.post("/playground/samples", regex="[0-9]{12}", **seed).json["samples"]

    assert all(re.fullmatch("[0-9]{12}", text) for text in draw())
    assert draw(seed=1) == draw(seed=1) != draw(seed=2)
    assert draw() != draw()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({}, {"message": "Give one constraint: json_schema, regex, grammar, lark, structural_tag or builtin."}),
        ({"regex": "a", "grammar": 'root ::= "a"'}, {"code": "conflicting_constraints"}),
        ({"regex": 1}, {"param": "regex"}),
        ({"regex": "ab)"}, {"param": "regex", "offset": 2}),
        ({"grammar": 'root ::= "a"\nb ::= c'}, {"param": "grammar", "line": 2, "column": 7}),
        ({"json_schema": '{"type": }'}, {"param": "json_schema", "offset": 9}),
        ({"json_schema": {"items": {"type": "text"}}}, {"param": "json_schema", "pointer": "/items/type"}),
    ],
)
def test_a_bad_constraint_is_refused_with_its_place(http, route, body, expected):
    reply = http.post(route, **body)
    assert reply.status == 400
    assert expected.items() <= reply.error.items()


@pytest.mark.parametrize("n", [0, playground.MOST_SAMPLES + 1, "3"])
def test_the_number_of_samples_is_bounded(http, n):
    assert http.post("/playground/samples", regex="a", n=n).error["param"] == "n"


@pytest.mark.parametrize("route", ROUTES)
def test_a_request_cannot_name_a_file_a_type_or_a_url(http, tmp_path, route):
    (schema := tmp_path / "schema.json").write_text('{"const": "private"}')
    (grammar := tmp_path / "grammar.gbnf").write_text('root ::= "private"')
    for body in [
        {"json_schema": str(schema)},
        {"json_schema": {"$ref": schema.as_uri()}},
        {"json_schema": "pydantic:BaseModel"},
        {"grammar": str(grammar)},
    ]:
        reply = http.post(route, **body)
        assert (reply.status, "private" in reply.text) == (400, False)


@pytest.mark.parametrize("route", ROUTES)
def test_a_reference_to_a_url_is_not_fetched(http, route):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json"
        assert http.post(route, json_schema={"$ref": url}).error["pointer"] == "/$ref"
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_key_guards_the_routes_but_not_the_page(serve, tiny):
    http = Http(serve(tiny, api_keys=["sesame"]))
    assert [http.get(path).status for path in ["/", "/static/main.js"]] == [200, 200]
    assert [http.post(route, regex="a").status for route in ROUTES] == [401, 401]


def test_a_token_that_the_model_lacks_is_a_fault(http):
    assert http.post("/playground/gbnf", grammar="root ::= <think>").status == 200
    assert http.post("/playground/gbnf", grammar="root ::= <nosuch>").error["param"] == "grammar"


def test_a_lone_surrogate_in_a_pointer_is_no_server_error(http):
    schema = '{"$ref": "#/$defs/\\ud800", "$defs": {"\\ud800": {"uniqueItems": true}}}'
    reply = http.post("/playground/gbnf", json_schema=schema)
    assert reply.json["unenforced"][0]["pointer"].startswith("/$defs/\ud800")
