"""Tools as a server is told of them, and the checks on the calls that come back."""

from __future__ import annotations

import hashlib
import json
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from structgen._internal import exact_json
from structgen.backends.openai.reply import WrittenCall
from structgen.backends.openai.servers import ServerKind
from structgen.backends.openai.strict import NotStrict, StrictSchema
from structgen.chat.calls import check_tools
from structgen.constraints.schema.validation import SchemaValidator
from structgen.errors import InvalidOutputError
from structgen.requests import Settings
from structgen.tools import Tool, ToolCall, masked_parameters

_LONGEST_NAME = 64


def wire_name(name: str, kind: ServerKind) -> str:
    """OpenAI allows fewer characters in a name than MCP does."""
    if kind.name != "openai" or re.fullmatch(rf"[\w-]{{1,{_LONGEST_NAME}}}", name, re.ASCII):
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[: _LONGEST_NAME - 9]}_{digest}"


class OfferedTools:
    """A server is shown only the tools that may be called, since few read a `tool_choice` that names some."""

    def __init__(self, settings: Settings, kind: ServerKind) -> None:
        check_tools(settings.tools)
        self._kind, self._choice, self._all = kind, settings.tool_choice, settings.tools
        self._allowed = {wire_name(it.name, kind): it for it in settings.tools if it.name in self._choice.names}
        self._strict: dict[str, StrictSchema] = {}
        for tool in settings.tools if kind.name in ("openai", "vllm") else ():  # They enforce only a strict tool.
            with suppress(NotStrict):
                is_bare = tool.parameters.keys() <= {"type", "properties"} and not tool.parameters.get("properties")
                strict = StrictSchema(tool.parameters | ({"additionalProperties": False} if is_bare else {}))
                self._strict |= {} if strict.is_wrapped else {tool.name: strict}

    @property
    def may_call(self) -> bool:
        return bool(self._allowed)

    def relax(self) -> bool:
        """Gives up strict mode, and says whether that changes anything."""
        was_strict, self._strict = bool(self._strict), {}
        return was_strict

    def fields(self, *, may_call: bool) -> dict[str, Any]:
        """Where no call is allowed, the tools stay in the prompt if they can, so the server's cache still holds it."""
        reads_choice = "tool_choice" in self._kind.fields
        tools = [*self._allowed.values()] or self._all
        if not tools or not (may_call or reads_choice):
            return {}
        fields: dict[str, Any] = {"tools": [*map(self._definition, tools)]}
        if reads_choice:
            fields["tool_choice"] = "none" if not may_call else "required" if self._choice.is_required else "auto"
            if may_call and (self._choice.is_single or self._kind.name == "llama.cpp"):  # Its default is one call.
                fields["parallel_tool_calls"] = not self._choice.is_single
        return fields

    def call_schema(self) -> dict[str, Any]:
        """One call as JSON, for a server that cannot make the model call."""
        definitions, calls = {}, []
        for number, (name, tool) in enumerate(self._allowed.items()):
            definitions[f"tool{number}"] = _moved(masked_parameters(tool), place := f"#/$defs/tool{number}")
            members = {"name": {"const": name}, "arguments": {"$ref": place}}
            calls.append({"description": tool.description, "properties": members, "required": [*members]})
        closed = [{"type": "object", **call, "additionalProperties": False} for call in calls]
        return {"$defs": definitions} | (closed[0] if len(closed) == 1 else {"anyOf": closed})

    def read(self, written: Sequence[WrittenCall], *, may_call: bool) -> tuple[ToolCall, ...]:
        """Raises `InvalidOutputError` unless the turn keeps to `tool_choice`, and each call to its tool's schema."""
        text = "\n".join(map(str, written))
        if written and not may_call:
            raise InvalidOutputError("no tool may be called now", text)
        if not written and self._choice.is_required:
            raise InvalidOutputError(f"one of these tools must be called: {', '.join(self._allowed)}", text)
        if len(written) > 1 and self._choice.is_single:
            raise InvalidOutputError("only one call may be made in a turn", text)
        calls: dict[str, ToolCall] = {}
        for call in written:
            if not (tool := self._allowed.get(call.name)):
                raise InvalidOutputError(f"{call.name!r} is not one of the tools: {', '.join(self._allowed)}", text)
            id = call.id if call.id and call.id not in calls else f"call_{secrets.token_hex(12)}"
            try:
                calls[id] = ToolCall(id, tool.name, self._arguments(tool, call.arguments.strip() or "{}"))
            except InvalidOutputError as error:
                raise type(error)(f"{error.reason}, in a call of {tool.name}", text, error.path) from None
        return tuple(calls.values())

    def _definition(self, tool: Tool) -> dict[str, Any]:
        function = tool.definition["function"] | {"name": wire_name(tool.name, self._kind)}
        if strict := self._strict.get(tool.name):
            function |= {"parameters": strict.schema, "strict": True}
        return {"type": "function", "function": function}

    def _arguments(self, tool: Tool, text: str) -> dict[str, Any]:
        if strict := self._strict.get(tool.name):
            with suppress(ValueError, RecursionError):  # The validator says what is wrong.
                json.loads(text, parse_constant=int)
                text = exact_json.dumps(strict.restore(exact_json.loads(text)))
        arguments: dict[str, Any] = SchemaValidator(masked_parameters(tool)).parse(text)
        return arguments


def _moved(schema: Any, place: str) -> Any:
    """`schema`, with the references that it needs once it stands at `place` in another."""
    if isinstance(schema, dict) and "$id" not in schema:
        moved = {name: _moved(value, place) for name, value in schema.items()}
        is_pointer = isinstance(reference := schema.get("$ref"), str) and re.fullmatch("#(/.*)?", reference)
        return moved | ({"$ref": place + schema["$ref"][1:]} if is_pointer else {})
    return [_moved(item, place) for item in schema] if isinstance(schema, list) else schema
