"""`uniqueItems`, sets and `minProperties`, where the entries are too many to list."""

import dataclasses
import datetime
import json
import pickle
import random
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, StringConstraints

from structgen import Grammar, Matcher, Vocabulary, sample
from structgen.constraints.grammar import from_node, program_of, root_of
from structgen.constraints.ir import Distinct
from structgen.constraints.ir.rewrite import rewrite
from structgen.constraints.schema.validation import SchemaValidator
from structgen.errors import ExportError, InvalidOutputError, SchemaError, TokenError, UnenforceableError
from structgen.masks import allowed_tokens
from tests.constraints.schema.walks import BYTES, END, walk

WIDEST = {"whitespace": "any", "additional_properties": True, "property_order": "any", "max_digits": None}
STRING, INTEGER, NUMBER, FLAG = ({"type": name} for name in ("string", "integer", "number", "boolean"))
LETTER = STRING | {"pattern": "^[ab]$"}
SHORT = STRING | {"pattern": "^(a|ab|aa)?$"}


def unique(items, **keywords):
    return {"type": "array", "items": items, "uniqueItems": True, **keywords}


def record(required, **properties):
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


def keyed(pattern, values, **keywords):
    return {"type": "object", "patternProperties": {pattern: values}, "additionalProperties": False, **keywords}


def masks_allow(grammar, text):
    return program_of(grammar).matches(text)


def mask(matcher):
    matcher.fill_bitmask(row := matcher.vocabulary.new_bitmask())
    return set(allowed_tokens(row).tolist())


def after(grammar, text):
    matcher = Matcher(grammar, BYTES)
    for byte in text.encode():
        matcher.consume(byte)
    return matcher


# Each has few texts, even if entries may repeat.
FINITE = {
    "strings that begin alike": unique(SHORT, maxItems=5),
    "a minimum that takes every value": unique(SHORT, minItems=4, maxItems=5),
    "numbers beside strings": unique({"anyOf": [LETTER, {"enum": [1, 10, 11]}]}, maxItems=3),
    "objects in any order": unique(record("a", a=FLAG, b={"const": None}), maxItems=3),
    "objects with constant keys": unique(record("abc", a=FLAG, b={"const": None}, c={"const": "a"}), maxItems=3),
    "objects with free keys": unique(keyed("^[ab]$", {"const": None}, maxProperties=2), maxItems=3),
    "arrays that may repeat within": unique({"type": "array", "items": LETTER, "maxItems": 2}, maxItems=3),
    "unique arrays within": unique(unique(LETTER, minItems=1, maxItems=2), minItems=2, maxItems=3),
    "a tuple": unique(FLAG, prefixItems=[LETTER, SHORT, FLAG], minItems=3, maxItems=5),
    "one of two branches": {"anyOf": [unique(SHORT, maxItems=3), {"type": "array", "items": LETTER, "maxItems": 3}]},
    "beside contains": unique(SHORT, contains={"const": "a"}, minItems=2, maxItems=3),
    "beside two of contains": unique(SHORT, allOf=[{"contains": {"minLength": n}} for n in (1, 2)], maxItems=3),
    "beside counted contains": unique(SHORT, contains={"minLength": 2}, minContains=2, maxContains=2, maxItems=4),
    "enough keys": keyed("^[abc]$", FLAG, minProperties=2, maxProperties=4),
    "enough keys, some declared": keyed(
        "^[ab]$", {"const": 1}, properties={"c": FLAG}, minProperties=3, maxProperties=4
    ),
}


def all_texts(grammar):
    matcher, found = Matcher(grammar, BYTES), []

    def descend(text):
        for byte in mask(matcher):
            if byte == END:
                found.append(text)
                continue
            matcher.consume(byte)
            descend(text + chr(byte))
            matcher.rollback()

    descend("")
    return found


def is_valid(text, validator):
    def without_repeats(pairs):
        if len(dict(pairs)) < len(pairs):
            raise InvalidOutputError("a key repeats", text)

    try:
        json.loads(text, object_pairs_hook=without_repeats)
        validator.parse(text)
    except InvalidOutputError:
        return False
    return True


@pytest.mark.parametrize("schema", FINITE.values(), ids=FINITE)
def test_masks_allow_exactly_the_beginnings_of_valid_texts(schema):
    grammar = Grammar.from_json_schema(schema, whitespace="compact", property_order="any")
    unmarked = rewrite(root_of(grammar), lambda node, _: node.mark if isinstance(node, Distinct) else node)
    candidates, validator = all_texts(from_node(unmarked)), SchemaValidator(schema)
    texts = sorted(text for text in candidates if is_valid(text, validator))
    assert 0 < len(texts) < len(candidates)
    beginnings = {text[:size] for text in texts for size in range(len(text) + 1)}

    chance = random.Random(0)
    cuts = ((text, chance.randrange(len(text))) for text in chance.choices(sorted(candidates), k=600))
    pieces = sorted({text[start : start + chance.randint(2, 12)] for text, start in cuts} | set("".join(candidates)))
    for cache_bytes, count in ((1 << 20, 25), (0, 1)):
        vocabulary = Vocabulary([*map(str.encode, pieces), b""], [len(pieces)], cache_bytes=cache_bytes)
        matcher = Matcher(grammar, vocabulary)
        for _ in range(count):
            text, taken = "", 0
            while expected := [token for token, piece in enumerate(pieces) if text + piece in beginnings]:
                assert mask(matcher) == set(expected), text
                assert text + "".join(pieces[token] for token in matcher.completion()) in texts
                forced = "".join(pieces[token] for token in matcher.forced_tokens())
                assert all(whole.startswith(text + forced) for whole in texts if whole.startswith(text))
                other = chance.randrange(len(pieces))
                assert matcher.allows(other) == (other in expected)
                token = min(chance.choices(expected, k=2), key=lambda token: len(pieces[token]))
                matcher.consume(token)
                matcher, text, taken = matcher.fork(), text + pieces[token], taken + 1
            assert mask(matcher) == {len(pieces)}
            matcher.rollback(taken)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1", "1.0"),
        ("100", "1e2"),
        ("0.5", "5E-1"),
        ("0", "-0.0"),
        ("0.1", "0.10000000000000001"),
        ("9007199254740993", "9007199254740993.0"),
        ("100000000000000000000000", "1e23"),
        ('"a"', '"\\u0061"'),
        ('"é/"', '"\\u00E9\\/"'),
        ('"😀"', '"\\ud83d\\ude00"'),
        ('"\\n"', '"\\u000a"'),
        ("[1, [true]]", "[ 1.0,[true ]]"),
        ('{"a": 1, "b": {"c": null}}', '{"b": {"c": null}, "\\u0061": 1}'),
        ("{}", "{ }"),
    ],
)
def test_items_are_equal_as_json_values(one, other):
    grammar = Grammar.from_json_schema(unique({}), **WIDEST)
    assert masks_allow(grammar, f"[{one}, false]")
    assert masks_allow(grammar, f"[{other}, false]")
    assert not masks_allow(grammar, f"[{one}, false, {other}]")


@pytest.mark.parametrize(
    "text",
    [
        '[1, true, "1", "true", [1], [true], {"1": 1}]',
        '[0, false, null, "", [], {}, [[]], [{}]]',
        "[9007199254740992, 9007199254740993, -9007199254740993, 0.1, 0.10000000000000002]",
        '[[1, 2], [2, 1], [1, 1], [1, 2, 2], [12], ["a,b"], ["a", "b"]]',
        '[{"a": 1, "b": 2}, {"a": 2, "b": 1}, {"a": 1}, {"a": {"b": 2}}, {"a": 1, "b": 1}]',
        '["\\"", "\\\\", "\\\\\\"", "n", "\\n"]',
    ],
)
def test_different_values_are_all_allowed(text):
    assert masks_allow(Grammar.from_json_schema(unique({}), **WIDEST), text)


def test_a_repeated_key_cannot_turn_an_item_into_a_repeat():
    assert not masks_allow(Grammar.from_json_schema(unique({}), **WIDEST), '[{"a": 1}, {"a": 2, "a": 1}]')


def test_each_array_has_its_own_items():
    grammar = Grammar.from_json_schema({"type": "array", "items": unique(STRING)})
    assert grammar.matches('[["a", "b"], ["a", "b"]]')
    assert not grammar.matches('[["a", "b"], ["b", "b"]]')


def test_a_repeat_is_refused_as_soon_as_nothing_else_can_follow():
    strings = Grammar.from_json_schema(unique(STRING | {"maxLength": 2}))
    assert strings.check('["ab", "ab"]').offset == len('["ab", "a')
    assert strings.check('["a", "a"]').offset == len('["a", "a')
    numbers = Grammar.from_json_schema(unique(NUMBER | {"minimum": 0, "maximum": 1}), max_digits=None)
    assert numbers.check("[0.5, 0.5]").offset == len("[0.5, 0.5")
    assert numbers.check(f"[0.5, 0.5{'0' * 40}1]").offset < len("[0.5, 0.5") + 20


def test_a_gap_is_refused_where_only_the_end_of_a_repeat_could_follow_it():
    matcher = after(Grammar.from_json_schema(unique({"type": "array", "items": STRING})), '[["a"],["a"')
    assert mask(matcher) == {ord(",")}


@pytest.mark.parametrize(("wanted", "text"), [("a", '["\\u0061"'), (0.5, "[0.50,")])
def test_another_spelling_cannot_use_up_the_value_that_contains_needs(wanted, text):
    grammar = Grammar.from_json_schema(unique({}, contains={"const": wanted}, maxItems=3))
    assert Matcher(grammar, BYTES).count_allowed(list(text.encode())) < len(text)
    assert grammar.matches(f"{text.rstrip(',')}]")


def test_a_fork_has_items_of_its_own():
    first = after(Grammar.from_json_schema(unique(INTEGER), whitespace="compact"), "[1,")
    second = first.fork()
    assert first.count_allowed(list(b"2,3,2]")) == 5
    for matcher, text in ((first, b"2,3"), (second, b"3,3")):
        for byte in text:
            matcher.consume(byte)
    assert first.allows(ord("]"))
    with pytest.raises(TokenError):
        second.consume(ord("]"))
    second.rollback(3)
    assert second.count_allowed(list(b"2,3]")) == 4


TREE = {"$ref": "#/$defs/tree", "$defs": {"tree": unique({"anyOf": [FLAG, {"$ref": "#/$defs/tree"}]}, minItems=2)}}
ENDLESS = [
    unique(STRING, minItems=40),
    unique(STRING | {"format": "date"}, minItems=3),
    unique(INTEGER, minItems=30),
    unique(NUMBER | {"minimum": 0, "maximum": 1}, minItems=12),
    unique({}, minItems=5),
    unique({"type": "array", "items": LETTER, "maxItems": 2}, minItems=4),
    unique(NUMBER, contains={"const": 1}, maxItems=3),
    unique(record("ab", a=FLAG, b=unique(INTEGER, minItems=2)), minItems=4),
    {"type": "object", "minProperties": 4},
    {"type": "object", "properties": {"a": FLAG}, "minProperties": 3},
    TREE,
]


@pytest.mark.parametrize("options", [{}, WIDEST], ids=["default", "widest"])
@pytest.mark.parametrize("schema", ENDLESS, ids=range(len(ENDLESS)))
def test_random_walks_end_in_valid_texts(schema, options):
    grammar, chance = Grammar.from_json_schema(schema, **options), random.Random(0)
    for length in (0, 5, 10, 20, 40, 80):
        assert is_valid(walk(grammar, chance, length), SchemaValidator(schema))


def test_the_way_to_the_end_takes_short_values():
    ending = after(Grammar.from_json_schema(unique(INTEGER, minItems=5), whitespace="compact"), "[1,").completion()
    assert bytes(ending) == b"2,3,4,5]"


@pytest.mark.parametrize("items", [INTEGER, NUMBER, STRING, record("ab", a=FLAG, b=INTEGER)])
def test_the_most_items_that_can_be_asked_for_are_found(items):
    ending = Matcher(Grammar.from_json_schema(unique(items, minItems=1000)), BYTES).completion()
    assert len({json.dumps(item) for item in json.loads(bytes(ending))}) == 1000


def test_a_list_of_every_value_is_checked():
    grammar, items = Grammar.from_json_schema(unique(INTEGER | {"minimum": 0, "maximum": 29_999})), [*range(30_000)]
    assert grammar.matches(json.dumps(items))
    assert grammar.check(json.dumps([*items, 5])).offset == len(json.dumps(items)) - 1


def test_an_array_that_needs_more_values_than_exist_is_empty():
    with pytest.raises(SchemaError, match="no value satisfies"):
        Grammar.from_json_schema(unique(SHORT, minItems=5))
    optional = Grammar.from_json_schema(record("", a=unique(unique(LETTER, minItems=3), minItems=1), b=FLAG))
    assert mask(after(optional, '{"')) == {ord("b")}


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        (unique(STRING, minItems=1001), "at most 1,000"),
        (unique(False, prefixItems=[LETTER, {"const": "a"}], minItems=2), "enough different entries"),
        (unique(STRING, prefixItems=[LETTER], contains=SHORT), "count them"),
        (unique({"type": "object", "not": {"patternProperties": {"^a$": FLAG}}}), "enough different entries"),
    ],
)
def test_what_could_lead_to_a_dead_end_is_left_to_validation(schema, reason):
    with pytest.raises(UnenforceableError, match=f"/uniqueItems: .*{reason}"):
        Grammar.from_json_schema(schema)
    grammar = Grammar.from_json_schema(schema, strict=False)
    assert [keyword.pointer for keyword in grammar.unenforced] == ["/uniqueItems"]
    assert Matcher(grammar, BYTES).completion()


def test_gbnf_leaves_it_out_only_if_told_to():
    schema = record("a", a=unique(STRING))
    with pytest.raises(ExportError, match=r"(?s)at /properties/a/uniqueItems: GBNF cannot.*strict=False") as caught:
        Grammar.from_json_schema(schema).to_gbnf()
    assert caught.value.place == "/properties/a/uniqueItems"
    loose = pickle.loads(pickle.dumps(Grammar.from_json_schema(schema, strict=False)))
    assert not loose.matches('{"a": ["x", "x"]}')
    assert loose.to_gbnf() == Grammar.from_json_schema(record("a", a={"type": "array", "items": STRING})).to_gbnf()
    [row] = [row for row in loose.explain() if row.keyword == "uniqueItems"]
    assert (row.status, row.exported) == ("masks", False)


def test_a_long_array_is_checked():
    grammar, items = Grammar.from_json_schema(unique({})), [{"id": n, "name": f"n{n % 7}"} for n in range(5000)]
    assert grammar.matches(json.dumps(items))
    assert not grammar.matches(json.dumps([*items, items[1234]]))


class Point(BaseModel, frozen=True):
    x: int
    y: bool


class Padded(BaseModel, frozen=True):
    x: int = 0


@dataclasses.dataclass(frozen=True)
class Noted:
    x: int
    note: str = dataclasses.field(compare=False)


def at_least(count, annotation):
    return Annotated[annotation, Field(min_length=count)]


@pytest.mark.parametrize(
    "annotation",
    [set[int], frozenset[str], set[float | None], set[tuple[int, str]], set[Point], dict[str, int]],
)
def test_a_python_collection_keeps_its_length(annotation):
    grammar, chance = Grammar.from_type(at_least(3, annotation), additional_properties=True), random.Random(0)
    for length in (0, 5, 20, 60):
        assert len(grammar.parse(walk(grammar, chance, length))) >= 3


@pytest.mark.parametrize(
    "annotation",
    [
        set[int | bool],
        set[Literal[0, 1] | bool],
        set[tuple[int, int] | tuple[bool, bool]],
        set[Noted],
        set[datetime.datetime],
        set[Annotated[str, StringConstraints(to_lower=True)]],
        set[Padded],
        dict[float, int],
    ],
)
def test_values_that_only_python_finds_equal_are_left_to_validation(annotation):
    with pytest.raises(UnenforceableError, match="Pydantic would merge"):
        Grammar.from_type(at_least(2, annotation))


def test_any_set_is_read_without_repeats_and_still_exports():
    grammar = Grammar.from_type(set[str])
    assert not masks_allow(grammar, '["a", "a"]')
    assert grammar.to_gbnf() == Grammar.from_type(list[str]).to_gbnf()
    numbers = Grammar.from_type(set[int])
    assert all(map(numbers.matches, sample(numbers, count=200, seed=0)))


def test_a_strict_schema_can_be_written_where_the_declared_order_could_run_out_of_keys():
    grammar = Grammar.from_json_schema(keyed("^x$", FLAG, properties={"a": FLAG, "b": FLAG}, minProperties=2))
    assert all(len(json.loads(text)) >= 2 for text in sample(grammar, seed=0))
