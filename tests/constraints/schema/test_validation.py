import json
import random
import subprocess
import sys
import urllib.request
from decimal import Decimal

import pytest
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from structgen.constraints.grammar import Grammar
from structgen.constraints.schema.validation import SchemaValidator
from structgen.errors import InvalidOutputError, SchemaError
from tests.constraints.schema.walks import walk

DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT_7 = {"$schema": "https://json-schema.org/draft-07/schema"}
DRAFT_2019 = {"$schema": "https://json-schema.org/draft/2019-09/schema"}
DRAFT_2020 = {"$schema": "http://json-schema.org/draft/2020-12/schema#"}
INTEGER = {"type": "integer"}

# A schema, a text that it accepts, and one that it refuses.
CASES = {
    "draft 4 has no 1.0 among the integers": (DRAFT_4 | INTEGER, "1", "1.0"),
    "later drafts do": (DRAFT_7 | INTEGER, "1.0", "1.5"),
    "draft 4's exclusive bound": (DRAFT_4 | {"minimum": 1, "exclusiveMinimum": True}, "1.01", "1"),
    "draft 7 ignores what is beside $ref": (
        DRAFT_7 | {"$ref": "#/definitions/a", "maximum": 0, "definitions": {"a": INTEGER}},
        "1",
        "null",
    ),
    "a declared draft has no nullable": (DRAFT_2020 | INTEGER | {"nullable": True}, "1", "null"),
    "a declared draft has no dependencies": (
        DRAFT_2020 | {"type": "object", "dependencies": {"a": ["b"]}},
        '{"a":1}',
        "1",
    ),
    "nullable": (INTEGER | {"nullable": True}, "null", "true"),
    "nullable under an unknown draft": (
        INTEGER | {"$schema": "https://example.com/own", "nullable": True},
        "null",
        "[]",
    ),
    "nullable leaves enum alone": ({"type": "string", "nullable": True, "enum": ["a"]}, '"a"', "null"),
    "dependencies": ({"dependencies": {"a": ["b"], "c": {"required": ["d"]}}}, '{"a":1,"b":1}', '{"c":1}'),
    "a Python tuple of dependencies": ({"dependencies": {"a": ("b",)}}, '{"a":1,"b":1}', '{"a":1}'),
    "the old tuple": ({"items": [INTEGER], "additionalItems": False}, "[1]", "[1,2]"),
    "a Python tuple of items": ({"items": (INTEGER,), "additionalItems": False}, "[1]", "[1,2]"),
    "and in a declared draft": (DRAFT_7 | {"items": (INTEGER,), "additionalItems": False}, "[1]", "[null]"),
    "the new tuple": ({"prefixItems": [INTEGER], "items": False}, "[1]", "[1,2]"),
    "a reference into an old tuple": (
        {"items": [INTEGER | {"$anchor": "n"}, {"$ref": "#/items/0"}, {"$ref": "#n"}]},
        "[1,2,3]",
        "[1,2,null]",
    ),
    "additionalItems beside a boolean": (
        DRAFT_7 | {"items": True, "additionalItems": False, "maxItems": 1},
        "[1]",
        "[1,2]",
    ),
    "a boolean exclusive bound": ({"maximum": 1, "exclusiveMaximum": True}, "0.5", "1"),
    "a boolean inclusive bound": ({"minimum": -1, "exclusiveMinimum": False}, "-1", "-2"),
    "a decimal step": ({"multipleOf": 0.01}, "0.07", "0.075"),
    "a step beyond a float's digits": ({"multipleOf": 0.07}, "700000000000000000000.07", "700000000000000000000.08"),
    "a tiny number": ({"multipleOf": 0.5}, "0e-999999999", "1e-999999999"),
    "Decimal bounds": ({"minimum": Decimal("0.10000000000000000001")}, "0.10000000000000000001", "0.1"),
    "Decimal constants": ({"enum": [[Decimal("0.1")], {"a": 0.3}]}, "[0.10]", "[0.2]"),
    "a float's binary value": ({"const": 1e23}, str(int(1e23)), "1e22"),
    "float constants": ({"const": {"a": 0.3}}, '{"a":0.3}', '{"a":true}'),
    "equal numbers are not unique": ({"uniqueItems": True}, "[1,true]", "[1,1.0]"),
    "repeats that sorting would part": ({"uniqueItems": True}, "[[1],[true]]", "[[1],[true],[1]]"),
    "the order of keys makes no difference": (
        {"uniqueItems": True},
        '[{"a":1},{"a":true},{},[]]',
        '[{"a":1,"b":2},{"b":2,"a":1}]',
    ),
    "true is not 1 in an enum": ({"enum": [1, [False]]}, "[false]", "true"),
    "formats assert": (DRAFT_4 | {"format": "date"}, '"2024-02-29"', '"2023-02-29"'),
    "an unknown format does not": ({"format": "int32", "type": "string"}, '"x"', "1"),
    "the root keeps its dialect": (
        DRAFT_7 | {"items": {"$ref": "#"}, "multipleOf": 0.01, "format": "ipv4"},
        "[[0.07]]",
        '[["x"]]',
    ),
    "a part may have its own draft": (
        {"items": DRAFT_4 | INTEGER | {"$id": "https://example.com/old"}},
        "[1]",
        "[1.0]",
    ),
    "Unicode properties": ({"pattern": r"^\p{L}+$"}, '"é"', '"1"'),
    "backreferences": ({"pattern": r"^(?<c>[^])\k<c>\u{1F600}\cJ"}, '"aa😀\\n"', '"ab😀\\n"'),
    "a pattern that would backtrack": ({"pattern": "^(a|aa)+$"}, '"aaa"', f'"{"a" * 200}b"'),
    "patterns on keys": (
        {"patternProperties": {r"^\p{Lu}": INTEGER}, "additionalProperties": False},
        '{"É":1}',
        '{"é":1}',
    ),
    "unevaluated keys": (
        {"allOf": [{"patternProperties": {r"^(?<n>\p{Lu})": True}}], "unevaluatedProperties": False},
        '{"É":1}',
        '{"é":1}',
    ),
    "unevaluated keys past $recursiveRef": (
        DRAFT_2019 | {"properties": {"a": {"$recursiveRef": "#", "unevaluatedProperties": False}}},
        '{"a":{"a":1}}',
        '{"a":{"b":1}}',
    ),
    "contains evaluates since 2020-12": ({"contains": INTEGER, "unevaluatedItems": False}, "[1]", "[1,null]"),
    "and not before": (DRAFT_2019 | {"items": [True], "contains": INTEGER, "unevaluatedItems": False}, "[1]", "[1,1]"),
    "booleans": ({"items": False}, "[]", "[1]"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_schema_is_read_as_the_compiler_reads_it(name):
    schema, valid, invalid = CASES[name]
    validator = SchemaValidator(schema)
    assert repr(validator.parse(valid)) == repr(json.loads(valid))
    with pytest.raises(InvalidOutputError):
        validator.parse(invalid)


@pytest.mark.parametrize("name", CASES)
def test_the_compiler_reads_it_so_too(name):
    schema, _, invalid = CASES[name]
    grammar = Grammar.from_json_schema(schema, strict=False, additional_properties=True, max_digits=None)
    assert grammar.unenforced or not grammar.matches(invalid)
    for length in () if grammar.unenforced else range(0, 40, 2):
        SchemaValidator(schema).parse(walk(grammar, random.Random(length), length))


def tagged(tag, **properties):
    return {"properties": {"kind": {"const": tag}, **properties}}


@pytest.mark.parametrize(
    ("schema", "text", "path"),
    [
        ({"properties": {"a": {"items": INTEGER}}}, '{"a":[1,"x"]}', ("a", 1)),
        ({"properties": {"a": {"uniqueItems": True}}}, '{"a":[1,1]}', ("a",)),
        ({"additionalProperties": False}, '{"a/b":1}', ("a/b",)),
        ({"propertyNames": {"maxLength": 1}}, '{"a":1,"bc":1}', ("bc",)),
        ({"anyOf": [{"type": "null"}, {"items": INTEGER}]}, "[1,null]", (1,)),
        ({"oneOf": [tagged("a"), tagged("b", x={"uniqueItems": True})]}, '{"kind":"b","x":[1,1]}', ("x",)),
        (False, "1", ()),
    ],
)
def test_a_refusal_names_the_place(schema, text, path):
    with pytest.raises(InvalidOutputError) as caught:
        SchemaValidator(schema).parse(text)
    assert (caught.value.path, caught.value.text) == (path, text)


@pytest.mark.parametrize(
    ("schema", "text", "reason"),
    [
        (True, "[1,", "not JSON"),
        (True, "NaN", "not a number"),
        (True, "1e999", "range of a float"),
        (True, "1e-99999999999999999999", "range of a float"),
        pytest.param(True, "1" * 5000, "digits", id="long"),
        pytest.param(True, "[" * 100_000 + "]" * 100_000, "too deeply", id="too deep to read"),
        pytest.param({"items": {"$ref": "#"}}, "[" * 600 + "]" * 600, "too deeply", id="too deep to check"),
        pytest.param({"pattern": r"^(a|aa)+\1$"}, f'"{"a" * 200}b"', "no answer", id="backtracking"),
        pytest.param({"maxLength": 1}, f'"{"a" * 10_000}"', "too long", id="long message"),
    ],
)
def test_a_text_that_cannot_be_checked_is_refused_briefly(schema, text, reason):
    with pytest.raises(InvalidOutputError, match=reason) as caught:
        SchemaValidator(schema).parse(text)
    assert len(str(caught.value)) < 500


def test_a_recursive_union_checks_each_value_once():
    """Forty levels of three branches would otherwise never end."""
    branches = [{"properties": {"x": {"$ref": "#"}, "kind": {"const": kind}}, "type": "object"} for kind in "abc"]
    validator = SchemaValidator({"oneOf": [INTEGER, *branches]})
    text = '{"kind":"c","x":' * 40 + "LEAF" + "}" * 40
    assert validator.parse(text.replace("LEAF", "1"))["kind"] == "c"
    with pytest.raises(InvalidOutputError) as caught:
        validator.parse(text.replace("LEAF", "null"))
    assert caught.value.path == ("x",) * 40


@pytest.mark.parametrize("anchor", [{}, {"$dynamicAnchor": "node"}])
def test_a_recursive_union_of_resources_checks_each_value_once(anchor):
    parts = {kind: {"$id": kind, "type": "object", **tagged(kind, x={"$ref": "tree"})} for kind in "abc"}
    schema = {"$id": "https://example.com/tree", "anyOf": [{"$ref": kind} for kind in parts], "$defs": parts, **anchor}
    assert SchemaValidator(schema).parse('{"kind":"c","x":' * 30 + "{}" + "}" * 30)["kind"] == "c"


def test_one_value_is_checked_again_under_other_dynamic_anchors():
    parts = {
        name: {"$id": name, "$ref": "list", "$defs": {"T": {"$dynamicAnchor": "T", "type": name}}}
        for name in ("string", "integer")
    }
    parts["list"] = {"$id": "list", "items": {"$dynamicRef": "#T"}, "$defs": {"T": {"$dynamicAnchor": "T"}}}
    schema = {"$id": "https://example.com/root", "oneOf": [{"$ref": "string"}, {"$ref": "integer"}], "$defs": parts}
    assert SchemaValidator(schema).parse("[1]") == [1]


def test_definitions_that_each_apply_the_next_twice_are_checked_once():
    links = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    schema = {"$ref": "#/$defs/d0", "$defs": links | {"d40": tagged("a")}, "unevaluatedProperties": False}
    assert SchemaValidator(schema).parse('{"kind":"a"}') == {"kind": "a"}
    with pytest.raises(InvalidOutputError, match="'other' is not allowed"):
        SchemaValidator(schema).parse('{"kind":"a","other":1}')


def test_other_documents_come_from_the_registry():
    registry = Registry().with_resource("file:///schemas/age.json", DRAFT202012.create_resource({"multipleOf": 0.01}))
    validator = SchemaValidator({"$ref": "age.json"}, registry=registry, base_uri="file:///schemas/person.json")
    assert validator.parse("0.07") == 0.07
    with pytest.raises(InvalidOutputError):
        validator.parse("0.001")


def test_a_document_that_was_not_supplied_is_not_opened(tmp_path, monkeypatch):
    other = tmp_path / "other.json"
    other.write_text("true")
    opened = []
    monkeypatch.setattr(urllib.request, "urlopen", opened.append)
    with pytest.raises(SchemaError, match=r"other\.json"):
        SchemaValidator({"$ref": other.as_uri()}).parse("1")
    assert not opened


@pytest.mark.parametrize("schema", [{"pattern": "("}, {"minLength": "1"}, {"type": "text"}, {"$ref": "#/nowhere"}])
def test_a_malformed_schema_is_a_schema_error(schema):
    with pytest.raises(SchemaError):
        SchemaValidator(schema).parse('"a"')


def test_jsonschema_is_imported_on_first_use():
    script = (
        "import sys; from structgen.constraints.schema.validation import SchemaValidator;"
        "validator = SchemaValidator({});"
        "assert 'jsonschema' not in sys.modules; validator.parse('1'); assert 'jsonschema' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_if_without_branches_asserts_nothing_even_if_it_refers_to_itself():
    assert Grammar.from_json_schema({"if": {"$ref": "#"}}).parse("[]") == []
