"""How calls are run: results, errors, approval, time limits and interruptions."""

import asyncio
import contextvars
import datetime
import itertools
import os
import signal
import sqlite3
import sys
import threading

import numpy as np
import pytest
from pydantic import BaseModel

from structgen import Tool
from structgen.agent import Transcript
from structgen.errors import MCPServerError, OptionError, ToolError
from tests.agent.servers import are_gone, old_server
from tests.integration.agent.conftest import calls

ACT = calls(("act", {}))
TWICE = calls(("act", {}), ("act", {}))


class Day(BaseModel):
    date: datetime.date


def act(function):
    return Tool("act", function=function)


def raising(error):
    def function():
        raise error

    return function


def awaiting(function):
    async def awaited():
        return function()

    return awaited


async def counting():
    for number in range(3):
        yield number


def failing_generator():
    yield 1 / 0


def test_every_kind_of_result_and_error_becomes_text(either):
    (loop := []).append(loop)
    cases = [
        (lambda: "plain é", "ok", "plain é"),
        (lambda: None, "ok", "null"),
        (lambda: [Day(date="2026-01-02"), {"é"}], "ok", '[{"date":"2026-01-02"},["é"]]'),
        (lambda: {"a": np.arange(2), "b": np.int32(3)}, "ok", '{"a":[0,1],"b":3}'),
        (lambda: b"a\xff", "ok", "a\ufffd"),
        (lambda: "a\udcff", "ok", "a\\udcff"),
        (lambda: loop, "ok", "[[...]]"),
        (lambda: (n for n in range(3)), "ok", "[0,1,2]"),
        (counting, "ok", "[0,1,2]"),
        (awaiting(lambda: 5), "ok", "5"),
        (failing_generator, "error", "Error: ZeroDivisionError: division by zero"),
        (raising(ToolError("no such city")), "error", "Error: no such city"),
        (raising(StopIteration()), "error", "Error: StopIteration"),
        (raising(TimeoutError("its own")), "error", "Error: TimeoutError: its own"),
        (awaiting(raising(asyncio.CancelledError())), "error", "Error: CancelledError"),
        (lambda: sys.exit(2), "error", "Error: SystemExit: 2"),
        (awaiting(lambda: sys.exit(2)), "error", "Error: SystemExit: 2"),
    ]

    def run(case: int):
        return cases[case][0]()

    result = either.run(either.agent([run]), calls(*[("run", {"case": n}) for n in range(len(cases))]), "Done.")
    assert [(finished.status, finished.content) for finished in result.calls] == [case[1:] for case in cases]
    assert b"Error: no such city" in either.script.seen


def test_an_endless_generator_ends(stage):
    result = stage.run(stage.agent([act(lambda: itertools.repeat(0))]), ACT, "Done.")
    assert len(result.calls[0].value) == 1_000_000


def test_a_resumed_calls_arguments_are_validated_again(stage):
    call = {"id": "a", "type": "function", "function": {"name": "Day", "arguments": '{"date": "soon"}'}}
    transcript = Transcript([{"role": "user", "content": "Go."}, {"role": "assistant", "tool_calls": [call]}])
    agent = stage.agent([Tool.of(Day, function=str)], approve=lambda _: pytest.fail("an invalid call was offered"))
    (finished,) = stage.run(agent, "Done.", prompt=None, transcript=transcript).calls
    assert finished.content.startswith("Error: date is invalid")


@pytest.mark.parametrize("wrap", [lambda function: function, awaiting], ids=["sync", "async"])
def test_only_approved_calls_run(either, wrap):
    ran, verdict = [], wrap(iter([False, True, "Not today."]).__next__)
    agent = either.agent([act(lambda: ran.append(1))], approve=lambda call: verdict())
    result = either.run(agent, calls(*[("act", {})] * 3), "Done.")
    assert [finished.status for finished in result.calls] == ["refused", "ok", "refused"]
    assert result.calls[2].content == "The user refused this call. Not today."
    assert ran == [1]


def test_a_call_stays_pending_until_a_hook_gives_a_verdict(either):
    tool, transcript = act(lambda: "ran"), Transcript()
    with pytest.raises(OptionError, match="approve must return True, False or a reason to refuse, not None"):
        either.run(either.agent([tool], approve=lambda call: None), ACT, transcript=transcript)
    assert len(transcript.pending) == 1
    assert either.run(either.agent([tool]), "Done.", prompt=None, transcript=transcript).calls[0].value == "ran"


def test_at_its_time_limit_a_function_is_abandoned_and_a_coroutine_cancelled(either):
    release, cancelled = threading.Event(), threading.Event()

    def block():
        release.wait()

    async def sleep():
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    def check() -> bool:
        return cancelled.wait(30)

    agent = either.agent([block, sleep, check], tool_timeout={"block": 0.05, "sleep": 1})
    result = either.run(agent, calls(("block", {}), ("sleep", {}), ("check", {})), "Done.")
    release.set()
    assert [finished.status for finished in result.calls] == ["timeout", "timeout", "ok"]
    assert [result.calls[0].content, result.calls[2].value] == ["Error: block gave no result within 0.05 s.", True]


def test_concurrent_calls_overlap_and_keep_their_order(either):
    second_is_done = threading.Event()

    def first() -> str:
        return "first" if second_is_done.wait(30) else "alone"

    async def second() -> str:
        return "second"

    def release(event):
        if getattr(event, "value", None) == "second":
            second_is_done.set()

    agent = either.agent([first, second], concurrent=True)
    result = either.run(agent, calls(("first", {}), ("second", {})), "Done.", on_event=release)
    assert [message["content"] for message in result.transcript.messages[2:4]] == ["first", "second"]


def test_with_no_time_limit_a_tool_runs_on_the_callers_thread(stage):
    database = sqlite3.connect(":memory:")
    agent = stage.agent([act(lambda: database.execute("select 6 * 7"))], tool_timeout=None)
    assert stage.run(agent, ACT, "Done.").calls[0].content == "[[42]]"
    database.close()


def test_tools_see_the_callers_context(either):
    user = contextvars.ContextVar("user")
    user.set("Ada")
    agent = either.agent([act(user.get), Tool("wait", function=awaiting(user.get))])
    result = either.run(agent, calls(("act", {}), ("wait", {})), "Done.")
    assert [finished.value for finished in result.calls] == ["Ada", "Ada"]


def test_run_works_inside_an_event_loop_as_in_a_notebook(stage):
    async def cell():
        return stage.run(stage.agent([act(awaiting(lambda: 5))]), ACT, "Done.")

    assert asyncio.run(cell()).calls[0].value == 5


@pytest.mark.parametrize("timeout", [60, None])
def test_ctrl_c_in_a_call_is_recorded_so_that_it_is_not_repeated(stage, timeout):
    release, transcript = threading.Event(), Transcript()

    def interrupt():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(30)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without it.
    try:
        with pytest.raises(KeyboardInterrupt):
            stage.run(stage.agent([act(interrupt)], tool_timeout=timeout), TWICE, transcript=transcript)
    finally:
        signal.signal(signal.SIGINT, previous)
        release.set()
    assert "interrupted" in transcript.messages[2]["content"]
    assert len(transcript.pending) == 1


def test_cancelling_the_task_cancels_its_tool(stage):
    transcript = Transcript()

    async def cancel_midway():
        started, ended = asyncio.Event(), asyncio.Event()

        async def sleep():
            try:
                started.set()
                await asyncio.Event().wait()
            finally:
                ended.set()

        run = stage.agent([act(sleep)]).arun("Go.", transcript=transcript, on_event=stage.watcher([TWICE]))
        task = asyncio.create_task(run)
        await started.wait()
        task.cancel()
        await ended.wait()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(asyncio.wait_for(cancel_midway(), 60))
    assert "interrupted" in transcript.messages[2]["content"]
    assert len(transcript.pending) == 1


def test_a_dead_server_ends_the_run_and_a_resumed_run_restarts_it(either):
    get_pid = calls(("get_pid", {}))
    with old_server() as server:
        first = either.run(agent := either.agent([server]), get_pid, "Done.")
        os.kill(pid := int(first.calls[0].value), signal.SIGKILL)
        assert are_gone([pid])
        with pytest.raises(MCPServerError, match="killed by signal 9"):
            either.run(agent, get_pid, transcript=first.transcript)
        resumed = either.run(agent, get_pid, "Done.", prompt=None, transcript=first.transcript)
    assert int(resumed.calls[0].value) != pid
    assert are_gone([int(resumed.calls[0].value)], within=0)
