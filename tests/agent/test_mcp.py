import asyncio
import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from structgen.agent import MCPServer
from structgen.errors import MCPServerError, MissingExtraError, OptionError, ToolError
from tests.agent.servers import OLD_SERVER, are_gone, is_alive, old_server, warehouse, warehouse_over_http


def call(server, name, /, limit=60, **arguments):
    (tool,) = [tool for tool in server.tools() if tool.name == name]
    return asyncio.run(asyncio.wait_for(tool.bind(arguments)(), limit))


def children():
    return {process.pid for process in psutil.Process().children(recursive=True)}


@pytest.fixture(scope="module")
def url():
    with warehouse_over_http("sesame") as address:
        yield address


@pytest.fixture(scope="module", params=["stdio", "http"])
def server(request):
    if request.param == "stdio":
        unstarted = warehouse()
    else:
        unstarted = MCPServer.http(request.getfixturevalue("url"), headers={"X-Key": "sesame"}, timeout=120)
    with unstarted as started:
        yield started


def test_a_servers_tools_have_its_descriptions_and_schemas(server):
    tool = server.tools()[0]
    assert (tool.name, tool.description) == ("count_stock", "Count how many of an item are in the warehouse.")
    assert tool.parameters["required"] == ["item"]
    assert call(server, "count_stock", item="bolt") == "There are 7 in stock."


def test_what_the_sdk_sends_as_text_and_as_data_is_read_once(server):
    assert call(server, "list_shelves").count("shelf") == 2


def test_a_tools_failure_leaves_its_server_running(server):
    with pytest.raises(ToolError, match="an item needs a name"):
        call(server, "count_stock", item="")
    assert call(server, "photograph") == "the shelf\n[image, which cannot be shown]"


def test_a_call_that_is_given_up_is_cancelled_on_the_server(server):
    with pytest.raises(TimeoutError):
        call(server, "dawdle", limit=1)
    assert any(call(server, "count_cancelled") == "1" for _ in range(200))


def test_an_older_server_gives_all_its_pages_and_kinds_of_result():
    with old_server() as server:
        assert [tool.name for tool in server.tools()] == ["get_pid", "echo", "structured", "reject"]
        assert json.loads(call(server, "echo", name="é", self=1)) == {"name": "é", "self": 1}
        assert call(server, "structured") == '{"city": "Zürich"}'
        with pytest.raises(ToolError, match="not here"):
            call(server, "reject")


def test_a_refusal_gives_its_status_and_hides_the_urls_secrets(url):
    with pytest.raises(MCPServerError, match="HTTP 401") as caught:
        MCPServer.http(url.replace("//", "//ada:hunter2@") + "?key=hunter2", timeout=120).tools()
    assert url in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_an_address_without_its_path_gets_a_hint(url):
    with pytest.raises(MCPServerError, match=r"(?s)HTTP 404.*/mcp"):
        MCPServer.http(url.removesuffix("/mcp"), headers={"X-Key": "sesame"}, timeout=120).tools()


def test_an_http_server_that_dies_is_reported_at_every_later_use():
    with warehouse_over_http("key") as url, MCPServer.http(url, headers={"X-Key": "key"}, timeout=120) as server:
        with pytest.raises(MCPServerError, match="was lost in a call to crash"):
            call(server, "crash")
        with pytest.raises(MCPServerError, match="did not start"):
            server.tools()


def test_a_crash_is_explained_and_takes_the_servers_children_along():
    with warehouse() as server:
        pids = [*map(int, call(server, "hire").split())]
        assert all(map(is_alive, pids))
        with pytest.raises(MCPServerError, match=r"(?s)lost in a call to crash.*the roof fell in.*exit status 3"):
            call(server, "crash")
        assert are_gone(pids)


def test_a_server_that_hangs_and_ignores_signals_is_killed():
    with warehouse() as server:
        pids = [*map(int, call(server, "hire").split())]
        server._connection._timeout = 0.3  # It needed longer than this to start.
        with pytest.raises(TimeoutError):
            call(server, "freeze", limit=1)
        with pytest.raises(MCPServerError, match="hung in a call"):
            call(server, "count_stock", item="bolt")
        assert are_gone(pids)


def test_a_server_that_died_while_idle_is_reported_once_and_then_started_afresh():
    with old_server() as server:
        first = int(call(server, "get_pid"))
        os.kill(first, signal.SIGKILL)
        assert are_gone([first])
        with pytest.raises(MCPServerError, match="killed by signal 9"):
            call(server, "get_pid")
        assert is_alive(second := int(call(server, "get_pid")))
    assert not is_alive(second)


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        (["no-such-program"], {}, "no-such-program cannot be run: No such file"),
        ([sys.executable], {"cwd": "/no/such/folder"}, "did not start.*/no/such/folder"),
        ([sys.executable, "-c", "import no_such_module"], {}, "(?s)did not start.*No module named 'no_such_module'"),
        ([sys.executable, "-c", "import time; time.sleep(120)"], {"timeout": 0.3}, "within its timeout of 0.3 s"),
    ],
)
def test_a_server_that_does_not_start_says_why_and_leaves_nothing(command, options, message):
    before = children()
    with pytest.raises(MCPServerError, match=message):
        MCPServer.stdio(*command, **options).tools()
    assert children() <= before


def test_dropping_a_server_stops_it():
    pid = int(call(old_server(), "get_pid"))
    assert are_gone([pid])


def test_an_async_block_starts_and_stops_a_server():
    async def use():
        async with old_server() as server:
            return await asyncio.gather(*(server.tools()[0].bind({})() for _ in range(5)))

    (pid,) = set(asyncio.run(use()))
    assert not is_alive(int(pid))


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_a_server_does_not_outlive_its_client(ending):
    stubborn = f"import runpy, time; runpy.run_path({str(OLD_SERVER)!r}, run_name='__main__'); time.sleep(120)"
    client = f"""
import asyncio, os, sys
from structgen.agent import MCPServer
server = MCPServer.stdio(sys.executable, "-c", {stubborn!r})
print(asyncio.run(server.tools()[0].function()), flush=True)
{ending}
"""
    finished = subprocess.run([sys.executable, "-c", client], capture_output=True, text=True, timeout=100)
    assert finished.stderr == ""
    assert are_gone([int(finished.stdout)])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MCPServer.stdio(["python", "server.py"]), "word by word"),
        (lambda: MCPServer.stdio(f"{sys.executable} server.py"), "is no program: .*word by word"),
        (lambda: MCPServer.stdio(OLD_SERVER.name, cwd=OLD_SERVER.parent), "is no program: .*word by word"),
        (lambda: MCPServer.stdio("python", 8000), "each word of a command must be a string"),
        (lambda: MCPServer("server.py"), "use MCPServer.stdio"),
        (lambda: MCPServer.stdio("python", env={"PORT": 80}), "env must map strings to strings"),
        (lambda: MCPServer.stdio("python", cwd=5), "cwd must be a string or a path"),
        (lambda: MCPServer.stdio("python", timeout=-1), "timeout must be"),
        (lambda: MCPServer.http("localhost:8000"), "url must be"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(OptionError, match=message):
        make()


def test_without_the_sdk_the_error_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "structgen.agent.mcp.transports", raising=False)
    monkeypatch.setitem(sys.modules, "mcp.client.stdio", None)
    with pytest.raises(MissingExtraError, match=r"\[mcp\]"):
        MCPServer.stdio("python")
