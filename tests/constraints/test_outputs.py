import datetime
import re
from typing import Literal

import pytest
from pydantic import BaseModel, PastDate

from structgen.constraints.outputs import compile_output
from structgen.errors import OptionError, SchemaError


class Point(BaseModel):
    x: int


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
