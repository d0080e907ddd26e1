"""The two kinds of request: one that continues a text, and one that answers in a conversation."""

from __future__ import annotations

import json
from abc import abstractmethod
from typing import Any, Literal

from pydantic import AliasChoices, Field, field_validator

from structgen.chat.reasoning import Effort
from structgen.constraints.grammar import Grammar
from structgen.masks import Tokenizer
from structgen.requests import AnyPrompt, Options
from structgen.sampling import Sampling
from structgen.server.bodies import Body, Items, without_nulls
from structgen.server.constraints import ANY_JSON
from structgen.server.failures import Failure
from structgen.server.options import MOST_CHOICES, Generating, TopCount


class Continuation(Generating):
    """Its client has applied any chat template itself, so control tokens are read unless `parse_special` is false."""

    prompt_field = "prompt"

    prompt: str | Items[str | int | Items[str | int]]
    parse_special: bool = True
    raw: Literal[True] = True
    heal: bool = False
    logprobs: TopCount | None = None
    n_probs: TopCount = 0

    @property
    def texts(self) -> list[list[Any]]:
        """As in llama-server, a list with a token id in it is one prompt, and any other list is several."""
        if isinstance(self.prompt, str):
            return [[self.prompt]]
        if not self.prompt or any(isinstance(item, int) for item in self.prompt):
            return [self.prompt]
        return [item if isinstance(item, list) else [item] for item in self.prompt]

    def prompts(self, tokenizer: Tokenizer) -> list[AnyPrompt]:
        if len(texts := self.texts) * self.n > MOST_CHOICES:
            raise Failure(f"a request may ask for {MOST_CHOICES} answers at most", param="prompt")
        return [with_markers(text, tokenizer) if self.parse_special else text for text in texts]

    def options(self, tokenizer: Tokenizer, defaults: Sampling) -> Options:
        logprobs = self.n_probs or self.logprobs
        return super().options(tokenizer, defaults) | {"raw": True, "heal": self.heal, "logprobs": logprobs}


def with_markers(items: list[str | int], tokenizer: Tokenizer) -> list[str | int]:
    """An empty text goes first if a text did, since only a prompt that starts with a text is given a BOS token."""
    parts = [part for item in items for part in (tokenizer.split(item) if isinstance(item, str) else [item])]
    return ["", *parts] if items and isinstance(items[0], str) and parts and isinstance(parts[0], int) else parts


class _TemplateArguments(Body, extra="forbid"):
    enable_thinking: bool | None = None


class Conversation(Generating):
    tools: Items[dict[str, Any]] = Field(default_factory=list, max_length=256)
    tool_choice: str | dict[str, Any] = "auto"
    parallel_tool_calls: bool = True
    top_logprobs: TopCount | None = Field(None, validation_alias=AliasChoices("top_logprobs", "n_probs"))
    describe: bool | None = None
    reasoning_effort: Effort | None = None
    think: bool | None = None
    max_reasoning_tokens: int = Field(
        -1,
        ge=-1,
        validation_alias=AliasChoices("max_reasoning_tokens", "reasoning_budget_tokens", "thinking_budget_tokens"),
    )
    chat_template_kwargs: _TemplateArguments = Field(default_factory=_TemplateArguments)

    @field_validator("tools")
    @classmethod
    def _checked_tools(cls, tools: list[dict[str, Any]]) -> list[dict[str, Any]]:
        tools = list(map(without_nulls, tools))
        for index, tool in enumerate(tools):
            if "function" in tool and "parameters" in tool:
                raise Failure('belongs inside "function"', param=f"tools[{index}].parameters")
        return tools

    @abstractmethod
    def conversation(self) -> list[dict[str, Any]]: ...

    @property
    @abstractmethod
    def wants_logprobs(self) -> bool: ...

    @property
    def effort(self) -> Effort | None:
        return self.reasoning_effort

    def prompts(self, tokenizer: Tokenizer) -> list[AnyPrompt]:
        return [self.conversation()]

    def describes(self, grammar: Grammar | None) -> bool:
        """OpenAI shows the model the schema. llama-server does not, so its clients often have done so themselves."""
        if self.describe is not None:
            return self.describe
        if grammar is None or grammar.schema in (None, *ANY_JSON):
            return False
        said = _squeezed(" ".join(str(message.get("content")) for message in self.conversation()))
        spellings = (json.dumps(grammar.schema, ensure_ascii=plain, default=str) for plain in (True, False))
        return not any(_squeezed(spelling) in said for spelling in spellings)

    def options(self, tokenizer: Tokenizer, defaults: Sampling) -> Options:
        think = self.chat_template_kwargs.enable_thinking if self.think is None else self.think
        options = super().options(tokenizer, defaults)
        options["think"], options["reasoning_effort"] = None if self.effort else think, self.effort
        options["max_reasoning_tokens"] = None if self.max_reasoning_tokens < 0 else self.max_reasoning_tokens
        options["logprobs"] = (self.top_logprobs or 0) if self.wants_logprobs else None
        options["parallel_tool_calls"] = self.parallel_tool_calls
        options["tools"], options["tool_choice"] = self.tools, self.tool_choice
        return options


def _squeezed(text: str) -> str:
    return "".join(text.split())
