"""From messages to a prompt's tokens: chat templates, and the blocks that models reason in."""

from structgen.chat.messages import Message, Prompt
from structgen.chat.reasoning import ReasoningFormat
from structgen.chat.template import ChatTemplate, Parts

__all__ = ["ChatTemplate", "Message", "Parts", "Prompt", "ReasoningFormat"]
