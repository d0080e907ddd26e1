"""A key goes only where the user has sent it, and shows nowhere."""

import base64
import logging
import pickle
import traceback

import httpx2
import openai
import pytest

from structgen import Model, StructgenError
from structgen.errors import ModelError
from structgen.model import backend_of, identity_of
from tests.backends.openai.conftest import KEY
from tests.backends.openai.fake_server import Fails, Says

PLACES = {
    "header": lambda url: openai.OpenAI(base_url=url, api_key=KEY),
    "other header": lambda url: openai.OpenAI(base_url=url, api_key="none", default_headers={"X-Api-Key": KEY}),
    "client's password": lambda url: openai.OpenAI(base_url=url.replace("//", f"//me:{KEY}@"), api_key="none"),
    "HTTP client": lambda url: openai.OpenAI(
        base_url=url, api_key="none", http_client=httpx2.Client(headers={"Api-Key": KEY})
    ),
    "HTTP client's password": lambda url: openai.OpenAI(
        base_url=url, api_key="none", http_client=httpx2.Client(auth=("me", KEY))
    ),
    "Azure's token": lambda url: openai.AzureOpenAI(base_url=url, api_version="1", azure_ad_token=KEY),
    "token provider": lambda url: openai.AzureOpenAI(
        base_url=url, api_version="1", azure_ad_token_provider=lambda: KEY
    ),
    "password": lambda url: url.replace("//", f"//me:{KEY}@"),
    "query": lambda url: f"{url}?key={KEY}",
    "path": lambda url: url.replace("/v1", f"/{KEY}/v1"),
}
REPLIES = [
    Fails(401, f"Incorrect API key provided: {KEY[:12]}***"),
    Fails(500, f"No route for {KEY}."),
    Says(delta={"refusal": f"Not with {KEY}."}),
    f"<p>{KEY}</p>".encode(),
    Says(f"Error: {KEY} has expired."),
    Says(f"Error: {KEY} has", finish="length"),
]


@pytest.mark.parametrize("place", PLACES)
def test_a_key_shows_in_no_error_log_name_or_pickle(serve, caplog, place):
    caplog.set_level(logging.DEBUG)
    server = serve("")
    with Model.from_openai(PLACES[place](server.url), "gpt") as model:
        shown = [repr(model), repr(backend_of(model)), str(identity_of(model))]
        for server.replies[0] in REPLIES:
            with pytest.raises(StructgenError) as caught:
                model("a", int)
            shown += [*traceback.format_exception(caught.value), str(pickle.dumps(caught.value))]
        with pytest.raises(StructgenError, match="cannot be pickled"):
            pickle.dumps(model)
    assert KEY[:12] not in "\n".join([*shown, caplog.text])


def test_a_key_that_http_cannot_carry_is_not_quoted(serve):
    with pytest.raises(ModelError) as caught:
        Model.from_openai(openai.OpenAI(base_url=serve("").url, api_key=f"{KEY}\n{KEY}"), "gpt")("a")
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_a_key_in_a_url_reaches_the_server(serve):
    server = serve("Hi")
    Model.from_openai(f"{PLACES['password'](server.url)}?key=k", "gpt")("a")
    path, headers = server.heads[-1]
    assert (path, base64.b64decode(headers["Authorization"][6:])) == (
        "/v1/chat/completions?key=k",
        f"me:{KEY}".encode(),
    )


def test_what_the_environment_holds_for_openai_goes_to_no_other_server(serve, monkeypatch):
    for name in "API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID":
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}\nauthorization: Bearer {KEY}")
    assert Model.from_openai((server := serve("Hi")).url, "gpt")("a") == "Hi"
    assert [path for path, headers in server.heads if KEY in str(headers)] == []


def test_openais_key_goes_to_the_server_that_the_environment_pairs_it_with(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", (server := serve("Hi")).url)
    Model.from_openai(server.url, "gpt")("a")
    assert {headers["Authorization"] for _, headers in server.heads} == {f"Bearer {KEY}"}


def test_a_prompt_follows_no_redirect_and_takes_no_proxy_to_this_machine(serve, monkeypatch):
    other = serve("Hi")
    monkeypatch.setenv("http_proxy", other.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    named = serve(Fails(307, headers={"Location": f"{other.url}/chat/completions"}))
    with pytest.raises(ModelError, match="307"):
        Model.from_openai(named.url, "gpt")("a")
    assert other.heads == []
