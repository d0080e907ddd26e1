"""The limits of JSON Schema and Python types, and how the time to the first mask grows with a schema."""

import enum
import json
from datetime import date
from functools import partial, reduce

from pydantic import Field, create_model

from benchmarks.limits.cases import growth, limit
from structgen import Grammar, Matcher, Vocabulary
from structgen.errors import InvalidOutputError, LimitError, OptionError, SchemaError, UnenforceableError

BYTES = Vocabulary([*(bytes([byte]) for byte in range(256)), b""], [256])
KINDS = [{"type": "string"}, {"type": "integer", "minimum": 0}, {"type": "boolean"}, {"enum": ["a", "b"]}]


def first_mask(source, build=Grammar.from_json_schema, **options):
    return lambda: Matcher(build(source, **options), BYTES).fill_bitmask(BYTES.new_bitmask())


def validation(schema, value):
    return partial(Grammar.from_json_schema(schema, strict=False).parse, json.dumps(value))


def record(properties, **more):
    return {"type": "object", "properties": properties, "required": list(properties), **more}


def fields(count):
    return {f"field_{index}": dict(KINDS[index % len(KINDS)]) for index in range(count)}


def nested(depth, wrap, innermost):
    return reduce(lambda inner, _: wrap(inner), range(depth), innermost)


def dependent(count):
    return {"type": "object", "dependentRequired": {f"a{index}": [f"b{index}"] for index in range(count)}}


@limit("Alternatives for one value", UnenforceableError, "1,024 alternatives")
def _():
    return first_mask(dependent(11))


@limit("Steps to expand a schema", UnenforceableError, "150,000 steps")
def _():
    return first_mask(record({f"part_{index}": dependent(9) for index in range(30)}))


@limit("Nesting of a schema", LimitError, "too deeply")
def _():
    return first_mask(nested(500, lambda inner: {"items": inner}, {}))


@limit("Subschemas chained in place", LimitError, "too deeply")
def _():
    return first_mask(nested(220, lambda inner: {"allOf": [inner]}, {"type": "null"}))


@limit("Digits of a number in a schema", SchemaError, "1,000 digits")
def _():
    return first_mask({"maximum": 10**1000})


@limit("`max_digits`", OptionError, "max_digits")
def _():
    return first_mask({}, max_digits=1001)


@limit("`minItems`", LimitError, "1,048,576")
def _():
    return first_mask({"minItems": 2**20 + 1})


@limit("`minLength`", LimitError, "4 billion")
def _():
    return first_mask({"minLength": 2**32})


@limit("`minItems` under `uniqueItems`, or undeclared keys that `minProperties` needs", UnenforceableError, "1,000")
def _():
    return first_mask({"items": {"type": "integer"}, "uniqueItems": True, "minItems": 1001})


@limit("States for the remainders of a `multipleOf`", UnenforceableError, "remainders")
def _():
    return first_mask({"type": "integer", "multipleOf": 4097})


@limit("`contains` on one array", UnenforceableError, "too many states")
def _():
    return first_mask({"allOf": [{"contains": {"const": index}} for index in range(11)]})


@limit("Transitions to count `contains`", UnenforceableError, "too many states")
def _():
    return first_mask({"contains": {"type": "null"}, "minContains": 5001})


@limit("Undeclared keys that negations need", UnenforceableError, "further keys")
def _():
    return first_mask({"allOf": [{"not": {"patternProperties": {f"^{letter}": False}}} for letter in "abcdef"]})


@limit("Size of a backtracking pattern", SchemaError, "100,000 characters")
def _():
    return first_mask({"pattern": r"(a)\1(b{1000}){100}"}, strict=False)


@limit("Time for a backtracking pattern", InvalidOutputError, "no answer")
def _():
    return validation({"pattern": r"^(a|aa)+\1$"}, "a" * 200 + "b")


@limit("Nesting of a value to validate", InvalidOutputError, "too deeply")
def _():
    return validation({"items": {"$ref": "#"}}, nested(250, lambda inner: [inner], []))


@growth("Required properties", 100)
def _(size):
    return first_mask(record(fields(size)))


@growth("Optional properties", 100)
def _(size):
    return first_mask(record(fields(size), required=[]))


@growth("Required properties, any order", 100)
def _(size):
    return first_mask(record(fields(size)), property_order="any")


@growth("Optional properties, any order, with other keys", 100)
def _(size):
    return first_mask(record(fields(size), required=[]), property_order="any", additional_properties=True)


@growth("Enum values", 1000)
def _(size):
    return first_mask({"enum": [f"value {index}" for index in range(size)]})


@growth("Definitions", 100)
def _(size):
    definitions = {f"d{index}": record(fields(4)) for index in range(size)}
    return first_mask(record({name: {"$ref": f"#/$defs/{name}"} for name in definitions}) | {"$defs": definitions})


@growth("`allOf` parts", 30)
def _(size):
    return first_mask({"allOf": [record({key: value}) for key, value in fields(size).items()]})


def branches(keyword, size, branch):
    return first_mask({keyword: [branch(index) for index in range(size)]})


def tagged(index):
    return record({"kind": {"const": f"kind {index}"}, **fields(3)})


def untagged(index):
    return record({f"key_{index}": {"type": "string"}, **fields(3)}, additionalProperties=False)


for keyword in ("anyOf", "oneOf"):
    growth(f"`{keyword}` branches with a discriminator", 30)(partial(branches, keyword, branch=tagged))
    growth(f"`{keyword}` branches without one", 30)(partial(branches, keyword, branch=untagged))


@growth("Depth of nested objects", 10)
def _(size):
    return first_mask(nested(size, lambda inner: record({"inner": inner, **fields(4)}), {"type": "null"}))


@growth("Fields of a Pydantic model", 50)
def _(size):
    kinds = [(str, ...), (int, Field(ge=0)), (date | None, None), (list[enum.StrEnum("Size", "small large")], ...)]
    model = create_model("Wide", **{f"field_{index}": kinds[index % len(kinds)] for index in range(size)})
    return first_mask(model, Grammar.from_type)


def rows(count):
    return [{"field_0": f"row {index}", "field_1": index} for index in range(count)]


@growth("Items of an output to validate", 300)
def _(size):
    return validation({"items": record(fields(2))}, rows(size))


@growth("Items to validate under `uniqueItems`", 300)
def _(size):
    return validation({"items": record(fields(2)), "uniqueItems": True}, rows(size))


@growth("Depth of a recursive union to validate", 5)
def _(size):
    operations = [record({"operand": {"$ref": "#"}, "name": {"const": name}}) for name in ("abs", "log", "sin")]
    value = nested(size, lambda inner: {"operand": inner, "name": "sin"}, 1)
    return validation({"oneOf": [{"type": "number"}, *operations]}, value)
