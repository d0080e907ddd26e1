"""Pydantic's JSON Schema generator, narrowed wherever Pydantic's parser is stricter than the schema that it writes."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from typing import Any, NoReturn

from pydantic import PydanticInvalidForJsonSchema
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode
from pydantic_core import PydanticOmit, SchemaValidator, to_jsonable_python

from structgen.constraints.schema.emit.distinct import HIDDEN, MERGED, REPEATS
from structgen.constraints.schema.literals import is_number
from structgen.constraints.schema.python_types import aliases, equality, network, numbers, temporal, text
from structgen.constraints.schema.python_types.constraints import WRAPPERS, choices_of, lower_constraints
from structgen.constraints.schema.python_types.patterns import TYPE_KEYWORD, Schema, any_of, string

_SCALARS = ["string", "number", "boolean", "null"]
_UNHASHABLE = ("list", "dict", "set", "deque", "typed-dict")
_SPELLED = ("decimal", "date", "time", "datetime", "timedelta")
_KEYS = {"int": numbers.integer_text, "float": numbers.float_text, "decimal": numbers.decimal_text}


class _Unreadable(PydanticInvalidForJsonSchema):
    """A type that has a JSON Schema, although Pydantic accepts no JSON for it. Unions skip such a choice."""


class NarrowingGenerator(GenerateJsonSchema):
    # The key by which the result says that it depends on the time at which it was made.
    CLOCK = "x-depends-on-clock"

    def __init__(self, config: Mapping[str, Any], **options: Any) -> None:
        """`config` is the adapter's own, which Pydantic hands to its generator only since 2.14."""
        super().__init__(**options)
        self._adapter_config = config

    def generate(self, schema: Any, mode: JsonSchemaMode = "validation") -> Schema:
        self._cores: dict[str, Any] = {core["ref"]: core for core in schema.get("definitions", ())}
        self._reads_clock = False
        self._configs = [schema.get("schema", {}).get("config") or self._adapter_config]
        narrowed = super().generate(schema, mode)
        return {**narrowed, self.CLOCK: True} if self._reads_clock else narrowed

    @property
    def mode(self) -> JsonSchemaMode:
        """A model's `json_schema_mode_override` changes what is shown, and not what is parsed."""
        return "validation"

    def generate_inner(self, schema: Any) -> Schema:
        self._reads_clock |= bool(schema.get("now_op"))
        # A dataclass or a TypedDict may have inherited settings, which only its core schema shows.
        self._configs.append(schema.get("config", self._configs[-1]))
        schema = lower_constraints(schema, self._cores, self._configs[-1])
        try:
            result = super().generate_inner(schema)
        except LookupError:
            # A user's hook looked for a keyword that only the shown schema has.
            if not schema.get("metadata"):
                raise
            result = super().generate_inner({**schema, "metadata": {}})
        finally:
            self._configs.pop()
        if schema["type"] in _SPELLED and result != {"not": {}}:
            result = {**result, TYPE_KEYWORD: schema["type"]}
        # Types that validate by a function add their format last, when the methods below have returned.
        name = result.get("format")
        if name in ("base64", "base64url") and schema["type"] == "function-after":
            narrowed: Schema | None = text.encoded(name, schema)
        elif name == "password" and schema["type"] == "lax-or-strict":
            # A secret's own hook describes a plain string, whatever limits it has.
            narrowed = self.generate_inner(schema["lax_schema"])
        else:
            narrowed = text.of_format(name) if isinstance(name, str) else None
        if narrowed is None:
            return result
        return {"allOf": [{key: value for key, value in result.items() if key != "format"}, narrowed]}

    def default_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def function_after_schema(self, schema: Any) -> Schema:
        """A wrapper's length is written over the result afterwards, and must not replace a tighter one."""
        result = super().function_after_schema(schema)
        updates = schema.get("metadata", {}).get("pydantic_js_updates", {})
        clash = any(result.get(key, value) != value for key, value in updates.items() if key.startswith(("min", "max")))
        return {"allOf": [result]} if clash else result

    def is_subclass_schema(self, schema: Any) -> NoReturn:
        raise _Unreadable("Pydantic reads no class from JSON")

    def custom_error_schema(self, schema: Any) -> Schema:
        is_hashable = schema["custom_error_type"] == "is_hashable"
        return {"type": _SCALARS} if is_hashable else super().custom_error_schema(schema)

    # Scalars

    decimal_schema: Any = staticmethod(numbers.decimal)
    fraction_schema: Any = staticmethod(numbers.fraction)
    uuid_schema: Any = staticmethod(text.uuid)
    date_schema: Any = staticmethod(temporal.date)
    time_schema: Any = staticmethod(temporal.time)
    datetime_schema: Any = staticmethod(temporal.datetime)
    timedelta_schema: Any = staticmethod(temporal.timedelta)

    def float_schema(self, schema: Any) -> Schema:
        result = super().float_schema(schema)
        return {**result, "allOf": [numbers.float_multiples(schema)]} if schema.get("multiple_of") else result

    def complex_schema(self, schema: Any) -> Schema:
        return string(numbers.COMPLEX)

    def str_schema(self, schema: Any) -> Schema:
        return text.text(schema, self._configs[-1])

    def bytes_schema(self, schema: Any) -> Schema:
        return text.binary(schema, self._configs[-1])

    def url_schema(self, schema: Any) -> Schema:
        return network.url(schema, self._configs[-1]) | {TYPE_KEYWORD: "url"}

    multi_host_url_schema = url_schema

    def literal_schema(self, schema: Any) -> Schema:
        """Pydantic's own schema leaves out the bounds or the pattern that a field puts on the members."""
        members = _readable_constants(schema, _constants(schema), "{}")
        if all(isinstance(member, str) for member in members["enum"]):
            return text.text(schema, {"regex_engine": self._configs[-1].get("regex_engine")}) | members
        return members | numbers.limits(schema) if all(map(is_number, members["enum"])) else members

    enum_schema = literal_schema

    # Unions

    def union_schema(self, schema: Any) -> Schema:
        if schema.get("custom_error_type") == "byte_size":
            return numbers.byte_size(choices_of(schema)[-1], text.text({}, self._configs[-1]))
        union = super().union_schema(schema)
        if union == {"anyOf": []}:
            raise _Unreadable("Pydantic reads no choice of a union from JSON")
        return union

    def tagged_union_schema(self, schema: Any) -> Schema:
        """The tag alone picks the choice, so it must be written even where it has a default."""
        for tag in schema["choices"]:
            if isinstance(tag, Enum) and tag != tag.value:
                raise _Unreadable(f"Pydantic cannot read the tag {tag} from JSON. Derive its class from StrEnum")
        union = super().tagged_union_schema(schema)
        key = union.get("discriminator", {}).get("propertyName")
        if key is None and isinstance(schema["discriminator"], list):
            key = schema["discriminator"][-1][0]
        return any_of(choice if key is None else {"allOf": [choice, {"required": [key]}]} for choice in union["oneOf"])

    # Collections

    def set_schema(self, schema: Any) -> Schema:
        """Pydantic drops repeated items, which is a fault only if too few are left."""
        core = schema.get("items_schema", {"type": "any"})
        leaves = list(self._leaves(core))
        if all(_is_unhashable(leaf) for leaf in leaves):
            raise _Unreadable("the items of a set must be hashable. Use a list, or a frozen model")
        result = self.list_schema(schema)
        if any(leaf["type"] == "any" or _is_unhashable(leaf) for leaf in leaves):
            kept = (leaf for leaf in leaves if not _is_unhashable(leaf))
            result["items"] = any_of(
                {"type": _SCALARS} if leaf["type"] == "any" else self.generate_inner(leaf) for leaf in kept
            )
        result["uniqueItems"] = True
        if schema.get("min_length", 0) <= 1:
            result[REPEATS] = MERGED
        elif not equality.keeps_items_apart(core, self._leaves, self._configs[-1]):
            result[REPEATS] = HIDDEN
        elif any("cls" in leaf and leaf["type"] != "enum" for leaf in leaves):
            # A key that Pydantic ignores would make two equal items look different.
            result["items"] = {**result["items"], "unevaluatedProperties": False}
        return result

    frozenset_schema = set_schema

    def dict_schema(self, schema: Any) -> Schema:
        values = self.generate_inner(schema["values_schema"]) if "values_schema" in schema else {}
        result = {"type": "object", "additionalProperties": values or True}
        if "keys_schema" in schema and (keys := self._keys(schema["keys_schema"])) not in ({}, {"type": "string"}):
            result["propertyNames"] = keys
        self.update_with_validations(result, schema, self.ValidationsMapping.object)
        leaves = self._leaves(schema.get("keys_schema", {"type": "any"}))
        if schema.get("min_length", 0) > 1 and not equality.keeps_keys_apart(leaves, self._configs[-1]):
            result[REPEATS] = HIDDEN
        return result

    frozendict_schema = ordered_dict_schema = counter_schema = dict_schema

    def _keys(self, core: Any) -> Schema:
        """The strings that Pydantic reads as keys of this type."""
        options = []
        for leaf in self._leaves(core):
            if leaf["type"] in _KEYS:
                options.append(_KEYS[leaf["type"]](leaf))
            elif leaf["type"] in ("enum", "literal", "bool"):
                spellings = (value if isinstance(value, str) else json.dumps(value) for value in _constants(leaf))
                options.append(_readable_constants({"type": "dict", "keys_schema": leaf}, spellings, "{{{}:0}}"))
            elif not _is_unhashable(leaf) and leaf["type"] not in ("none", "tuple", "frozenset", "named-tuple"):
                options.append(self.generate_inner(leaf))
        if not options:
            raise _Unreadable("Pydantic reads no key of a dict's type from JSON, where keys are strings")
        return any_of(options)

    def _leaves(self, core: Any) -> Iterable[Any]:
        """The types that `core` chooses among, past unions, references and validators."""
        core = lower_constraints(core, self._cores, self._configs[-1])
        if core["type"] == "definition-ref":
            yield from self._leaves(self._cores[core["schema_ref"]])
        elif core["type"] == "union" and core.get("custom_error_type") != "byte_size":
            for choice in choices_of(core):
                yield from self._leaves(choice)
        elif core["type"] == "json-or-python" and not _shapes_its_schema(core):
            yield from self._leaves(core["json_schema"])
        elif core["type"] in WRAPPERS and not _shapes_its_schema(core):
            yield from self._leaves(core["schema"])
        else:
            yield core

    # Classes

    def _update_class_schema(self, *arguments: Any, **options: Any) -> None:
        # As in `generate_inner`, for a model's `json_schema_extra`.
        with suppress(LookupError):
            super()._update_class_schema(*arguments, **options)

    def field_is_present(self, field: Any) -> bool:
        return bool(field.get("init", True))

    def model_fields_schema(self, schema: Any) -> Schema:
        result = super().model_fields_schema(schema)
        if "extras_keys_schema" in schema:
            declared: Schema = {"enum": list(result["properties"])} if result["properties"] else {"not": {}}
            result["propertyNames"] = any_of([declared, self._keys(schema["extras_keys_schema"])])
        return result

    def _named_required_fields_schema(self, named_required_fields: Sequence[tuple[str, bool, Any]]) -> Schema:
        fields, unused = [], []
        for name, required, field in named_required_fields:
            paths = aliases.paths_of(name, field, self._configs[-1])
            unused += [str(path[0]) for path in paths]
            try:
                fields.append(aliases.AliasedField(paths[0], self.generate_inner(field), required))
            except PydanticOmit:
                continue
            except _Unreadable:
                if required:
                    raise
        result: Schema = aliases.assemble(fields) if fields else {"type": "object", "properties": {}}
        # As a further key, a field's other alias would hand it a value that nothing has checked.
        result["properties"] |= {key: {"not": {}} for key in unused if key not in result["properties"]}
        return result


def _constants(core: Any) -> list[Any]:
    values = core.get("expected", core.get("members", (False, True)))
    return [to_jsonable_python(value.value if isinstance(value, Enum) else value, fallback=repr) for value in values]


def _readable_constants(core: Any, candidates: Iterable[Any], frame: str) -> Schema:
    """Those of `candidates` that `core` accepts as JSON within `frame`. An enum of tuples, for one, accepts none."""
    validator, kept = SchemaValidator(core), []
    for candidate in candidates:
        try:
            validator.validate_json(frame.format(json.dumps(candidate, allow_nan=False)))
        except ValueError:
            continue
        kept.append(candidate)
    if not kept:
        leaf = core.get("keys_schema", core)
        name = leaf["cls"].__name__ if "cls" in leaf else f"Literal{leaf['expected']}"
        raise _Unreadable(f"Pydantic reads no value of {name} from JSON. Use strings, a StrEnum or an IntEnum")
    return {"enum": kept}


def _is_unhashable(core: Any) -> bool:
    return core["type"] in _UNHASHABLE or (core["type"] in ("model", "dataclass") and core["cls"].__hash__ is None)


def _shapes_its_schema(core: Any) -> bool:
    hooks = {"pydantic_js_functions", "pydantic_js_annotation_functions"}
    return "json_schema_input_schema" in core or not hooks.isdisjoint(core.get("metadata", ()))
