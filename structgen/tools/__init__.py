"""What a model may call."""

from structgen.tools.tool import Tool, ToolCall, ToolSource, as_tools, masked_parameters

__all__ = ["Tool", "ToolCall", "ToolSource", "as_tools", "masked_parameters"]
