import asyncio
import json
import threading
import time

import pytest
from opentelemetry import trace

from structgen import Agent, CallFinished, Tool, Transcript
from structgen.errors import ModelError
from structgen.testing import ScriptedModel, call
from tests.agent.servers import old_server
from tests.traces import CAPTURE, ending, exported, is_child, span_named

RUNS = [lambda agent, *prompt: agent.run(*prompt), lambda agent, *prompt: asyncio.run(agent.arun(*prompt))]


def plain(word: str) -> str:
    """Shout a word."""
    with span_named("inside plain"):
        return word.upper()


async def awaited(word: str) -> str:
    await asyncio.sleep(0)
    with span_named("inside awaited"):
        return word.upper()


def failing(word: str) -> str:
    raise KeyError(word)


async def endless() -> None:
    await asyncio.sleep(60)


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("options", [{}, {"concurrent": True}, {"tool_timeout": None}])
def test_a_run_is_a_tree_across_threads_and_loops(run, options, spans):
    model = ScriptedModel([[call("plain", word="a"), call("awaited", word="b")], "Done."])
    with span_named("outer") as outer:
        result = run(Agent(model, [plain, awaited], name="crier", **options), "Go.")
        assert trace.get_current_span() is outer
    (root,) = spans("invoke_agent crier")
    assert is_child(root, outer)
    assert root.attributes["gen_ai.agent.name"] == "crier"
    assert root.attributes["gen_ai.usage.input_tokens"] == result.usage.prompt_tokens
    assert [is_child(span, root) for span in spans("chat") + spans("execute_tool")] == [True] * 4
    for name in "plain", "awaited":
        assert is_child(*spans(f"inside {name}"), *spans(f"execute_tool {name}"))
    assert dict(spans("execute_tool plain")[0].attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "plain",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.description": "Shout a word.",
        "gen_ai.tool.call.id": result.steps[0].tool_calls[0].id,
    }


def test_a_call_to_an_mcp_server_is_the_parent_of_the_sdks_span(spans, monkeypatch):
    with old_server() as server:
        monkeypatch.setattr("mcp.shared._otel._tracer", trace.get_tracer("mcp"))
        Agent(ScriptedModel([call("get_pid"), "Done."]), [server]).run("Go.")
    assert is_child(*spans("MCP send tools/call"), *spans("execute_tool"))


@pytest.mark.parametrize("capture", ["false", "true"])
def test_content_is_recorded_only_on_request(capture, spans, monkeypatch):
    monkeypatch.setenv(CAPTURE, capture)
    model = ScriptedModel([[call("plain", word="hush1"), call("failing", word="hush2")], "hush3"])
    Agent(model, [plain, failing], instructions="hush4").run("hush5")
    assert list(map(ending, spans("execute_tool") + spans("invoke_agent"))) == ["ok", "KeyError", "ok"]
    if capture == "false":
        assert "hush" not in exported(spans()).lower()
        return
    good, bad = spans("execute_tool")
    assert json.loads(good.attributes["gen_ai.tool.call.arguments"]) == {"word": "hush1"}
    assert (good.attributes["gen_ai.tool.call.result"], bad.status.description) == ("HUSH1", "'hush2'")
    assert all(word in exported(spans("invoke_agent")) for word in ("hush3", "hush4", "hush5"))


@pytest.mark.parametrize("run", RUNS)
def test_a_timeout_and_a_failed_run_end_their_spans(run, spans):
    with pytest.raises(ModelError):
        run(Agent(ScriptedModel([call("endless")]), [endless], tool_timeout=0.01), "Go.")
    failed = "structgen.errors.ModelError"
    assert list(map(ending, spans())) == ["ok", "timeout", failed, failed]
    assert spans()[-1].name == "invoke_agent"


def test_cancelling_a_run_ends_its_spans(spans):
    async def main():
        async def stop() -> None:
            task.cancel()
            await endless()

        task = asyncio.create_task(Agent(ScriptedModel([call("stop")]), [stop]).arun("Go."))
        await asyncio.wait([task])

    asyncio.run(main())
    assert list(map(ending, spans())) == ["ok", "cancelled", "cancelled"]


def test_an_invalid_call_is_an_error_and_a_refused_one_has_no_span(spans):
    turn = ScriptedModel([[call("failing", word="a"), call("plain", word="b")]]).generate("?", tools=[plain, failing])
    transcript = Transcript([{"role": "user", "content": "Go."}, turn.message])
    Agent(ScriptedModel(["Done."]), [plain], approve=lambda _: False).run(transcript=transcript)
    (span,) = spans("execute_tool")
    assert (span.name, ending(span)) == ("execute_tool failing", "structgen.errors.ToolError")


def test_a_slow_hook_does_not_lengthen_another_call(spans):
    in_hook, left_hook = threading.Event(), []

    def watch(event):
        if isinstance(event, CallFinished) and not in_hook.is_set():
            in_hook.set()
            time.sleep(0.3)
            left_hook.append(time.time_ns())

    model = ScriptedModel([[call("plain", word="a"), call("later")], "Done."])
    Agent(model, [plain, Tool("later", function=in_hook.wait)], concurrent=True).run("Go.", on_event=watch)
    assert spans("execute_tool later")[0].end_time < left_hook[0]
