"""From messages to a prompt's tokens: chat templates, the blocks that models reason in, and tool calls.

What a template does with system messages, thoughts and calls is never listed by model. It is found by rendering sample
conversations, so that a new model needs no new release.
"""

from structgen.chat.calls import ToolFormat
from structgen.chat.messages import Message, Prompt
from structgen.chat.reasoning import ReasoningFormat
from structgen.chat.template import ChatTemplate, Parts

__all__ = ["ChatTemplate", "Message", "Parts", "Prompt", "ReasoningFormat", "ToolFormat"]
