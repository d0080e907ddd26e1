"""The words that tell a model about the schema of its output."""

from __future__ import annotations

import json
from typing import Any

_BARE = {
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "string": "a JSON string",
    "null": "null",
}


def describe(schema: Any, has_tools: bool = False) -> str:
    text = json.dumps(schema, ensure_ascii=False, default=str)
    if has_tools or not (types := bare_types(schema)):
        lead = "When you need no more tools, answer" if has_tools else "Answer"
        return f"{lead} with JSON that follows this schema:\n{text}"
    # Told to answer with JSON, a model would want to open an object.
    words = f"Answer the question with {' or '.join(_BARE[name] for name in types)}. Give only the answer."
    return words if schema.keys() == {"type"} else f"{words} It must follow this schema:\n{text}"


def bare_types(schema: Any) -> list[str]:
    """The schema's types, if it allows neither objects nor arrays. A choice of labels has its own way to be asked."""
    if not isinstance(schema, dict) or "$ref" in schema:  # Up to draft 7, what stands beside that means nothing.
        return []
    if any(isinstance(label, str) for label in schema.get("enum", ())):
        return []
    branches = schema["anyOf"] if "type" not in schema and isinstance(schema.get("anyOf"), list) else [schema]
    stated = [branch.get("type") if isinstance(branch, dict) else None for branch in branches]
    types: list[Any] = [name for one in stated for name in (one if isinstance(one, list) else [one])]
    return list(dict.fromkeys(types)) if all(isinstance(name, str) and name in _BARE for name in types) else []
