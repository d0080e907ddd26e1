"""Natural types and default settings, with the default model."""

import datetime
import json
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, model_validator

from structgen import Free, Grammar, Model
from structgen.errors import NoSpanError

INVOICE = """\
Harbour Tools Ltd
12 Dock Road,
Hull HU1 2AB

Invoice no. HB-2041
Date: 3 March 2026

Item  Qty  Price  Amount
Socket wrench  4  12.50  50.00
Safety gloves  10  125.00  1,250.00
Safety gloves  2  1.50  3.00

Net  1,303.00
VAT  260.60
Total  £1,563.60
"""


@pytest.fixture(scope="module")
def model():
    with Model() as loaded:
        yield loaded


class Line(BaseModel):
    item: str
    quantity: int
    amount: Decimal


class Invoice(BaseModel):
    seller: str
    address: str | None
    number: str
    date: datetime.date
    due_date: datetime.date | None
    currency: Literal["EUR", "GBP", "USD"]
    lines: list[Line]
    total: Decimal


def test_an_invoice_gives_what_it_says_in_natural_types(model):
    record = model.extract(INVOICE, Invoice)
    rows = [("Socket wrench", 4, "50.00"), ("Safety gloves", 10, "1250.00"), ("Safety gloves", 2, "3.00")]
    assert record.value == Invoice(
        seller="Harbour Tools Ltd",
        address="12 Dock Road, Hull HU1 2AB",
        number="HB-2041",
        date="2026-03-03",
        due_date=None,
        currency="GBP",
        lines=[Line(item=item, quantity=quantity, amount=amount) for item, quantity, amount in rows],
        total="1563.60",
    )
    assert min(record.confidence.values()) > 0.4
    words = {pointer: INVOICE[start:end] for pointer, (start, end) in record.spans.items()}
    assert [words[it] for it in ("/address", "/date", "/currency")] == [
        "12 Dock Road,\nHull HU1 2AB",
        "3 March 2026",
        "£",
    ]


def test_a_validator_chooses_among_the_best_few(model):
    class Bill(BaseModel):
        lines: list[Line]
        total: Decimal

        @model_validator(mode="after")
        def adds_up(self):
            assert sum(line.amount for line in self.lines) == self.total
            return self

    bill = model.extract(INVOICE, Bill).value
    assert (len(bill.lines), bill.total) == (3, Decimal("1303.00"))


def test_texts_that_are_no_invoice_get_no_total(model):
    texts = json.loads(Path(__file__).with_name("other_texts.json").read_text())
    totals = [record.value["total"] for record in model.extract_many(texts, Grammar.builtin("invoice"))]
    assert len(totals) == 30
    assert sum(total is not None for total in totals) <= 1, totals


def test_a_letter_is_an_error_where_an_invoices_fields_are_required(model):
    with pytest.raises(NoSpanError, match=r"is no Invoice, and gives no value for /seller, .*/total"):
        model.extract("Dear Aunt May,\n\nThank you for the £50 that you sent on 3 March 2026.\n\nLove, Tom", Invoice)


class Delivery(BaseModel):
    delivery_date: datetime.date | None


@pytest.mark.parametrize(
    ("text", "options", "day", "is_sure"),
    [
        ("We will deliver it on 03/04/2026.", {"locale": "en_GB"}, datetime.date(2026, 4, 3), True),
        ("We will deliver it on 03/04/2026.", {"locale": "en_US"}, datetime.date(2026, 3, 4), True),
        ("We will deliver it tomorrow.", {"today": datetime.date(2026, 3, 31)}, datetime.date(2026, 4, 1), True),
        ("We will deliver it tomorrow.", {}, None, True),
    ],
)
def test_options_settle_what_the_text_leaves_open(model, text, options, day, is_sure):
    record = model.extract(text, Delivery, **options)
    assert (record.value.delivery_date, record.confidence["/delivery_date"] > 0.9) == (day, is_sure)


def test_a_date_that_nothing_settles_does_not_look_sure(model):
    record = model.extract("We will deliver it on 03/04/2026.", Delivery)
    assert record.value.delivery_date in (datetime.date(2026, 4, 3), datetime.date(2026, 3, 4))
    assert record.confidence["/delivery_date"] <= 0.7


def test_the_items_of_a_sentence_keep_their_own_values(model):
    class Person(BaseModel):
        name: str
        age: int | None

    people = model.extract("Ana Ruiz is 36, Bo Chen is 41 and Omar Haddad is 29.", list[Person]).value
    assert [(it.name, it.age) for it in people] == [("Ana Ruiz", 36), ("Bo Chen", 41), ("Omar Haddad", 29)]


def test_each_name_goes_to_its_own_list(model):
    class Names(BaseModel):
        people: list[str]
        cities: list[str]
        rivers: list[str]

    names = model.extract("Marie Curie and Albert Einstein met in Brussels and later in Geneva.", Names).value
    assert names == Names(people=["Marie Curie", "Albert Einstein"], cities=["Brussels", "Geneva"], rivers=[])


def test_a_free_field_is_written_and_a_label_is_chosen(model):
    class Review(BaseModel):
        product: str
        summary: Annotated[str, Field(max_length=60), Free]
        sentiment: Literal["positive", "negative"]

    record = model.extract("The Zephyr kettle broke after two days. Avoid it.", Review)
    assert ("Zephyr" in record.value.product, record.value.sentiment) == (True, "negative")
    assert record.value.summary
    assert 0 < record.confidence["/summary"] < 1


def test_one_of_many_labels_is_chosen_by_its_description(model):
    topics = "gardening football cooking taxes astronomy weddings plumbing chess airports dentistry jazz cats elections"
    labels = [{"const": f"T{index}", "description": topic} for index, topic in enumerate(topics.split())]
    texts = ["The pipe under my sink is leaking.", "Which telescope shows the rings of Saturn?"]
    assert [record.value for record in model.extract_many(texts, {"oneOf": labels})] == ["T6", "T4"]


def test_a_long_document_is_read_only_where_its_value_is_likely(model):
    class Lease(BaseModel):
        monthly_rent: Decimal

    clauses = [f"Clause {number}. The tenant keeps the rooms clean and the garden tidy.\n" for number in range(600)]
    text = "".join([*clauses[:400], "The monthly rent is $1,250.00.\n", *clauses[400:]])
    record = model.extract(text, Lease)
    assert (record.value.monthly_rent, text[slice(*record.spans["/monthly_rent"])]) == (1250, "1,250.00")
    assert record.chunks <= 2


@pytest.mark.parametrize(
    ("table", "quantities"),
    [
        ("Qty  Article  Price\n8  Cable 10 m  12.50\n3  Battery 9 V  2.40\n15  Paper 500 sheets  4.75", [8, 3, 15]),
        ("SKU  Item  Qty  Price\nGS-101  Clay pot 20 cm  40  2.15\nGS-220  Compost 50 L  12  6.80", [40, 12]),
        ("Item  Price  Amount\nCoffee x4  2.50  10.00\nBagel x3  2.40  7.20", [4, 3]),
    ],
)
def test_a_number_in_a_name_is_a_quantity_only_if_no_column_has_one(model, table, quantities):
    class Row(BaseModel):
        description: str
        quantity: float
        price: Decimal

    class Order(BaseModel):
        lines: list[Row]

    assert [row.quantity for row in model.extract(f"Order 4410\n{table}", Order).value.lines] == quantities
