"""Make local language models produce exactly the output you ask for."""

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
    "Choice",
    "Chunk",
    "Extraction",
    "Grammar",
    "LogitsProcessor",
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
    "Usage",
    "Verbatim",
    "Vocabulary",
]
