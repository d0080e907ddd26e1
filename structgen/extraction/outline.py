"""A schema as a short list of fields. Small models follow that better than JSON Schema, and it takes fewer tokens."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

_MOST_LINES = 400  # References can multiply a small schema. The masks enforce what is not listed too.
_MOST_OPTIONS = 200
MANY_LABELS = 12  # A small model does not read through a longer list of labels.
_DEEPEST = 16
_KINDS = {"integer": "whole number", "number": "number", "boolean": "true or false", "array": "list"}


def outline(schema: Any) -> str:
    """The title and description, and then a line for each field, with its own fields indented below it."""
    lines = []
    for depth, line in _lines(schema, schema, "", 0, frozenset()):
        lines.append(f"{'  ' * (depth - 1)}- {line}" if depth else line)
        if len(lines) == _MOST_LINES:
            break
    return "\n".join(lines)


class Notes:
    """What a schema says in words about one value, or about its items."""

    def __init__(self, schema: Any, root: Any) -> None:
        self.parts, self._root = _parts(schema, root), root
        options = [part for part in self.parts if "const" in part and len(self.parts) > 1]
        own = [part for part in self.parts if part not in options]
        self.title, self.description = _first(own, "title"), _first(own, "description")
        self._meanings = [(part["const"], _first([part], "description") or _first([part], "title")) for part in options]

    @classmethod
    def of(cls, schema: Any) -> Notes:
        return cls(schema, schema)

    def __getitem__(self, key: str) -> Notes:
        listings = (part.get("properties") for part in self.parts)
        return Notes([listing.get(key) for listing in listings if isinstance(listing, dict)], self._root)

    def meaning(self, value: object) -> str:
        """That of a `const` among alternatives, or what the description says after `value:`."""
        said = re.search(
            rf"(?<!\w){re.escape(str(value))}[\"'`]?\s*[:=]\s*(.+?)(?=[.;,]? \S+\s*[:=]|$)", self.description
        )
        return next((text for const, text in self._meanings if const == value and text), said[1] if said else "")


def _lines(schema: Any, root: Any, key: str, depth: int, above: frozenset[int]) -> Iterator[tuple[int, str]]:
    notes = Notes(schema, root)
    parts = notes.parts
    name = key if depth else _first(parts, "title") or "Record"
    kind, description = _kind(parts, notes), notes.description
    yield depth, f"{name}{f' ({kind})' if kind else ''}{f': {description}' if description else ''}"
    fields: dict[str, list[Any]] = {}
    for part in parts:
        if id(part) not in above and isinstance(properties := part.get("properties"), dict):
            for field, inner in properties.items():
                fields.setdefault(field, []).append(inner)
    for field, schemas in fields.items() if depth < _DEEPEST else ():
        yield from _lines(schemas, root, field, depth + 1, above | set(map(id, parts)))


def _parts(schema: Any, root: Any) -> list[dict[str, Any]]:
    """`schema` and all that speak of the same value, or of its items."""
    found: dict[int, dict[str, Any]] = {}
    pending = [schema]
    while pending:
        if isinstance(part := pending.pop(), list | tuple):
            pending += reversed(part)
        elif isinstance(part, dict) and id(part) not in found:
            found[id(part)] = part
            pending += [part.get(keyword) for keyword in ("items", "prefixItems", "else", "then", "oneOf", "anyOf")]
            pending += [part.get("allOf"), resolve(part.get("$ref"), root)]
    return list(found.values())


def resolve(reference: object, root: Any) -> Any:
    """What a pointer within `root` leads to, or `None` for any other kind of reference."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    for step in unquote(reference).split("/")[1:]:
        root = root.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(root, dict) else None
    return root


def _kind(parts: list[dict[str, Any]], notes: Notes) -> str:
    types = [name for part in parts for name in _listed(part.get("type"))]
    kinds = [_KINDS[name] for name in types if isinstance(name, str) and name in _KINDS]
    kinds += [name for part in parts if (name := _first([part], "format"))]
    values = [value for part in parts for value in ([part["const"]] if "const" in part else _listed(part.get("enum")))]
    options = [_option(value, notes if len(values) <= MANY_LABELS else None) for value in values if value is not None]
    if options:
        shown = options[:_MOST_OPTIONS] + ["..."] * (len(options) > _MOST_OPTIONS)
        kinds.append(f"one of {', '.join(dict.fromkeys(shown))}")
    return ", ".join(dict.fromkeys(kinds))


def _option(value: Any, notes: Notes | None) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return f"{text} ({meaning})" if notes and (meaning := notes.meaning(value)) not in notes.description else text


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _first(parts: list[dict[str, Any]], keyword: str) -> str:
    texts = (part[keyword] for part in parts if isinstance(part.get(keyword), str))
    return " ".join(next(texts, "").split())
