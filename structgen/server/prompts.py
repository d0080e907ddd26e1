"""The two kinds of request: one that continues a text, and one that answers in a conversation."""

from __future__ import annotations

import json
from abc import abstractmethod
from typing import Any, Literal

from pydantic import AliasChoices, Field, field_validator

from structgen.chat.messages import THOUGHT_KEYS
from structgen.chat.reasoning import Effort
from structgen.constraints.grammar import Grammar
from structgen.masks import Tokenizer
from structgen.requests import AnyPrompt, Options
from structgen.sampling import Sampling
from structgen.server.bodies import Items, without_nulls
from structgen.server.constraints import ANY_JSON
from structgen.server.failures import Failure
from structgen.server.options import MOST_CHOICES, Generating, TopCount


class Continuation(Generating):
    """The model continues a text, to which the client has applied any chat template itself."""

    prompt_field = "prompt"

    prompt: str | Items[str | int | Items[str | int]]
    """A text, a list of texts and token ids, or several prompts. One that starts with an id gets no BOS token."""
    parse_special: bool = True
    """Reads a name such as `<|im_start|>` as a control token. Turn it off for untrusted text."""
    raw: Literal[True] = True
    """No chat template is applied."""
    heal: bool = False
    """Lets the model complete a word that the prompt ends within."""
    logprobs: TopCount | None = None
    """How many alternatives to report for each token."""
    n_probs: TopCount = 0
    """llama-server's name for `logprobs`."""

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


class Conversation(Generating):
    """The model answers messages, which hold only text. A control token's name in them stays text."""

    tools: Items[dict[str, Any]] = Field(default_factory=list, max_length=256)
    """OpenAI's function tools. With a constraint too, the model either calls or answers in that form."""
    tool_choice: str | dict[str, Any] = "auto"
    """As in `Options`."""
    parallel_tool_calls: bool = True
    """As in `Options`."""
    max_tools: int | None = None
    """As in `Options`. By default it is the server's `--max-tools`."""
    check_calls: bool | None = None
    """As in `Options`."""
    top_logprobs: TopCount | None = Field(None, validation_alias=AliasChoices("top_logprobs", "n_probs"))
    """How many alternatives to report for each token. Each entry also has `id`, `forced` and `unmasked`."""
    describe: bool | None = None
    """Adds the schema to the system message. By default it is added unless a message holds it already."""
    reasoning_effort: Effort | None = None
    """Goes to the chat template, and turns reasoning on unless it is `minimal` or `none`. `none` wins over `think`."""
    think: bool | None = None
    """Turns reasoning on or off. `false` wins over any effort."""
    enable_thinking: bool | None = None
    """Another name for `think`."""
    chat_template_kwargs: dict[str, Any] = Field(default_factory=dict)
    """Further variables for the chat template."""
    continue_final_message: bool | None = None
    """Whether the model goes on with a last message of the assistant. The reply holds only what it adds.

    By default it does, unless that message has calls, is the only one, or cannot go on under the schema.
    """
    add_generation_prompt: bool | None = None
    """The opposite of `continue_final_message`."""
    truncation: Literal["auto", "disabled"] = "disabled"
    """`auto` drops the oldest turns until the answer has room for its limit, or for a quarter of the context.

    The leading system messages and the user's last message stay.
    """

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

    @property
    def continues(self) -> bool:
        """As in llama-server, the model goes on with a last message of the assistant, unless a field says otherwise."""
        if self.continue_final_message is not None or self.add_generation_prompt:
            return bool(self.continue_final_message)
        messages = self.conversation()
        return len(messages) > 1 and messages[-1].get("role") == "assistant" and not messages[-1].get("tool_calls")

    @property
    def only_implies_continuing(self) -> bool:
        return self.continue_final_message is None and self.add_generation_prompt is None

    @property
    def starts_turn(self) -> bool:
        return not (self.continues and any(map(self.conversation()[-1].get, ("content", *THOUGHT_KEYS))))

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
        options = super().options(tokenizer, defaults)
        options["continue_final_message"] = continues = self.continues
        if self.add_generation_prompt == continues:
            reason = "must be false if a last message of the assistant is continued, and else true"
            raise Failure(reason, param="add_generation_prompt")
        # As in llama-server, whichever field turns reasoning off has its way.
        is_off = self.effort == "none" or False in (self.think, self.enable_thinking)
        options["think"] = False if is_off else self.think or self.enable_thinking
        options["reasoning_effort"] = self.effort
        options["chat_template_kwargs"] = self.chat_template_kwargs
        options["logprobs"] = (self.top_logprobs or 0) if self.wants_logprobs else None
        options["parallel_tool_calls"] = self.parallel_tool_calls
        options["max_tools"], options["check_calls"] = self.max_tools, self.check_calls
        options["tools"], options["tool_choice"] = self.tools, self.tool_choice
        return options


def _squeezed(text: str) -> str:
    return "".join(text.split())
