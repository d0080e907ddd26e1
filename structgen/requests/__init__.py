"""What is asked of a model and what comes back, whichever engine runs it."""

from structgen.requests.backend import Backend, Capability
from structgen.requests.options import Options, Settings
from structgen.requests.request import (
    AnyPrompt,
    Probe,
    Probed,
    ProbeRequest,
    Request,
    Score,
    ScoreRequest,
    Scores,
    Steps,
)
from structgen.requests.result import Activity, Attempt, Candidate, Chunk, Result, TokenLogprob, ToolCallDelta, Usage
from structgen.requests.state import State
from structgen.requests.stream import Stream

__all__ = [
    "Activity",
    "AnyPrompt",
    "Attempt",
    "Backend",
    "Candidate",
    "Capability",
    "Chunk",
    "Options",
    "Probe",
    "ProbeRequest",
    "Probed",
    "Request",
    "Result",
    "Score",
    "ScoreRequest",
    "Scores",
    "Settings",
    "State",
    "Steps",
    "Stream",
    "TokenLogprob",
    "ToolCallDelta",
    "Usage",
]
