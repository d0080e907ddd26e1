import datetime
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, EmailStr, Field, HttpUrl

from structgen import Free
from structgen.extraction.forms import Composed, Grounded, Group, Items, Label
from tests.extraction.passages import MAYBE, STRING, field_named, planned, record


class Line(BaseModel):
    item: str
    note: Annotated[str, Free]


class Part(BaseModel):
    name: str
    within: "Part | None"


@pytest.mark.parametrize(
    ("output", "form"),
    [
        (str | None, Grounded),
        (Annotated[str, Free], Composed),
        (Annotated[int | None, Free], Composed),
        (Annotated[list[datetime.date], Free], Composed),
        (bool, Label),
        (Literal["a", 1] | None, Label),
        (list[Literal["a", "b"]], Items),
        (list[Line], Items),
        (Line, Group),
        (Line | Part, Composed),
        (dict[str, int], Composed),
        (tuple[str, int], Composed),
        (list[list[int]], Composed),
    ],
)
def test_each_type_has_its_form(output, form):
    assert type(planned(output).form) is form


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        (str, None),
        (int, "number"),
        (Decimal, "number"),
        (Annotated[Decimal, Field(decimal_places=2)], "number"),
        (datetime.date, "date"),
        (Annotated[datetime.date, Field(ge=datetime.date(2020, 1, 1))], "date"),
        (datetime.time, "time"),
        (datetime.datetime, "datetime"),
        (datetime.timedelta, "duration"),
        (EmailStr, "email"),
        (HttpUrl, "url"),
        (STRING | {"format": "phone"}, "phone"),
        (STRING | {"format": "currency"}, "currency"),
        (Literal["EUR", "USD", "GBP"], "currency"),
    ],
)
def test_a_type_or_a_format_says_what_to_parse(output, kind):
    assert planned(output).kinds == {kind}


@pytest.mark.parametrize(
    ("key", "pattern", "kind"),
    [
        ("currency", "^[A-Z]{3}$", "currency"),
        ("airport", "^[A-Z]{3}$", None),
        ("startTime", "^[0-2][0-9]:[0-5][0-9]$", "time"),
        ("due_date", "^[0-9]{4}-[0-9]{2}-[0-9]{2}$", "date"),
        ("due_date", "^[0-9]{2}/[0-9]{2}$", None),
        ("currency", "^.+$", None),
    ],
)
def test_a_name_and_a_pattern_together_say_it_too(key, pattern, kind):
    assert field_named(key, pattern=pattern).kinds == {kind}


def test_a_type_within_itself_is_left_to_be_written():
    assert [type(field.form) for field in planned(Part).form.fields] == [Grounded, Composed]


@pytest.mark.parametrize(
    "schema",
    [
        {"oneOf": [{"const": "p1", "description": "all is down"}, {"const": "p2", "title": "it can wait"}]},
        {"enum": ["p1", "p2"], "description": "How bad it is. p1: all is down; p2: it can wait"},
    ],
)
def test_a_label_has_what_the_schema_says_of_it(schema):
    assert planned(schema).form.options == (('"p1"', "all is down"), ('"p2"', "it can wait"))


def test_a_field_knows_whether_it_may_be_absent():
    schema = record(a=STRING, b=MAYBE, c=STRING) | {"required": ["a", "b"]}
    assert [field.may_lack for field in planned(schema).form.fields] == [False, True, True]
