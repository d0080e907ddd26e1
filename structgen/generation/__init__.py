"""The decode loop.

A `Sequence` holds one request's state and is a generator: it yields the tokens whose logits it needs. The `Engine`
alone calls llama.cpp, and sends those logits back.
"""

from structgen.generation.choice import Choice
from structgen.generation.engine import Activity
from structgen.generation.options import Options
from structgen.generation.result import Attempt, Candidate, Chunk, Result, TokenLogprob, ToolCallDelta, Usage
from structgen.generation.state import State
from structgen.generation.stream import Stream

__all__ = [
    "Activity",
    "Attempt",
    "Candidate",
    "Choice",
    "Chunk",
    "Options",
    "Result",
    "State",
    "Stream",
    "TokenLogprob",
    "ToolCallDelta",
    "Usage",
]
