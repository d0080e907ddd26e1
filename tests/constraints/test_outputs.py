import datetime
import pickle
import re
from typing import Literal

import pytest
from pydantic import BaseModel, PastDate

from structgen import Grammar, sample
from structgen.constraints.grammar import pickle_compiled, program_of
from structgen.constraints.outputs import compile_output
from structgen.errors import OptionError, SchemaError


class Point(BaseModel):
    x: int


class Line(BaseModel):
    a: int
    b: int


@pytest.mark.parametrize("make", [lambda: {"type": "null"}, lambda: Point, lambda: list[int], lambda: re.compile("a")])
def test_a_recent_output_is_compiled_once(make):
    assert compile_output(make()) is compile_output(make())


def test_outputs_that_only_look_equal_are_told_apart():
    assert compile_output({"const": 1}).matches("1")
    assert not compile_output({"const": True}).matches("1")
    assert compile_output(Literal["a", "b"]).schema != compile_output(Literal["b", "a"]).schema
    assert compile_output({}, whitespace="compact") is not compile_output({})


def test_a_type_that_depends_on_the_clock_is_compiled_anew():
    assert compile_output(PastDate) is not compile_output(PastDate)
    assert compile_output(PastDate).parse('"2001-02-03"') == datetime.date(2001, 2, 3)


def test_a_string_is_no_output():
    with pytest.raises(OptionError, match="ambiguous"):
        compile_output("[a-z]+")


def test_an_option_that_cannot_be_a_key_is_named():
    with pytest.raises(OptionError, match="whitespace"):
        compile_output(Point, whitespace=[])


@pytest.mark.parametrize("kind", [str, Point, list[int], int | None, Literal["a"]])
def test_a_dict_of_types_is_not_taken_for_a_schema_that_allows_anything(kind):
    with pytest.raises(SchemaError, match=r"at /name: .* TypedDict"):
        compile_output({"name": kind})


@pytest.mark.parametrize(
    "build", [Grammar.from_type, lambda kind, **options: Grammar.from_json_schema(kind.model_json_schema(), **options)]
)
def test_keys_are_read_in_any_order_and_written_in_the_declared_one(build):
    grammar, declared, swapped = build(Line), build(Line, property_order="declared"), '{"b": 1, "a": 1}'
    for copy in grammar, pickle.loads(pickle.dumps(grammar)), pickle.loads(pickle_compiled(grammar)):
        assert program_of(copy).matches(swapped)
        assert not compile_output(copy).matches(swapped)
        assert compile_output(copy) is compile_output(copy)
    assert grammar.to_gbnf() == declared.to_gbnf()
    assert grammar.explain() == declared.explain()
    assert sample(grammar, seed=0) == sample(declared, seed=0)
    assert not compile_output(Line).matches(swapped)
    assert compile_output(build(Line, property_order="any")).matches(swapped)
    assert compile_output(Line, property_order="any").matches(swapped)


def test_a_listed_whole_number_is_written_without_a_point():
    assert not program_of(compile_output(Grammar.from_json_schema({"const": 1}))).matches("1.0")
    assert not program_of(Grammar.from_type(Literal[1])).matches("1.0")
