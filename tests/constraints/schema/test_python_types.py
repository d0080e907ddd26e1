"""What the masks allow, Pydantic accepts, and what Pydantic writes, the masks allow."""

import datetime as dt
import pickle
import random
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, Literal

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    TypeAdapter,
)

from structgen.constraints.grammar import Grammar, program_of
from structgen.constraints.schema.python_types import PythonType
from structgen.constraints.schema.python_types.patterns import numerals
from structgen.errors import GrammarError, InvalidOutputError, OptionError
from tests.constraints.schema.sample_types import TYPES, Aliased, Cat, Colour, Film, Pet, Strict, limited
from tests.constraints.schema.walks import walk

pytestmark = pytest.mark.filterwarnings("ignore::pydantic.json_schema.PydanticJsonSchemaWarning")

SEEDED = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def adapter_of(kind):
    return kind if isinstance(kind, TypeAdapter) else TypeAdapter(kind)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("options", [{}, {"additional_properties": True, "property_order": "any"}], ids=["", "wide"])
def test_pydantic_accepts_whatever_the_masks_allow(name, options):
    adapter, chance = adapter_of(TYPES[name][0]), random.Random(name)
    grammar = Grammar.from_type(adapter, **options)
    for length in (0, 2, 5, 10, 20, 40, 80, 200) * 3:
        text = walk(grammar, chance, length)
        assert grammar.parse(text) == adapter.validate_json(text)


@pytest.mark.parametrize(("name", "value"), [(name, value) for name, (_, values) in TYPES.items() for value in values])
def test_the_masks_allow_what_pydantic_writes(name, value):
    adapter = adapter_of(TYPES[name][0])
    value = value if name.startswith("Base64") else adapter.validate_python(value)
    text = adapter.dump_json(value, by_alias=True).decode()
    grammar = Grammar.from_type(adapter)
    assert program_of(grammar).matches(text)
    assert grammar.parse(text) == value


@pytest.mark.parametrize(
    ("name", "text", "allowed"),
    [
        ("float step", "123456789", True),
        ("float step", "376399996749519", False),
        ("odd float step", "99279935081.1", False),
        ("short url", '"http://===@a"', False),
        ("schema hooks", '{"when":"2020-01-01T00:00:00","size":"M"}', False),
        ("money", "12.5", True),
        ("money", "12.125", False),
        ("money", "1000", False),
        ("decimal step", "1.25", True),
        ("decimal places", "123456789.25", True),
        ("timedelta range", '"PT90M"', True),
        ("timedelta range", '"PT49H"', False),
        ("timedelta", '"PT9999999H"', False),
        ("datetime", '"2016-12-31T23:59:60Z"', False),
        ("aware", '"2020-01-01T00:00:00"', False),
        ("http url", '"ftp://example.com"', False),
        ("http url", '"http://xn--a.com"', False),
        ("http url", '"http://example.1"', False),
        ("http url", '"http://example.com:65536"', False),
        ("any url", '"http:"', False),
        ("any url", '"file://a:1/"', False),
        ("email", '"ada@example.test"', False),
        ("byte size", '"1.5 GiB"', True),
        ("ASCII pattern", '"\xa0"', False),
        ("ASCII pattern", '"\u212a"', False),
        ("two decimal steps", "1.2", True),
        ("secret bytes", '"éé"', False),
        ("tag with a default", '{"lives":1}', False),
        ("aliases", '{"fullName":"A","home":{"city":"B","rooms":[null,2,true]},"more":1}', True),
        ("aliases", '{"fullName":"A","home":{"city":"B","rooms":[null,2,true]},"a":"old"}', False),
        ("dataclass", '{"width":1,"volume":2}', False),
        ("set of members", '["red","red"]', False),
        ("strict int", "1.0", False),
        ("finite float", "1e999", False),
        ("mode override", '{"in":1}', True),
    ],
)
def test_the_edges_of_a_type(name, text, allowed):
    assert program_of(Grammar.from_type(TYPES[name][0])).matches(text) == allowed


@pytest.mark.parametrize(
    ("pattern", "engine", "allowed", "refused"),
    [
        ("^a{1, 2}$", "rust-regex", "aa", "a{1, 2}"),
        ("^a{1, 2}$", "python-re", "a{1, 2}", "aa"),
        (re.compile("^a{1, 2}$"), "rust-regex", "a{1, 2}", "aa"),
        (r"^[{ }]\{ 1\}$", "rust-regex", " { 1}", "{{1}"),
        (r"\<a\>", "rust-regex", "b a c", "<ab>"),
        (r"\b{start}a\b{end}", "rust-regex", "b a", "b{start}ab{end}"),
        (r"^\<a\>$", "python-re", "<a>", "a"),
    ],
)
def test_a_pattern_means_what_it_does_to_pydantics_engine(pattern, engine, allowed, refused):
    grammar = Grammar.from_type(TypeAdapter(Annotated[str, Field(pattern=pattern)], config={"regex_engine": engine}))
    assert (grammar.matches(f'"{allowed}"'), grammar.matches(f'"{refused}"')) == (True, False)
    assert grammar.parse(f'"{allowed}"') == allowed


@SEEDED
@given(st.integers(-1200, 1200), st.integers(0, 1500), st.integers(0, 2))
def test_a_range_of_numerals_is_exact(low, width, places):
    pattern = re.compile(numerals(low, low + width, places))
    for units in range(-1300, 2800, 1 if width % 10 == 0 else 37):
        number = Decimal(units).scaleb(-places)
        for text in (f"{number:f}", f"{number.normalize():f}"):
            assert bool(pattern.fullmatch(text)) == (low <= units <= low + width), text


@SEEDED
@given(
    st.sampled_from(
        [
            st.dates(),
            st.datetimes(timezones=st.just(dt.UTC)),
            st.times(),
            st.timedeltas(dt.timedelta(-800), dt.timedelta(800)),
            st.decimals(-1000, 1000, places=3),
        ]
    ).flatmap(lambda values: st.lists(values, min_size=3, max_size=3, unique=True))
)
def test_bounds_hold_to_the_last_digit(values):
    low, middle, high = sorted(values)
    plain = TypeAdapter(type(low))
    for limits, inside in (({"gt": low, "le": high}, (middle, high)), ({"ge": middle, "lt": high}, (middle,))):
        grammar = Grammar.from_type(limited(type(low), **limits))
        assert (
            tuple(v for v in (low, middle, high) if program_of(grammar).matches(plain.dump_json(v).decode())) == inside
        )
        grammar.parse(walk(grammar, random.Random(str(low)), 40))


def test_the_shown_schema_is_pydantics_own():
    assert PythonType(Strict).schema == Strict.model_json_schema()


def test_a_type_knows_when_it_was_narrowed_to_the_clock():
    assert PythonType(list[pydantic.PastDate]).depends_on_clock
    assert not PythonType(list[dt.date]).depends_on_clock


def test_the_grammar_of_a_type_survives_pickling():
    assert pickle.loads(pickle.dumps(Grammar.from_type(Pet))).parse('{"kind":"cat"}') == Cat()


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (Callable[[], int], "CallableSchema"),
        (random.Random, "Unable to generate"),
        (list["Undefined"], "not fully defined"),  # noqa: F821
        (type[int], "no class"),
        (set[Cat], "hashable"),
        (Literal[Colour.RED], "StrEnum"),
        (dict[tuple[int, int], int], "keys are strings"),
        (dict[Literal[1, 2], int], "IntEnum"),
        (limited(str, pattern="("), "regex"),
    ],
)
def test_a_type_that_json_cannot_hold_is_refused(kind, reason):
    with pytest.raises(GrammarError, match=reason):
        PythonType(kind)


@pytest.mark.parametrize("value", [["yes", "no"], {"type": "null"}, "Person", 3])
def test_a_value_is_no_type(value):
    with pytest.raises(OptionError, match="A Python type was expected"):
        Grammar.from_type(value)


def refuse_odd(number):
    assert number % 2 == 0, "odd"
    return number


Even = Annotated[int, AfterValidator(refuse_odd)]


class Odd(BaseModel):
    kind: Literal["odd"]
    odd: dict[str, Even] = {}
    number: Even = Field(0, alias="theNumber")


class Whole(BaseModel):
    number: int

    @pydantic.model_validator(mode="after")
    def refuse(self):
        raise ValueError("never")


@pytest.mark.parametrize(
    ("kind", "text", "path", "reason"),
    [
        (list[Even], "[2,3]", (1,), "odd"),
        (list[str | Even], '["a",3]', (1,), "odd"),
        (dict[str, Cat | list[Even]], '{"Cat":[2,3]}', ("Cat", 1), "odd"),
        (limited(Cat | Odd, discriminator="kind"), '{"kind":"odd","theNumber":3}', ("theNumber",), "odd"),
        (limited(Cat | Odd, discriminator="kind"), '{"kind":"odd","odd":{"odd":3}}', ("odd", "odd"), "odd"),
        (
            limited(Cat | Odd, discriminator="kind"),
            '{"kind":"odd","odd":{"theNumber":2},"theNumber":3}',
            ("theNumber",),
            "odd",
        ),
        (dict[Even, int], '{"2":0,"3":0}', ("3",), "odd"),
        (list[Whole], '[{"number":1}]', (0,), "never"),
        (list[Film], '[{"year":1900}]', (0,), "required: 'title'"),
        (list[int | Film], '[{"title":1}]', (0, "title"), "string"),
        (Aliased, '{"fullName":"","home":{"city":"","rooms":[0,0,"x"]}}', ("home", "rooms", 2), "boolean"),
        (int, "[", (), "Invalid JSON"),
        pytest.param(Any, "[" * 5000 + "]" * 5000, (), "recursion limit", id="deep"),
    ],
)
def test_a_refusal_names_the_place_in_the_json(kind, text, path, reason):
    with pytest.raises(InvalidOutputError, match=reason) as caught:
        PythonType(kind).parse(text)
    assert (caught.value.path, caught.value.text) == (path, text)
