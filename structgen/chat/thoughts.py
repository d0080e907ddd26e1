"""How one chat template deals with reasoning, found by showing it a thought and reading what comes out."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

from structgen.chat import reasoning
from structgen.chat.messages import THOUGHT_KEYS, Message
from structgen.chat.reasoning import ANSWER, NO_EFFORTS, THOUGHT, Effort, ReasoningFormat

_USER = {"role": "user", "content": "Probes the question"}
_PLAIN = {"role": "assistant", "content": ANSWER}
_THOUGHTFUL = _PLAIN | {"reasoning_content": THOUGHT}


class Thoughts:
    """`probe` renders messages with variables, and gives "" if the template refuses them."""

    def __init__(self, source: str, probe: Callable[..., str]) -> None:
        self._source, self._probe = source, probe
        self.block = cache(self._block)

    def variables(self, think: bool | None, effort: Effort | None) -> dict[str, Any]:
        """The template's variables for these options."""
        variables: dict[str, Any] = {} if think is None else {"enable_thinking": think}
        if think and effort is None and self._needs_an_effort:
            effort = "high"
        # Most templates have no name for not reasoning, and would refuse it or show it to the model.
        if effort and (effort not in NO_EFFORTS or effort in self._named_efforts):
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

    def markers_in(self, message: Message) -> list[str]:
        """The markers of the thought that an assistant's text starts with, if it has one there.

        A block that is a channel of its own has none to show, since its closer also ends a turn.
        """
        text, block = message["content"] or "", self.block(None)
        if message["role"] != "assistant" or "reasoning_content" in message or not block or block.bridge.strip():
            return []
        thought, closer, _ = text.partition(block.closer)
        if closer and thought.lstrip().startswith(opener := block.opener.strip()):
            return [opener, closer]
        # Where the prompt opens the block, a model's raw text has only the closer.
        return [closer] if closer and (thought.endswith("\n") or self._is_opened_by_the_prompt) else []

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
    def _is_opened_by_the_prompt(self) -> bool:
        block = self.block(None)
        return block is not None and block.is_open(self._prompt(enable_thinking=True))

    @cached_property
    def _needs_an_effort(self) -> bool:
        """Whether only an effort switches reasoning on."""
        if (block := self.block(None)) is None or not block.is_closed(self._prompt(enable_thinking=True)):
            return False
        return block.is_open(self._prompt(enable_thinking=True, reasoning_effort="high"))

    @cached_property
    def _named_efforts(self) -> set[Effort]:
        named = (effort for effort in NO_EFFORTS if re.search(f"""["']{effort}["']""", self._source))
        return {effort for effort in named if self._prompt(reasoning_effort=effort)}


def _with_keys(message: Message, thought: str) -> Message:
    return message | dict.fromkeys(THOUGHT_KEYS, thought)


def _with_parts(message: Message) -> Message:
    parts = [{"type": "thinking", "thinking": message["reasoning_content"]}]
    return message | {"content": [*parts, {"type": "text", "text": message["content"] or ""}]}
