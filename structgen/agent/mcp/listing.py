"""A server's list of tools, read so that a fault in one tool costs only that tool."""

from __future__ import annotations

import hashlib
import logging
import re
from collections.abc import Collection
from typing import Any

import pydantic
from mcp import Client, types
from mcp.client import ClientSession, MCPMessage, SendNext
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types.methods import validate_server_result

from structgen._internal.arguments import shown
from structgen.chat.calls import check_tools
from structgen.errors import StructgenError
from structgen.tools import Tool

_LOG = logging.getLogger("structgen.mcp")
_LONGEST_NAME = 128
_UNFIT = re.compile(r"[^\w.:/-]")


class Listing:
    """What the server called `server` offers in one session."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._listed: dict[str, types.Tool] = {}
        self._warned: set[str] = set()
        self._tools: dict[str, Tool] | None = None

    async def screen(self, message: MCPMessage[ClientSession], send: SendNext) -> dict[str, Any]:
        """Middleware for the SDK, which would refuse a whole page for one malformed tool."""
        page = await send(message)
        if message.method != "tools/list" or not isinstance(page.get("tools"), list):
            return page
        version, kept = message.context.protocol_version or "", []
        validate_server_result(message.method, version, page | {"tools": []})
        for entry in page["tools"]:
            try:
                kept.append(_acceptable(entry, page, version))
            except pydantic.ValidationError as error:
                fault = error.errors()[0]
                place = ".".join(map(str, fault["loc"][2:])) or "its entry"
                self._leave_out(entry.get("name") if isinstance(entry, dict) else entry, f"{place}: {fault['msg']}")
        return page | {"tools": kept}

    async def read(self, client: Client) -> None:
        """Follows the pages. Only a missing cursor marks the last, and one that comes again would repeat them."""
        if client.server_capabilities.tools is None:
            return
        cursor: str | None = None
        followed: set[str | None] = set()
        while cursor not in followed:
            followed.add(cursor)
            try:
                page = await client.list_tools(cursor=cursor)
            except (ConnectionClosedError, SessionNotFoundError):
                raise
            except (MCPError, pydantic.ValidationError):
                if cursor == "":  # This server did mean it as the end.
                    return
                raise
            for tool in page.tools:
                if self._listed.setdefault(tool.name, tool) != tool:
                    self._leave_out(tool.name, "an earlier tool has the same name")
            cursor = page.next_cursor
        if cursor is not None and "" not in followed:
            self._warn(f"gave the cursor {shown(cursor)} twice, so its list of tools may be incomplete")

    def tools(self) -> dict[str, Tool]:
        """The tools that a model can call, without functions, by the names that the server knows them by."""
        if self._tools is None:
            names = _fitted_names(self._listed)
            self._tools = {name: tool for name in self._listed if (tool := self._tool(self._listed[name], names[name]))}
        return self._tools

    def _tool(self, listed: types.Tool, name: str) -> Tool | None:
        if listed.execution and listed.execution.task_support == "required":
            self._leave_out(listed.name, "it runs only as a task")
            return None
        try:
            tool = Tool(name, listed.description or listed.title or "", listed.input_schema)
            check_tools([tool])
        except StructgenError as error:
            self._leave_out(listed.name, str(error))
            return None
        return tool

    def _leave_out(self, name: object, reason: str) -> None:
        self._warn(f"lists a tool {shown(name)} that is left out: {reason}")

    def _warn(self, note: str) -> None:
        if note not in self._warned:  # A page may be read again.
            self._warned.add(note)
            _LOG.warning("the MCP server %s %s", self._server, note)


def _acceptable(entry: Any, page: dict[str, Any], version: str) -> Any:
    """The entry without the faults that do not matter here. Any other raises `pydantic.ValidationError`."""

    def checked(tool: Any) -> Any:
        validate_server_result("tools/list", version, page | {"tools": [tool]})
        return tool

    if not isinstance(entry, dict):
        return checked(entry)
    schema = entry.get("inputSchema") or {"properties": {}}
    if isinstance(schema, dict):  # Some servers write an empty list or object as null.
        nulls = [key for key in ("properties", "required") if schema.get(key) is None]
        schema = {"type": "object"} | {key: value for key, value in schema.items() if key not in nulls}
    entry = entry | {"inputSchema": schema}
    try:
        return checked(entry)
    except pydantic.ValidationError:  # A tool works without its icons, its hints and the schema of its output.
        return checked({key: entry[key] for key in entry.keys() & {"name", "description", "inputSchema", "execution"}})


def _fitted_names(names: Collection[str]) -> dict[str, str]:
    """A distinct name that `Tool` takes for each of `names`. One that it takes already stays as it is."""
    fitted: dict[str, str] = {}
    taken = {"", *names}
    for name in names:
        new = _UNFIT.sub("_", name)
        if new == name and 0 < len(name) <= _LONGEST_NAME:
            fitted[name] = name
            continue
        while new in taken or len(new) > _LONGEST_NAME:
            suffix = "_" + hashlib.sha256(ascii((name, new)).encode()).hexdigest()[:6]
            new = new[: _LONGEST_NAME - len(suffix)] + suffix
        fitted[name] = new
        taken.add(new)
    return fitted
