"""What the masks allow for one text, and where its strings are found."""

import datetime
import decimal
import json
import random
import uuid
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, EmailStr, Field, HttpUrl, StringConstraints

from structgen import Free, Matcher, Verbatim
from structgen.constraints.grammar import from_node
from structgen.constraints.outputs import compile_output
from structgen.errors import NoSpanError, SchemaError
from structgen.extraction.folding import fold
from structgen.extraction.places import locate
from structgen.extraction.values import Leaf
from structgen.masks import allowed_tokens
from structgen.testing import ScriptedModel
from tests.extraction.passages import BYTES, MAYBE, STRING, passage_of, record

TEXT = 'Ada "A" Byron, ref K-17'
BILL = "On 3 March 2026 at 2pm, pay £1,321.45 (3 items) within 30 days to zoe@example.com"
CODE = {"type": "string", "pattern": "^Z-[0-9]+$"}


def grammar_for(output, text=TEXT, everywhere=True):
    passage = passage_of(text, output, everywhere)
    return from_node(passage.template.fill(passage.values()))


class Marked(BaseModel):
    name: Annotated[str, Verbatim] | None = None
    alias: Annotated[str | None, Verbatim] = None
    names: Annotated[list[str], Verbatim] = []
    note: str = ""


class Nested(BaseModel):
    name: str
    parts: list["Nested"]


def nested(name):
    return {"name": "Ada", "parts": [{"name": name, "parts": []}]}


@pytest.mark.parametrize(
    ("output", "allowed", "refused"),
    [
        (str, ['Ada "A"', "K-17"], ["Bob", "Ad", ""]),
        (Annotated[str, Field(min_length=4, max_length=7)], ["Byron", 'Ada "A"'], ["Ada", "Byron, ref"]),
        (Annotated[str, Field(pattern=r"^[A-Z]-\d+$")], ["K-17"], ["K-1", "K-18", "Ada"]),
        (Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)], ["Ada"], ["Bob"]),
        ({"type": "string", "not": {"const": "Ada"}}, ["Byron"], ["Ada"]),
        ({"anyOf": [CODE, {"type": "null"}]}, [None], ["Z-1"]),
        (Literal["red", "green"], ["red"], ["Ada"]),
        ({"type": "string", "x-verbatim": False}, ["Bob"], []),
        (dict[str, str], [{"any key": "Ada"}], [{"Ada": "Bob"}]),
        ({"properties": {"a": {"properties": {"b": STRING}}}}, [{"a": {"b": "Ada"}}], ["Ada", {"a": "Ada"}]),
        (Nested, [nested("ref")], [nested("Bob")]),
    ],
)
def test_plain_strings_are_spans_within_their_constraints(output, allowed, refused):
    grammar = grammar_for(output)
    assert [value for value in allowed + refused if grammar.matches(json.dumps(value))] == allowed


@pytest.mark.parametrize(("key", "spell"), [("name", str), ("alias", str), ("names", lambda name: [name])])
def test_a_mark_makes_one_field_verbatim(key, spell):
    grammar = grammar_for(Marked, everywhere=False)
    assert grammar.matches(json.dumps({key: spell("Ada"), "note": "Bob"}))
    assert not grammar.matches(json.dumps({key: spell("Bob"), "note": "Bob"}))


@pytest.mark.parametrize(
    ("output", "given", "other"),
    [
        (datetime.date, '"2026-03-03"', '"3333-03-01"'),
        (datetime.time, '"14:00:00"', '"02:00:00"'),
        (datetime.datetime, '"2026-03-03T14:00:00"', '"2026-03-03T15:00:00"'),
        (STRING | {"format": "date-time"}, '"2026-03-03T14:00:00+00:00"', '"2026-03-03T14:00:00+01:00"'),
        (datetime.timedelta, '"P30D"', '"P3D"'),
        (decimal.Decimal, '"1321.45"', '"321.45"'),
        (float, "1321.45", "1321"),
        (float, "3.0", "3.5"),
        (Annotated[int, Field(le=9)], "3", "4"),
        (EmailStr, '"zoe@example.com"', '"bo@example.com"'),
        (Literal["EUR", "USD", "GBP"], '"GBP"', '"EUR"'),
    ],
)
def test_a_typed_value_is_one_that_the_text_holds_unless_it_is_free(output, given, other):
    freed = output | {"x-verbatim": False} if isinstance(output, dict) else Annotated[output, Free]
    grammars = grammar_for(output, BILL), grammar_for(freed, BILL), grammar_for(output, BILL, everywhere=False)
    assert [(it.matches(given), it.matches(other)) for it in grammars] == [(True, False), (True, True), (True, True)]


@pytest.mark.parametrize(
    ("kind", "given", "other"),
    [
        (int, "7", "8"),
        (list[int], "[7]", "[7, 8]"),
        (HttpUrl, '"https://example.com/a"', '"https://example.com/b"'),
        (uuid.UUID, f'"{uuid.UUID(int=1)}"', f'"{uuid.UUID(int=2)}"'),
    ],
)
def test_a_mark_grounds_any_kind_of_value(kind, given, other):
    grammar = grammar_for(Annotated[kind, Verbatim], f"See https://example.com/a, 7 or {uuid.UUID(int=1)}.", False)
    assert (grammar.matches(given), grammar.matches(other)) == (True, False)


@pytest.mark.parametrize("kind", [bool, Literal["a", "b"], list[bool]])
def test_a_mark_on_a_judgement_is_refused(kind):
    with pytest.raises(SchemaError, match="x-verbatim: only a string or a number"):
        grammar_for(Annotated[kind, Verbatim])


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (record(a=STRING) | {"x-verbatim": False}, "Mark its fields"),
        ({"type": "array", "items": record(a=STRING), "x-verbatim": False}, "Mark its fields"),
        (
            {"$schema": "http://json-schema.org/draft-07/schema#", "definitions": {"s": STRING}}
            | record(a={"$ref": "#/definitions/s", "x-verbatim": True}),
            "/properties/a/x-verbatim: this draft ignores",
        ),
    ],
)
def test_a_mark_that_would_be_ignored_is_refused(schema, message):
    with pytest.raises(SchemaError, match=message):
        grammar_for(schema)


@pytest.mark.parametrize(
    ("schema", "text", "place"),
    [
        (record(note=MAYBE, name=STRING), " \n", "/name"),
        (record(spare={"anyOf": [CODE, {"type": "null"}]}, order=record(**{"a/b": CODE})), TEXT, "/order/a~1b"),
        (record(codes={"type": "array", "items": CODE, "minItems": 1}), TEXT, "/codes/0"),
        (CODE, TEXT, "the output"),
    ],
)
def test_a_required_field_without_a_span_is_named(schema, text, place):
    with pytest.raises(NoSpanError, match=f"no value for {place}, which"):
        ScriptedModel([]).extract(text, schema)


@pytest.mark.parametrize(
    "schema", [record(code=CODE), {"anyOf": [record(x=CODE | {"minLength": 9}), record(code=CODE)]}]
)
def test_a_chunk_borrows_a_required_span_that_only_another_has(schema):
    text = "no code here. " * 20 + "Z-4"
    found = ScriptedModel(lambda _: '{"code": "Z-4"}').extract(text, schema, chunk_tokens=30)
    assert (found.chunks > 1, found.spans) == (True, {"/code": (len(text) - 3, len(text))})
    assert found.confidence["/code"] > 0.5


@pytest.mark.parametrize("seed", range(25))
def test_any_walk_through_the_masks_ends_in_spans(seed):
    rng = random.Random(seed)
    text = "ab " + "".join(rng.choices(["ab", " ", '"', "\\", "\n", "\x00", "北", "é", "😀", "\u2028", "7"], k=12))
    short = {"type": "string", "minLength": 2, "maxLength": 4}
    schema = record(a=STRING, b=short, c={"type": "array", "items": STRING, "maxItems": 2})
    passage = passage_of(text, schema)
    matcher, row, data = Matcher(grammar_for(schema, text), BYTES), BYTES.new_bitmask(), b""
    while not matcher.is_accepting():
        matcher.fill_bitmask(row)
        matcher.consume(token := int(rng.choice(allowed_tokens(row))))
        data += BYTES.pieces[token]
    value = compile_output(schema).parse(data.decode())
    for string in value["a"], value["b"], *value["c"]:
        start, end = next(iter(passage.sources(json.dumps(string))))
        assert fold(text[start:end]) == string


@pytest.mark.parametrize("keys", [("unit", "item", "count"), ("count", "item", "unit")])
def test_the_fields_of_a_row_are_found_on_its_line(keys):
    lines = ["In kg", "2 bolts", "2 nuts", "5 screws", "2 bolts", "5 nails"]
    passage = passage_of(text := "\n".join(lines))
    values = [dict(zip(("count", "item"), line.split(), strict=True), unit="kg") for line in lines[1:]]
    locate(rows := [{key: Leaf(f'"{value[key]}"', 1) for key in keys} for value in values], passage)
    for key in "count", "item":
        assert [text.count("\n", 0, row[key].span[0]) for row in rows] == [1, 2, 3, 4, 5]


def test_a_string_that_a_list_has_more_often_than_the_text_has_no_confidence():
    locate(items := [Leaf('"cat"', 0.8) for _ in range(3)], passage_of("cats: cat, cat"))
    assert [(leaf.span, leaf.confidence) for leaf in items] == [((6, 9), 0.8), ((11, 14), 0.8), ((11, 14), 0)]


def test_a_written_list_cannot_loop():
    wish = json.dumps([{"name": "Ada"}, *[{"name": "Byron"}] * 50])
    found = ScriptedModel([wish], strict=False).extract(TEXT, {"type": "array", "items": record(name=STRING)})
    assert (found.value, found.finish_reason) == ([{"name": "Ada"}, {"name": "Byron"}], "stop")
    assert found.usage.completion_tokens < 60


def test_a_written_list_may_repeat_what_the_text_does():
    assert ScriptedModel(["[2, 2, 2, 2, 2]"]).extract("2 and 2 and 2 and 2 and 2", list[int]).value == [2] * 5
