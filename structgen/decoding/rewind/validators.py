"""Whether validation can refuse what the masks let through."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter

from structgen.constraints.grammar import Grammar, annotation_of
from structgen.constraints.schema.validation import SchemaValidator

# The keys of a core schema that hold code of the user's, and those under which no schema for validation lies.
_CODE = ("function", "post_init", "custom_init")
_NOT_VALIDATION = ("serialization", "metadata", "default")


@lru_cache(maxsize=64)
def may_refuse(grammar: Grammar) -> bool:
    annotation = annotation_of(grammar)
    return bool(grammar.unenforced) or (annotation is not None and _runs_code(annotation))


@lru_cache(maxsize=64)
def set_check(grammar: Grammar) -> Callable[[str], object] | None:
    """A function that raises `InvalidOutputError` for a text with a repeat in a set, if the masks may allow one."""
    if annotation_of(grammar) is None:
        return grammar.parse if any(entry.keyword == "uniqueItems" for entry in grammar.unenforced) else None
    # Pydantic merges repeats without a word, but the text should keep to the schema that the type declares.
    return SchemaValidator(grammar.schema).parse if "'uniqueItems': True" in repr(grammar.schema) else None


def _runs_code(annotation: Any) -> bool:
    adapter = annotation if isinstance(annotation, TypeAdapter) else TypeAdapter(annotation)
    stack: list[Any] = [adapter.core_schema]
    while stack:
        node = stack.pop()
        if isinstance(node, list | tuple):
            stack += node
        elif isinstance(node, dict) and not isinstance(node.get("type"), str):
            stack += node.values()  # Fields by name, or a union's branches by tag.
        elif isinstance(node, dict):
            if node["type"] == "json" or any(node.get(key) for key in _CODE):
                return True
            stack += [value for key, value in node.items() if key not in _NOT_VALIDATION]
    return False
