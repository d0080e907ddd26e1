"""The keywords that must be read otherwise than jsonschema reads them. Each has the signature that it calls."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeAlias

from jsonschema import Draft7Validator, Draft202012Validator, ValidationError
from referencing.jsonschema import lookup_recursive_ref

from structgen.constraints.schema.specifications import SPECIFICATIONS
from structgen.constraints.schema.validation.numbers import exactly, is_multiple
from structgen.constraints.schema.validation.references import ref
from structgen.constraints.schema.validation.strings import has_format, has_pattern

Schema: TypeAlias = dict[str, Any]
Errors: TypeAlias = Iterator[ValidationError]
Keyword: TypeAlias = Callable[[Any, Any, Any, Schema], Errors]

_OLD: dict[str, Keyword] = dict(Draft7Validator.VALIDATORS)
_NEW: dict[str, Keyword] = dict(Draft202012Validator.VALIDATORS)


def const(validator: Any, value: Any, instance: Any, schema: Schema) -> Errors:
    return _equals("const", validator, value, instance, schema)


def enum(validator: Any, values: Any, instance: Any, schema: Schema) -> Errors:
    # Python's own comparison searches a long list far faster, and leaves few values to tell apart.
    if not any(_identity(value) == _identity(instance) for value in values if value == instance):
        yield from _equals("enum", validator, values, instance, schema)


def if_(validator: Any, condition: Any, instance: Any, schema: Schema) -> Errors:
    """Alone it asserts nothing, so masks never read it, and it may be malformed or refer to itself for ever."""
    if "then" in schema or "else" in schema:
        yield from _NEW["if"](validator, condition, instance, schema)


def _equals(keyword: str, validator: Any, value: Any, instance: Any, schema: Schema) -> Errors:
    """A float such as 1e23 stands both for the decimal that was written and for its binary value."""
    if any(_NEW[keyword](validator, value, instance, schema)):
        yield from _NEW[keyword](validator, exactly(value), instance, schema)


def _bound(holds: Callable[[Any, Any], bool], words: str, flag: str = "") -> Keyword:
    """A bound on numbers. Draft 4 makes one exclusive by a boolean `flag` beside it."""

    def check(validator: Any, limit: Any, instance: Any, schema: Schema) -> Errors:
        if isinstance(limit, bool) or not validator.is_type(instance, "number"):
            return
        if not holds(instance, exactly(limit)):
            yield ValidationError(f"{instance} is not {words} {limit}")
        elif schema.get(flag) is True and instance == exactly(limit):
            yield ValidationError(f"{instance} is an exclusive bound")

    return check


def multiple_of(validator: Any, step: Any, instance: Any, schema: Schema) -> Errors:
    if validator.is_type(instance, "number") and not is_multiple(instance, exactly(step)):
        yield ValidationError(f"{instance} is not a multiple of {step}")


def format_(validator: Any, name: Any, instance: Any, schema: Schema) -> Errors:
    if isinstance(instance, str) and isinstance(name, str) and not has_format(instance, name):
        yield ValidationError(f"{instance!r} does not have the format {name!r}")


def pattern(validator: Any, source: str, instance: Any, schema: Schema) -> Errors:
    if isinstance(instance, str) and not has_pattern(instance, source):
        yield ValidationError(f"{instance!r} does not match {source!r}")


def pattern_properties(validator: Any, patterns: Schema, instance: Any, schema: Schema) -> Errors:
    if isinstance(instance, dict):
        for source, inner in patterns.items():
            yield from _check_each(validator, inner, instance, [key for key in instance if has_pattern(key, source)])


def additional_properties(validator: Any, inner: Any, instance: Any, schema: Schema) -> Errors:
    if isinstance(instance, dict):
        yield from _check_each(validator, inner, instance, [key for key in instance if not _declares(schema, key)])


def property_names(validator: Any, inner: Any, instance: Any, schema: Schema) -> Errors:
    if isinstance(instance, dict):
        for key in instance:
            yield from validator.descend(key, inner, path=key)


def unevaluated_properties(validator: Any, inner: Any, instance: Any, schema: Schema) -> Errors:
    if not isinstance(instance, dict):
        return
    left = list(instance)
    for _, part in _applied(validator, schema, instance, set()):
        if "additionalProperties" in part or ("unevaluatedProperties" in part and part is not schema):
            return
        left = [key for key in left if not _declares(part, key)]
    yield from _check_each(validator, inner, instance, left)


def unevaluated_items(validator: Any, inner: Any, instance: Any, schema: Schema) -> Errors:
    if not isinstance(instance, list):
        return
    left = list(range(len(instance)))
    for reader, part in _applied(validator, schema, instance, set()):
        since_2020 = "prefixItems" in reader.VALIDATORS
        is_tuple = isinstance(part.get("items"), list | tuple)
        if ("additionalItems" if is_tuple else "items") in part or ("unevaluatedItems" in part and part is not schema):
            return
        prefix = part["items"] if is_tuple else part.get("prefixItems", ()) if since_2020 else ()
        left = [index for index in left if index >= len(prefix)]
        if since_2020 and "contains" in part:
            left = [index for index in left if not _holds(reader, part["contains"], instance[index])]
    yield from _check_each(validator, inner, instance, left)


def unique_items(validator: Any, wanted: Any, instance: Any, schema: Schema) -> Errors:
    """jsonschema compares each pair of objects, and misses some repeats among arrays that hold booleans."""
    if wanted and isinstance(instance, list) and len(set(map(_identity, instance))) < len(instance):
        yield ValidationError(f"{instance!r} has non-unique elements")


def _identity(value: Any) -> Hashable:
    """Equal for equal JSON values. To Python alone, `true` is 1."""
    if isinstance(value, dict):
        return frozenset((key, _identity(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_identity, value))
    scalar: Hashable = str(value).encode() if isinstance(value, bool) else value
    return scalar


def additional_items(validator: Any, inner: Any, instance: Any, schema: Schema) -> Errors:
    if isinstance(instance, list) and isinstance(schema.get("items"), list | tuple):
        yield from _check_each(validator, inner, instance, range(len(schema["items"]), len(instance)))


def items_of_any_version(validator: Any, inner: Any, instance: Any, schema: Schema) -> Errors:
    return (_OLD if isinstance(inner, list | tuple) else _NEW)["items"](validator, inner, instance, schema)


def nullable_type(validator: Any, types: Any, instance: Any, schema: Schema) -> Errors:
    if instance is not None or schema.get("nullable") is not True:
        yield from _NEW["type"](validator, types, instance, schema)


def _declares(schema: Schema, key: str) -> bool:
    return key in schema.get("properties", ()) or any(has_pattern(key, p) for p in schema.get("patternProperties", ()))


def _check_each(validator: Any, schema: Any, instance: Any, steps: Iterable[str | int]) -> Errors:
    for step in steps:
        if schema is False:
            kind = "property" if isinstance(step, str) else "item"
            yield ValidationError(f"the {kind} {step!r} is not allowed", path=[step])
        else:
            yield from validator.descend(instance[step], schema, path=step)


def _holds(validator: Any, schema: Any, instance: Any) -> bool:
    return next(validator.descend(instance, schema), None) is None


def _applied(validator: Any, schema: Any, instance: Any, seen: set[int]) -> Iterator[tuple[Any, Schema]]:
    """`schema` and the schemas that it applies to `instance` itself, each with the validator that reads it.

    One that fails is left out only where `schema` could hold without it.
    """
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    yield validator, schema
    known = {name: value for name, value in schema.items() if name in validator.VALIDATORS}
    resolver = validator._resolver
    targets = [resolver.lookup(known[name]) for name in ("$ref", "$dynamicRef") if name in known]
    for target in targets + ([lookup_recursive_ref(resolver)] if "$recursiveRef" in known else []):
        reader = validator.evolve(schema=target.contents, _resolver=target.resolver)
        yield from _applied(reader, target.contents, instance, seen)
    parts = list(known.get("allOf", ()))
    parts += [part for name in ("anyOf", "oneOf") for part in known.get(name, ()) if _holds(validator, part, instance)]
    if "if" in known:
        parts += [known["if"], schema.get("then")] if _holds(validator, known["if"], instance) else [schema.get("else")]
    if isinstance(instance, dict):
        for name in ("dependentSchemas", "dependencies"):
            parts += [part for key, part in known.get(name, {}).items() if key in instance]
    for part in parts:
        if isinstance(part, dict):
            inside = resolver.in_subresource(SPECIFICATIONS[validator.VERSION].create_resource(part))
            yield from _applied(validator.evolve(schema=part, _resolver=inside), part, instance, seen)


# Each replaces jsonschema's in the drafts that have the keyword.
REPLACED: dict[str, Keyword] = {
    "$ref": ref,
    "additionalItems": additional_items,
    "additionalProperties": additional_properties,
    "const": const,
    "enum": enum,
    "if": if_,
    "exclusiveMaximum": _bound(operator.lt, "less than"),
    "exclusiveMinimum": _bound(operator.gt, "greater than"),
    "format": format_,
    "maximum": _bound(operator.le, "at most", "exclusiveMaximum"),
    "minimum": _bound(operator.ge, "at least", "exclusiveMinimum"),
    "multipleOf": multiple_of,
    "pattern": pattern,
    "patternProperties": pattern_properties,
    "propertyNames": property_names,
    "unevaluatedItems": unevaluated_items,
    "unevaluatedProperties": unevaluated_properties,
    "uniqueItems": unique_items,
}

# What a schema that names no draft may use beside the keywords of 2020-12.
UNDECLARED: dict[str, Keyword] = {
    "additionalItems": additional_items,
    "dependencies": _OLD["dependencies"],
    "items": items_of_any_version,
    "type": nullable_type,
}
