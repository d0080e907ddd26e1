"""Tool calls as text: the formats that models write them in, and how a prompt shows tools, calls and results.

Each format is one description, which gives its grammar, its parser and the text of earlier calls. A whole turn is one
grammar, so one matcher serves it, and a limit on tokens can always close it.
"""

from structgen.chat.calls.choice import ToolChoice
from structgen.chat.calls.dialect import Dialect
from structgen.chat.calls.formats import FORMATS, ToolFormat, as_format
from structgen.chat.calls.reader import ParsedTurn, Written
from structgen.chat.calls.turn import Turn, check_tools, compile_turn

__all__ = [
    "FORMATS",
    "Dialect",
    "ParsedTurn",
    "ToolChoice",
    "ToolFormat",
    "Turn",
    "Written",
    "as_format",
    "check_tools",
    "compile_turn",
]
