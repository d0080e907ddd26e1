import socket
from functools import reduce

import pytest
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from structgen import Grammar
from structgen.constraints.grammar import root_of
from structgen.constraints.ir import Literal, walk
from structgen.errors import InvalidOutputError, LimitError, SchemaError, UnenforceableError


@pytest.mark.parametrize(
    ("schema", "pointer", "cause"),
    [
        ([], "", "object or a boolean"),
        ({"type": "str"}, "/type", "'str' is no type"),
        ({"properties": {"a/b": {"minLength": -1}}}, "/properties/a~1b/minLength", "zero or more"),
        ({"properties": {"a": 3}}, "/properties/a", "object or a boolean"),
        ({"properties": {1: {}}}, "/properties", "string keys"),
        ({"anyOf": [{}, {"minimum": "1"}]}, "/anyOf/1/minimum", "finite number"),
        ({"maximum": float("nan")}, "/maximum", "finite number"),
        ({"anyOf": ({}, {"type": "text"})}, "/anyOf/1/type", "no type"),
        ({"multipleOf": 0}, "/multipleOf", "above zero"),
        ({"required": True}, "/required", "array of strings"),
        ({"enum": [{1, 2}]}, "/enum", "no JSON value"),
        ({"pattern": "(a"}, "/pattern", "no regular expression"),
        ({"pattern": r"(a)\1((b{300}){300}){300}"}, "/pattern", "100,000 characters"),
        ({"maximum": 10**1000}, "/maximum", "1,000 digits"),
        ({"items": {"$ref": "#/$defs/gone"}}, "/items/$ref", "no '$defs'"),
        ({"$ref": "#gone"}, "/$ref", "no such anchor"),
        ({"$ref": "#/title", "title": "a"}, "/$ref", "no schema"),
        ({"$ref": "#"}, "/$ref", "leads back to itself"),
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, "/$schema", "draft 3"),
        (False, "", "no value satisfies"),
        ({"enum": []}, "/enum", "no value satisfies"),
    ],
)
@pytest.mark.parametrize("strict", [True, False])
def test_a_bad_schema_is_refused_with_its_place_and_cause(schema, pointer, cause, strict):
    with pytest.raises(SchemaError) as caught:
        Grammar.from_json_schema(schema, strict=strict)
    assert caught.value.pointer == pointer
    assert cause in caught.value.reason


@pytest.mark.parametrize(
    ("schema", "clash"),
    [
        ({"type": "integer", "minimum": 3, "multipleOf": 1, "maximum": 2}, ["/minimum", "/maximum"]),
        ({"type": "string", "pattern": "^abc$", "maxLength": 2, "minLength": 1}, ["/pattern", "/maxLength"]),
        ({"allOf": [{"type": "null"}, {"minimum": 1}, {"type": "array"}]}, ["/allOf/0/type", "/allOf/2/type"]),
        (
            {"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}, "b": {"type": "null"}}},
            ["/required", "/properties/a/$ref"],
        ),
    ],
)
def test_a_contradiction_names_the_keywords_that_clash(schema, clash):
    with pytest.raises(SchemaError, match="no value satisfies") as caught:
        Grammar.from_json_schema(schema)
    named = set(caught.value.reason.replace(",", "").split())
    assert {word for word in named if word.startswith("/")} - {"/type"} == set(clash)


EXPLOSIVE = {"type": "object", "dependentRequired": {f"a{n}": [f"b{n}"] for n in range(40)}}


@pytest.mark.parametrize(
    ("schema", "pointer", "invalid"),
    [
        ({"prefixItems": [{}], "contains": {}, "uniqueItems": True}, "/uniqueItems", '["a","a"]'),
        ({"not": {"uniqueItems": True}}, "/not/uniqueItems", "[1,2]"),
        ({"pattern": "^(a|b)\\1$"}, "/pattern", '"ab"'),
        ({"not": {"pattern": "^(a|b)\\1$"}}, "/not/pattern", '"aa"'),
        ({"not": {"format": "email"}}, "/not/format", '"a@example.com"'),
        ({"not": {"patternProperties": {"a": False}}, "minProperties": 2}, "/minProperties", '{"a":1,"a":2}'),
        ({"allOf": [{"multipleOf": 2}, {"multipleOf": 10_007}]}, "/allOf/1/multipleOf", "2"),
        ({"allOf": [{"not": {"format": "email"}}, {"pattern": "a"}]}, "/allOf/0/not/format", '"a@example.com"'),
        (
            {
                "properties": {"a": {}},
                "required": ["a"],
                "propertyNames": {"pattern": "^(?!(.)\\1)"},
                "additionalProperties": True,
            },
            "/propertyNames/pattern",
            '{"a":1,"bb":1}',
        ),
        ({"multipleOf": 1_000_003}, "/multipleOf", "5"),
        ({"contains": {"type": "null"}, "minContains": 5001}, "/contains", "[]"),
        (EXPLOSIVE, "/dependentRequired", '{"a1":1}'),
    ],
)
def test_what_masks_cannot_enforce_raises_or_is_left_to_validation(schema, pointer, invalid):
    with pytest.raises(UnenforceableError, match="strict=False") as caught:
        Grammar.from_json_schema(schema)
    assert caught.value.pointer == pointer
    grammar = Grammar.from_json_schema(schema, strict=False)
    assert [keyword.pointer for keyword in grammar.unenforced] == [pointer]
    assert grammar.matches(invalid)
    with pytest.raises(InvalidOutputError):
        grammar.parse(invalid)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([{"contains": {"const": n}} for n in range(11)], "too many states"),
        ([{"not": {"patternProperties": {f"^{letter}": False}}} for letter in "abcdef"], "further keys"),
        ([{"dependentRequired": {f"a{n}": [f"b{n}"] for n in range(11)}}], "1,024 alternatives"),
        ([{"type": "integer", "multipleOf": 4097}], "remainders"),
    ],
)
def test_too_many_conditions_on_one_value_are_refused(parts, cause):
    with pytest.raises(UnenforceableError, match=cause):
        Grammar.from_json_schema({"allOf": parts})


def test_a_constant_of_shared_lists_spends_the_budget(monkeypatch):
    monkeypatch.setattr("structgen.constraints.schema.algebra.MOST_STEPS", 1000)
    value = [1]
    for _ in range(40):
        value = [value, value]
    with pytest.raises(UnenforceableError, match="steps"):
        Grammar.from_json_schema({"const": value})


def test_many_explosive_keywords_leave_the_plain_ones_enforced():
    schema = {"properties": {key: dict(EXPLOSIVE) for key in "abcd"}, "additionalProperties": False}
    grammar = Grammar.from_json_schema(schema, strict=False)
    assert len(grammar.unenforced) == 4
    assert (grammar.matches('{"a":{}}'), grammar.matches('{"a":1}')) == (True, False)


def test_a_fixed_value_beside_a_negated_format_is_not_lost():
    grammar = Grammar.from_json_schema(
        {"oneOf": [{"type": "string", "format": "uri"}, {"const": "auto"}]}, strict=False
    )
    assert grammar.matches('"auto"')
    assert [keyword.keyword for keyword in grammar.unenforced] == ["format"]


def switch(count):
    cases = [
        {"if": {"properties": {"kind": {"const": n}}}, "then": {"properties": {f"x{n}": {}}, "required": [f"x{n}"]}}
        for n in range(count)
    ]
    return {
        "type": "object",
        "properties": {"kind": {"enum": list(range(count))}},
        "required": ["kind"],
        "allOf": cases,
    }


def test_a_long_switch_on_one_key_stays_within_the_budget():
    grammar = Grammar.from_json_schema(switch(100))
    assert (grammar.matches('{"kind":99,"x99":1}'), grammar.matches('{"kind":99}')) == (True, False)


def test_a_wide_union_of_closed_objects_stays_within_the_budget_and_exact():
    def closed(required, *optional):
        properties = {key: {} for key in (required, *optional)}
        return {"type": "object", "properties": properties, "required": [required], "additionalProperties": False}

    others = [closed("k0", "z"), {"type": "object", "required": ["k1"]}, {"type": "null"}]
    grammar = Grammar.from_json_schema({"oneOf": [*(closed(f"k{n}") for n in range(400)), *others]})
    assert all(map(grammar.matches, ['{"k399":1}', '{"k0":1,"z":1}', "null"]))
    assert not any(map(grammar.matches, ['{"k0":1}', '{"k1":1}', '{"k2":1,"k3":1}']))


def test_the_keys_of_a_keyword_that_is_left_to_validation_can_still_be_written():
    schema = {"properties": {"a0": {}}, "required": ["a0"], **EXPLOSIVE}
    assert Grammar.from_json_schema(schema, strict=False).matches('{"a0":1,"b0":2}')


def test_a_lone_surrogate_reaches_neither_the_masks_nor_the_export():
    schema = {"properties": {"\ud800": {}, "a": {"enum": ["\udfff", "b"]}}, "required": ["a"]}
    grammar = Grammar.from_json_schema(schema, additional_properties=True)
    assert grammar.matches('{"a":"b","c":1}')
    assert not any(isinstance(node, Literal) and not node.text.isascii() for node in walk(root_of(grammar)))


def test_a_definition_that_nothing_reaches_is_never_read():
    assert Grammar.from_json_schema({"type": "null", "$defs": {"unused": {"type": "nonsense"}}}).matches("null")


def test_a_long_chain_of_definitions_needs_no_stack():
    links = {f"d{n}": {"properties": {"next": {"$ref": f"#/$defs/d{n + 1}"}}} for n in range(3000)}
    assert Grammar.from_json_schema({"$ref": "#/$defs/d0", "$defs": links | {"d3000": {}}}).matches('{"next":{}}')


@pytest.mark.parametrize("keyword", ["not", "items"])
def test_endless_nesting_is_refused(keyword):
    schema = {}
    for _ in range(200_000):
        schema = {keyword: schema}
    with pytest.raises(LimitError, match="deeply"):
        Grammar.from_json_schema(schema)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"minItems": 2**20 + 1}, "1,048,576"),
        ({"minLength": 2**32}, "4 billion"),
        (reduce(lambda inner, _: {"allOf": [inner]}, range(220), {"type": "null"}), "too deeply"),
    ],
)
def test_what_is_too_large_for_masks_raises_or_is_left_to_validation(schema, cause):
    with pytest.raises(LimitError, match=cause):
        Grammar.from_json_schema(schema)
    assert [keyword.keyword for keyword in Grammar.from_json_schema(schema, strict=False).unenforced] == list(schema)


def test_a_huge_least_number_of_keys_is_left_to_validation():
    [entry] = Grammar.from_json_schema({"minProperties": 2**20 + 1}, strict=False).unenforced
    assert entry.keyword == "minProperties"


def test_other_documents_come_only_from_the_registry(tmp_path, monkeypatch):
    (tmp_path / "age.json").write_text("{}")
    monkeypatch.setattr(socket, "socket", lambda *_: pytest.fail("opened a socket"))
    for uri in ((tmp_path / "age.json").as_uri(), "http://127.0.0.1:9/age.json"):
        with pytest.raises(SchemaError, match="not supplied"):
            Grammar.from_json_schema({"$ref": uri})
    age = DRAFT202012.create_resource({"$ref": "#/$defs/small", "$defs": {"small": {"maximum": 9}, "bad": {"type": 1}}})
    options = {
        "registry": Registry().with_resource("https://example.com/age.json", age),
        "base_uri": "https://example.com/me.json",
    }
    grammar = Grammar.from_json_schema({"$ref": "age.json"}, **options)
    assert (grammar.matches("9"), grammar.matches("10"), grammar.parse("9")) == (True, False, 9)
    with pytest.raises(SchemaError, match=r"age\.json#/\$defs/bad/type"):
        Grammar.from_json_schema({"$ref": "age.json#/$defs/bad"}, **options)


def test_explain_says_what_becomes_of_each_keyword():
    schema = {
        "title": "Post",
        "properties": {"tags": {"uniqueItems": True, "maxItems": 3}, "colour": {"format": "rgb"}},
        "then": {},
        "$defs": {"spare": {"type": "null"}},
    }
    assert {
        row.pointer: (row.status, row.exported) for row in Grammar.from_json_schema(schema, strict=False).explain()
    } == {
        "/title": ("annotation", False),
        "/properties": ("masks", True),
        "/then": ("annotation", False),
        "/$defs/spare": ("annotation", False),
        "/properties/tags/uniqueItems": ("masks", False),
        "/properties/tags/maxItems": ("masks", True),
        "/properties/colour/format": ("annotation", False),
    }


@pytest.mark.parametrize("unreached", [{"minimum": [None], "uniqueItems": True}, {"format": 3}])
def test_explain_passes_over_a_malformed_part_that_no_value_reaches(unreached):
    schema = {"patternProperties": {"": {}, "b": True}, "additionalProperties": unreached}
    grammar = Grammar.from_json_schema(schema, additional_properties=True, property_order="any")
    assert [row.pointer for row in grammar.explain()] == ["/patternProperties", "/additionalProperties"]
