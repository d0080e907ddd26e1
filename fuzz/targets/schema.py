"""JSON Schema: only our errors, and whatever the masks let through is valid, also once it is exported as GBNF.

The first byte chooses the options. If the second is `{`, the rest is JSON text. Otherwise each byte chooses a keyword
or a value, which is now and then of the wrong type or at an extreme.
"""

import json
import random
import zlib
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import jsonschema
import referencing

from structgen import Grammar, StructgenError
from structgen.constraints.grammar import program_of
from structgen.errors import ExportError, InvalidOutputError, LimitError, SchemaError, UndecidedOutputError
from tests.constraints.schema.walks import walk

DRAFTS = [
    "https://json-schema.org/draft/2020-12/schema",
    "https://json-schema.org/draft/2019-09/schema",
    "http://json-schema.org/draft-07/schema#",
    "http://json-schema.org/draft-06/schema#",
    "http://json-schema.org/draft-04/schema#",
]
TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"]
KEYS = ["a", "b", "c", "ab", "x1", "", "é", 'q"\n', "😀", "a/b~", "$ref", "2024-02-29", "\x00", "\ud800"]
COUNTS = [0, 1, 2, 3, 1, 2, 4, 7, 2.0, 40, 2001, 2**20 + 1, 2**31, 2**64, 1e30]
NUMBERS = [
    0,
    1,
    2,
    -1,
    3,
    10,
    0.5,
    -2.5,
    0.1,
    0.01,
    7,
    4097,
    1e-7,
    -0.0,
    2**53 + 1,
    1e23,
    1e308,
    -1.7976931348623157e308,
]
NUMBERS += [5e-324, 10**400, Decimal("1e-400"), Decimal("0.1000000000000000000001"), 123456789.123456789]
PATTERNS = ["^a", "b", "^[a-c]*$", "[0-9]", "^(a|b)$", "^[^a]", "c$", "", "^$", "^.{2}$", r"^\w+$", r"\bb", "^(?!a)"]
PATTERNS += [r"(a)\1", r"\p{Lu}", "(", r"[^\s\S]", "a{99999999999}", r"^(?<n>a)\k<n>$"]
FORMATS = ["date", "ipv4", "uuid", "email", "time", "duration", "json-pointer", "unknown"]
REFERENCES = [
    "#",
    "#/$defs/a",
    "#/$defs/b",
    "#/properties/a",
    "#/items",
    "#/allOf/0",
    "#a",
    "a",
    "urn:a",
    "urn:a#a",
    "",
]
REFERENCES += ["#/$defs/a~1b~0", "#/%24defs/a", "#/enum/0", "#/anyOf/٠", "//[", "b/../a#/$defs/a", "#/", "#/required"]
IDS = ["a", "b/", "urn:a", "#a", "", "#", "https://example.com/a", "//[", "a#b"]
WRONG = [None, True, -1, 1.5, "a", [], {}, [[]], [None], {"a": 1}, float("nan"), float("inf"), 10**5000, {1: {}}, ({},)]


class Builder:
    """Reads choices from bytes. Once they run out every choice is the first, which ends the schema."""

    def __init__(self, data):
        self.bytes = iter(data)

    def below(self, count):
        return next(self.bytes, 0) % count

    def pick(self, options):
        return options[self.below(len(options))]

    def several(self, make):
        return [make() for _ in range(self.below(4))]

    def named(self, names, make):
        return dict(self.several(lambda: (self.pick(names), make())))

    def value(self, depth=2):
        match self.below(5 if depth else 3):
            case 0:
                return self.pick(NUMBERS)
            case 1:
                return self.pick(KEYS)
            case 2:
                return self.pick([None, True, False])
            case 3:
                return self.several(lambda: self.value(depth - 1))
        return self.named(KEYS, lambda: self.value(depth - 1))

    def schema(self, depth=5):
        count = self.below(7) if depth else 0
        if count == 6:
            return self.pick([False, True])
        schema = {}
        for _ in range(count):
            keyword = self.pick(KEYWORDS)
            is_wrong = self.below(64) == 63
            schema[keyword] = self.pick(WRONG) if is_wrong else VALUES[keyword](self, lambda: self.schema(depth - 1))
        return schema


def _among(options):
    return lambda builder, schema: builder.pick(options)


def _keys(builder):
    return list(dict.fromkeys(builder.several(lambda: builder.pick(KEYS))))


# For each group of keywords, how to make a value, given a builder and a way to make a subschema.
_GROUPS = {
    "type": lambda b, schema: b.pick([*TYPES, TYPES[:2], TYPES[2:], ["integer", "null"]]),
    "enum": lambda b, schema: [b.value(), *b.several(b.value)],
    "const": lambda b, schema: b.value(),
    "minimum maximum multipleOf": _among(NUMBERS),
    "exclusiveMinimum exclusiveMaximum": _among([*NUMBERS, True, False]),
    "minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains": _among(COUNTS),
    "uniqueItems nullable $recursiveAnchor": _among([True, False]),
    "pattern": _among(PATTERNS),
    "format": _among(FORMATS),
    "required": lambda b, schema: _keys(b),
    "dependentRequired": lambda b, schema: b.named(KEYS, lambda: _keys(b)),
    "dependencies": lambda b, schema: b.named(KEYS, lambda: _keys(b) if b.below(2) else schema()),
    "properties $defs dependentSchemas": lambda b, schema: b.named(KEYS, schema),
    "patternProperties": lambda b, schema: b.named(PATTERNS, schema),
    "allOf anyOf oneOf prefixItems": lambda b, schema: [schema(), *b.several(schema)],
    "items": lambda b, schema: b.several(schema) if b.below(4) == 3 else schema(),
    "not if then else contains propertyNames additionalItems additionalProperties": lambda b, schema: schema(),
    "unevaluatedItems unevaluatedProperties": lambda b, schema: schema(),
    "$ref $dynamicRef $recursiveRef": _among(REFERENCES),
    "$id id": _among(IDS),
    "$anchor $dynamicAnchor": _among(["a", "b", ""]),
    "$schema": _among(DRAFTS),
}
VALUES = {keyword: make for keywords, make in _GROUPS.items() for keyword in keywords.split()}
KEYWORDS = [*VALUES, *["type", "properties", "required", "items", "oneOf", "not"] * 2]
WORDS = [*(f'"{word}"' for word in [*VALUES, *TYPES]), '"#/$defs/a"', "true", "false", "null", "1e400", "\\ud800"]

_TEXTS = [
    {"type": "object", "properties": {"a": {"type": "integer", "minimum": -5}, "b": {"$ref": "#"}}, "required": ["a"]},
    {"$schema": DRAFTS[0], "oneOf": [{"multipleOf": 0.5, "maximum": 9}, {"enum": [1, "a", [None]]}]},
    {"$schema": DRAFTS[2], "items": [{"pattern": "^a+$"}], "contains": {"maxLength": 2}, "not": {"minItems": 4}},
    {"$id": "urn:a", "$defs": {"a": {"$anchor": "a", "format": "date"}}, "additionalProperties": {"$ref": "#a"}},
    {"if": {"required": ["a"]}, "then": {"patternProperties": {"^b": False}}, "unevaluatedProperties": {"const": 1}},
]
SEEDS = [bytes([37 * index]) + json.dumps(schema).encode() for index, schema in enumerate(_TEXTS)]
SEEDS += [random.Random(seed).randbytes(48) for seed in range(40)]

# Stock jsonschema knows none of these, or reads them in a way of its own, so only our validator judges there.
_DISPUTED = ("format", "unevaluated", "Anchor", "Ref", 'id"', "\\\\")
_VALUES = ["null", "0", "-1.5", "1e23", '""', '"a"', "[]", "[1,1]", '[{},"ab"]', "{}", '{"a":1}', '{"a":{},"b":"b"}']


def options_of(byte):
    return {
        "whitespace": ["flexible", "compact", "auto", "any"][byte % 4],
        "additional_properties": bool(byte & 4),
        "property_order": "any" if byte & 8 else "declared",
        "max_digits": [15, None, 1, 40][byte >> 4 & 3],
        "strict": bool(byte & 64),
    }


def schema_of(data):
    if data[:1] == b"{":
        return data.decode(errors="replace")
    builder = Builder(data)
    draft, schema = builder.pick([None, *DRAFTS]), builder.schema()
    return {"$schema": draft, **schema} if draft and isinstance(schema, dict) else schema


def check(data):
    if not data:
        return
    options, chance = options_of(data[0]), random.Random(zlib.crc32(data))
    try:
        grammar = Grammar.from_json_schema(schema_of(data[1:]), **options)
    except StructgenError:
        return
    # A schema may ask for an output of a million items, which is more than a run has time to write.
    with suppress(LimitError):
        texts = [text for length in (0, 6, 30) if (text := walk(grammar, chance, length, longest=5000))]
        for text in texts + _VALUES:
            check_text(grammar, text)
        if data[0] & 128:
            check_export(grammar, options, texts, chance)


def check_text(grammar, text):
    refusal = None
    try:
        grammar.parse(text)
    except (SchemaError, UndecidedOutputError):
        return  # A part of the schema that masks had no need to read is malformed, or a pattern ran out of time.
    except InvalidOutputError as error:
        refusal = error
    assert not refusal or grammar.unenforced or not grammar.matches(text), f"the masks allow {text}, but {refusal}"
    assert stock_verdict(grammar.schema, text) in (None, not refusal), f"jsonschema disagrees on {text}: {refusal}"


def stock_verdict(schema, text):
    """Whether jsonschema accepts `text`, with exact numbers. `None` where it is no judge."""
    if not isinstance(schema, dict) or schema.get("$schema") not in DRAFTS:
        return None

    def exact(numeral):
        if abs(Decimal(numeral).adjusted()) > 14:
            raise OverflowError("such a float may stand for another number than the one that was written")
        number = Fraction(numeral)
        return int(number) if number.denominator == 1 and schema["$schema"] != DRAFTS[-1] else number

    try:
        source = json.dumps(schema)
        if source.count("$schema") > 1 or any(word in source for word in _DISPUTED):
            return None
        kind = jsonschema.validators.validator_for(schema)
        kind.check_schema(schema)
        validator = kind(json.loads(source, parse_float=exact), registry=referencing.Registry())
        return validator.is_valid(json.loads(text, parse_float=exact))
    except Exception:
        return None


def check_export(grammar, options, texts, chance):
    keywords = {row.keyword for row in grammar.explain()}
    try:
        exported = Grammar.from_gbnf(grammar.to_gbnf())
    except ExportError:
        return
    if text := walk(exported, chance, 30, longest=5000):
        assert program_of(grammar).matches(text), f"only the export allows {text}"
    # The export may fix an order where the masks take any.
    if options["property_order"] == "declared" and "uniqueItems" not in keywords:
        for text in texts:
            assert exported.matches(text), f"the export refuses {text}"
