"""The tools of MCP servers. The SDK is loaded on first use."""

from structgen.agent.mcp.server import MCPServer

__all__ = ["MCPServer"]
