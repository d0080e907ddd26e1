"""An MCP server on the official SDK, with tools that misbehave. Usage: warehouse.py [HTTP_KEY]

With a key it serves streamable HTTP, and prints its port.
"""

import os
import signal
import socket
import subprocess
import sys
import time

import anyio
import uvicorn
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import PlainTextResponse

server = MCPServer("warehouse", log_level="ERROR")
cancelled = []


@server.tool()
def count_stock(item: str) -> str:
    """Count how many of an item are in the warehouse."""
    if not item:
        raise ToolError("an item needs a name")
    return f"There are {os.environ.get('STOCK', '7')} in stock."


@server.tool()
def photograph() -> list:
    return ["the shelf", Image(data=b"\x89PNG", format="png")]


@server.tool()
def hire() -> str:
    """Starts a process that outlives the server and keeps its pipes open."""
    child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(120)"])
    return f"{os.getpid()} {child.pid}"


@server.tool()
async def dawdle() -> str:
    try:
        await anyio.sleep(120)
    finally:
        cancelled.append(True)
    return "done"


@server.tool()
def count_cancelled() -> int:
    return len(cancelled)


@server.tool()
async def crash() -> str:
    print("the roof fell in", file=sys.stderr, flush=True)
    os._exit(3)


@server.tool()
async def freeze() -> str:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    time.sleep(120)
    return "done"


@server.tool()
def list_shelves() -> list[dict[str, int]]:
    return [{"shelf": 1}, {"shelf": 2}]


def serve_http(key):
    inner = server.streamable_http_app()

    async def app(scope, receive, send):
        is_allowed = scope["type"] != "http" or (b"x-key", key.encode()) in scope["headers"]
        await (inner if is_allowed else PlainTextResponse("no", 401))(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


if __name__ == "__main__":
    serve_http(sys.argv[1]) if sys.argv[1:] else server.run()
