"""Over random schemas, the masks and the final validation agree with jsonschema in both directions."""

import json
import random
from fractions import Fraction
from itertools import permutations, product

import jsonschema
import referencing
from hypothesis import given, note, settings
from hypothesis import strategies as st

from structgen.constraints.grammar import Grammar, program_of
from structgen.constraints.schema.validation import SchemaValidator
from structgen.errors import InvalidOutputError, SchemaError, UnenforceableError
from tests.constraints.schema import random_schemas
from tests.constraints.schema.walks import walk

WIDEST = {"whitespace": "any", "additional_properties": True, "property_order": "any", "max_digits": None}
FORMATS = jsonschema.FormatChecker(["date"])


def oracle(schema):
    """jsonschema's verdict on a text, with exact numbers, as multipleOf needs."""

    def exact(numeral):
        number = Fraction(numeral)
        return int(number) if number.denominator == 1 and schema["$schema"] != random_schemas.DRAFT_4 else number

    kind = jsonschema.validators.validator_for(schema)
    validator = kind(
        json.loads(json.dumps(schema), parse_float=exact), format_checker=FORMATS, registry=referencing.Registry()
    )
    return lambda text: validator.is_valid(json.loads(text, parse_float=exact))


def instances(chance):
    values = [*random_schemas.NUMBERS, *random_schemas.WORDS, *(random_schemas.value(chance) for _ in range(40))]
    return [json.dumps(value, ensure_ascii=False) for value in values]


def key_orders(value):
    """A key that is there only to fail another schema must come last, or a repeat of it could overwrite it."""
    if isinstance(value, list):
        return map(list, product(*map(key_orders, value)))
    if isinstance(value, dict):
        members = product(*([(key, way) for way in key_orders(item)] for key, item in value.items()))
        return (dict(order) for chosen in members for order in permutations(chosen))
    return [value]


def passes(parse, text):
    try:
        parse(text)
    except InvalidOutputError:
        return False
    return True


def check_masks_equal_jsonschema(schema, chance):
    is_valid, texts = oracle(schema), instances(chance)
    try:
        grammar = Grammar.from_json_schema(schema, strict=False, **WIDEST)
    except SchemaError:
        if any(map(is_valid, texts)):
            raise
        return
    for text in texts:
        if is_valid(text):
            spellings = (json.dumps(way, ensure_ascii=False) for way in key_orders(json.loads(text)))
            assert any(map(program_of(grammar).matches, spellings)), f"rejects the valid {text}"
        elif not grammar.unenforced:
            assert not program_of(grammar).matches(text), f"accepts the invalid {text}"


def check_walks_are_valid(schema, chance):
    is_valid = oracle(schema)
    for options in (WIDEST, {}):
        try:
            grammar = Grammar.from_json_schema(schema, **options)
        except UnenforceableError:
            continue
        except SchemaError:
            return  # Whether it has instances after all is the other property's question.
        for length in (0, 3, 8, 15, 30, 60):
            text = walk(grammar, chance, length)
            assert is_valid(text), f"wrote the invalid {text} with {options}"
            assert passes(grammar.parse, text), f"validation refuses the valid {text}"


def check_validation_equals_jsonschema(schema, chance):
    is_valid, validator = oracle(schema), SchemaValidator(schema)
    for text in instances(chance):
        assert passes(validator.parse, text) == is_valid(text), f"validation disagrees on {text}"


def over_random_schemas(check):
    @settings(max_examples=300, derandomize=True, deadline=None, database=None)
    @given(st.integers(0, 2**32))
    def test(seed):
        chance = random.Random(seed)
        schema = random_schemas.schema(chance)
        note(json.dumps(schema))
        check(schema, chance)

    return test


test_masks_equal_jsonschema = over_random_schemas(check_masks_equal_jsonschema)
test_walks_are_valid = over_random_schemas(check_walks_are_valid)
test_validation_equals_jsonschema = over_random_schemas(check_validation_equals_jsonschema)
