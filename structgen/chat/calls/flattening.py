"""Schemas for templates that print types of their own, and follow neither `$ref` nor `anyOf`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

_MOST_COPIES = 200  # Definitions that each use the next one twice would double at every step.


def definitions_of(root: Mapping[str, Any]) -> dict[str, tuple[str, Any]]:
    """The name and the schema of each definition, by the `$ref` that leads to it."""
    return {
        f"#/{place}/{name}": (name, schema)
        for place in ("$defs", "definitions")
        if isinstance(root.get(place), dict)
        for name, schema in root[place].items()
    }


def flattened(root: dict[str, Any]) -> dict[str, Any]:
    """With definitions in place, optional values as their one type, and a description for each property."""
    definitions = definitions_of(root)
    copies = iter(range(_MOST_COPIES))

    def flat(schema: Any, within: tuple[str, ...]) -> dict[str, Any]:
        match schema:
            case {"$ref": str(name), **rest} if name in definitions and name not in within:
                if next(copies, None) is not None:
                    return flat(definitions[name][1], (*within, name)) | flat(rest, within)
            case {"anyOf": [one, {"type": "null"}] | [{"type": "null"}, one], **rest}:
                return flat(one, within) | flat(rest, within)
        if not isinstance(schema, dict):
            return {}
        made = {key: value for key, value in schema.items() if key not in ("$defs", "definitions")}
        if isinstance(items := made.get("items"), dict):
            made["items"] = flat(items, within)
        if isinstance(properties := made.get("properties"), dict):
            made["properties"] = {key: {"description": ""} | flat(one, within) for key, one in properties.items()}
        return made

    return flat(root, ())


def words(root: Any) -> Iterator[str]:
    """The keys and the listed strings that masks may force, and that the model should therefore have seen."""
    stack = [root]
    while stack:
        if isinstance(node := stack.pop(), list):
            stack += node
        elif isinstance(node, dict):
            if isinstance(properties := node.get("properties"), dict):
                yield from properties
            if isinstance(values := node.get("enum"), list):
                yield from (value for value in values if isinstance(value, str))
            stack += [value for key, value in node.items() if key not in ("default", "examples")]
