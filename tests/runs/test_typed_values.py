import dataclasses
import datetime
import enum
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, RootModel, SecretStr, computed_field, with_config
from pydantic.alias_generators import to_camel
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from structgen import Grammar
from structgen.runs.typed_values import speller_of

Upper = Annotated[str, AfterValidator(str.upper)]


class Colour(enum.Enum):
    red = "r"


class Line(BaseModel):
    item: Upper = Field(validation_alias="Item", serialization_alias="other")
    count: int = 1


class Order(BaseModel):
    lines: list[Line]
    day: datetime.date = datetime.date(2026, 3, 3)
    colour: Colour = Colour.red


class Hidden(BaseModel):
    key: SecretStr
    note: str = Field(exclude=True)


class Worked(BaseModel):
    net: float
    origin: SkipJsonSchema[str] = "scan"

    @computed_field
    def gross(self) -> float:
        return self.net * 2


@with_config(ConfigDict(alias_generator=to_camel))
class Person(TypedDict):
    first_name: Upper


@dataclasses.dataclass
class Point:
    x_pos: Annotated[int, Field(alias="X"), AfterValidator(abs)]
    y: int = 0


class Open(BaseModel, extra="allow"):
    a: Upper


CASES = [
    (
        Order,
        '{"lines": [{"Item": "tea"}]}',
        '{"lines": [{"Item": "TEA", "count": 1}], "day": "2026-03-03", "colour": "r"}',
    ),
    (Hidden, '{"key": "k", "note": "n"}', '{"key": "k", "note": "n"}'),
    (Worked, '{"net": 1.50}', '{"net": 1.50, "origin": "scan", "gross": 3.0}'),
    (list[Person], '[{"firstName": "ada"}]', '[{"firstName": "ADA"}]'),
    (Point, '{"X": -3}', '{"X": 3, "y": 0}'),
    (Open, '{"a": "b", "c": 1.10}', '{"a": "B", "c": 1.10}'),
    (RootModel[dict[int, Upper]], '{"1": "a"}', '{"1": "A"}'),
    (set[str], '["c", "a", "b", "a"]', '["c", "a", "b"]'),
    (Decimal, '"12345678901234567890.10"', "12345678901234567890.10"),
    (Annotated[Decimal, AfterValidator(lambda it: it.quantize(Decimal("0.01")))], "1.5", "1.50"),
    (Annotated[str, AfterValidator(lambda it: Decimal(it.replace(",", ".")))], '"1,45"', "1.45"),
    (Annotated[float, AfterValidator(lambda it: it * float("inf"))], "1", '"inf"'),
]


@pytest.mark.parametrize(("kind", "written", "expected"), CASES, ids=[case[1] for case in CASES])
def test_a_value_is_as_the_type_returned_it_under_the_schemas_keys(kind, written, expected):
    grammar = Grammar.from_type(kind, strict=False)
    assert speller_of(grammar).json(grammar.parse(written), written) == expected


@pytest.mark.parametrize(("kind", "names"), [(Worked, ["gross", "origin"]), (Line, []), (Point, []), (list[Line], [])])
def test_fields_that_the_schema_does_not_show_are_known(kind, names):
    assert speller_of(Grammar.from_type(kind)).unlisted == names


def test_a_json_schema_changes_no_value():
    assert speller_of(Grammar.from_json_schema({"type": "string", "default": "a"})) is None
