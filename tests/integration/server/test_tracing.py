import pytest
from starlette.testclient import TestClient

from structgen.server import create_app
from structgen.testing import ScriptedModel
from tests.integration.server.clients import HELLO, Http
from tests.traces import ending, exported, span_named


@pytest.fixture(scope="module")
def api(serve):
    with ScriptedModel(lambda _: "hush") as model:
        yield Http(serve(model))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("route", "body", "names"),
    [
        ("/v1/chat/completions", {"messages": HELLO, "n": 2}, ["chat", "chat"]),
        ("/v1/responses", {"input": "a"}, ["chat"]),
        ("/v1/completions", {"prompt": "a"}, ["text_completion"]),
    ],
)
def test_each_answer_has_a_span(route, body, names, stream, api, spans):
    assert api.post(route, stream=stream, **body).status == 200
    ours = spans(("chat", "text_completion"))
    assert [(span.name.split()[0], ending(span)) for span in ours] == [(name, "ok") for name in names]
    assert "hush" not in exported(ours)


def test_an_extraction_keeps_its_parent_on_its_own_thread(spans):
    inner = create_app(ScriptedModel(['{"age": 36}']))

    async def app(scope, receive, send):
        with span_named(scope["type"]):
            await inner(scope, receive, send)

    schema = {"type": "object", "properties": {"age": {"type": "integer"}}}
    with TestClient(app, base_url="http://localhost") as client:
        assert client.post("/v1/extract", json={"text": "Ada is 36.", "json_schema": schema}).status_code == 200
    assert spans("chat")[0].parent is not None
