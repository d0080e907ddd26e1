"""The tools of MCP servers. The SDK is loaded on first use."""
