import datetime
import json
import random
from decimal import Decimal
from typing import Literal

import pytest
from babel.dates import format_date
from babel.numbers import format_currency
from pydantic import BaseModel, Field

from structgen import Grammar
from structgen.errors import InputError
from structgen.extraction.examples.typed import typed_label


class Line(BaseModel):
    item: str
    count: int = Field(ge=1)


class Order(BaseModel):
    name: str
    note: str | None
    day: datetime.date | None
    at: datetime.datetime
    start: datetime.time
    total: Decimal | None
    weight: float
    count: int
    paid: bool
    state: Literal["in_transit", "none", "delivered"] | None
    grade: Literal["A", "B+", "B"]
    currency: Literal["GBP", "EUR", "USD"]
    tags: list[Literal["red", "dark_blue"]]
    people: list[str]
    lines: list[Line]


ORDER = Grammar.from_type(Order)


@pytest.mark.parametrize(
    ("pointer", "typed", "expected"),
    [
        ("/name", " 00417 ", '"00417"'),
        ("/name", "None", '"None"'),
        ("/note", "N/A", "null"),
        ("/note", "", "null"),
        ("/day", "-", "null"),
        ("/day", "3 March 2026", '"2026-03-03"'),
        ("/day", "Tuesday, March 3rd, 2026", '"2026-03-03"'),
        ("/day", "23/03/26", '"2026-03-23"'),
        ("/day", "3. März 2026", '"2026-03-03"'),
        ("/day", "2026-03-03 00:00", '"2026-03-03"'),
        ("/day", "2026-03-03T00:00:00", '"2026-03-03"'),
        ("/day", "46084", '"2026-03-03"'),
        ("/at", "3 March 2026 at 2pm", '"2026-03-03T14:00:00"'),
        ("/at", "2026-03-03", '"2026-03-03T00:00:00"'),
        ("/start", "2pm", '"14:00:00"'),
        ("/total", "1.321,45", '"1321.45"'),
        ("/total", "$8.50", '"8.50"'),
        ("/total", "RM 8.50", '"8.50"'),
        ("/total", "8,50 EUR", '"8.50"'),
        ("/total", "(45.00)", '"-45.00"'),
        ("/total", "-$45.00", '"-45.00"'),
        ("/total", "$1,234", '"1234"'),
        ("/total", "1 321,45", '"1321.45"'),
        ("/total", "1,234,567", '"1234567"'),
        ("/weight", "1.234", "1.234"),
        ("/weight", "0.125", "0.125"),
        ("/weight", "3 kg", "3"),
        ("/weight", "1.5 million", "1500000"),
        ("/weight", "1.5E+3", "1500"),
        ("/count", "3.0", "3"),
        ("/count", "1,000", "1000"),
        ("/count", "1.234", "1234"),
        ("/count", "twenty-one", "21"),
        ("/paid", "yes", "true"),
        ("/paid", "FALSE", "false"),
        ("/state", "In Transit", '"in_transit"'),
        ("/state", "None", '"none"'),
        ("/state", "null", "null"),
        ("/grade", "b+", '"B+"'),
        ("/currency", "£", '"GBP"'),
        ("/currency", "eur", '"EUR"'),
        ("/currency", "$", '"USD"'),
        ("/tags", "Red, dark blue", '["red", "dark_blue"]'),
        ("/tags", "none", "[]"),
        ("/people", "Ruiz, Ana; Chen", '["Ruiz, Ana", "Chen"]'),
        ("/people", '["a; b"]', '["a; b"]'),
        ("/people/-", "Bo", '"Bo"'),
        ("/lines/3/count", "two", "2"),
        ("/lines/0", '{"count": "2"}', '{"count": 2}'),
    ],
)
def test_a_value_is_read_as_people_type_it(pointer, typed, expected):
    assert typed_label(ORDER, pointer, typed) == expected


@pytest.mark.parametrize(
    ("pointer", "typed", "reason"),
    [
        ("/day", "soon", "'soon' is not a date"),
        ("/day", "31/02/2026", "is not a date"),
        ("/day", "3 March 2026 or 4 March 2026", "is not a date"),
        ("/day", "03/04/2026", "may be 2026-04-03 or 2026-03-04"),
        ("/weight", "1,234", "may be 1234 or 1.234"),
        ("/weight", "5k", "is not a number"),
        ("/weight", "5 or 6", "is not a number"),
        ("/weight", "1e999", "is not a number"),
        ("/weight", "n/a", "is not a number"),
        ("/count", "2.5", "is not a whole number"),
        ("/lines/0/count", "0", "is not a whole number of at least 1"),
        ("/paid", "maybe", "is not true or false"),
        ("/grade", "A-", "is not one of 'A', 'B\\+', 'B'"),
        ("/name", " ", "needs a value"),
        ("/lines", "pens", "written as JSON"),
        ("/lines", '[{"item": "pen", "count": "x"}]', "/0/count: 'x' is not"),
        ("/lines/0", '{"colour": "red", "count": 1}', "no field 'colour'"),
        ("/colour", "red", "no field at '/colour'"),
        ("name", "Bo", "no field at 'name'"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_with_its_reason(pointer, typed, reason):
    with pytest.raises(InputError, match=reason):
        typed_label(ORDER, pointer, typed)


@pytest.mark.parametrize(
    ("pointer", "typed", "context", "expected"),
    [
        ("/day", "03/04/2026", {"locale": "en_US"}, "2026-03-04"),
        ("/day", "03/04/2026", {"locale": "en_US", "text": "Sent on 3 April 2026."}, "2026-04-03"),
        ("/day", "03/04/2026", {"text": "From 03/04/2026 to 03/25/2026"}, "2026-03-04"),
        ("/day", "26-03-04", {"locale": "sv"}, "2026-03-04"),
        ("/weight", "1.234", {"locale": "de"}, 1234),
        ("/weight", "1,234", {"text": "Gewicht 1,234 kg zu 12,50"}, 1.234),
    ],
)
def test_the_text_and_then_the_locale_settle_a_doubt(pointer, typed, context, expected):
    assert json.loads(typed_label(ORDER, pointer, typed, **context)) == expected


@pytest.mark.parametrize("locale", ["en_US", "en_GB", "en_IN", "de_DE", "de_CH", "fr_FR", "es_ES", "it_IT", "pt_BR"])
def test_what_a_locale_writes_is_read_back(locale):
    chance = random.Random(locale)
    for _ in range(40):
        amount = Decimal(chance.randrange(10 ** chance.randint(1, 10))).scaleb(-2)
        typed = format_currency(amount, "EUR", locale=locale)
        assert typed_label(ORDER, "/total", typed, locale=locale) == f'"{amount}"', typed
        day = datetime.date(2000, 1, 1) + datetime.timedelta(chance.randrange(15_000))
        typed = format_date(day, chance.choice(["short", "medium", "long", "full"]), locale=locale)
        assert typed_label(ORDER, "/day", typed, locale=locale) == f'"{day}"', typed
