"""The MCP server that agent_with_mcp.py starts. It speaks over standard input and output."""

from typing import Literal

from mcp.server.mcpserver import MCPServer

server = MCPServer("warehouse")
STOCK = {"bolts": 412, "nuts": 95, "washers": 0}


@server.tool()
def count_stock(item: Literal["bolts", "nuts", "washers"]) -> str:
    """Count how many of an item are in the warehouse."""
    return f"There are {STOCK[item]} {item} in stock."


server.run()
