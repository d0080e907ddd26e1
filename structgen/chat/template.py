"""A model's Jinja chat template turns messages into its prompt. It runs in a sandbox, with limits on time and size.

`Model(chat_template=...)` takes other Jinja source, or `"chatml"`, `"llama3"` or `"command-r"`. A file with no template
gets the one of those whose markers its vocabulary has.

Many templates refuse or drop a second system message, or the text beside a call. Then turns are joined or split until
every text reaches the prompt, and a line such as "(No reply.)" may be put between two. If nothing helps, the call
raises `PromptError`.

- Results follow an assistant's `tool_calls` in any order. One without a `tool_call_id` answers the next open call.
- Earlier arguments that are no JSON object are shown as `{"raw_arguments": "..."}`.
- An earlier thought may stand under `reasoning_content`, `reasoning` or `thinking`, or at the start of the text,
  between its markers. The template decides whether the model sees it again.
- The template gets `think` as `enable_thinking`. A `reasoning_effort` that it refuses gives way to the nearest.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeAlias

import jinja2

from structgen._internal.arguments import shown
from structgen.chat import fallbacks, repairs, sandbox
from structgen.chat.escaping import Escaper, random_digits
from structgen.chat.messages import Message, checked_text
from structgen.chat.thoughts import WRITTEN, Thoughts, WrittenThought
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
        self.thoughts = Thoughts(source, self._probe)
        self._variables = {
            "add_generation_prompt": True,
            "bos_token": "" if tokenizer.bos is None else tokenizer.spelling(tokenizer.bos),
            "eos_token": "" if tokenizer.eos is None else tokenizer.spelling(tokenizer.eos),
        }

    def render(self, messages: list[Message], /, **variables: Any) -> Parts:
        """The prompt up to where the assistant speaks, with each message's text, and one BOS if the model takes it."""
        text = checked_text(self._escaper.reveal(self._whole(messages, variables)), "the rendered prompt")
        parts = [self._escaper.restore(part) if isinstance(part, str) else part for part in self._tokenizer.split(text)]
        return with_bos(parts, self._tokenizer)

    def text(self, messages: list[Message], **variables: Any) -> str:
        """What the template makes of the messages as they are, in which markers cannot be told from text."""
        return self._escaper.restore(self._run(self._prepared(messages), variables))

    def trust(self, markup: str) -> str:
        """`markup` for use in a message, where its markers are to be tokens."""
        return self._escaper.trust(markup)

    def _whole(self, messages: list[Message], variables: Mapping[str, Any]) -> str:
        """The rendering of the first shape of the conversation that the template takes, and loses nothing of."""
        errors = []
        for shape in repairs.shapes(messages):
            try:
                self._check(shape, variables)
                return self._run(self._prepared(shape), variables)
            except PromptError as error:
                if isinstance(error.__cause__, sandbox.OverLimit):
                    raise
                errors.append(error)
        raise errors[0]

    def _check(self, messages: list[Message], variables: Mapping[str, Any]) -> None:
        """Templates trim, quote and repeat texts, so a number is put at the end of each, and sought instead."""
        key = random_digits()
        numbers = {index: f"{key}{index:09}" for index, turn in enumerate(messages) if (turn["content"] or "").strip()}
        numbered = [
            message | {"content": message["content"] + numbers[index]} if index in numbers else message
            for index, message in enumerate(messages)
        ]
        found = set(re.findall(f"{key}[0-9]{{9}}", self._run(self._prepared(numbered), variables)))
        for message in (messages[index] for index, number in numbers.items() if number not in found):
            text = shown(self._escaper.reveal(message["content"]))
            raise PromptError(f"the chat template leaves out the {message['role']} message {text}")

    def _prepared(self, messages: list[Message]) -> list[Message]:
        return [self.thoughts.placed(self._hidden(message)) for message in messages]

    def _hidden(self, message: Message) -> Message:
        """The template sees the markers of a thought that stood in the text, so that it can drop the thought."""
        hidden: Message = self._escaper.hide({key: value for key, value in message.items() if key != WRITTEN})
        if isinstance(written := message.get(WRITTEN), WrittenThought):
            opening, thought, closing = written
            hidden["content"] = opening + self._escaper.hide(thought) + closing + (hidden["content"] or "")
        return hidden

    def _probe(self, messages: list[Message], **variables: Any) -> str:
        try:
            return self._run([*map(dict, messages)], variables)
        except PromptError as error:
            if isinstance(error.__cause__, sandbox.OverLimit):
                raise
            return ""

    def _run(self, messages: list[Message], variables: Mapping[str, Any]) -> str:
        template = self._template
        try:
            return sandbox.run(template, self._variables | self._escaper.hide(variables) | {"messages": messages})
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


def with_bos(parts: Parts, tokenizer: Tokenizer) -> Parts:
    bos = tokenizer.bos
    return [bos, *parts] if bos is not None and tokenizer.adds_bos and parts[:1] != [bos] else parts
