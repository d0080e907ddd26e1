"""How one model is told of tools, found by showing its template a call and reading what comes out."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import regex

from structgen.chat.calls import markup
from structgen.chat.calls.flattening import flattened, words
from structgen.chat.calls.formats import GENERIC, NATIVE, Format, ToolFormat, as_format
from structgen.chat.calls.history import Exchange, exchanges
from structgen.chat.calls.notations import TurnText, dumps
from structgen.chat.calls.reader import Written
from structgen.chat.calls.teaching import Teacher
from structgen.chat.messages import Message
from structgen.chat.reasoning import ReasoningFormat
from structgen.chat.repairs import RECEIPT, SILENCE
from structgen.chat.template import ChatTemplate, Parts
from structgen.errors import PromptError
from structgen.masks import Tokenizer
from structgen.tools import Tool, ToolCall

_EXAMPLES_SHARE = 1 / 3  # Of the context, at most.

_KEY = {"type": "string", "description": "A key."}
_TOOL = Tool("probe", "Probes the listing.", {"properties": {"key": _KEY}, "required": ["key"]})
_NESTED = {"properties": {"key": {"$ref": "#/$defs/Key"}}, "$defs": {"Key": {"enum": ["Probes a reference."]}}}
_HELLO = {"role": "user", "content": "Hello"}
_CALL = ToolCall("abcdefghi", _TOOL.name, {"key": "a value"})
_TEXT = "Probes the text."


@dataclass(frozen=True)
class _Conventions:
    """What a template that renders calls asks of their messages, and what it leaves undone."""

    no_text: str | None
    takes_json_text: bool
    keeps_text: bool = False
    lists_tools: bool = False
    lists_schemas: bool = True
    needs_an_answer: bool = False
    needs_a_user: bool = False  # Between two turns of the assistant, or the second has no header.

    def definition(self, tool: Tool) -> dict[str, Any]:
        return (tool if self.lists_schemas else replace(tool, parameters=flattened(tool.parameters))).definition

    def turns(self, items: list[Message | Exchange], form: Format) -> list[Message]:
        turns: list[Message] = []
        for item in items:
            if isinstance(item, Exchange):
                turns += [turn for exchange in item.in_turns(form) for turn in self.messages(exchange)]
                continue
            if self.needs_an_answer and turns and (turns[-1]["role"], item["role"]) == ("tool", "user"):
                turns.append(RECEIPT)
            turns.append(item)
        return turns

    def messages(self, exchange: Exchange) -> Iterator[Message]:
        message, calls = exchange.message, exchange.calls
        text = message["content"]
        if text and not self.keeps_text:
            yield {"role": "assistant", "content": text}
            if self.needs_a_user:
                yield SILENCE
        content = (self.keeps_text and text) or self.no_text
        yield message | {"content": content, "tool_calls": [self._call(call) for call in calls]}
        for index, result in sorted(exchange.results.items()):
            yield {"role": "tool", "tool_call_id": calls[index].id, "name": calls[index].name, "content": result}

    def _call(self, call: ToolCall) -> dict[str, Any]:
        arguments = dumps(call.arguments) if self.takes_json_text else call.arguments
        return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


class Dialect:
    """The format `wanted`, or else the template's own, or else the generic one. A `Teacher` does what it does not.

    `controls` are the format's markers that are control tokens of this model.
    """

    def __init__(
        self, template: ChatTemplate | None, tokenizer: Tokenizer, wanted: ToolFormat | None, context_size: int
    ) -> None:
        self._template = template
        named = None if wanted is None else as_format(wanted)
        found = _probe(template, NATIVE if named is None else (named,)) if template else None
        self.format = found[0] if found else named or GENERIC
        self._conventions = found[1] if found else None
        text = self.format.markup
        self.controls = frozenset(
            marker for marker, token in tokenizer.markers.items() if not tokenizer.pieces[token] and marker in text
        )
        examples = tokenizer.encode(turn["content"] for turn in Teacher(self.format, str).examples())
        self._shows_examples = not found and len(examples) <= context_size * _EXAMPLES_SHARE

    @property
    def is_native(self) -> bool:
        return self._conventions is not None

    def render(self, messages: list[Message], tools: Sequence[Tool], variables: Mapping[str, Any]) -> Parts:
        assert self._template
        conventions, teacher = self._conventions, Teacher(self.format, self._template.trust)
        items = exchanges(messages)
        if tools and self._shows_examples:
            return self._template.render(teacher.shown(items, tools), **variables)
        turns = conventions.turns(items, self.format) if conventions else teacher.turns(items)
        if tools and conventions and conventions.lists_tools:
            # Templates fail on schemas that their authors did not foresee, or leave parts of them out.
            with suppress(PromptError, RecursionError):
                definitions = [conventions.definition(tool) for tool in tools]
                if conventions.lists_schemas or _shows(self._template.text([_HELLO], tools=definitions), tools):
                    return self._template.render(turns, tools=definitions, **variables)
        return self._template.render(teacher.told(turns, tools) if tools else turns, **variables)

    def leading_to_calls(self, block: ReasoningFormat) -> ReasoningFormat:
        """The block without the markers that open an answer, which would rule out a call."""
        lead = regex.compile(markup.pattern(self.format.answer.partition("$text")[0]) + r"\Z")
        return replace(block, bridge=lead.sub("", block.bridge), bypass=lead.sub("", block.bypass))


def _probe(template: ChatTemplate, forms: Sequence[Format]) -> tuple[Format, _Conventions] | None:
    def render(conventions: _Conventions, text: str = "", tool: Tool = _TOOL, after: Sequence[Message] = ()) -> str:
        exchange = Exchange({"role": "assistant", "content": text}, [_CALL], {0: "A result."})
        with suppress(PromptError):
            messages = [_HELLO, *conventions.messages(exchange), *after]
            return template.text(messages, tools=[tool.definition])
        return ""

    nested = replace(_TOOL, parameters=_NESTED)
    for takes_json_text, no_text in itertools.product((False, True), ("", None)):
        conventions = _Conventions(no_text, takes_json_text)
        rendered = render(conventions)
        for form in forms:
            if _shows_the_call(rendered, form):
                # Some templates drop a call that has a text, and some put the text after the results.
                after_text = render(replace(conventions, keeps_text=True), _TEXT).partition(_TEXT)[2]
                after_turn = render(conventions, _TEXT).partition(_TEXT)[2]
                return form, replace(
                    conventions,
                    keeps_text=_shows_the_call(after_text, form),
                    lists_tools=_TOOL.description in rendered,
                    lists_schemas=_shows(render(conventions, tool=nested), [nested]),
                    needs_an_answer=not render(conventions, after=[_HELLO]),
                    needs_a_user=not after_turn.endswith(rendered.rpartition(_HELLO["content"])[2]),
                )
    return None


def _shows(text: str, tools: Sequence[Tool]) -> bool:
    return all(word in text for tool in tools for word in words(tool.parameters))


def _shows_the_call(text: str, form: Format) -> bool:
    if _CALL.arguments["key"] not in text:
        return False
    for head in regex.finditer(markup.pattern(form.opener + form.head), text):
        call = Written(head, form.notation.read(TurnText(text), head.end(), None))
        call.advance()
        if (call.name, call.json) == (_CALL.name, dumps(_CALL.arguments)):
            return bool(regex.match(markup.pattern(form.tail), text, pos=call.pieces[-1].end))
    return False
