"""Make local language models produce exactly the output you ask for."""

from structgen.agent import Agent, AgentResult, MCPServer, Transcript
from structgen.chat import ToolFormat
from structgen.errors import StructgenError
from structgen.extraction import Extraction, Verbatim
from structgen.generation import Choice, Chunk, Result, State, Stream, ToolCallDelta, Usage
from structgen.grammar import Grammar
from structgen.integrations import LogitsProcessor, StoppingCriteria
from structgen.matching import Matcher, Vocabulary
from structgen.model import Model
from structgen.sampling import Sampling
from structgen.tools import Tool, ToolCall

__all__ = [
    "Agent",
    "AgentResult",
    "Choice",
    "Chunk",
    "Extraction",
    "Grammar",
    "LogitsProcessor",
    "MCPServer",
    "Matcher",
    "Model",
    "Result",
    "Sampling",
    "State",
    "StoppingCriteria",
    "Stream",
    "StructgenError",
    "Tool",
    "ToolCall",
    "ToolCallDelta",
    "ToolFormat",
    "Transcript",
    "Usage",
    "Verbatim",
    "Vocabulary",
]
