"""Many clients at once: sharing, the queue, disconnects, slow constraints and shutdown."""

import asyncio
import contextlib
import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import IncompleteRead

import psutil
import pytest

from structgen.server import compiler
from structgen.server.workers import Workers
from tests.integration.server.clients import CHAT, HELLO, SLOW, Http, reply_on, serving, tool, wait_until

LONG = {"messages": HELLO, "ignore_eos": True, "max_tokens": 3000}
SHORT = LONG | {"max_tokens": 3}


def is_alive(process):
    """One that has outlived its parent by a moment may wait for another to reap it."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def workers(server=None):
    children = psutil.Process(server).children()
    return {child for child in children if is_alive(child) and "loky.backend.popen" in "".join(child.cmdline())}


def test_clients_get_their_own_replies(http):
    def ask(number):
        body = {"messages": HELLO, "regex": f"{number}:[a-z]{{5}}:{number}", "stream": number % 2 == 0}
        reply = http.post(CHAT, **body)
        if not body["stream"]:
            return reply.json["choices"][0]["message"]["content"]
        return "".join(event["choices"][0]["delta"].get("content", "") for event in reply.events[:-1])

    with ThreadPoolExecutor(16) as pool:
        for number, text in enumerate(pool.map(ask, range(80))):
            assert re.fullmatch(f"{number}:[a-z]{{5}}:{number}", text)


def test_requests_share_calls_to_the_model(http, script, gate):
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(http.sent("POST", CHAT, LONG | {"max_tokens": 50})) for _ in range(4)]
        gate.wait_for(running=4)
        before = script.activity().decode_calls
        gate.open()
        assert [reply_on(it).json["choices"][0]["finish_reason"] for it in connections] == ["length"] * 4
    assert script.activity().decode_calls - before <= 55


@pytest.mark.parametrize("stream", [False, True])
def test_a_disconnect_frees_every_sequence_of_the_request(http, script, gate, stream):
    def abandoned():
        return re.findall(rf'route="{CHAT}",status="499"}} (.*)', http.get("/metrics").text)[:1]

    before = abandoned()
    with http.sent("POST", CHAT, LONG | {"stream": stream, "n": 3}):
        gate.wait_for(running=3)
    wait_until(lambda: abandoned() != before)
    calls = script.activity().decode_calls
    gate.open()
    wait_until(lambda: not script.activity().running)
    assert script.activity().decode_calls - calls <= 1


def test_a_full_queue_says_when_to_retry_and_then_recovers(serve, script, gate):
    gate.model = script.variant(n_parallel=1)
    http = Http(serve(gate.model, max_queue=1))
    with http.sent("POST", CHAT, SHORT) as first, http.sent("POST", CHAT, SHORT) as second:
        gate.wait_for(running=1, waiting=1)
        refusal = http.post(CHAT, **SHORT)
        assert (refusal.status, refusal.headers["Retry-After"], refusal.error["code"]) == (429, "1", "queue_full")
        assert "llamacpp:requests_deferred 1.0" in http.get("/metrics").text
        gate.open()
        assert [reply_on(first).status, reply_on(second).status, http.post(CHAT, **SHORT).status] == [200] * 3


def test_a_place_is_free_by_the_time_that_its_reply_has_arrived(serve, load_tiny):
    with Http(serve(load_tiny(n_parallel=1), max_queue=0)).connect() as connection:
        for _ in range(50):
            connection.request("POST", CHAT, json.dumps(SHORT | {"stream": True}))
            assert reply_on(connection).status == 200


def test_a_waiting_stream_is_kept_alive(http, gate, monkeypatch):
    monkeypatch.setattr("fastapi.routing._PING_INTERVAL", 0.01)
    with http.sent("POST", "/completion", {"prompt": "a", "stream": True}) as connection:
        assert connection.getresponse().readline() == b": ping\n"


def test_a_slow_schema_holds_up_nobody_and_ends_with_its_client(serve, tiny):
    others = workers()
    http = Http(serve(tiny, compile_timeout=600))
    assert http.chat(regex="a").status == 200
    (worker,) = workers() - others
    idle = worker.cpu_times().user
    with contextlib.ExitStack() as clients:
        for _ in range(5):
            clients.enter_context(http.sent("POST", CHAT, {"messages": HELLO, "json_schema": {"properties": SLOW}}))
        wait_until(lambda: worker.cpu_times().user > idle + 0.1)
        assert [http.chat(regex=regex).json["choices"][0]["message"]["content"] for regex in "ab"] == ["a", "b"]
        assert worker.is_running()
        assert len(workers() - others) <= 3  # The five share one, and a spare may be starting.
    wait_until(lambda: not worker.is_running())


def test_slow_schemas_never_take_the_last_worker(serve, tiny):
    http = Http(serve(tiny, compile_timeout=600))
    bodies = [{"messages": HELLO, "json_schema": {"title": title, "properties": SLOW}} for title in "abcd"]
    with contextlib.ExitStack() as clients:
        sockets = {it.sock: it for it in (clients.enter_context(http.sent("POST", CHAT, body)) for body in bodies)}
        refusal = reply_on(sockets[select.select(sockets, [], [], 120)[0][0]])
        assert (refusal.status, refusal.headers["Retry-After"]) == (503, "5")
        wait_until(lambda: http.chat(regex="a").status == 200)


def test_compiling_has_a_time_limit(serve, tiny):
    http = Http(serve(tiny, compile_timeout=0.1))
    for field, value in ("json_schema", {"properties": SLOW}), ("tools", [tool("f", **SLOW)]):
        error = http.chat(**{field: value}).error
        assert (error["param"], error["code"]) == (field, "constraint_too_large")
        assert "0.1 seconds" in error["message"]


def test_slow_tools_are_compiled_one_list_at_a_time_and_hold_up_no_other_request(http, tiny, monkeypatch):
    entered, release, submit = [], threading.Event(), tiny.submit

    def held(prompt, output, **options):
        if options["tools"]:
            entered.append(options["tools"])
            release.wait(60)
        return submit(prompt, output, **options)

    monkeypatch.setattr(tiny, "submit", held)
    monkeypatch.setattr(compiler, "_SLOW_SECONDS", -1)
    bodies = [SHORT | {"tools": [tool(name)], "tool_choice": "none"} for name in ("slow", "slower")]
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(http.sent("POST", CHAT, body)) for body in bodies]
        stack.callback(release.set)
        wait_until(lambda: entered)
        assert [http.chat(regex=f"quick {number}").status for number in range(5)] == [200] * 5
        assert len(entered) == 1
        release.set()
        assert [reply_on(connection).status for connection in connections] == [200, 200]


def test_a_worker_that_died_is_replaced(serve, tiny):
    others = workers()
    http = Http(serve(tiny))
    assert http.chat(regex="a").status == 200
    (worker,) = workers() - others
    worker.kill()
    wait_until(lambda: not worker.is_running())
    assert http.get("/health").status == http.chat(regex="b").status == 200


@contextlib.contextmanager
def command(model, *flags, **process):
    """`structgen serve` and a client of it. It must end without a word, and leave no process behind."""
    words = [sys.executable, "-P", "-m", "structgen", "serve", "-m", model.path, "--port", "0", "-np", "1", "-t", "1"]
    with subprocess.Popen([*words, "--seed", "0", *flags], stderr=subprocess.PIPE, text=True, **process) as server:
        try:
            http = Http(server.stderr.readline().split()[-1])
            wait_until(lambda: workers(server.pid))
            children = psutil.Process(server.pid).children()
            yield server, http
            assert (server.stderr.read(), server.wait() in (0, -signal.SIGTERM)) == ("", True)
        finally:
            server.kill()
    wait_until(lambda: not any(map(is_alive, children)))


def test_the_command_drains_its_queue(tiny):
    key, body = {"Authorization": "Bearer b"}, {"prompt": "a", "regex": "[a-z]{600}", "stream": True}
    with command(tiny, "--api-key", "a,b", "--alias", "mine") as (server, http), contextlib.ExitStack() as stack:
        assert http.url.startswith("http://127.0.0.1:")
        assert (http.get("/v1/models").status, http.get("/v1/models", key).json["data"][0]["id"]) == (401, "mine")
        replies = [stack.enter_context(http.sent("POST", "/completion", body, key)).getresponse() for _ in range(3)]
        server.terminate()
        assert [reply.read().count(b'"stop_type":"eos"') for reply in replies] == [1, 1, 1]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("is_warm", [False, True])
def test_a_signal_to_the_whole_group_spares_the_workers(tiny, stop, is_warm):
    body = {"prompt": "a", "json_schema": {"properties": dict(list(SLOW.items())[: len(SLOW) // 50]), "type": "null"}}
    with command(tiny, "--compile-timeout", "600", start_new_session=True) as (server, http):
        assert not is_warm or http.chat(regex="a").status == 200
        with http.sent("POST", "/completion", body) as connection:
            assert http.get("/health").status == 200  # By now, the request has been taken.
            os.killpg(server.pid, stop)
            assert reply_on(connection).status == 200


def test_a_worker_that_ran_out_of_time_leaves_nothing_to_warn_of(tiny):
    with command(tiny, "--compile-timeout", "0.1") as (server, http):
        assert http.chat(json_schema={"properties": SLOW}).error["code"] == "constraint_too_large"
        server.terminate()


def test_workers_import_nothing_from_the_current_folder(tiny, tmp_path):
    for name in "queue", "signal", "pickle":
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    with command(tiny, cwd=tmp_path) as (server, http):
        assert http.chat(regex="a").status == 200
        server.terminate()


def test_a_client_that_leaves_during_a_short_call_costs_no_worker(monkeypatch):
    monkeypatch.setattr("structgen.server.workers._PATIENCE", 2)

    async def leave():
        pool = Workers(10)
        try:
            first = await pool.run(os.getpid)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(pool.run(time.sleep, 0.02), 0.005)
            return first, await pool.run(os.getpid)
        finally:
            await pool.close()

    first, second = asyncio.run(leave())
    assert first == second


def test_a_second_ctrl_c_does_not_wait(tiny):
    slow = {"messages": HELLO, "json_schema": {"properties": SLOW}}
    with command(tiny, "--compile-timeout", "600") as (server, http), http.sent("POST", CHAT, slow) as connection:
        assert http.chat(regex="a").status == 200
        server.send_signal(signal.SIGINT)
        with pytest.raises(ConnectionError):
            wait_until(lambda: not http.get("/health"))
        assert server.poll() is None
        server.send_signal(signal.SIGINT)
        with pytest.raises(ConnectionError):
            reply_on(connection)


def test_a_script_without_a_main_guard_serves_as_the_command_does(tiny, tmp_path):
    model = f"structgen.Model({str(tiny.path)!r}, n_threads=1)"
    program = f"import structgen.server as s, structgen; s.serve({model}, s.ServerSettings(alias='mine'), port=0)"
    (tmp_path / "script.py").write_text(program)
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert Http(server.stderr.readline().split()[-1]).chat(regex="a").json["model"] == "mine"
            server.send_signal(signal.SIGINT)
            assert (server.stderr.read(), server.wait()) == ("", 0)
        finally:
            server.kill()


def test_a_port_in_use_is_reported_before_the_model_loads():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [sys.executable, "-m", "structgen", "serve", "-m", "none.gguf", "--port", str(taken.getsockname()[1])]
        ended = subprocess.run(command, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr.startswith("error: cannot listen on port")) == (2, True)


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_stops_reading_cannot_hold_up_a_shutdown(tiny, stream):
    # Over ten megabytes, which no socket's buffers hold.
    body = {"prompt": "a", "n_predict": 500, "ignore_eos": True, "n_probs": 20, "n": 16, "stream": stream}
    with contextlib.ExitStack() as client:
        with serving(tiny, client_timeout=0.5) as url:
            unread = client.enter_context(Http(url).sent("POST", "/completion", body)).getresponse()
        with pytest.raises((IncompleteRead, ConnectionResetError)):
            unread.read()


def test_without_the_extra_the_command_names_it():
    program = "import sys; sys.modules['fastapi'] = None; from structgen.cli import main; main()"
    ended = subprocess.run([sys.executable, "-c", program, "serve"], capture_output=True, text=True)
    assert (ended.returncode, "[server] extra" in ended.stderr) == (2, True)
