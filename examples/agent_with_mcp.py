"""An agent that uses the tools of an MCP server, from async code. It needs the mcp extra."""

import asyncio
import sys
from pathlib import Path

from pydantic import BaseModel

import structgen


class Stock(BaseModel):
    item: str
    count: int


async def main() -> None:
    model = structgen.Model()
    async with structgen.MCPServer.stdio(sys.executable, Path(__file__).parent / "servers" / "warehouse.py") as server:
        agent = structgen.Agent(model, [server], output=Stock, tool_choice="required", max_steps=3, max_tokens=100)
        result = await agent.arun("How many bolts are in stock?")
    for finished in result.calls:
        print(f"[{finished.status}]", finished.call.name, finished.call.arguments, "->", finished.content)
    print(repr(result.value))


asyncio.run(main())
