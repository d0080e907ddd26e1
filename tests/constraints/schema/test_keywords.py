"""What each keyword lets through: a schema, values that it accepts, and values that it rejects."""

import json

import pytest

from structgen import Grammar
from structgen.constraints.grammar import program_of

OPEN = {"whitespace": "any", "additional_properties": True, "property_order": "any"}
DRAFT_4 = "http://json-schema.org/draft-04/schema#"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema"
INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def tagged(kind, **more):
    return {"type": "object", "properties": {"kind": {"const": kind}, **more}, "required": ["kind", *more]}


CASES = {
    "true": (True, [None, 1.5, "a", [[]], {"a": {}}], []),
    "type list": ({"type": ["integer", "null"]}, [1, None], [1.5, "1", False]),
    "nullable": ({"type": "string", "nullable": True}, ["a", None], [1]),
    "nullable is no keyword of a draft": ({"$schema": DRAFT_7, "type": "string", "nullable": True}, ["a"], [None]),
    "enum": ({"enum": [1, "a\n", None, [1, {"k": False}]]}, [1, "a\n", None, [1, {"k": False}]], [True, [1, {"k": 0}]]),
    "enum beside others": (
        {"enum": ["a", "bb", "b1", 1, 7], "pattern": "^[a-z]+$", "minLength": 2, "maximum": 3},
        ["bb", 1],
        ["a", "b1", 7],
    ),
    "const": (
        {"const": {"a": 1, "b": 2.5}},
        [{"a": 1, "b": 2.5}, {"b": 2.5, "a": 1}],
        [{"a": 1}, {"a": 1, "b": 2.5, "c": 0}],
    ),
    "const is no keyword of draft 4": ({"$schema": DRAFT_4, "const": 1}, [2], []),
    "draft 4 exclusive bounds": (
        {"$schema": DRAFT_4, "minimum": 1, "exclusiveMinimum": True, "maximum": 2},
        [1.5, 2],
        [1, 1.0],
    ),
    "lengths count characters": ({"minLength": 2, "maxLength": 3}, ["😀😀", '"\\\n', 7], ["😀", "abcd"]),
    "pattern searches": ({"pattern": "b+c"}, ["abbcd", '"bc'], ["ac"]),
    "pattern speaks of decoded characters": ({"pattern": '^[\\\\"\\n]$'}, ["\\", '"', "\n"], ["n", "\\n"]),
    "pattern, length and format": (
        {"format": "date", "pattern": "-02-", "maxLength": 10},
        ["2024-02-29"],
        ["2023-02-29", "2024-03-01"],
    ),
    "unknown format": ({"format": "colour"}, ["anything"], []),
    "not a pattern, in any reading": ({"type": "string", "not": {"pattern": "^\\w+$"}}, ["a b"], ["ab", "é", "ab\n"]),
    "not a format": ({"type": "string", "not": {"format": "ipv4"}}, ["1.2.3"], ["1.2.3.4"]),
    "items and counts": ({"items": INTEGER, "minItems": 1, "maxItems": 2}, [[1], [1, 2]], [[], [1, 2, 3], ["a"]]),
    "prefixItems": (
        {"prefixItems": [INTEGER, STRING], "items": {"type": "null"}, "minItems": 1},
        [[1], [1, "a", None]],
        [[], ["a"], [1, "a", 1]],
    ),
    "prefixItems past maxItems": ({"prefixItems": [INTEGER, STRING], "maxItems": 1}, [[], [1]], [[1, "a"]]),
    "the older tuple": ({"$schema": DRAFT_7, "items": [INTEGER], "additionalItems": False}, [[], [1]], [[1, 2]]),
    "contains": ({"contains": STRING, "minContains": 2, "maxContains": 3}, [["a", 1, "b"]], [["a"], ["a"] * 4, []]),
    "uniqueItems": (
        {"items": {"enum": [1, True, "1", [1]]}, "uniqueItems": True},
        [[True, 1, [1], "1"], []],
        [[1, True, 1], [[1], [1]]],
    ),
    "uniqueItems over a range": (
        {"items": {"type": "integer", "minimum": 1, "maximum": 500}, "uniqueItems": True, "minItems": 2},
        [[500, 1]],
        [[3], [3, 4, 3]],
    ),
    "uniqueItems over a tuple of different types": (
        {"prefixItems": [INTEGER, STRING], "items": False, "uniqueItems": True},
        [[1, "1"]],
        [],
    ),
    "required": ({"required": ["a"], "additionalProperties": INTEGER}, [{"b": 1, "a": 2}], [{"b": 1}, {"a": "x"}]),
    "an impossible property": ({"properties": {"a": False}}, [{"b": 1}], [{"a": 1}]),
    "patternProperties overlap": (
        {
            "patternProperties": {"^a": {"minimum": 1}, "z$": {"maximum": 2}},
            "properties": {"ab": INTEGER},
            "additionalProperties": False,
        },
        [{"az": 1.5, "ax": 9, "xz": -9, "ab": 1}],
        [{"az": 0}, {"az": 3}, {"x": 1}, {"ab": 0}, {"ab": 1.5}],
    ),
    "propertyNames": (
        {"propertyNames": {"maxLength": 2}, "properties": {"long": {}}},
        [{"ab": 1}],
        [{"abc": 1}, {"long": 1}],
    ),
    "counted properties": (
        {"propertyNames": {"enum": ["a", "b", "c"]}, "minProperties": 2, "maxProperties": 2},
        [{"c": 1, "a": 2}],
        [{"a": 1}, {"a": 1, "b": 2, "c": 3}],
    ),
    "dependencies": (
        {"dependencies": {"a": ["b"], "c": {"properties": {"b": STRING}}}},
        [{"b": 1}, {"a": 1, "b": "x", "c": 1}, 5],
        [{"a": 1}, {"c": 1, "b": 1}],
    ),
    "dependencies is no keyword of 2020-12": ({"$schema": DRAFT_2020, "dependencies": {"a": ["b"]}}, [{"a": 1}], []),
    "dependentRequired and dependentSchemas": (
        {"dependentRequired": {"a": ["b"]}, "dependentSchemas": {"b": {"maxProperties": 2}}},
        [{"a": 1, "b": 1}],
        [{"a": 1}, {"b": 1, "c": 1, "d": 1}],
    ),
    "oneOf is exactly one": ({"oneOf": [{"multipleOf": 2}, {"multipleOf": 3}]}, [4, 9], [6, 5, "a"]),
    "oneOf over required keys": (
        {"type": "object", "oneOf": [{"required": [key]} for key in "abcdefghijklmnop"]},
        [{"p": 1}],
        [{}, {"a": 1, "p": 1}],
    ),
    "a wide tagged union": (
        {"oneOf": [tagged(f"k{n}", **{f"v{n}": INTEGER}) for n in range(1500)]},
        [{"kind": "k1499", "v1499": 1}],
        [{"kind": "k1", "v2": 1}],
    ),
    "a tag that a neighbour requires": (
        {
            "allOf": [
                {"type": "object", "required": ["kind"]},
                {
                    "oneOf": [
                        {"properties": {"kind": {"const": n}, f"a{n}": STRING, f"b{n}": STRING}} for n in range(30)
                    ]
                },
            ]
        },
        [{"kind": 3, "a3": "x"}],
        [{"kind": 3, "a3": 1}],
    ),
    "not inside not": ({"not": {"type": "array", "items": {"not": INTEGER}}}, [["a", 1], "a"], [["a"], []]),
    "not a closed object": (
        {"type": "object", "not": {"properties": {"a": {}}, "additionalProperties": False}},
        [{"b": 1, "a": 1}],
        [{"a": 1}, {}],
    ),
    "two further keys that must exist": (
        {"allOf": [{"not": {"propertyNames": {"not": {"pattern": letter}}}} for letter in "ab"]},
        [{"ab": 1}, {"xb": 1, "c": 1, "a": 1}],
        [{"a": 1, "c": 1}],
    ),
    "if": ({"if": {"minimum": 0}, "then": {"multipleOf": 2}, "else": {"multipleOf": 5}}, [4, -5], [5, -4]),
    "keywords beside $ref": ({"$ref": "#/$defs/a", "maximum": 1, "$defs": {"a": INTEGER}}, [1], [2, 0.5]),
    "draft 7 ignores keywords beside $ref": (
        {"$schema": DRAFT_7, "$ref": "#/definitions/a", "maximum": 1, "definitions": {"a": INTEGER}},
        [2],
        [0.5],
    ),
    "recursion": ({"type": "array", "items": {"$ref": "#"}}, [[[], [[]]]], [[[1]]]),
    "recursion under not": (
        {"type": ["array", "null"], "items": {"not": {"$ref": "#"}}},
        [[1], [[None]]],
        [[None], [[1]]],
    ),
    "escaped pointers": ({"$ref": "#/$defs/a~1b%25~0", "$defs": {"a/b%~": INTEGER}}, [1], ["a"]),
    "$id and $anchor": (
        {
            "$id": "https://example.com/a/root",
            "prefixItems": [{"$ref": "inner#x"}, {"$ref": "inner"}],
            "$defs": {
                "n": STRING,
                "i": {"$id": "inner", "$ref": "#/$defs/n", "$defs": {"n": {"$anchor": "x", "type": "integer"}}},
            },
        },
        [[1, 2]],
        [["a"], [1, "a"]],
    ),
    "$dynamicRef follows the path taken": (
        {
            "$id": "https://example.com/root",
            "properties": {"integer": {"$ref": "integer"}, "string": {"$ref": "string"}},
            "$defs": {"list": {"$id": "list", "items": {"$dynamicRef": "#T"}, "$defs": {"T": {"$dynamicAnchor": "T"}}}}
            | {
                name: {"$id": name, "$ref": "list", "$defs": {"T": {"$dynamicAnchor": "T", "type": name}}}
                for name in ("integer", "string")
            },
        },
        [{"integer": [1], "string": ["a"]}],
        [{"integer": ["a"]}, {"string": [1]}],
    ),
    "$recursiveRef": (
        {
            "$schema": DRAFT_2019,
            "$id": "https://example.com/short",
            "$recursiveAnchor": True,
            "$ref": "tree",
            "maxItems": 1,
            "$defs": {"tree": {"$id": "tree", "$recursiveAnchor": True, "items": {"$recursiveRef": "#"}}},
        },
        [[[[]]]],
        [[[[], []]]],
    ),
    "unevaluatedProperties": (
        {"anyOf": [{"properties": {"a": INTEGER}}, {"properties": {"b": INTEGER}}], "unevaluatedProperties": False},
        [{"a": 1, "b": 1}],
        [{"a": 1, "b": "x"}, {"c": 1}],
    ),
    "unevaluatedItems": (
        {"allOf": [{"prefixItems": [INTEGER]}], "contains": STRING, "unevaluatedItems": False},
        [[1, "a", "b"]],
        [[1, "a", 2]],
    ),
}


@pytest.mark.parametrize(("schema", "accepted", "rejected"), CASES.values(), ids=CASES)
def test_masks_let_through_exactly_the_valid_values(schema, accepted, rejected):
    grammar = Grammar.from_json_schema(schema, **OPEN)
    assert [
        value for value in accepted + rejected if program_of(grammar).matches(json.dumps(value, ensure_ascii=False))
    ] == accepted


def test_an_embedded_resource_keeps_the_keywords_of_its_own_draft():
    newer = {"$id": "urn:b", "$schema": "https://json-schema.org/draft/2020-12/schema", "type": "array"}
    properties = {"a": {"type": "array"}, "b": newer | {"prefixItems": [INTEGER]}}
    grammar = Grammar.from_json_schema({"$schema": "http://json-schema.org/draft-07/schema#", "properties": properties})
    assert (grammar.matches('{"b": [1]}'), grammar.matches('{"b": ["y"]}')) == (True, False)
