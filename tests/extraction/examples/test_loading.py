import dataclasses
import datetime
import itertools
import json
import random
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, BeforeValidator, field_validator, model_validator

from structgen import Document, Grammar
from structgen.errors import OptionError
from structgen.extraction.examples.example import Example
from structgen.extraction.examples.loading import load_examples


class Line(BaseModel):
    item: str
    price: float


class Receipt(BaseModel):
    shop: str
    date: datetime.date | None
    total: Decimal | None
    lines: list[Line] = []

    @field_validator("shop")
    @classmethod
    def _is_named(cls, shop):
        assert shop != "?", "a shop needs a name"
        return shop

    @model_validator(mode="after")
    def _adds_up(self):
        assert self.total is None or float(self.total) == sum(line.price for line in self.lines), "lines do not add up"
        return self


def load(source, output=Receipt, **options):
    notes = []
    grammar = Grammar.from_json_schema(output) if isinstance(output, dict) else Grammar.from_type(output)
    examples = load_examples(source, grammar, notify=notes.append, **options)
    return [json.loads(example.json) for example in examples], notes


def test_values_may_be_data_models_or_dataclasses():
    @dataclasses.dataclass
    class Partial:
        date: datetime.date

    whole = Receipt(shop="Bo", date=None, total=Decimal("8.50"), lines=[Line(item="tea", price=8.5)])
    pairs = [("a", whole), (Document("b"), Partial(datetime.date(2026, 3, 3))), ["c", {"Shop": 417.0}]]
    assert load(pairs) == (
        [whole.model_dump(mode="json"), {"date": "2026-03-03"}, {"shop": "417"}],
        [],
    )


def test_an_example_passes_through():
    example = Example("a", '{"shop":  "Bo"}', "here")
    assert load_examples([example], Grammar.from_type(Receipt), notify=pytest.fail) == [example]


def test_no_examples_are_no_fault():
    assert load([]) == ([], [])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (5, "examples must be a list of .* not int"),
        (["ab"], r"examples\[0\] must be a pair"),
        ([("a", {}), {"text": "a", "value": {}}], r"examples\[1\] must be a pair"),
        ([(5, {})], "must start with its text, not int"),
        ([("a", {"date": "soon"}), ("b", 5)], r"no example that can be used. examples\[0\] at /date: 'soon' is not a"),
        ([("a", {"colour": "red"})], "no field is called 'colour'"),
        ([(" ", {"shop": "Bo"})], "the text is empty"),
        ([("a", object())], "cannot be written as JSON"),
        (itertools.repeat(("a", {"shop": "Bo"})), "over 100,000"),
    ],
)
def test_what_cannot_be_used_is_refused(source, message):
    with pytest.raises(OptionError, match=message):
        load(source)


def test_a_bad_label_is_reported_and_the_rest_of_its_row_is_used():
    lines = [{"item": "tea", "price": "free"}, {"item": "jam"}]
    values, notes = load([("a", {"shop": None, "total": "$8.50", "date": float("nan"), "lines": lines, "x": 1})])
    assert values == [{"total": "8.50", "lines": [{"item": "tea"}, {"item": "jam"}]}]
    assert notes == [
        "examples: no field is called 'x', so those labels are left out.",
        "examples[0] at /shop: the field may not be null.",
        "examples[0] at /lines/0/price: 'free' is not a number.",
    ]


def test_a_list_with_a_bad_item_is_not_labelled():
    schema = {"properties": {"sizes": {"type": "array", "items": {"type": "integer"}}, "name": {"type": "string"}}}
    assert load([("a", {"sizes": [1, "big"], "name": "Bo"})], schema)[0] == [{"name": "Bo"}]


def test_only_the_first_faults_are_listed():
    _, notes = load([(str(number), {"shop": "Bo", "date": "soon"}) for number in range(25)])
    assert len(notes) == 11
    assert notes[-1].startswith("and 15 more")


def test_validators_check_a_whole_value():
    whole = {"shop": "Bo", "date": None, "total": None, "lines": []}
    values, notes = load([("a", whole | {"shop": "?"}), ("b", whole | {"total": 3})])
    assert values == [{"date": None, "total": None, "lines": []}]
    assert "examples[0] at /shop: Assertion failed, a shop needs a name" in notes[0]
    assert "examples[1]: Assertion failed, lines do not add up" in notes[1]


def test_a_rule_over_an_unlabelled_field_is_no_fault():
    partial = {"shop": "Bo", "date": None, "total": 3}
    assert load([("a", partial)]) == ([partial], [])


def test_what_only_a_validator_accepts_stays_as_it_is():
    class Sized(BaseModel):
        size: Annotated[int, BeforeValidator(lambda size: 9 if size == "large" else size)]

    assert load([("a", {"size": "large"})], Sized) == ([{"size": "large"}], [])


def test_null_stands_for_a_key_that_may_be_left_out():
    schema = {"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "string"}}, "required": ["b"]}
    assert load([("a", {"a": None, "b": "x"})], schema) == ([{"a": None, "b": "x"}], [])


@pytest.mark.parametrize(
    ("output", "label", "expected"),
    [
        (Literal["lost_card", "refund"], "Lost card", "lost_card"),
        (list[int], "1; 2", [1, 2]),
        (dict[str, int], {"a b": "2"}, {"a b": 2}),
        (tuple[int, bool], ["1", "yes"], [1, True]),
        (Line | Receipt, {"price": "$2"}, {"price": 2}),
        (Literal["yes", "no"], False, "no"),
        ({"properties": {"n": {"type": "integer"}, "next": {"$ref": "#"}}}, {"next": {"n": "2"}}, {"next": {"n": 2}}),
    ],
)
def test_any_output_can_be_labelled(output, label, expected):
    assert load([("a", label)], output) == ([expected], [])


def test_the_same_text_twice_is_one_example_and_the_later_label_wins():
    pairs = [("Bo  shop", {"shop": "B", "total": 1}), ("x", {"shop": "X"}), ("bo shop", {"shop": "Bo"})]
    assert load(pairs)[0] == [{"shop": "Bo", "total": 1}, {"shop": "X"}]


@pytest.mark.parametrize(
    ("other", "text", "locale", "expected"),
    [
        ("03/25/2026", "a", "en_GB", "2026-03-04"),
        ("25/03/2026", "a", None, "2026-04-03"),
        ("1 May 2026", "Due on 4 March 2026", "en_GB", "2026-03-04"),
        ("1 May 2026", "a", "en_GB", "2026-04-03"),
        ("1 May 2026", "a", None, None),
    ],
)
def test_a_doubt_is_settled_by_the_column_the_text_or_the_locale(other, text, locale, expected):
    values, notes = load([(text, {"shop": "Bo", "date": "03/04/2026"}), ("b", {"date": other})], locale=locale)
    assert values[0].get("date") == expected
    assert bool(notes) == (expected is None)


def test_a_column_that_mixes_conventions_settles_nothing():
    dates = ["03/04/2026", "25/03/2026", "03/25/2026"]
    _, notes = load([(str(number), {"date": date}) for number, date in enumerate(dates)])
    assert "'03/04/2026' may be 2026-04-03 or 2026-03-04" in notes[0]


def test_a_valid_value_stays_exactly_as_it_is():
    schema = {
        "properties": {
            "name": {"type": ["string", "null"]},
            "size": {"type": "number"},
            "either": {"type": ["string", "number", "boolean"]},
            "names": {"type": "array", "items": {"type": "string"}},
            "anything": {},
        }
    }
    chance, strings = random.Random(20), ["", " a ", "n/a", "-", "1.234", "yes", "[1]", "a; b", "03/04/2026", "null"]
    numbers = [0, -7, 1.234, 1e21, 2.5e-7, 10**30]
    pools = {
        "name": [*strings, None],
        "size": numbers,
        "either": [*strings, *numbers, True],
        "names": [[], strings],
        "anything": [*strings, *numbers, None, {}, {"a": [{}, [], None, "1"]}],
    }
    values = [
        {key: chance.choice(pools[key]) for key in chance.sample(sorted(pools), chance.randint(1, 5))}
        for _ in range(300)
    ]
    assert load([(str(number), value) for number, value in enumerate(values)], schema, locale="de") == (values, [])


def test_a_file_with_an_empty_list_has_no_examples(tmp_path):
    (path := tmp_path / "none.json").write_text("[]")
    assert load_examples(path, Grammar.from_json_schema({"type": "string"}), notify=print) == []
