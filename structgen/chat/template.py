"""Runs a model's Jinja chat template, in a sandbox."""

from __future__ import annotations

from functools import cached_property
from typing import Any, TypeAlias

import jinja2

from structgen.chat import fallbacks, sandbox
from structgen.chat.escaping import Escaper
from structgen.chat.messages import Message, checked_text, without_system
from structgen.errors import Place, PromptError
from structgen.masks import Tokenizer

# A prompt before its text is cut into tokens: the ids of markers, and the texts between them.
Parts: TypeAlias = list[str | int]


class ChatTemplate:
    """Renders messages for one tokenizer. Only the template's own text can become a marker."""

    def __init__(self, source: str, tokenizer: Tokenizer) -> None:
        self.source = source
        self._tokenizer = tokenizer
        self._escaper = Escaper(tokenizer.markers)
        self._variables = {
            "add_generation_prompt": True,
            "bos_token": "" if tokenizer.bos is None else tokenizer.spelling(tokenizer.bos),
            "eos_token": "" if tokenizer.eos is None else tokenizer.spelling(tokenizer.eos),
        }

    def render(self, messages: list[Message], **variables: Any) -> Parts:
        """The prompt up to where the assistant speaks, with one BOS if the model takes one."""
        if messages[0]["role"] == "system" and not self._has_system_role:
            messages = without_system(messages)
        text = checked_text(self._escaper.reveal(self._run(messages=messages, **variables)), "the rendered prompt")
        parts = [self._escaper.restore(part) if isinstance(part, str) else part for part in self._tokenizer.split(text)]
        return with_bos(parts, self._tokenizer)

    def text(self, messages: list[Message], **variables: Any) -> str:
        """What the template makes of the messages, in which markers cannot be told from text."""
        return self._escaper.restore(self._run(messages=messages, **variables))

    def trust(self, markup: str) -> str:
        """`markup` for use in a message, where its markers are to be tokens."""
        return self._escaper.trust(markup)

    def _run(self, **variables: Any) -> str:
        template = self._template
        try:
            return sandbox.run(template, self._variables | self._escaper.hide(variables))
        except Exception as error:  # A template is a program from elsewhere, and may raise anything.
            raise PromptError(f"the chat template refused the messages: {self._escaper.restore(str(error))}") from error

    @cached_property
    def _template(self) -> jinja2.Template:
        if "{" not in self.source:
            raise PromptError(
                f"the chat template {self.source[:80]!r} is not Jinja. "
                f"As chat_template, pass Jinja source or one of {', '.join(fallbacks.NAMES)}."
            )
        try:
            return sandbox.compile_template(self.source)
        except jinja2.TemplateSyntaxError as error:
            raise PromptError(Place(f"line {error.lineno} of the chat template"), f": {error.message}") from None
        except (RecursionError, SyntaxError):
            raise PromptError("the chat template is nested too deeply") from None

    @cached_property
    def _has_system_role(self) -> bool:
        """Templates without one either raise or silently drop the message."""
        probe = [{"role": "system", "content": "probe of the system role"}, {"role": "user", "content": "Hello"}]
        try:
            return probe[0]["content"] in self._run(messages=probe)
        except PromptError:
            return False


def with_bos(parts: Parts, tokenizer: Tokenizer) -> Parts:
    bos = tokenizer.bos
    return [bos, *parts] if bos is not None and tokenizer.adds_bos and parts[:1] != [bos] else parts
