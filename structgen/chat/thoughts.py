"""How one chat template deals with reasoning, found by showing it a thought and reading what comes out."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

from structgen.chat import reasoning
from structgen.chat.messages import THOUGHT_KEYS, Message
from structgen.chat.reasoning import ANSWER, EFFORTS, NO_EFFORTS, THOUGHT, Effort, ReasoningFormat

WRITTEN = "structgen.thought"  # The key of a message's `WrittenThought`.

_USER = {"role": "user", "content": "Probes the question"}
_PLAIN = {"role": "assistant", "content": ANSWER}
_THOUGHTFUL = _PLAIN | {"reasoning_content": THOUGHT}


class WrittenThought(NamedTuple):
    """A thought that stood in an assistant's text, and the markup around it. No user's data can have this type."""

    opening: str
    text: str
    closing: str


class Thoughts:
    """`probe` renders messages with variables, and gives "" if the template refuses them."""

    def __init__(self, source: str, probe: Callable[..., str]) -> None:
        self._source, self._probe = source, probe
        self.block = cache(self._block)

    def variables(self, think: bool | None, effort: Effort | None) -> dict[str, Any]:
        """The template's variables for these options."""
        variables: dict[str, Any] = {} if think is None else {"enable_thinking": think}
        if think and effort in (None, *NO_EFFORTS):
            effort = "high" if self._needs_an_effort else None
        if effort := effort and self._nearest(effort):
            variables |= {"reasoning_effort": effort, "reasoning_strength": effort}
        return variables

    def placed(self, message: Message) -> Message:
        """The message with its reasoning where the template looks for it."""
        thought = message.get("reasoning_content")
        if message["role"] != "assistant" or not (thought or self._needs_a_thought):
            return message
        if thought and self._takes_parts:
            return _with_parts(message)
        return _with_keys(message, thought or "")

    def apart(self, message: Message) -> Message:
        """The message without the thought that its text starts with, which goes under `WRITTEN`.

        A text that only speaks of the markers has no thought. A block that is a channel of its own is left alone, since
        its closer also ends a turn.
        """
        if message["role"] != "assistant" or not (block := self.block(None)) or block.bridge.strip():
            return message
        head, closer, rest = message["content"].partition(block.closer)
        before, opener, thought = head.partition(block.opener.strip())
        if not opener:  # Where the prompt opens the block, a model's raw text has only the closer.
            before, thought = "", head
        is_thought = not before.strip() if opener else head.endswith("\n") and head.count("```") % 2 == 0
        if not closer or not is_thought or "reasoning_content" in message:
            return message
        answer = rest.lstrip()
        written = WrittenThought(before + opener, thought, closer + rest.removesuffix(answer))
        return message | {"content": answer, WRITTEN: written}

    def _block(self, effort: Effort | None) -> ReasoningFormat | None:
        """The block that the model reasons in, if it was trained on one."""
        default = self.block(None) if effort else reasoning.named_format(self._source)
        on = self.variables(True, effort) if effort else {"enable_thinking": True}
        with_thought = self._turn(self.placed(_THOUGHTFUL), **on)
        prompts = (self._prompt(**(on if effort else {})), self._prompt(**on))
        learned = reasoning.learned_format(with_thought, self._turn(self.placed(_PLAIN)), prompts)
        # An effort matters only where it has tags of its own.
        return default if not learned or (effort and default and default.closer == learned.closer) else learned

    def _prompt(self, **variables: Any) -> str:
        return self._probe([_USER], **variables).rpartition(_USER["content"])[2]

    def _turn(self, message: Message, **variables: Any) -> str:
        return self._probe([_USER, message], add_generation_prompt=False, **variables).rpartition(_USER["content"])[2]

    @cached_property
    def _needs_a_thought(self) -> bool:
        return not self._turn(_PLAIN) and bool(self._turn(_with_keys(_PLAIN, "")))

    @cached_property
    def _takes_parts(self) -> bool:
        """A template that does not know parts may print them as Python would."""
        turn = self._turn(_with_parts(_THOUGHTFUL))
        return THOUGHT not in self._turn(_with_keys(_PLAIN, THOUGHT)) and THOUGHT in turn and "type" not in turn

    @cached_property
    def _needs_an_effort(self) -> bool:
        """Whether only an effort switches reasoning on."""
        if (block := self.block(None)) is None or not block.is_closed(self._prompt(enable_thinking=True)):
            return False
        return block.is_open(self._prompt(enable_thinking=True, reasoning_effort="high"))

    def _nearest(self, effort: Effort) -> Effort | None:
        """Most templates have no name for not reasoning, and would refuse it or show it to the model."""
        if effort in NO_EFFORTS:
            is_named = re.search(f"""["']{effort}["']""", self._source)
            return effort if is_named and effort in self._efforts else None
        taken = [other for other in reversed(self._efforts) if other not in NO_EFFORTS]
        return min(taken, key=lambda other: abs(EFFORTS.index(other) - EFFORTS.index(effort)), default=None)

    @cached_property
    def _efforts(self) -> list[Effort]:
        """Those that the template does not refuse."""
        return [effort for effort in EFFORTS if self._probe([_USER], reasoning_effort=effort)]


def _with_keys(message: Message, thought: str) -> Message:
    return message | dict.fromkeys(THOUGHT_KEYS, thought)


def _with_parts(message: Message) -> Message:
    parts = [{"type": "thinking", "thinking": message["reasoning_content"]}]
    return message | {"content": [*parts, {"type": "text", "text": message["content"] or ""}]}
