"""`check` and `matches` take a value however it is spelled, and say where the text as given goes wrong."""

import json
import random
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, StrictInt

from structgen import Grammar
from structgen.constraints.grammar import program_of
from structgen.errors import InvalidOutputError, SchemaError
from tests.constraints.schema import random_schemas

INTEGER, INTEGERS = {"type": "integer"}, {"items": {"type": "integer", "maximum": 9}}
OLD = {"$schema": random_schemas.DRAFT_4, "items": [{"enum": [1]}, INTEGER, INTEGER]}
NAIVE = {"enum": ["naïve", "😀", "a\nb"]}


def never(_):
    raise RuntimeError


def compiled(source, **options):
    return (Grammar.from_json_schema if isinstance(source, dict) else Grammar.from_type)(source, **options)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        *((NAIVE, text) for text in (r'"na\u00efve"', r'"\u006Ea\u00EFve"', r'"\ud83d\uDE00"', r'"a\u000ab"')),
        ({"pattern": "^é+$"}, r'"\u00e9é"'),
        ({"format": "uri"}, r'"http:\/\/a.b"'),
        ({"properties": {"é": INTEGER, "1.0": {}}}, r'{"1.0": "1.0", "\u00e9": 1.0}'),
        *((INTEGER, text) for text in ("1.0", "1e2", "100e-2", "1E+2", "0.1e1", "0e999999999", "1e" + "0" * 5000)),
        ({"type": "integer", "minimum": 0}, "-0"),
        ({"const": 1.5}, "1.50"),
        ({"const": 1e-7}, "0.0000001"),
        ({"const": 1e22}, "10e21"),
        ({"enum": [Decimal("1.50"), 1.55]}, "1.5"),
        ({"multipleOf": 0.05}, "995e-2"),
        ({"type": "number"}, "12e300"),
        ({"anyOf": [{"prefixItems": [INTEGER, {"const": "a"}]}, {"items": {"type": "number"}}]}, '[1.0, "a"]'),
        (OLD, "[1e0, -0]"),
        (tuple[int, StrictInt, Literal["é"]], r'[1.0, 1, "\u00e9"]'),
    ],
)
def test_another_spelling_matches_and_each_start_of_it_is_incomplete(source, text):
    grammar = compiled(source)
    grammar.parse(text)
    assert not program_of(grammar).matches(text)
    assert (grammar.check(text), grammar.matches(text)) == (None, True)
    for length in range(len(text) * (text[0] in '"[{')):
        assert grammar.check(text[:length]).incomplete, text[:length]


@pytest.mark.parametrize(
    ("source", "marked", "expected"),
    [
        (NAIVE, r'"\u006ea^\u00fcve"', "another character beyond ASCII"),
        (NAIVE, r'"na\u00efv^a"', "'e'"),
        (NAIVE, r'"a^\u0009b"', "another escape"),
        (NAIVE, r'"na\u00e^', "'F' or 'f'"),
        (NAIVE, r'"na\u00e^g', "'F' or 'f'"),
        (NAIVE, r'"na^\u01', "a character beyond ASCII"),
        (NAIVE, r'"\ud83d^"', r"'\\'"),
        (NAIVE, r'"\^', "'u'"),
        ({"const": "ª"}, r'"\u00^\u0041\u0041"', "'A' or 'a'"),
        (INTEGER, r"^\u0031", "'-' or '0' to '9'"),
        (INTEGER, "1^.5", "'0' to '9' or the end of the text"),
        (INTEGER, "1^e999999999", "'0' to '9' or the end of the text"),
        (INTEGER, "1^e-999999999", "'0' to '9' or the end of the text"),
        (INTEGER, "1e^", "'+', '-' or '0' to '9'"),
        (INTEGER, "-^-0", "'0' to '9'"),
        ({"enum": [1, 1.5]}, "1e0^.5", "the end of the text"),
        (INTEGERS, "[1.0,\n 2e0,\n 1^0]", r"'\n', ' ', ',' or ']'"),
        (INTEGERS, "[1.0^", r"'\n', ' ', ',' or ']'"),
        (INTEGERS, "[2.^]", "'0'"),
        (INTEGERS, "[100e-^", "'0' or '2'"),
        (INTEGERS, "[100^", "'.', '0', 'E' or 'e'"),
        (INTEGERS, "[1^5e-", r"'\n', ' ', ',' or ']'"),
        (OLD, "[1e0, 2^.0, 3.0]", r"'\n', ' ', ',', '0' to '9' or ']'"),
        (OLD, "[1e0, 2, 3^.0, ", r"'\n', ' ', ',', '0' to '9' or ']'"),
        (OLD, "[1e0, 2^.", r"'\n', ' ', ',', '0' to '9' or ']'"),
        (tuple[int, StrictInt], "[1.0, 2^.0]", r"'\n', ' ', '0' to '9' or ']'"),
    ],
)
def test_a_mismatch_is_located_in_the_text_as_given(source, marked, expected):
    before, _, after = marked.partition("^")
    mismatch = compiled(source).check(before + after)
    assert (mismatch.offset, mismatch.incomplete, mismatch.expected) == (len(before), not after, expected)
    assert (mismatch.line, mismatch.column) == (before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1)


@pytest.mark.parametrize(
    ("source", "options", "text"),
    [
        (INTEGERS, {"whitespace": "compact"}, "[1.0, 2]"),
        ({"items": INTEGER, "uniqueItems": True}, {}, "[10, 1e1]"),
        ({"items": {"pattern": "^é"}, "uniqueItems": True}, {}, r'["é", "\u00e9"]'),
        (INTEGER, {"max_digits": 3}, "1e3"),
        (INTEGER, {"max_digits": 3}, "1.0000"),
        ({"type": "number"}, {"max_digits": 3}, "1234"),
        (INTEGER, {"max_digits": None}, "1e400"),
        ({"properties": {"a": {}}}, {}, r'{"\u0062": 1}'),
        ({"properties": {"a": INTEGER}}, {"additional_properties": True}, r'{"a": 1, "\u0061": "x"}'),
        ({"properties": {"a": {}, "b": {}}}, {"property_order": "declared"}, r'{"\u0062": 1, "a": 1}'),
    ],
)
def test_the_options_and_uniqueness_still_bind(source, options, text):
    assert not compiled(source, **options).matches(text)


def test_a_validator_has_no_say_in_what_matches():
    assert Grammar.from_type(Annotated[int, AfterValidator(never)]).matches("1.0")


def spelled(value, chance):
    match value:
        case dict():
            keys = chance.sample(list(value), len(value))
            return "{" + ",".join(f"{spelled(key, chance)}:{spelled(value[key], chance)}" for key in keys) + "}"
        case list():
            return "[" + ",".join(spelled(item, chance) for item in value) + "]"
        case str():
            return '"' + "".join(chance.choice(ways_to_write(char)) for char in value) + '"'
        case None | bool():
            return json.dumps(value)
    exponent = chance.choice([0, 0, -2, 1, 3])
    mantissa = f"{Decimal(str(value)).scaleb(-exponent):f}"
    mantissa += chance.choice(["", "0" if "." in mantissa else ".0"])
    return mantissa + (chance.choice([f"e{exponent}", f"E{exponent:+03}"]) if exponent else "")


def ways_to_write(char):
    units = char.encode("utf-16-be").hex(" ", 2).split()
    escapes = ("".join(f"\\u{case(unit)}" for unit in units) for case in (str.lower, str.upper))
    return [json.dumps(char, ensure_ascii=False)[1:-1], *escapes]


def is_valid(grammar, text):
    with suppress(InvalidOutputError):
        grammar.parse(text)
        return True
    return False


@pytest.mark.parametrize("seed", range(4))
def test_any_order_and_spelling_matches_just_if_it_is_valid(seed):
    chance = random.Random(seed)
    for _ in range(25):
        try:
            grammar = Grammar.from_json_schema(random_schemas.schema(chance), additional_properties=True)
        except SchemaError:
            continue
        for value in (random_schemas.value(chance) for _ in range(25)):
            text = spelled(value, chance)
            if not is_valid(grammar, text):
                assert not grammar.matches(text), (grammar.schema, text)
            # A key that is there only to fail another schema must come last, so the order is kept for the masks.
            elif program_of(grammar).matches(json.dumps(json.loads(text, parse_float=plainly), ensure_ascii=False)):
                assert grammar.matches(text), (grammar.schema, text)


def plainly(numeral):
    return int(number) if (number := float(numeral)).is_integer() else number


def test_a_record_matches_in_any_order_and_spelling_and_is_incomplete_wherever_it_is_cut():
    chance = random.Random(0)
    for _ in range(30):
        record = {key: random_schemas.value(chance, 1) for key in random_schemas.KEYS[-3:]}
        grammar = Grammar.from_json_schema({"properties": {key: {"const": it} for key, it in record.items()}})
        text = spelled(record, chance)
        assert grammar.matches(text), text
        for length in chance.sample(range(len(text)), 5):
            assert grammar.check(text[:length]).incomplete, text[:length]


def _branch(number):
    fields = {f"p{number}_{index}": {"type": "string"} for index in range(10)}
    return {"properties": {"kind": {"const": number}, **fields}, "required": [f"p{number}_0"]}


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"type": "object", "oneOf": [*map(_branch, range(4))]}, '{"p0_0": "x"}', '{"p0_0": "x", "p1_0": "y"}'),
        (
            {"oneOf": [{"properties": {"u": {"format": "uri"}}, "required": ["u"]}, {"required": ["n"]}]},
            '{"n": 1, "u": "not a uri"}',
            '{"n": 1, "u": "http://a.b"}',
        ),
        ({"not": {"additionalProperties": {"type": "null"}}}, '{"a": 1, "b": null}', '{"a": null, "b": null}'),
    ],
)
def test_a_valid_text_matches_where_the_compiler_left_it_out_of_the_masks(schema, valid, invalid):
    grammar = Grammar.from_json_schema(schema, additional_properties=True, strict=False)
    assert (grammar.matches(valid), grammar.matches(invalid)) == (True, bool(grammar.unenforced))
