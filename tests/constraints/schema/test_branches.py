"""Schemas whose branches would multiply if they were expanded blindly, and the two ways in which masks narrow them."""

import json
import random

import pytest

from structgen import Grammar
from structgen.constraints.grammar import program_of
from structgen.errors import UnenforceableError
from tests.constraints.schema.walks import walk

OPEN = {"whitespace": "any", "additional_properties": True, "property_order": "any"}
DRAFT_4 = "http://json-schema.org/draft-04/schema#"
INTEGER, STRING, URI = {"type": "integer"}, {"type": "string"}, {"type": "string", "format": "uri"}
MANY = range(12)


def record(properties, *required):
    return {"type": "object", "properties": properties, "required": list(required)}


def fields(n):
    return {f"{letter}{n}": INTEGER for letter in "abc"}


def some_key(pattern, value):
    return {"not": {"patternProperties": {pattern: {"not": value}}}}


CASES = {
    "one branch without the label that the others have": (
        {
            "oneOf": [
                record({}, "kind", "free"),
                *(record({"kind": {"const": n}, **fields(n)}, "kind", *fields(n)) for n in range(8)),
            ]
        },
        [{"kind": 1, "free": 0}, {"kind": 1, "a1": 0, "b1": 0, "c1": 0}],
        [{"kind": 1, "free": 0, "a1": 0, "b1": 0, "c1": 0}, {"kind": 1}],
    ),
    "branches that repeat a large part": (
        {
            "oneOf": [
                record({key: record({f"x{n}": record(fields(n)) for n in MANY}) for key in "pq"} | {own: INTEGER})
                for own in "abcd"
            ]
        },
        [{"b": "", "c": "", "d": "", "p": {"x1": {}}}],
        [{"b": "", "c": ""}, {"b": "", "c": "", "d": "", "p": {"x1": 1}}],
    ),
    "parts that Python takes for equal": (
        {"oneOf": [record({"a": {"const": 1}}), record({"a": {"const": True}})]},
        [{"a": 1}, {"a": True}],
        [{}],
    ),
    "keys that each depend on a label": (
        {
            **record({"kind": {"enum": ["x", "y"]}} | {f"k{n}": INTEGER for n in range(20)}),
            "dependentSchemas": {f"k{n}": {"properties": {"kind": {"enum": ["xy"[n % 2]]}}} for n in range(20)},
        },
        [{"kind": "x", "k0": 1, "k18": 1}, {"k0": 1, "k1": 1}, {"kind": "y"}],
        [{"kind": "x", "k0": 1, "k19": 1}, {"kind": "y", "k18": 1}],
    ),
    "many keys that need the same one": (
        {**record({f"k{n}": {} for n in range(20)}), "dependentRequired": {f"k{n}": ["k0"] for n in range(1, 20)}},
        [{}, {"k19": 1, "k3": 1, "k0": 1}],
        [{"k19": 1}],
    ),
    "unevaluatedProperties beside a labelled anyOf": (
        {"anyOf": [record({"kind": {"const": n}, **fields(n)}, "kind") for n in MANY], "unevaluatedProperties": False},
        [{"kind": 11, "a11": 1}],
        [{"kind": 11, "a10": 1}],
    ),
    "unevaluatedProperties beside a switch": (
        {
            "properties": {"kind": INTEGER},
            "required": ["kind"],
            "allOf": [{"if": {"properties": {"kind": {"const": n}}}, "then": {"properties": fields(n)}} for n in MANY],
            "unevaluatedProperties": False,
        },
        [{"kind": 11, "a11": 1}, {"kind": 99}, "no object"],
        [{"kind": 11, "a10": 1}, {"kind": 99, "a1": 1}, {}],
    ),
    "unevaluatedProperties beside branches that list nothing new": (
        {
            "properties": {f"k{n}": {} for n in MANY},
            "anyOf": [record({f"k{n}": INTEGER}, f"k{n}") for n in MANY],
            "unevaluatedProperties": False,
        },
        [{"k3": 1, "k4": ""}],
        [{"k3": ""}, {"k3": 1, "other": 1}],
    ),
    "two further keys from sets that overlap": (
        {"allOf": [some_key("^a", INTEGER), some_key("^ab", STRING)]},
        [{"a": 1, "ab": ""}],
        [{"ab": 1}, {"ab": ""}, {"a": "", "ab": 1}],
    ),
    "the same two the other way round": (
        {"allOf": [some_key("^ab", STRING), some_key("^a", INTEGER)]},
        [{"a": 1, "ab": ""}],
        [{"ab": 1}, {"ab": ""}],
    ),
    "a disputed format in another branch": (
        {"oneOf": [record({"name": STRING}, "name"), record({"link": URI}, "link")]},
        [{"name": ""}, {"link": "a:b"}, {"name": "", "link": 1}],
        [{"name": "", "link": "a:b"}, {"link": "no uri"}],
    ),
    "a whole multiple may be written as a float": (
        {"type": "number", "multipleOf": 2},
        [4, 4.0, -(10.0**14)],
        [3.0, 4.5],
    ),
    "but not as an integer of draft 4": (
        {"$schema": DRAFT_4, "multipleOf": 2, "not": {"not": INTEGER}},
        [4],
        [4.0],
    ),
}


def masks_allow(grammar, value):
    return program_of(grammar).matches(json.dumps(value))


def assert_walks_are_valid(grammar):
    chance = random.Random(0)
    for length in (0, 5, 15, 40):
        grammar.parse(walk(grammar, chance, length))


@pytest.mark.parametrize(("schema", "accepted", "rejected"), CASES.values(), ids=CASES)
def test_masks_enforce_it(schema, accepted, rejected):
    grammar = Grammar.from_json_schema(schema, **OPEN)
    assert [value for value in accepted + rejected if masks_allow(grammar, value)] == accepted
    assert_walks_are_valid(grammar)


def optionally_labelled(count):
    return {"oneOf": [record({"kind": {"const": n}, **fields(n)}) for n in range(count)]}


def test_a_label_stays_optional_while_the_branches_can_be_expanded():
    assert masks_allow(Grammar.from_json_schema(optionally_labelled(2), **OPEN), {"a1": ""})


@pytest.mark.parametrize("strict", [True, False])
def test_past_the_budget_a_branch_must_hold_its_label(strict, monkeypatch):
    monkeypatch.setattr("structgen.constraints.schema.algebra.MOST_SHAPES", 50)
    schema = record({"large": optionally_labelled(6), "small": optionally_labelled(2)})
    grammar = Grammar.from_json_schema(schema, strict=strict, **OPEN)
    values = [{"large": {"kind": 3, "a3": 1}}, {"small": {"a1": ""}}, {"large": {"a3": 1}}, {"large": {"kind": 9}}]
    assert [masks_allow(grammar, value) for value in values] == [True, True, False, False]
    assert not grammar.unenforced
    notes = {row.pointer: row.note for row in grammar.explain() if row.keyword == "oneOf" and row.note}
    assert notes == {"/properties/large/oneOf": "the masks require 'kind', to tell the branches apart"}
    assert_walks_are_valid(grammar)


def test_a_label_that_cannot_be_written_is_no_way_out(monkeypatch):
    monkeypatch.setattr("structgen.constraints.schema.algebra.MOST_SHAPES", 50)
    schema = {**optionally_labelled(6), "not": {"required": ["kind"]}}
    with pytest.raises(UnenforceableError, match="steps"):
        Grammar.from_json_schema(schema, **OPEN)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "oneOf": [{"format": "hostname"}, {"format": "ipv6"}]},
        {"oneOf": [record({"a": URI}, "a"), record({"a": {"type": "string", "format": "email"}}, "a")]},
        {"type": "object", "not": {"properties": {"a": {"format": "uri"}}}},
    ],
)
def test_a_value_that_can_differ_only_by_a_disputed_format_is_refused_and_not_lost(schema):
    with pytest.raises(UnenforceableError, match="disagree"):
        Grammar.from_json_schema(schema, **OPEN)


def test_two_further_keys_from_one_set_are_refused():
    with pytest.raises(UnenforceableError, match="further keys"):
        Grammar.from_json_schema({"allOf": [some_key("^a", INTEGER), some_key("^a", STRING)]})
