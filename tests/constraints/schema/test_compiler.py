"""What a compilation shares, and what it leaves behind."""

import gc

import pytest

from structgen import Grammar
from structgen.errors import SchemaError

SCHEMA = {
    "$id": "https://example.com/order",
    "properties": {
        "name": {"type": "string"},
        "items": {"type": "array", "items": {"$ref": "#/$defs/item"}},
        "note": {"oneOf": [{"type": "string", "maxLength": 3}, {"not": {"minLength": 2}}]},
    },
    "required": ["name"],
    "dependentRequired": {"items": ["note"]},
    "$defs": {"item": {"$id": "item", "properties": {"size": {"enum": [1, 2]}}, "additionalProperties": False}},
}


def test_a_grammar_without_recursion_leaves_nothing_to_the_collector():
    Grammar.from_json_schema(SCHEMA, additional_properties=True)
    gc.disable()
    try:
        gc.collect(0)
        Grammar.from_json_schema(SCHEMA, additional_properties=True)
        assert gc.collect(0) == 0
    finally:
        gc.enable()


def test_explain_has_rows_for_subschemas_that_share_a_term():
    schema = {"properties": {"a": {"type": "string"}, "b": {"type": "string", "title": "B"}}}
    assert [row.pointer for row in Grammar.from_json_schema(schema).explain()] == [
        "/properties",
        "/properties/a/type",
        "/properties/b/type",
        "/properties/b/title",
    ]


def test_a_clash_names_its_own_type_among_equal_ones():
    properties = {"a": {"type": "null"}, "b": {"type": "null"}}
    schema = {"type": "object", "properties": properties, "required": ["b"], "patternProperties": {"b": {"const": 1}}}
    with pytest.raises(SchemaError, match="/properties/b/type"):
        Grammar.from_json_schema(schema)
