"""What a schema says of a value's shape, as far as a table needs it: which keys, and which types."""

from __future__ import annotations

from typing import Any

from structgen.extraction.outline import resolve

_BRANCHES = ("allOf", "anyOf", "oneOf", "then", "else")
_OPENINGS = (
    "additionalProperties",
    "unevaluatedProperties",
    "patternProperties",
    "minProperties",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "$dynamicRef",
    "$recursiveRef",
    "not",
    "const",
    "enum",
)
_TYPE_NAMES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def fields_of(schema: Any, root: Any = None) -> dict[str, Any] | None:
    """Each key of the objects that `schema` describes, with its schema. `None` unless it plainly lists them all."""
    fields: dict[str, Any] = {}
    mentioned: list[str] = []  # Keys that may occur, with nothing known of their values.
    parts, seen = [(schema, False)], set[tuple[int, bool]]()
    for part, is_condition in parts:  # It grows.
        if (id(part), is_condition) in seen:
            continue
        seen.add((id(part), is_condition))
        if not isinstance(part, dict) or any(part.get(keyword, False) is not False for keyword in _OPENINGS):
            return None
        if part.get("type", "object") not in ("object", ["object"]):
            return None
        for name, field in part.get("properties", {}).items():
            if is_condition:
                mentioned.append(name)
            else:
                fields[name] = field if fields.get(name, field) == field else True
        if isinstance(required := part.get("required"), list):
            mentioned += required
        parts += [(resolve(part["$ref"], root or schema), is_condition)] if "$ref" in part else []
        for branch in (part[keyword] for keyword in _BRANCHES if keyword in part):
            parts += [(item, is_condition) for item in (branch if isinstance(branch, list) else [branch])]
        parts += [(part["if"], True)] if "if" in part else []
    return fields | {name: True for name in mentioned if name not in fields} if fields else None


def shapes_of(schema: Any, root: Any) -> dict[str, dict[str, Any]]:
    """For each type but null that a value may have, the part of `schema` that describes it. Empty if unclear."""
    shapes: dict[str, dict[str, Any]] = {}
    parts, seen = [schema], set[int]()
    for part in parts:  # It grows.
        if not isinstance(part, dict) or id(part) in seen:
            return {}
        seen.add(id(part))
        if "$ref" in part:
            parts.append(resolve(part["$ref"], root))
        elif "type" not in part and (branches := part.get("anyOf") or part.get("oneOf")):
            parts += branches
        else:
            listed = [part["const"]] if "const" in part else part.get("enum", [])
            declared = part.get("type", [_TYPE_NAMES.get(type(value)) for value in listed])
            names = {declared} if isinstance(declared, str) else set(declared)
            if not names or None in names or names & shapes.keys() & {"object", "array"}:
                return {}
            shapes |= {name: part if name not in shapes else {} for name in names - {"null"}}
    return shapes


def members_of(shape: dict[str, Any], root: Any) -> dict[str, Any] | None:
    """`fields_of` for the shape of an object, which may also allow null."""
    return fields_of(shape | {"type": "object"}, root)


def item_of(shape: dict[str, Any]) -> Any:
    """The schema of all of an array's items, or `None` if they have different ones."""
    return None if "prefixItems" in shape else shape.get("items")
