"""Servers that have only a part of OpenAI's API, or have it only roughly."""

import json
import threading

import httpx2
import openai
import pytest

from structgen import Model
from structgen.errors import CancelledError, GenerationError, ModelError
from tests.backends.openai.fake_server import Fails, Says

WHOLE = json.dumps({"choices": [{"message": {"content": "Hi"}}]}, indent=1)
FIRST, SECOND, END = (
    "data: " + json.dumps({"choices": [choice]})
    for choice in ({"delta": {"content": "H"}}, {"delta": {"content": "i"}}, {"delta": {}, "finish_reason": "stop"})
)


def model_behind(handle, server=None, **settings):
    http = httpx2.Client(transport=httpx2.MockTransport(handle))
    client = openai.OpenAI(base_url="http://127.0.0.1/v1", api_key="none", http_client=http, **settings)
    return Model.from_openai(client, "gpt", server=server)


def only_chat(*bodies, content_type="text/event-stream", listing=404):
    replies = iter(bodies)

    def handle(request):
        if request.method == "GET":
            return httpx2.Response(listing)
        return httpx2.Response(200, headers={"content-type": content_type}, content=next(replies).encode())

    return handle


@pytest.mark.parametrize("content_type", ["text/event-stream", "application/json", "text/plain"])
@pytest.mark.parametrize(
    "body",
    [
        WHOLE,
        f"{FIRST}\n\n{SECOND}\n\n{END}\n\n",
        f"{FIRST}\n{SECOND}\ndata: [DONE]",
        f"\ufeff: hello\n\ndata:\n\nevent: chunk\n{FIRST}\n\n{SECOND[:17]}\ndata: {SECOND[17:]}\n\n{END}",
    ],
    ids=["whole", "streamed", "terse", "wordy"],
)
def test_a_reply_is_read_by_what_it_is_and_not_by_what_it_is_called(body, content_type):
    assert model_behind(only_chat(body, content_type=content_type))("a") == "Hi"


@pytest.mark.parametrize("cut", ["", f"{FIRST}\n\n{SECOND[:20]}", f"{FIRST}\n\n{SECOND[:20]}\n"])
def test_a_reply_that_is_cut_off_is_asked_for_again(cut):
    assert model_behind(only_chat(cut, WHOLE))("a") == "Hi"


def test_an_error_with_the_status_200_is_quoted():
    with pytest.raises(ModelError, match="No model is loaded"):
        model_behind(only_chat('{"detail": "No model is loaded"}'))("a")


def test_a_reply_is_over_when_it_says_so_though_the_connection_stays_open(remote):
    def linger(handler):
        handler.wfile.write(b"data: [DONE]\n\n")
        handler.wait_for_hang_up()

    assert remote(Says("Hi", then=linger))[0].generate("a", time_limit=20).finish_reason == "stop"


def test_other_words_for_a_reply_that_is_not_whole_are_understood(remote):
    model, _ = remote(Says("H", finish="MAX_TOKENS"), Says("H", finish="insufficient_system_resource"))
    assert model.generate("a").finish_reason == "length"
    with pytest.raises(GenerationError, match="gave up"):
        model.generate("a")


@pytest.mark.parametrize(
    ("field", "words"),
    [("stream_options", "Bad request"), ("response_format", "Bad request"), ("stream", "Streaming is not supported")],
)
def test_a_field_that_is_refused_without_its_name_is_found_and_then_left_out(remote, field, words):
    model, server = remote("7", kind="unlisted", refuses={field: Fails(400, words)})
    assert model("a", int) == 7
    server.seen.clear()
    assert (model("b", int), len(server.seen)) == (7, 1)


def test_a_field_of_the_users_is_never_left_out_on_a_guess(remote):
    model, server = remote("Hi", refuses={"logprobs": Fails(400, "Bad request")})
    with pytest.raises(ModelError, match="Bad request"):
        model("a", logprobs=0)
    assert server.bodies == []


def test_a_server_whose_list_of_models_is_broken_can_be_used_once_it_is_named():
    with pytest.raises(ModelError, match="502"):
        model_behind(only_chat(WHOLE, listing=502))("a")
    assert model_behind(only_chat(WHOLE, listing=502), server="openai")("a") == "Hi"


def test_the_first_question_to_a_server_keeps_to_the_clients_timeout_and_can_be_cancelled():
    cancel, ended, timeouts = threading.Event(), threading.Event(), []

    def handle(request):
        timeouts.append(request.extensions["timeout"]["read"])
        cancel.set()
        timeouts.append(ended.wait(20))
        return httpx2.Response(404)

    with pytest.raises(CancelledError):
        model_behind(handle, timeout=2)("a", cancel=cancel)
    assert timeouts == [2]
    ended.set()
