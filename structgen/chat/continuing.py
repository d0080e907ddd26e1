"""A final message of the assistant that the model is to go on with."""

from __future__ import annotations

from typing import NamedTuple

from structgen.chat.messages import Message
from structgen.chat.thoughts import WRITTEN, Thoughts, WrittenThought
from structgen.errors import Option, PromptError


class UnfinishedTurn(NamedTuple):
    """What the assistant has written so far. If it `is_thinking`, its `thought` has not ended."""

    thought: str
    text: str
    is_thinking: bool


def unfinished_turn(messages: list[Message], thoughts: Thoughts) -> UnfinishedTurn:
    """The last of `messages`. Its thought may stand apart, or at the start of its text."""
    if len(messages) < 2 or messages[-1]["role"] != "assistant" or messages[-1].get("tool_calls"):
        reason = " needs a last message of the assistant, without tool calls, after at least one other"
        raise PromptError(Option("continue_final_message"), reason)
    final = thoughts.apart(messages[-1])
    text, thought = final["content"], final.get("reasoning_content", "")
    if isinstance(written := final.get(WRITTEN), WrittenThought):
        return UnfinishedTurn(written.text.strip(), text, is_thinking=False)
    if not thought and (block := thoughts.block(None)) and text.startswith(opener := block.opener.strip()):
        return UnfinishedTurn(text.removeprefix(opener).lstrip(), "", is_thinking=True)
    return UnfinishedTurn(thought, text, is_thinking=bool(thought) and not text)
