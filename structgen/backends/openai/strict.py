"""A JSON Schema cut down to what OpenAI's strict mode accepts, and the way back from a value of that.

Strict mode wants an object at the root, every key required, no other keys, and few keywords. A keyword that it lacks is
dropped, which only widens the schema: the reply is validated against the whole one afterwards.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, TypeAlias
from urllib.parse import unquote

from structgen._internal.exact_json import Number

Json: TypeAlias = dict[str, Any]

WRAPPER = "value"

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
# What a schema without `type` is taken to mean.
_HINTS = {
    "object": ("properties",),
    "array": ("items", "prefixItems"),
    "string": ("pattern", "format", "minLength", "maxLength"),
    "number": _BOUNDS,
}
_BEYOND_RE2 = re.compile(r"\(\?[^:]|\\[1-9kZA]|[*+?}]\+")
_MOST_LEVELS = 10
_MOST_PROPERTIES = 5000
_MOST_VALUES = 1000
_MOST_CHARACTERS = 120_000
_LONG_ENUM, _MOST_CHARACTERS_IN_ONE = 250, 15_000
_MOST_STEPS = 50_000


class NotStrict(Exception):
    """Strict mode has no way to say this, as with a map or a value of any type, so a weaker means must serve."""


class StrictSchema:
    """`schema` is the cut one. If it `is_wrapped`, the value stands under the key `WRAPPER`."""

    def __init__(self, whole: Any) -> None:
        self._whole = whole
        self._names: dict[str, str] = {}
        self._defined: dict[str, Json] = {}
        self._optional: dict[int, tuple[Json, set[str]]] = {}  # An object, and its keys whose null means "left out".
        self._steps = self._properties = self._values = self._characters = 0
        try:
            root = self._cut([whole], 1, is_root=True)
            self.is_wrapped = root is None or root.get("type") != "object"
            self._root = _closed({WRAPPER: _needed(root)}) if self.is_wrapped else _needed(root)
            for schema, keys in self._optional.values():  # By now, every reference leads somewhere.
                keys -= {key for key in keys if self._fits(None, schema["properties"][key])}
                schema["properties"] |= {key: _either([schema["properties"][key], {"type": "null"}]) for key in keys}
            for defined in self._defined.values():  # A union that holds itself has no end.
                list(self._branches(defined))
            levels = max(map(_levels, [self._root, *self._defined.values()]))
        except RecursionError:
            raise NotStrict from None
        is_large = self._properties >= _MOST_PROPERTIES or self._characters + len(WRAPPER) > _MOST_CHARACTERS
        if is_large or self._values > _MOST_VALUES or levels > _MOST_LEVELS:
            raise NotStrict
        self.schema = self._root | ({"$defs": self._defined} if self._defined else {})

    def restore(self, value: Any) -> Any:
        """What `value`, as `exact_json` reads it, stands for. A server may have ignored the cut, so any will do."""
        if not self.is_wrapped:
            return self._restored(value, self._root)
        is_inside = isinstance(value, dict) and value.keys() == {WRAPPER}
        return self._restored(value[WRAPPER], self._root["properties"][WRAPPER]) if is_inside else value

    def _cut(self, parts: list[Any], level: int, is_root: bool = False) -> Json | None:
        """The schema of what satisfies all of `parts`, or `None` if nothing does."""
        self._steps += 1
        if self._steps > _MOST_STEPS or level > 4 * _MOST_LEVELS:
            raise NotStrict
        if not is_root and len(parts) == 1 and (reference := _bare_reference(parts[0])):
            return self._reference(reference)
        flat = [it for part in parts for it in self._flattened(part)]
        if any(part is False for part in flat):
            return None
        flat = [part for part in flat if isinstance(part, dict)]
        about = next(({"description": it["description"]} for it in flat if isinstance(it.get("description"), str)), {})
        for index, part in enumerate(flat):
            for keyword in ("anyOf", "oneOf"):
                if isinstance(branches := part.get(keyword), list):
                    rest = [*flat[:index], _without(part, keyword), *flat[index + 1 :]]
                    rest = [_without(it, "description") for it in rest if not _is_mere_note(it)]
                    return _described([self._cut([branch, *rest], level) for branch in branches], about)
        return _described([self._typed(kind, flat, level) for kind in _types(flat)], about)

    def _flattened(self, schema: Any) -> Iterator[Any]:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise NotStrict
        if not isinstance(schema, dict):
            yield schema
            return
        if "$dynamicRef" in schema or "$recursiveRef" in schema or ("$id" in schema and schema is not self._whole):
            raise NotStrict
        yield _without(schema, "$ref", "allOf", "$id")
        if "$ref" in schema:
            yield from self._flattened(self._target(schema["$ref"]))
        for part in schema.get("allOf", ()):
            yield from self._flattened(part)

    def _reference(self, reference: str) -> Json:
        if reference not in self._names:
            words = re.sub(r"\W", "_", reference.rpartition("/")[2].strip("#"), flags=re.ASCII) or "root"
            name = self._names[reference] = words + f"_{len(self._names)}" * (words in self._names.values())
            self._characters += len(name)
            self._defined[name] = _needed(self._cut([self._target(reference)], 1, is_root=True))
        return {"$ref": f"#/$defs/{self._names[reference]}"}

    def _target(self, reference: Any) -> Any:
        if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
            raise NotStrict
        target = self._whole
        try:
            for step in unquote(reference).split("/")[1:]:
                target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            raise NotStrict from None
        return target

    def _typed(self, kind: str, parts: list[Json], level: int) -> Json | None:
        if (listed := _listed_values(parts)) is not None:
            return self._enum(kind, [value for value in listed if _is_of(value, kind)])
        given = {name: value for part in reversed(parts) for name, value in part.items()}
        match kind:
            case "object":
                return self._object(parts, level)
            case "array":
                return self._array(parts, given, level)
            case "string":
                pattern, form = given.get("pattern"), given.get("format")
                kept = {"format": form} if form in _FORMATS else {}
                is_usable = isinstance(pattern, str) and not _BEYOND_RE2.search(pattern)
                return {"type": kind} | (kept or ({"pattern": pattern} if is_usable else {}))
            case "integer" | "number":
                return {"type": kind} | {name: given[name] for name in _BOUNDS if _is_of(given.get(name), "number")}
        return {"type": kind}

    def _enum(self, kind: str, values: list[Any]) -> Json | None:
        if not values or kind == "null":
            return {"type": kind} if values else None
        characters = sum(len(value) for value in values if isinstance(value, str))
        if kind in ("object", "array") or (len(values) > _LONG_ENUM and characters > _MOST_CHARACTERS_IN_ONE):
            raise NotStrict
        self._values, self._characters = self._values + len(values), self._characters + characters
        return {"type": kind, "enum": values}

    def _object(self, parts: list[Json], level: int) -> Json | None:
        listed: dict[str, list[Any]] = {}
        for part in parts:
            for key, schema in part.get("properties", {}).items():
                listed.setdefault(key, []).append(schema)
        required = {key for part in parts if isinstance(part.get("required"), list) for key in part["required"]}
        others = [
            part[name] for part in parts for name in ("additionalProperties", "unevaluatedProperties") & part.keys()
        ]
        is_closed = any(it is False for it in others)
        is_map = any(part.get("patternProperties") for part in parts) or (not is_closed and bool(others or not listed))
        if is_map or not listed.keys() >= required | {key for part in parts for key in _conditional_keys(part)}:
            raise NotStrict
        cut = {key: self._cut(schemas, level + 1) for key, schemas in listed.items()}
        if any(cut[key] is None for key in required):
            return None
        closed = _closed({key: schema for key, schema in cut.items() if schema})
        self._optional[id(closed)] = closed, closed["properties"].keys() - required
        self._properties, self._characters = self._properties + len(cut), self._characters + sum(map(len, cut))
        return closed

    def _array(self, parts: list[Json], given: Json, level: int) -> Json:
        """The places of a tuple all take what any of them does."""
        is_old = isinstance(given.get("items"), list)
        first = given.get("items" if is_old else "prefixItems", [])
        rest = [part[name] for part in parts if (name := "additionalItems" if is_old else "items") in part]
        is_full = _is_of(given.get("maxItems"), "integer") and given["maxItems"] <= len(first)
        options = [self._cut([item], level + 1) for item in first]
        options += [] if is_full or (first and not rest) else [self._cut(rest, level + 1)]
        counts = {name: int(given[name]) for name in ("minItems", "maxItems") if _is_of(given.get(name), "integer")}
        if not any(options):
            return {"type": "array", "items": {"type": "null"}, "maxItems": 0}
        return {"type": "array", "items": _either([it for it in options if it])} | counts

    def _branches(self, schema: Json) -> Iterator[Json]:
        if "$ref" in schema:
            yield from self._branches(self._defined[schema["$ref"].rpartition("/")[2]])
        elif "anyOf" in schema:
            for branch in schema["anyOf"]:
                yield from self._branches(branch)
        else:
            yield schema

    def _fits(self, value: Any, schema: Json) -> bool:
        """By types, keys and listed strings, which are what tell a union's branches apart."""
        plain = float(value.spelling) if isinstance(value, Number) else value
        for branch in self._branches(schema):
            if isinstance(value, dict) and branch["type"] == "object":
                fields = branch["properties"]
                if value.keys() == fields.keys() and all(self._fits(value[key], fields[key]) for key in fields):
                    return True
            elif isinstance(value, list) and branch["type"] == "array":
                if all(self._fits(item, branch["items"]) for item in value):
                    return True
            elif _is_of(plain, branch["type"]) and plain in branch.get("enum", [plain]):
                return True
        return False

    def _restored(self, value: Any, schema: Json) -> Any:
        kind = "object" if isinstance(value, dict) else "array" if isinstance(value, list) else None
        branches = [branch for branch in self._branches(schema) if branch["type"] == kind]
        branch = branches[0] if len(branches) == 1 else next((it for it in branches if self._fits(value, it)), None)
        if branch is None:
            return value
        if kind == "array":
            return [self._restored(item, branch["items"]) for item in value]
        fields, optional = branch["properties"], self._optional[id(branch)][1]
        kept = ((key, item) for key, item in value.items() if item is not None or key not in optional)
        return {key: self._restored(item, fields[key]) if key in fields else item for key, item in kept}


def _needed(schema: Json | None) -> Json:
    if schema is None:
        raise NotStrict
    return schema


def _closed(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def _either(options: list[Json]) -> Json:
    flat = [it for option in options for it in (option["anyOf"] if option.keys() == {"anyOf"} else [option])]
    return flat[0] if len(flat) == 1 else {"anyOf": flat}


def _described(options: list[Json | None], about: Json) -> Json | None:
    """Their union. It is changed in place, since an object is known by its identity. A reference must stand alone."""
    if not any(options):
        return None
    if "$ref" not in (schema := _either([it for it in options if it])):
        schema |= about
    return schema


def _without(schema: Json, *keywords: str) -> Json:
    return {name: value for name, value in schema.items() if name not in keywords}


def _is_mere_note(schema: Json) -> bool:
    notes = {"title", "description", "default", "examples", "deprecated", "discriminator", "$defs", "definitions"}
    return all(name in notes or name in ("$schema", "$comment") or name.startswith("x-") for name in schema)


def _bare_reference(schema: Any) -> str | None:
    is_bare = isinstance(schema, dict) and "$ref" in schema and _is_mere_note(_without(schema, "$ref"))
    return str(schema["$ref"]) if is_bare else None


def _listed_values(parts: list[Json]) -> list[Any] | None:
    lists = [[part["const"]] if "const" in part else part["enum"] for part in parts if {"const", "enum"} & part.keys()]
    return [value for value in lists[0] if all(value in other for other in lists[1:])] if lists else None


def _types(parts: list[Json]) -> list[str]:
    named = [[part["type"]] if isinstance(part["type"], str) else part["type"] for part in parts if "type" in part]
    kinds = [it for it in _TYPES if all(it in some or (it == "integer" and "number" in some) for some in named)]
    if not named and _listed_values(parts) is None:
        kinds = [kind for kind, hints in _HINTS.items() if any(hint in part for hint in hints for part in parts)]
        if not kinds:
            raise NotStrict
    return [kind for kind in kinds if kind != "integer" or "number" not in kinds]


def _is_of(value: Any, kind: str) -> bool:
    if type(value) in (int, float):
        return kind == "number" or (kind == "integer" and value % 1 == 0)
    return kind == {dict: "object", list: "array", str: "string", bool: "boolean"}.get(type(value), "null")


def _conditional_keys(schema: Any) -> Iterator[str]:
    """Those that `then`, `else` or a dependency names. A closed object must list them all."""
    dependent = [*schema.get("dependentSchemas", {}).values(), *schema.get("dependencies", {}).values()]
    for part in (schema.get("then"), schema.get("else"), *dependent, *schema.get("dependentRequired", {}).values()):
        yield from part if isinstance(part, list) else ()
        if isinstance(part, dict):
            yield from (*part.get("properties", ()), *part.get("required", ()), *_conditional_keys(part))


def _levels(schema: Json) -> int:
    inner = [*schema.get("anyOf", ()), *schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]
    return (schema.get("type") in ("object", "array")) + max(map(_levels, inner), default=0)
