"""Which of a value's spellings the masks allow: options, and the traps in JSON's own syntax."""

import json
from decimal import Decimal

import pytest

from structgen import Grammar
from structgen.constraints.grammar import program_of

VALUE = {"a": [1, {}], "b": None}
SPELLINGS = {
    "compact": json.dumps(VALUE, separators=(",", ":")),
    "spaced": json.dumps(VALUE),
    "indented": json.dumps(VALUE, indent=4),
    "wild": ' {"a"\r\n: [1 ,{ }],  "b":null} ',
    "endless": '{"a":[' + " " * 500 + "]}",
}
PAIR = {"type": "object", "properties": {"a": {"type": "integer"}, "b/é": {"type": "integer"}}}
TLS = {
    "properties": {"settings": {"type": "object"}, "key": {}},
    "if": {"properties": {"settings": {"properties": {"tls": {"const": True}}}}},
    "then": {"required": ["key"]},
}


@pytest.mark.parametrize(
    ("whitespace", "allowed"),
    [
        ("compact", ["compact"]),
        ("spaced", ["spaced"]),
        ("flexible", ["compact", "spaced", "indented"]),
        ("any", list(SPELLINGS)),
    ],
)
def test_each_whitespace_style(whitespace, allowed):
    grammar = Grammar.from_json_schema({}, whitespace=whitespace)
    assert [name for name, text in SPELLINGS.items() if grammar.matches(text)] == allowed


@pytest.mark.parametrize(
    ("schema", "value", "may_indent"),
    [
        ({"type": "object", "properties": {"a": {}}, "required": ["a"]}, {"a": [1, 2]}, False),
        ({"type": "object", "properties": {"a": {}}}, {"a": [1, 2]}, True),
        ({"type": "object"}, {"a": 1}, True),
        ({"type": "array", "items": {"required": ["a"]}}, [{"a": 1}], True),
        (True, ["a"], True),
    ],
)
def test_automatic_whitespace_is_fixed_only_after_a_forced_key(schema, value, may_indent):
    grammar = Grammar.from_json_schema(schema, whitespace="auto")
    assert grammar.matches(json.dumps(value))
    assert grammar.matches(json.dumps(value, indent=2)) is may_indent


@pytest.mark.parametrize(
    ("schema", "options", "text", "matches"),
    [
        (PAIR, {}, '{"a":1,"b/é":2}', True),
        (PAIR, {}, '{"b/é":2,"a":1}', True),
        (PAIR, {"property_order": "declared"}, '{"b/é":2,"a":1}', False),
        (PAIR, {"property_order": "any"}, '{"b/é":2,"a":1}', True),
        (PAIR, {"property_order": "any"}, '{"a":1,"a":1}', False),
        (PAIR, {}, '{"c":1}', False),
        (PAIR, {"additional_properties": True}, '{"a":1,"c":1}', True),
        (PAIR | {"additionalProperties": True}, {}, '{"c":1}', True),
        (PAIR | {"required": ["c"]}, {}, '{"a":1,"c":1}', True),
        (PAIR | {"patternProperties": {"^x": {}}}, {}, '{"x1":1}', True),
        (PAIR | {"patternProperties": {"^x": {}}}, {}, '{"y1":1}', False),
        ({"type": "object"}, {}, '{"c":1}', True),
        ({"required": ["b"], "properties": {"a": {}, "b": {}}}, {}, '{"a":1,"b":1}', True),
        ({"allOf": [PAIR, {"properties": {"c": {}}}]}, {}, '{"a":1,"c":1}', True),
        (
            {"allOf": [PAIR, {"not": {"required": ["a"]}}], "minProperties": 1, "maxProperties": 1},
            {},
            '{"b/é":1}',
            True,
        ),
        (
            PAIR | {"not": {"anyOf": [{"required": ["a"]}, {"required": ["b/é"]}]}, "minProperties": 1},
            {},
            '{"c":1}',
            True,
        ),
        (TLS, {}, '{"settings":{"host":1},"key":1}', True),
        (PAIR | {"if": {"properties": {"c": {"const": 1}}}, "then": False, "else": {}}, {}, '{"c":2}', True),
        (PAIR | {"if": {"properties": {"c": {"const": 1}}}, "then": {"required": ["a"]}}, {}, '{"c":2}', True),
        # Closing the inner object first would let this through.
        ({"type": "object", "not": PAIR}, {}, '{"c":1}', False),
        # A further key must not overwrite a checked one, however it is escaped.
        (PAIR, {"additional_properties": True}, '{"a":1,"\\u0061":"x"}', False),
        (PAIR, {"additional_properties": True}, '{"b\\/é":"x"}', False),
        (PAIR, {"additional_properties": True}, '{"b/\\u00e9":"x"}', False),
        ({"not": {"additionalProperties": {"type": "null"}}}, {}, '{"k":1,"k":null}', False),
        ({"type": "string"}, {}, '"\\ud83d\\uDE00\\/\\u00e9"', True),
        ({"type": "string"}, {}, '"\\ud800"', False),
        ({"type": "string"}, {}, '"\\udc00\\ud800"', False),
        ({"type": "string"}, {}, '"\t"', False),
        ({"maxLength": 1}, {}, '"\\ud83d\\ude00"', True),
        ({"type": "integer"}, {}, "9" * 15, True),
        ({"type": "integer"}, {}, "9" * 16, False),
        ({"type": "integer"}, {"max_digits": None}, "9" * 100, True),
        ({"type": "integer"}, {"max_digits": None}, "9" * 5000, False),
        ({"type": "integer", "minimum": 10**20}, {}, str(10**20), True),
        ({"type": "integer", "minimum": 0}, {"max_digits": 1}, "36", False),
        ({"type": "integer", "exclusiveMinimum": 9}, {"max_digits": 1}, "36", True),
        ({"type": "integer"}, {}, "01", False),
        ({"type": "number"}, {}, "0." + "1" * 16, False),
        ({"type": "number"}, {}, "-1.5E+300", True),
        ({"type": "number"}, {}, "1e999", False),
        ({"type": "number"}, {"max_digits": None}, "9" * 400 + ".0", False),
        ({"exclusiveMaximum": 3}, {"max_digits": None}, "2." + "9" * 30, False),
        ({"exclusiveMinimum": 0}, {"max_digits": None}, "0." + "0" * 400 + "1", False),
        ({"exclusiveMinimum": 0}, {}, "1e-05", True),
        ({"minimum": 2**53 + 1}, {}, f"{2**53 + 1}.0", False),
        ({"not": {"const": 0.1}}, {}, "0.1", False),
        ({"exclusiveMinimum": 10**30}, {}, "1E30", False),
        ({"type": "integer", "multipleOf": 5, "enum": [10.0]}, {}, "10.0", False),
        ({"const": 1}, {}, "1.0", True),
        ({"enum": [[0], {"a": -2}]}, {}, '{"a":-2.0}', True),
        ({"items": {"enum": [1, 2]}, "uniqueItems": True}, {}, "[1.0,2]", True),
        ({"items": {"enum": [1, 2]}, "uniqueItems": True}, {}, "[1.0,1]", False),
        ({"const": 2**53}, {}, f"{2**53}.0", True),
        ({"const": 2**53 + 1}, {}, f"{2**53 + 1}.0", False),
        ({"const": 10**400}, {}, f"{10**400}.0", False),
        ({"const": 1}, {"property_order": "declared"}, "1.0", False),
        ({"const": 1}, {"property_order": "any"}, "1.0", True),
        ({"const": 1, "type": "integer"}, {}, "1.0", False),
        ({"allOf": [{"enum": [1, 2]}, {"type": ["integer", "null"]}]}, {}, "1.0", False),
        ({"enum": [1e23], "minimum": 10**23}, {}, str(int(1e23)), False),
        ({"const": Decimal("9" * 400 + ".5")}, {}, "9" * 400 + ".5", True),
        ('{"maximum": 0.99999999999999999999}', {}, "1", False),
        ('{"minimum": 1e-400}', {}, "0", False),
        ('{"maximum": 1e400}', {}, "1.5", True),
        ({"maximum": 1e23}, {}, str(10**23), False),
        ({"not": {"type": "integer"}}, {"max_digits": None}, "1." + "0" * 20 + "1", False),
    ],
)
def test_a_spelling(schema, options, text, matches):
    assert program_of(Grammar.from_json_schema(schema, **options)).matches(text) is matches


def test_a_branch_does_not_borrow_a_rivals_key_just_to_fail_it():
    cat = {"type": "object", "properties": {"purrs": {"type": "boolean"}}, "required": ["purrs"]}
    dog = {"type": "object", "properties": {"barks": {"type": "boolean"}}, "required": ["barks"]}
    grammar = Grammar.from_json_schema({"oneOf": [cat, dog]})
    assert (grammar.matches('{"purrs":true}'), grammar.matches('{"purrs":true,"barks":7}')) == (True, False)


def test_any_order_does_not_grow_with_the_orders():
    keys = [f"k{index}" for index in range(200)]
    schema = {"properties": {key: {} for key in keys}, "required": keys}
    grammar = Grammar.from_json_schema(schema, property_order="any")
    assert grammar.matches(json.dumps(dict.fromkeys(reversed(keys))))
    assert not grammar.matches(json.dumps(dict.fromkeys(keys[1:])))


def test_gbnf_rules_are_named_after_the_schema():
    address = {"type": "object", "properties": {"zip": {"type": "string", "pattern": "^[0-9]{5}$"}}}
    schema = {"type": "object", "properties": {"home": {"$ref": "#/$defs/Address"}}, "$defs": {"Address": address}}
    names = {line.partition(" ::=")[0].lower() for line in Grammar.from_json_schema(schema).to_gbnf().splitlines()}
    assert {"root", "address", "zip", "gap"} <= names


def test_a_length_beside_a_simple_pattern_stays_a_count():
    grammar = Grammar.from_json_schema({"type": "string", "pattern": "^[a-z]+$", "minLength": 2, "maxLength": 1500})
    assert [grammar.matches(f'"{"a" * n}"') for n in (1, 2, 1500, 1501)] == [False, True, True, False]
    assert len(grammar.to_gbnf()) < 200
