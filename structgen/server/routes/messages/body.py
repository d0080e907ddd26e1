"""The fields of Anthropic's Messages, and their names on the other routes."""

from __future__ import annotations

import json
from typing import Annotated, Any, Literal

from pydantic import Field

from structgen.server.bodies import Body, Items, checked, without_nulls
from structgen.server.constraints import Constraint
from structgen.server.failures import Failure, unsupported
from structgen.server.fields import UNSUPPORTED_IN_MESSAGES, refuse_unsupported
from structgen.server.prompts import Conversation
from structgen.server.routes.messages.turns import Blocks, InputMessage, turns_of
from structgen.server.shapes import Json

_OTHER_WAYS_TO_THINK = {"think", "enable_thinking", "reasoning_effort", "chat_template_kwargs"}


class _ClientTool(Body):
    type: Literal["custom"] = "custom"
    name: str
    description: str = ""
    input_schema: dict[str, Any]
    input_examples: Items[dict[str, Any]] = Field(default_factory=list)
    allowed_callers: Items[str] = Field(default_factory=lambda: ["direct"])

    def definition(self, place: str) -> Json:
        if "direct" not in self.allowed_callers:
            raise Failure('must include "direct", since this server runs no code', param=f"{place}.allowed_callers")
        examples = [f"Example input: {json.dumps(it, ensure_ascii=False)}" for it in self.input_examples]
        description = "\n".join(filter(None, [self.description, *examples]))
        function = {"name": self.name, "description": description, "parameters": self.input_schema}
        return {"type": "function", "function": function}


class _ToolUse(Body):
    type: Literal["auto", "any", "tool", "none"]
    name: str | None = None
    disable_parallel_tool_use: bool = False

    def fields(self, has_tools: bool) -> Json:
        if self.type == "tool" and self.name is None:
            raise Failure("is required", param="tool_choice.name")
        if self.type == "any" and not has_tools:
            raise Failure('is "any", but there are no tools', param="tool_choice.type")
        named = {"type": "function", "function": {"name": self.name}}
        choice = {"auto": "auto", "any": "required", "tool": named, "none": "none"}[self.type]
        return {"tool_choice": choice, "parallel_tool_calls": not self.disable_parallel_tool_use}


class _Thinking(Body):
    type: Literal["enabled", "adaptive", "disabled"]
    """`enabled` makes any model reason, and `adaptive` leaves it to the model."""
    budget_tokens: int | None = Field(None, ge=0)
    """The limit on reasoning."""
    display: str = "summarized"
    """`omitted` leaves the block empty, so later turns do not see it."""

    def fields(self, effort: str | None) -> Json:
        if self.type == "disabled":
            return {"think": False}
        budget = {"max_reasoning_tokens": self.budget_tokens}
        return {"think": True if self.type == "enabled" else None, "reasoning_effort": effort, **budget}


class _OutputFormat(Body, extra="forbid"):
    type: Literal["json_schema"]
    schema_: dict[str, Any] = Field(alias="schema")


class _OutputConfig(Body, extra="forbid"):
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    """The `reasoning_effort`, if thinking is on."""
    format: _OutputFormat | None = None
    """The answer's JSON Schema, in `schema`."""


class _ContextEdit(Body):
    type: str


class _ContextManagement(Body):
    edits: Items[_ContextEdit] = Field(default_factory=list)


class MessagesBody(Body, extra="allow"):
    """Its extras, such as `temperature` or `regex`, mean what they do in Chat Completions."""

    messages: Items[InputMessage] = Field(min_length=1)
    """Blocks of `text`, `tool_use`, `tool_result` and `thinking`. Any other block is refused."""
    system: Blocks = ""
    """The system message."""
    max_tokens: int | None = Field(None, ge=0)
    """Thinking does not count against it. 0 only reads the prompt into the cache."""
    stream: bool = False
    """Sends server-sent events."""
    stop_sequences: Items[Annotated[str, Field(max_length=256)]] = Field(default_factory=list, max_length=64)
    """Texts to end before. They never cut a tool call."""
    tools: Items[_ClientTool] = Field(default_factory=list)
    """Your own tools, not Anthropic's. `input_examples` are added to the description."""
    tool_choice: _ToolUse | None = None
    """Its `type` is `auto`, `any`, `tool` or `none`. It may have `disable_parallel_tool_use`."""
    thinking: _Thinking | None = None
    """Reasoning is off unless this is given."""
    output_config: _OutputConfig = Field(default_factory=_OutputConfig)
    """The form of the answer, and the effort."""
    output_format: _OutputFormat | None = None
    """Older clients' name for `output_config.format`."""
    context_management: _ContextManagement = Field(default_factory=_ContextManagement)
    """Only edits that clear thinking are accepted, and they change nothing."""

    @property
    def only_reads(self) -> bool:
        """A limit of 0 puts the prompt in the cache. One token is then written, and left out of the reply."""
        return self.max_tokens == 0

    @property
    def shows_thinking(self) -> bool:
        return not self.thinking or self.thinking.display != "omitted"

    def translated(self) -> Conversation:
        extras = self.model_extra or {}
        self._refuse_unsupported(extras)
        formats = {"output_config.format": self.output_config.format, "output_format": self.output_format}
        fields: Json = {
            "turns": turns_of(self.system, self.messages),
            "schemas": {field: form.schema_ for field, form in formats.items() if form},
            "tools": [tool.definition(f"tools[{index}]") for index, tool in enumerate(self.tools)],
            "max_tokens": self.max_tokens,
            "stop": self.stop_sequences or None,
        }
        if self.tool_choice:
            fields |= self.tool_choice.fields(bool(self.tools))
        if self.thinking:
            fields |= self.thinking.fields(self.output_config.effort)
        elif _OTHER_WAYS_TO_THINK.isdisjoint(extras):  # A client that asks for no thinking reads `content[0].text`.
            fields["think"] = False
        if self.only_reads:
            fields |= {"max_tokens": 1, "max_reasoning_tokens": 0}
        conversation = checked(extras | without_nulls(fields), _TranslatedMessages)
        is_forced = conversation.constraint() or conversation.tool_choice not in ("auto", "none")
        if self.only_reads and is_forced:
            raise Failure("is 0, which leaves no room for the output or the call that is required", param="max_tokens")
        return conversation

    def _refuse_unsupported(self, extras: Json) -> None:
        if "thread" in extras:
            failure = Failure("this server stores no conversations", param="thread", code="unsupported_parameter")
            # The client's tool runner asks for a thread by default, and goes on without one only if it reads this.
            failure.details = {"details": {"error_code": "thread_unsupported_request"}}
            raise failure
        refuse_unsupported(extras, UNSUPPORTED_IN_MESSAGES)
        for index, edit in enumerate(self.context_management.edits):
            if not edit.type.startswith("clear_thinking"):  # The chat template decides what becomes of old thinking.
                raise unsupported(f"context_management.edits[{index}]")


class _TranslatedMessages(Conversation):
    prompt_field = "messages"

    turns: list[Json]
    schemas: dict[str, Json]
    n: int = Field(1, ge=1, le=1)
    reasoning_format: Literal["auto", "deepseek"] = "auto"  # Thinking has blocks of its own.

    def conversation(self) -> list[Json]:
        return self.turns

    @property
    def wants_logprobs(self) -> bool:
        return False

    @property
    def field_names(self) -> dict[str, str]:
        return super().field_names | {"stop": "stop_sequences", "max_reasoning_tokens": "thinking.budget_tokens"}

    def _constraints(self) -> list[Constraint | None]:
        return [*(Constraint(field, "schema", it) for field, it in self.schemas.items()), *super()._constraints()]
