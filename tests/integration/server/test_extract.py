import base64
import json
import re
import threading

import httpx
import pytest

from structgen import Learned
from structgen.documents.reading import read_file
from structgen.errors import OptionError
from structgen.server import ServerSettings
from structgen.testing import ScriptedModel
from tests.cli.running import run
from tests.documents.pdf_files import at, pdf
from tests.integration.server.clients import SLOW, Http, reply_on, wait_until
from tests.integration.server.test_concurrency import command

ROUTE = "/v1/extract"
TEXT = "Ada paid 12.50 on 03/04/2026."
FIELDS = {"name": {"type": "string"}, "paid": {"type": "number"}, "day": {"type": "string", "format": "date"}}
SCHEMA = {"type": "object", "properties": FIELDS, "required": list(FIELDS)}
VALUE = {"name": "Ada", "paid": 12.5, "day": "2026-04-03"}
BODY = {"text": TEXT, "json_schema": SCHEMA, "locale": "en_GB"}
EXAMPLE = {"text": "Bo paid $3 on 1 May 2026.", "value": {"name": "Bo", "paid": "$3"}}
KIND = {"type": "object", "properties": {"kind": {"enum": ["cash", "card"]}}, "required": ["kind"]}
PDF = pdf(at(50, 700, TEXT))


@pytest.fixture(scope="module")
def writer():
    with ScriptedModel(lambda prompt: '{"name": "Ada", "paid": 12.50, "day": "2026-04-03"}') as model:
        yield model


@pytest.fixture(scope="module")
def api(serve, writer):
    learned = writer.learn([("Cy paid 7 on 2 May 2026.", {"name": "Cy", "paid": 7, "day": "2026-05-02"})], SCHEMA)
    return Http(serve(writer, extractors={"payments": learned}))


def upload(name, data):
    return {"filename": name, "data": base64.b64encode(data).decode()}


def test_a_text_gives_values_spans_and_confidence(api):
    reply = api.post(ROUTE, **BODY)
    assert (reply.status, reply.json["value"], reply.json["finish_reason"]) == (200, VALUE, "stop")
    assert [TEXT[start:end] for start, end in reply.json["spans"].values()] == ["Ada", "12.50", "03/04/2026"]
    assert reply.json["confidence"].keys() == {"/name", "/paid", "/day"}
    assert '"paid":12.50' in reply.text
    assert reply.json["usage"]["completion_tokens"] > 0
    assert "text" not in reply.json
    assert f'route="{ROUTE}",status="200"' in api.get("/metrics").text


def test_a_file_gives_its_text_and_boxes(api):
    reply = api.post(ROUTE, **BODY | {"text": None, "file": upload("/etc/bill.pdf", PDF)}).json
    assert (reply["value"], reply["text"].strip()) == (VALUE, TEXT)
    [box] = reply["boxes"]["/name"]
    assert (box["page"], box["left"] < box["right"]) == (1, True)


def test_a_form_does_as_json_does(api):
    files = {"file": ("bill.pdf", PDF), "json_schema": ("schema.json", json.dumps(SCHEMA))}
    fields = {"locale": "en_GB", "verbatim": "true", "examples": json.dumps([EXAMPLE]), "instructions": "42"}
    reply = httpx.post(api.url + ROUTE, data=fields, files=files, timeout=120, trust_env=False).json()
    assert (reply["value"], list(reply["boxes"])) == (VALUE, ["/name", "/paid", "/day"])


@pytest.mark.parametrize(
    ("parts", "param"),
    [
        ([("file", (None, "bill.pdf"))], "file"),
        ([("text", (None, "a")), ("text", (None, "b"))], "text"),
        ([("text", (None, "a")), ("verbatim", (None, "maybe"))], "verbatim"),
        ([("text", ("a.txt", b"\xff"))], "text"),
    ],
)
def test_a_bad_form_names_its_field(api, parts, param):
    reply = httpx.post(api.url + ROUTE, data={"builtin": "invoice"}, files=parts, timeout=120, trust_env=False)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)


@pytest.mark.parametrize("kind", ["multipart/form-data", "multipart/form-data; boundary=x"])
def test_a_body_that_is_no_form_is_refused(api, kind):
    assert api.request("POST", ROUTE, "{}", {"Content-Type": kind}).error["code"] == "invalid_form"


def test_examples_and_instructions_reach_the_model_and_bad_labels_are_noted(api, writer):
    bad = {"text": "Di paid.", "value": {"name": "Eve", "paid": "lots"}}
    reply = api.post(ROUTE, **BODY, examples=[EXAMPLE, bad], instructions="Mind the cents.").json
    assert "Mind the cents." in writer.prompts[-1]
    assert "Bo paid $3" in writer.prompts[-1]
    assert reply["notes"][0] == "examples[1] at /paid: 'lots' is not a number."


def test_an_extractor_brings_its_schema_and_examples(api, writer):
    assert api.post(ROUTE, text=TEXT, extractor="payments", locale="en_GB").json["value"] == VALUE
    assert "Cy paid 7" in writer.prompts[-1]


def test_an_extractor_keeps_its_options_and_no_request_makes_it_learn(serve, writer, monkeypatch):
    learned = writer.learn([("Cy paid 7.", {"name": "Cy"})], SCHEMA, instructions="Mind the cents.", verbatim=False)
    http = Http(serve(writer, extractors={"free": learned}))
    monkeypatch.delattr("structgen.extraction.learning.adviser._taught")
    assert http.post(ROUTE, text="Nobody paid.", extractor="free").json["value"] == VALUE
    assert "Mind the cents." in writer.prompts[-1]
    assert http.post(ROUTE, text=TEXT, extractor="free", verbatim=True).error["param"] == "verbatim"


@pytest.mark.parametrize(
    ("changes", "status", "param", "message"),
    [
        ({"text": None}, 400, "text", "either a text or a file"),
        ({"file": upload("a.txt", b"a")}, 400, "text", "either a text or a file"),
        ({"text": None, "file": "/etc/hostname"}, 400, "file", "must be an object"),
        ({"text": None, "file": {"filename": "/etc/hostname"}}, 400, "file.data", "is required"),
        ({"text": None, "file": {"data": "no base64!"}}, 400, "file.data", "base64"),
        ({"text": None, "file": upload("a.pdf", b"%PDF-1.4 torn")}, 400, "file", "a.pdf"),
        ({"json_schema": None}, 400, "json_schema", "is required"),
        ({"json_schema": {"type": "text"}}, 400, "json_schema", "/type"),
        ({"json_schema": {"type": "string", "x-verbatim": "yes"}}, 400, "json_schema", "x-verbatim"),
        ({"json_schema": None, "builtin": "json"}, 400, "builtin", "needs a JSON Schema"),
        ({"builtin": "invoice"}, 400, "builtin", "cannot be used together"),
        ({"schema": {}}, 400, "schema", "is not known"),
        ({"locale": "xx_YY"}, 400, "locale", "not a known locale"),
        ({"today": "Monday"}, 400, "today", "2026-03-23"),
        ({"max_tokens": 1}, 400, "max_tokens", "shortest valid output"),
        ({"examples": "labels.csv"}, 400, "examples", "list"),
        ({"examples": [EXAMPLE] * 5}, 400, "examples", "--extractor"),
        ({"examples": [{"text": "a", "value": {"paid": "x"}}]}, 400, "examples", "'x' is not a number"),
        ({"extractor": "payments"}, 400, "json_schema", "together with extractor"),
        ({"extractor": "payments", "json_schema": None, "instructions": "a"}, 400, "instructions", "with extractor"),
        ({"extractor": "bills", "json_schema": None}, 404, "extractor", "It has 'payments'"),
        ({"text": "Nobody paid."}, 422, "json_schema", "gives no value for /paid"),
    ],
)
def test_a_refusal_names_its_field(api, changes, status, param, message):
    reply = api.post(ROUTE, **BODY | changes)
    assert (reply.status, reply.error["param"]) == (status, param), reply.text
    assert message in reply.error["message"]


def test_the_servers_guards_apply(serve, writer):
    http = Http(serve(writer, api_keys=["a"], max_body_bytes=100_000, compile_timeout=0.1))
    assert http.post(ROUTE, **BODY).status == 401
    key = {"X-Api-Key": "a"}
    assert http.request("POST", ROUTE, BODY | {"text": "a" * 100_000}, key).status == 413
    slow = http.request("POST", ROUTE, BODY | {"json_schema": {"properties": SLOW}}, key)
    assert slow.error["code"] == "constraint_too_large"


def test_a_model_with_scores_gives_alternatives(http):
    reply = http.post(ROUTE, text="Bo paid 9.", json_schema=KIND).json
    [other] = reply["alternatives"]["/kind"]
    assert {other["value"], reply["value"]["kind"]} == {"cash", "card"}
    assert 0 < other["confidence"] < 1


def test_a_label_that_its_text_lacks_is_noted(http):
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    reply = http.post(ROUTE, text="Bo paid.", json_schema=schema, examples=[{"text": "Di", "value": {"name": "Eve"}}])
    assert ["Eve" in note for note in reply.json["notes"]] == [True]


def test_a_disconnect_cancels_the_extraction(http, script, gate):
    def abandoned():
        return re.findall(rf'route="{ROUTE}",status="499"}} (.*)', http.get("/metrics").text)

    with http.sent("POST", ROUTE, BODY | {"verbatim": False}):
        gate.wait_for(running=1)
    wait_until(abandoned)
    calls = script.activity().decode_calls
    gate.open()
    wait_until(lambda: not script.activity().running)
    assert script.activity().decode_calls - calls <= 1


def test_slow_files_hold_up_no_text(api, monkeypatch):
    entered, release = [], threading.Event()

    def held(file):
        entered.append(file)
        release.wait(60)
        return read_file(file)

    monkeypatch.setattr("structgen.server.extractions.read_file", held)
    body = BODY | {"text": None, "file": upload("a.txt", TEXT.encode())}
    with api.sent("POST", ROUTE, body) as first, api.sent("POST", ROUTE, body) as second:
        wait_until(lambda: len(entered) == 2)
        assert api.post(ROUTE, **BODY).status == 200
        release.set()
        assert [reply_on(connection).status for connection in (first, second)] == [200, 200]


def test_the_command_serves_a_learned_file(tiny, tmp_path):
    tiny.learn([("Cy paid 7.", {"kind": "cash"})], KIND).save(tmp_path / "a.learned")
    with command(tiny, "-c", "4096", "--extractor", f"paid={tmp_path / 'a.learned'}") as (server, http):
        assert http.post(ROUTE, text="Bo paid 9.", extractor="paid").json["value"]["kind"] in ("cash", "card")
        server.terminate()


@pytest.mark.parametrize(("flag", "message"), [("a.learned", "NAME=FILE"), ("a=missing.learned", "cannot be read")])
def test_a_bad_extractor_is_refused_before_the_model_loads(flag, message):
    outcome = run("serve", "-m", "missing.gguf", "--extractor", flag)
    assert (outcome.status, message in outcome.err) == (2, True)


@pytest.mark.parametrize("extractors", [["a"], {"a": "a.learned"}, {"a b": Learned({}, (), {})}])
def test_extractors_are_checked(extractors):
    with pytest.raises(OptionError, match="extractors"):
        ServerSettings(extractors=extractors)
