"""Busy, slow and broken servers, and requests side by side."""

import threading
from email.utils import formatdate

import pytest

from structgen import Model
from structgen.backends.openai import connection
from structgen.errors import CancelledError, IncompleteOutputError, ModelError, PromptError
from tests.backends.openai.fake_server import Fails, Says
from tests.integration.server.clients import wait_until


class Stall:
    """Keeps a reply open, in silence, until the client hangs up."""

    def __init__(self):
        self.begun, self.ended = threading.Event(), threading.Event()

    def __call__(self, handler):
        self.begun.set()
        handler.wait_for_hang_up()
        self.ended.set()


class Clock:
    """It moves only while the connection sleeps."""

    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += max(seconds, 1e-6)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(connection, "time", clock := Clock())
    return clock


def test_as_many_requests_as_n_parallel_run_at_once_and_no_more(remote):
    together, counts = threading.Barrier(3, timeout=60), []

    def reply(body):
        together.wait()
        counts.append(model.activity().running)
        return body["messages"][0]["content"]

    model, _ = remote(reply, n_parallel=3)
    assert [result.text for result in model.batch(list("abcdef"))] == list("abcdef")
    assert (max(counts), model.activity().running) == (3, 0)


@pytest.mark.parametrize("headers", [{"Retry-After": "20"}, {"Retry-After": "99", "retry-after-ms": "20000"}])
def test_a_rate_limit_is_waited_out_for_as_long_as_the_server_says(remote, clock, headers):
    model, _ = remote(*[Fails(429, headers=headers)] * 4, "Hi")
    assert (model("a"), clock.now) == ("Hi", pytest.approx(80))


def test_retry_after_may_be_a_date(remote, clock, monkeypatch):
    monkeypatch.setattr("structgen.backends.openai.rejections.time", type("Then", (), {"time": lambda: 1e9}))
    model, _ = remote(Fails(503, headers={"Retry-After": formatdate(1e9 + 30, usegmt=True)}), "Hi")
    assert (model("a"), clock.now) == ("Hi", pytest.approx(30))


@pytest.mark.parametrize("when", ["0", "Sun, 06 Nov 1994 08:49:37 GMT"])
def test_a_wait_that_is_over_already_does_not_use_up_the_tries_at_once(remote, clock, when):
    assert (remote(Fails(429, headers={"Retry-After": when}), "Hi")[0]("a"), clock.now > 0) == ("Hi", True)


def test_one_rate_limit_holds_back_the_other_requests_and_the_wait_can_be_cancelled(remote):
    model, server = remote(Fails(429, headers={"Retry-After": "250"}), "Hi")
    first = model.submit("a", cancel=(cancel := threading.Event()))
    wait_until(lambda: model._backend._connection._paused_until)
    assert (model.generate("b", time_limit=0.2).finish_reason, len(server.seen)) == ("length", 1)
    cancel.set()
    assert isinstance(first.exception(), CancelledError)


@pytest.mark.parametrize(
    ("reply", "tries", "code"),
    [
        (Fails(429), 11, "rate_limited"),
        (Fails(429, headers={"Retry-After": "nan"}), 11, "rate_limited"),
        (Fails(429, headers={"Retry-After": "86400"}), 1, "rate_limited"),
        (Fails(429, code="insufficient_quota"), 1, "rate_limited"),
        (Fails(503), 3, "model_error"),
        (Fails(404), 1, "model_error"),
        (Fails(400, param="messages"), 1, "model_error"),
        (Fails(400), 3, "model_error"),
        (Fails(500, "See the log for information."), 3, "model_error"),
        (Fails(401), 1, "unauthorized"),
        (Says("H", then=lambda handler: False), 3, "server_unreachable"),
        (Says("H", then=lambda handler: handler.event({"error": {"code": 500, "message": "Oh."}})), 3, "model_error"),
        (b"<html>", 1, "model_error"),
        (b'{"choices": [7]}', 1, "model_error"),
        (b'{"choices": [{"message": {"content": 7}}]}', 1, "model_error"),
    ],
)
def test_a_fault_of_the_servers_is_retried_only_if_it_may_pass(remote, clock, reply, tries, code):
    model, server = remote(reply)
    with pytest.raises(ModelError, match="gpt at http") as caught:
        model("a", int)
    assert (caught.value.code, len(server.seen)) == (code, tries)


def test_a_reply_that_breaks_off_is_not_asked_for_again_once_a_stream_has_shown_it(remote):
    model, server = remote(Says("Hello", then=lambda handler: False), "Bye")
    with pytest.raises(ModelError, match="broke off"):
        list(model.stream("a"))
    assert len(server.seen) == 1


def test_a_server_that_is_gone_is_an_error_of_the_model(serve):
    (server := serve("")).shutdown()
    server.server_close()
    with pytest.raises(ModelError, match="did not answer"):
        Model.from_openai(server.url, "gpt").batch(["a", "b"])


@pytest.mark.parametrize(
    "reply",
    [
        Fails(400, "This model's maximum context length is 8 tokens. Lower max_tokens.", "messages"),
        Fails(400, "Your input exceeds the context window of this model."),
        Fails(400, "Input is too long for requested model."),
        Fails(413),
    ],
)
def test_a_prompt_that_is_too_long_is_the_prompts_fault(remote, reply):
    with pytest.raises(PromptError) as caught:
        remote(reply)[0]("a", max_tokens=5)
    assert caught.value.code == "context_length_exceeded"


@pytest.mark.parametrize("how", ["event", "stream", "model"])
def test_cancelling_hangs_up_on_a_silent_server(remote, how):
    model, _ = remote(Says("Hel", then=(stall := Stall())))
    stream = model.stream("a", cancel=(cancel := threading.Event()))
    assert next(stream).text == "Hel"
    {"event": cancel.set, "stream": stream.close, "model": model.close}[how]()
    with pytest.raises(CancelledError):
        stream.result()
    assert stall.ended.wait(60)


def test_a_request_that_waits_its_turn_can_be_cancelled_and_is_never_sent(remote):
    model, server = remote(Says(then=(stall := Stall())), n_parallel=1)
    running, waiting = model.submit("a"), model.submit("b", cancel=(cancel := threading.Event()))
    assert stall.begun.wait(60)
    cancel.set()
    assert (type(waiting.exception()), running.done(), len(server.seen)) == (CancelledError, False, 1)


def test_the_time_limit_ends_a_text_and_is_an_error_for_an_unfinished_output(remote):
    model, _ = remote(Says("[1, ", then=Stall()))
    result = model.generate("a", time_limit=0.2)
    assert (result.finish_reason, "[1, ".startswith(result.text)) == ("length", True)
    with pytest.raises(IncompleteOutputError, match="time_limit"):
        model.generate("a", list[int], time_limit=0.2)
