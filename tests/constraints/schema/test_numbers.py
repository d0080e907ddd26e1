import json
import random
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen import Grammar
from structgen.constraints.grammar import program_of
from structgen.errors import SchemaError
from tests.constraints.schema.walks import walk

seeded = settings(max_examples=300, deadline=None, derandomize=True, database=None)
CHECKS = {
    "minimum": lambda value, bound: value >= bound,
    "maximum": lambda value, bound: value <= bound,
    "exclusiveMinimum": lambda value, bound: value > bound,
    "exclusiveMaximum": lambda value, bound: value < bound,
    "multipleOf": lambda value, factor: value % factor == 0,
}


def random_decimal(rng):
    digits = rng.choice((0, 1, 9, 10, 99, 100, 101, rng.randrange(1000), rng.randrange(10**6)))
    return Decimal(rng.choice((1, 1, -1)) * digits).scaleb(-rng.choice((0, 0, 1, 2, 4)))


def as_json(number):
    return int(number) if number == int(number) else float(number)


def random_schema(rng):
    schema = {"type": rng.choice(("integer", "number", "number"))}
    schema |= {keyword: as_json(random_decimal(rng)) for keyword in list(CHECKS)[:4] if rng.random() < 0.35}
    if rng.random() < 0.3:
        schema["multipleOf"] = rng.choice((2, 7, 30, 1000, 0.5, 0.01, 0.25, 1.5, 0.007))
    return schema


def holds(schema, text):
    """As a decimal. Where only whole numbers are valid, they are written as integers, or a `number` with `.0`."""
    whole = schema["type"] == "integer" or isinstance(schema.get("multipleOf"), int)
    if whole and not text.lstrip("-").removesuffix(".0" if schema["type"] == "number" else "").isdigit():
        return False
    return all(check(Fraction(text), Fraction(str(schema[key]))) for key, check in CHECKS.items() if key in schema)


def check_numerals(seed):
    rng = random.Random(seed)
    schema = random_schema(rng)
    near = [Decimal(str(schema[key])) for key in CHECKS if key in schema]
    numbers = [
        base * scale + Decimal(step)
        for base in near
        for scale in (1, 3)
        for step in ("0", "1", "-1", "0.0001", "-0.0001", "0.1")
    ]
    numbers += [random_decimal(rng) for _ in range(30)]
    texts = {form for number in numbers for form in (format(number + 0, "f"), f"{number + 0:.5f}")}
    if "multipleOf" not in schema:
        texts |= {f"{number:e}" for number in numbers if number}
    try:
        grammar = Grammar.from_json_schema(schema, max_digits=rng.choice((15, None)))
    except SchemaError:
        assert not any(holds(schema, text) for text in texts)
        return
    assert set(filter(program_of(grammar).matches, texts)) == {text for text in texts if holds(schema, text)}


def check_rounding(seed):
    rng = random.Random(seed)
    extremes = (0, 0.1, 5e-324, 1e-30, 2**53 + 1, 1e23, 10**23, 1.7976931348623157e308, 0.30000000000000004, 10**400)
    schema = {key: rng.choice(extremes) * rng.choice((1, -1)) for key in list(CHECKS)[:4] if rng.random() < 0.4}
    try:
        grammar = Grammar.from_json_schema({"type": "number", **schema}, max_digits=rng.choice((2, 15, None)))
    except SchemaError:
        return
    for length in (0, 2, 5, 10, 25, 25, 500, 500):
        text = walk(grammar, rng, length)
        value = json.loads(text)
        assert value - value == 0, "not finite"
        assert holds({"type": "number", **schema}, text)
        assert all(CHECKS[key](value, bound) for key, bound in schema.items())


@seeded
@given(st.integers(0, 2**32))
def test_a_numeral_matches_exactly_if_its_decimal_is_valid(seed):
    check_numerals(seed)


@settings(seeded, max_examples=100)
@given(st.integers(0, 2**32))
def test_whatever_is_written_is_still_valid_as_a_float(seed):
    check_rounding(seed)


@pytest.mark.parametrize("factor", [625, 1024, 8192, 604_800, 78_125])
def test_a_large_factor_takes_exactly_its_multiples(factor):
    grammar = Grammar.from_json_schema({"type": "integer", "multipleOf": factor})
    steps = (0, 1, *(factor // part for part in (2, 3, 5, 7) if factor % part == 0))
    numbers = [factor * times + step for times in (0, 1, 7, -12, 123_457) for step in steps]
    assert [number for number in numbers if grammar.matches(str(number))] == [n for n in numbers if n % factor == 0]


def test_bounds_may_be_decimals_that_no_float_holds():
    grammar = Grammar.from_json_schema({"type": "integer", "minimum": Decimal("1e40"), "maximum": 10**40 + 1})
    assert [program_of(grammar).matches(str(10**40 + step)) for step in (-1, 0, 1, 2)] == [False, True, True, False]
