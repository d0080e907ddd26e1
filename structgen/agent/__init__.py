"""The agent loop, and the tools of MCP servers."""

from structgen.agent.agent import Agent, AgentResult
from structgen.agent.events import CallFinished, CallStarted, Event, StepFinished, StepStarted
from structgen.agent.mcp import MCPServer
from structgen.agent.transcript import Transcript

__all__ = [
    "Agent",
    "AgentResult",
    "CallFinished",
    "CallStarted",
    "Event",
    "MCPServer",
    "StepFinished",
    "StepStarted",
    "Transcript",
]
