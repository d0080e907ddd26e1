"""An MCP server of the 2025 protocol, without the SDK, so it starts at once. It lists its tools a page at a time.

The variable PAGES may hold other pages, by their cursors. Its tools then reply with their `result` or their own name.
In place of a page may stand an error's code, or "exit".
"""

import json
import os
import sys

NAMES = ["get pid", "echo", "structured", "reject"]
PAGES = json.loads(os.environ.get("PAGES", "{}"))


def answer(method, params):
    if method == "initialize":
        about = {"name": "old", "version": "1"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list" and PAGES:
        page = PAGES.get(params.get("cursor", "first"))
        if page == "exit":
            sys.exit()
        if isinstance(page, int):
            return {"error": {"code": page, "message": "failed"}}
        return {"result": page} if page else {"error": {"code": -32602, "message": "no such cursor"}}
    if method == "tools/call" and PAGES:
        return {"result": params["arguments"].get("result") or {"content": [{"type": "text", "text": params["name"]}]}}
    if method == "tools/list":
        page = int(params.get("cursor", 0))
        more = {"nextCursor": str(page + 1)} if page + 1 < len(NAMES) else {}
        return {"result": {"tools": [{"name": NAMES[page], "inputSchema": {"type": "object"}}], **more}}
    if method != "tools/call" or params["name"] == "reject":
        return {"error": {"code": -32601, "message": "not here"}}
    if params["name"] == "structured":
        return {"result": {"content": [], "structuredContent": {"city": "Zürich"}}}
    text = json.dumps(params["arguments"] if params["name"] == "echo" else os.getpid())
    return {"result": {"content": [{"type": "text", "text": text}]}}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = answer(request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
