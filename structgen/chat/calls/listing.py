"""A tool in a few plain lines. They take half the tokens of its JSON Schema, and small models follow them better."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from structgen.chat.calls.flattening import definitions_of
from structgen.chat.calls.notations import dumps
from structgen.tools import Tool

_DEEPEST = 16
_SILENT = {"title", "description", "$schema", "$id", "$comment", "$defs", "definitions", "discriminator"}


def listing(tool: Tool) -> str:
    """The name and the description, and a line for each parameter. A keyword with no wording here is shown as JSON."""
    outline = _Outline(tool.parameters)
    kind, lines = outline.value(tool.parameters, 0)
    remarks = kind.removeprefix("object").removeprefix(", ")
    return "\n".join([_described(tool.name + (f" ({remarks})" if remarks else ""), tool.description), *lines])


class _Outline:
    def __init__(self, root: Mapping[str, Any]) -> None:
        self._definitions = definitions_of(root)
        self._shown: set[str] = set()

    def value(self, schema: Any, depth: int) -> tuple[str, list[str]]:
        """What kind of value `schema` asks for, and the lines of any properties within it."""
        if not isinstance(schema, dict) or depth > _DEEPEST:
            return "any" if schema is True else dumps(schema), []
        rest = {key: value for key, value in schema.items() if key not in _SILENT}
        kind, lines = self._kind(rest, depth + 1)
        if rest.get("additionalProperties") is False:
            del rest["additionalProperties"]
        return ", ".join([kind, *(f"{key} {dumps(value)}" for key, value in rest.items())]), lines

    def _kind(self, rest: dict[str, Any], depth: int) -> tuple[str, list[str]]:
        """Takes from `rest` the keywords that it has words for."""
        kind = rest.pop("type", "any")
        match rest:
            case {"enum": list()}:
                return " or ".join(map(dumps, rest.pop("enum"))), []
            case {"$ref": str(reference)} if reference in self._definitions:
                return self._reference(rest.pop("$ref"), depth)
            case {"properties": dict()}:
                required = rest.pop("required") if isinstance(rest.get("required"), list) else []
                return "object", list(self._properties(rest.pop("properties"), set(map(str, required)), depth))
            case {"items": dict()} if kind == "array":
                item, lines = self.value(rest.pop("items"), depth)
                return f"({item})[]" if " " in item else f"{item}[]", lines
            case {"anyOf": list()} | {"oneOf": list()} if not {"anyOf", "oneOf"} <= rest.keys() and kind == "any":
                options = [self.value(option, depth) for option in rest.pop("anyOf" if "anyOf" in rest else "oneOf")]
                groups = [lines for _, lines in options if lines]
                return " or ".join(text for text, _ in options), [one for lines in groups for one in ("or", *lines)][1:]
        return " or ".join(map(str, kind)) if isinstance(kind, list) else str(kind), []

    def _reference(self, reference: str, depth: int) -> tuple[str, list[str]]:
        """A definition is spelled out once, which also ends a recursive one."""
        name, schema = self._definitions[reference]
        if reference in self._shown:
            return name, []
        self._shown.add(reference)
        kind, lines = self.value(schema, depth)
        return name if kind == "object" else f"{name} = {kind}", lines

    def _properties(self, properties: dict[str, Any], required: set[str], depth: int) -> Iterator[str]:
        for key, schema in properties.items():
            kind, lines = self.value(schema, depth)
            description = schema.get("description") if isinstance(schema, dict) else None
            yield _described(f"- {key} ({kind}{'' if key in required else ', optional'})", description)
            yield from (f"  {line}" for line in lines)


def _described(label: str, description: object) -> str:
    return f"{label}: {' '.join(str(description).split())}" if description else label
