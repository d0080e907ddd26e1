"""Schemas cut down for strict mode."""

import json
from datetime import date
from decimal import Decimal
from typing import Literal

import jsonschema
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

import structgen
from structgen import Grammar
from structgen._internal import exact_json
from structgen.backends.openai.strict import NotStrict, StrictSchema
from structgen.errors import GrammarError
from tests.backends.openai.strict_rules import broken_rules

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def restored(schema, value):
    return json.loads(exact_json.dumps(StrictSchema(schema).restore(exact_json.loads(json.dumps(value)))))


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"]
    lives: int | None = 1


class Home(BaseModel):
    pet: Cat | Dog = Field(discriminator="kind", description="Who lives here.")
    rent: Decimal = Decimal(0)
    built: date | None = None
    place: tuple[float, float] = (0, 0)
    rooms: set[str] = Field(default_factory=set, max_length=4)
    annexes: list["Home"] = []


def test_a_type_keeps_to_the_rules():
    assert broken_rules(StrictSchema(Home.model_json_schema()).schema) == []


@pytest.mark.parametrize("name", [it for it in Grammar.builtin_names() if Grammar.builtin(it).schema])
def test_a_bundled_schema_keeps_to_the_rules(name):
    schema = json.loads(json.dumps(Grammar.builtin(name).schema, default=float))
    assert broken_rules(StrictSchema(schema).schema) == []


def test_null_means_left_out_only_where_the_branch_has_no_null():
    blank = dict.fromkeys(["rent", "built", "place", "rooms", "annexes"])
    inner = {"pet": {"kind": "dog", "lives": None}, **blank}
    value = restored(Home.model_json_schema(), {"pet": {"kind": "cat", "lives": None}, **blank, "annexes": [inner]})
    assert value == {"pet": {"kind": "cat"}, "built": None, "annexes": [{"pet": inner["pet"], "built": None}]}


@pytest.mark.parametrize(
    ("schema", "cut"),
    [
        (TEXT | {"minLength": 2, "format": "uri", "pattern": "^a"}, TEXT | {"pattern": "^a"}),
        (TEXT | {"pattern": "^(?!a)"}, TEXT),
        (NUMBER | {"minimum": 1, "exclusiveMinimum": True, "not": {"const": 3}}, NUMBER | {"minimum": 1}),
        ({"allOf": [NUMBER, {"type": ["number", "null"], "maximum": 4}]}, NUMBER | {"maximum": 4}),
        (
            {"enum": ["a", 1, None]},
            {"anyOf": [TEXT | {"enum": ["a"]}, {"type": "number", "enum": [1]}, {"type": "null"}]},
        ),
        ({"items": TEXT, "uniqueItems": True, "maxItems": 2}, {"type": "array", "items": TEXT, "maxItems": 2}),
    ],
)
def test_what_is_no_object_is_wrapped_and_loses_the_keywords_that_strict_mode_lacks(schema, cut):
    assert StrictSchema(schema).schema["properties"] == {"value": cut}


def nested(depth):
    return record("a", a=nested(depth - 1)) if depth else TEXT


@pytest.mark.parametrize(
    "schema",
    [
        True,
        {"type": "object"},
        {"type": "object", "additionalProperties": NUMBER},
        {"type": "array"},
        record(a={}),
        record("b", a=TEXT),
        record(a=TEXT) | {"if": record("a"), "then": record("b", b=TEXT)},
        {"const": [1]},
        {"$ref": "other.json"},
        {"allOf": [{"$ref": "#"}]},
        {"anyOf": [{"$ref": "#"}, TEXT]},
        {"enum": list(range(1001))},
        nested(11),
    ],
    ids=lambda schema: str(schema)[:60],
)
def test_what_strict_mode_cannot_say_is_not_cut(schema):
    with pytest.raises(NotStrict):
        StrictSchema(schema)


LEAVES = st.sampled_from(
    [
        TEXT | {"maxLength": 3},
        TEXT | {"pattern": "^[ab]{2}$"},
        TEXT | {"format": "date"},
        NUMBER | {"minimum": 0, "maximum": 9, "not": {"const": 3}},
        {"type": ["number", "null"], "exclusiveMaximum": 5},
        {"type": "boolean"},
        {"enum": ["a", 2, None]},
        {"const": "b"},
        {"$ref": "#/$defs/node"},
        {"$ref": "#/$defs/maybe", "description": "A note."},
    ]
)
DEFINITIONS = {"node": record("n", n=NUMBER, next={"$ref": "#/$defs/node"}), "maybe": {"type": ["integer", "null"]}}


def compounds(inner):
    keys = st.sampled_from(["a", "b", "value"])
    members = st.dictionaries(keys, st.tuples(inner, st.booleans()), min_size=1)
    records = members.map(lambda it: record([k for k in it if it[k][1]], **{k: it[k][0] for k in it}))
    return st.one_of(
        records,
        records.map(lambda it: {"allOf": [it, record("c", c=NUMBER)]}),
        st.tuples(records, records).map(
            lambda pair: (
                record(["tag"], tag=TEXT)
                | {
                    "oneOf": [
                        it | {"properties": it["properties"] | {"tag": {"const": f"{n}"}}} for n, it in enumerate(pair)
                    ]
                }
            )
        ),
        inner.map(lambda it: {"type": "array", "items": it, "maxItems": 2}),
        inner.map(lambda it: {"type": "array", "prefixItems": [it, {"type": "boolean"}], "items": False}),
        inner.map(lambda it: {"anyOf": [it, {"type": "null"}]}),
    )


def spellings(value, schema, root):
    """What a model in strict mode could write for `value`."""
    if "$ref" in schema:
        return spellings(value, root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return [it for branch in schema["anyOf"] for it in spellings(value, branch, root)]
    if isinstance(value, dict) and "properties" in schema and value.keys() <= schema["properties"].keys():
        parts = {key: spellings(value.get(key), part, root) for key, part in schema["properties"].items()}
        value = {key: found[0] for key, found in parts.items() if found}
    elif isinstance(value, list) and "items" in schema:
        value = [(spellings(item, schema["items"], root) or [item])[0] for item in value]
    return [value] * jsonschema.Draft202012Validator(root).evolve(schema=schema).is_valid(value)


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [*map(without_nulls, value)] if isinstance(value, list) else value


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.recursive(LEAVES, compounds, max_leaves=5))
def test_a_cut_schema_keeps_to_the_rules_and_every_value_comes_back_through_it(schema):
    schema = schema | {"$defs": DEFINITIONS}
    try:
        grammar = Grammar.from_json_schema(schema, strict=False, max_digits=3)
    except GrammarError:
        assume(False)
    strict = StrictSchema(schema)
    assert broken_rules(strict.schema) == []
    for value in map(json.loads, structgen.sample(grammar, count=3, seed=0)):
        [written, *_] = spellings({"value": value} if strict.is_wrapped else value, strict.schema, strict.schema)
        assert without_nulls(grammar.parse(json.dumps(restored(schema, written)))) == without_nulls(value)
