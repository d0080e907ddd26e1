"""What the masks allow for one text, and where its strings are found."""

import datetime
import decimal
import json
import random
import uuid
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, EmailStr, Field, HttpUrl, StringConstraints

from structgen import Matcher, Vocabulary
from structgen.constraints.grammar import from_node
from structgen.constraints.outputs import compile_output, verbatim_template
from structgen.errors import NoSpanError, SchemaError
from structgen.extraction import Verbatim
from structgen.extraction.passage import passages
from structgen.extraction.places import locate
from structgen.extraction.reading import settle
from structgen.extraction.values import Leaf
from structgen.masks import allowed_tokens

BYTES = Vocabulary([b"", *(bytes([byte]) for byte in range(256))], [0])
TEXT = 'Ada "A" Byron, ref K-17'
STRING, MAYBE = {"type": "string"}, {"type": ["string", "null"]}
CODE = {"type": "string", "pattern": "^Z-[0-9]+$"}


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


def prepare(output, text=TEXT, everywhere=True):
    template = verbatim_template(compile_output(output), everywhere)
    [passage] = passages(text, [(0, len(text))], template, BYTES)
    return template, passage


def grammar_for(output, text=TEXT, everywhere=True):
    template, passage = prepare(output, text, everywhere)
    return from_node(template.fill(passage.strings))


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
        (datetime.date, ["2020-05-02"], ["Ada"]),
        (datetime.timedelta, ["P1D"], ["Ada"]),
        (decimal.Decimal, ["1.50"], ["Ada"]),
        (uuid.UUID, [str(uuid.UUID(int=1))], ["Ada"]),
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


def test_a_marked_format_is_copied_too():
    grammar = grammar_for({"type": "string", "format": "date", "x-verbatim": True}, "due 2020-05-02", everywhere=False)
    assert [grammar.matches(f'"{text}"') for text in ("2020-05-02", "2020-05-03", "due")] == [True, False, False]


@pytest.mark.parametrize(
    ("kind", "given", "other"),
    [(EmailStr, "zoe@example.com", "bo@example.com"), (HttpUrl, "https://example.com/a", "https://example.com/b")],
)
def test_a_formatted_type_is_free_unless_it_is_marked(kind, given, other):
    free, marked = (grammar_for(output, f"See {given}, now.") for output in (kind, Annotated[kind, Verbatim]))
    assert free.matches(f'"{other}"')
    assert (marked.matches(f'"{given}"'), marked.matches(f'"{other}"')) == (True, False)


@pytest.mark.parametrize("kind", [int, Literal["a", "b"], list[int]])
def test_a_mark_on_what_is_no_string_is_refused(kind):
    with pytest.raises(SchemaError, match="x-verbatim: only a string"):
        prepare(Annotated[kind, Verbatim])


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (record(a=STRING) | {"x-verbatim": False}, "only a string"),
        (
            {"$schema": "http://json-schema.org/draft-07/schema#", "definitions": {"s": STRING}}
            | record(a={"$ref": "#/definitions/s", "x-verbatim": True}),
            "/properties/a/x-verbatim: this draft ignores",
        ),
    ],
)
def test_a_mark_that_would_be_ignored_is_refused(schema, message):
    with pytest.raises(SchemaError, match=message):
        prepare(schema)


@pytest.mark.parametrize(
    ("schema", "text", "place"),
    [
        (record(note=MAYBE, name=STRING), " \n", "/name"),
        (record(spare={"anyOf": [CODE, {"type": "null"}]}, order=record(**{"a/b": CODE})), TEXT, "/order/a~1b"),
        (record(codes={"type": "array", "items": CODE, "minItems": 1}), TEXT, "/codes/0"),
        (CODE, TEXT, "the value"),
    ],
)
def test_a_required_field_without_a_span_is_named(schema, text, place):
    with pytest.raises(NoSpanError, match=f"fits {place}, which"):
        prepare(schema, text)


@pytest.mark.parametrize(
    "schema", [record(code=CODE), {"anyOf": [record(x=CODE | {"minLength": 9}), record(code=CODE)]}]
)
def test_a_chunk_borrows_a_required_span_that_only_another_has(schema):
    template = verbatim_template(compile_output(schema), True)
    first, _ = passages("no code. Z-4", [(0, 8), (8, 12)], template, BYTES)
    assert from_node(template.fill(first.strings)).matches('{"code": "Z-4"}')
    locate(tree := {"code": Leaf('"Z-4"', 1.0)}, first)
    assert tree == {"code": Leaf('"Z-4"', 0.0, (9, 12), is_borrowed=True)}


@pytest.mark.parametrize("seed", range(25))
def test_any_walk_through_the_masks_ends_in_spans(seed):
    rng = random.Random(seed)
    text = "ab " + "".join(rng.choices(["ab", " ", '"', "\\", "\n", "\x00", "北", "é", "😀", "\u2028", "7"], k=12))
    short = {"type": "string", "minLength": 2, "maxLength": 4}
    schema = record(a=STRING, b=short, c={"type": "array", "items": STRING, "maxItems": 2})
    template, passage = prepare(schema, text)
    matcher, row, data = Matcher(from_node(template.fill(passage.strings)), BYTES), BYTES.new_bitmask(), b""
    while not matcher.is_accepting():
        matcher.fill_bitmask(row)
        matcher.consume(token := int(rng.choice(allowed_tokens(row))))
        data += BYTES.pieces[token]
    value = compile_output(schema).parse(data.decode())
    for string in value["a"], value["b"], *value["c"]:
        start, end = next(passage.places(json.dumps(string)))
        assert text[start:end] == string


@pytest.mark.parametrize("keys", [("unit", "item", "count"), ("count", "item", "unit")])
def test_the_fields_of_a_row_are_found_on_its_line(keys):
    lines = ["In kg", "2 bolts", "2 nuts", "5 screws", "2 bolts", "5 nails"]
    _, passage = prepare(str, text := "\n".join(lines))
    values = [dict(zip(("count", "item"), line.split(), strict=True), unit="kg") for line in lines[1:]]
    locate(rows := [{key: Leaf(f'"{value[key]}"', 1) for key in keys} for value in values], passage)
    for key in "count", "item":
        assert [text.count("\n", 0, row[key].span[0]) for row in rows] == [1, 2, 3, 4, 5]


def test_a_string_that_a_list_has_more_often_than_the_text_has_no_confidence():
    locate(items := [Leaf('"cat"', 0.8) for _ in range(3)], prepare(str, "cats: cat, cat")[1])
    assert [(leaf.span, leaf.confidence) for leaf in items] == [((6, 9), 0.8), ((11, 14), 0.8), ((11, 14), 0)]


@pytest.mark.parametrize(
    ("text", "kind", "probability", "span", "confidences"),
    [
        ("New York", MAYBE, 0.3, None, [1 - 0.3 / 4, 0.9 * 3 / 4]),
        ("New York", MAYBE, 0.9, (4, 8), [0.9 / 2, 0.9 / 2]),
        ("New York", STRING, 0.3, (4, 8), [0.3 / 4, 0.9 * 3 / 4]),
        ("New York, York", MAYBE, 0.3, (10, 14), [0.3, 0.9]),
    ],
)
def test_fields_compete_for_a_span(text, kind, probability, span, confidences):
    template, passage = prepare(record(doubtful=kind, sure=MAYBE), text)
    answers = dict(zip(template.fields, [Leaf('"York"', probability), Leaf('"New York"', 0.9)], strict=True))
    doubtful, sure = settle(answers, passage).values()
    assert (doubtful.json, doubtful.span, sure.span) == ('"York"' if span else "null", span, (0, 8))
    assert [doubtful.confidence, sure.confidence] == pytest.approx(confidences)
