# All that users need. `X as X` marks a name as exported, and lazy_loader reads relative imports only.

from . import errors as errors
from .agent import Agent as Agent
from .agent import AgentResult as AgentResult
from .agent import CallFinished as CallFinished
from .agent import CallStarted as CallStarted
from .agent import Event as Event
from .agent import MCPServer as MCPServer
from .agent import StepFinished as StepFinished
from .agent import StepStarted as StepStarted
from .agent import Transcript as Transcript
from .chat import ToolFormat as ToolFormat
from .errors import StructgenError as StructgenError
from .extraction import Extraction as Extraction
from .extraction import ExtractOptions as ExtractOptions
from .extraction import Verbatim as Verbatim
from .generation import Activity as Activity
from .generation import Attempt as Attempt
from .generation import Candidate as Candidate
from .generation import Choice as Choice
from .generation import Chunk as Chunk
from .generation import Options as Options
from .generation import Result as Result
from .generation import State as State
from .generation import Stream as Stream
from .generation import TokenLogprob as TokenLogprob
from .generation import ToolCallDelta as ToolCallDelta
from .generation import Usage as Usage
from .grammar import Grammar as Grammar
from .hub import pull as pull
from .integrations import LogitsProcessor as LogitsProcessor
from .integrations import StoppingCriteria as StoppingCriteria
from .matching import Matcher as Matcher
from .matching import Vocabulary as Vocabulary
from .matching import allowed_tokens as allowed_tokens
from .matching import apply_bitmask as apply_bitmask
from .matching.sample import sample as sample
from .mismatch import Mismatch as Mismatch
from .model import Model as Model
from .sampling import Sampling as Sampling
from .schema import Explanation as Explanation
from .schema import SchemaOptions as SchemaOptions
from .schema import Unenforced as Unenforced
from .tools import Tool as Tool
from .tools import ToolCall as ToolCall

__version__: str
