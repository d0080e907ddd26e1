"""The agent loop, and the tools of MCP servers."""

from structgen.agent.agent import Agent, AgentOptions
from structgen.agent.events import CallFinished, CallStarted, Event, StepFinished, StepStarted
from structgen.agent.mcp.server import MCPServer
from structgen.agent.run import AgentResult
from structgen.agent.transcript import Transcript

__all__ = [
    "Agent",
    "AgentOptions",
    "AgentResult",
    "CallFinished",
    "CallStarted",
    "Event",
    "MCPServer",
    "StepFinished",
    "StepStarted",
    "Transcript",
]
