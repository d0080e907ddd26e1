import datetime
from typing import Literal

from pydantic import BaseModel, Field

from structgen.extraction.outline import outline


class Line(BaseModel):
    item: str = Field(description="What was\n  bought")
    count: int | None


class Bill(BaseModel):
    """A supplier's bill."""

    due: datetime.date
    state: Literal["open", "paid"] | None
    lines: list[Line]
    replaces: "Bill | None"


def test_fields_are_listed_with_their_kinds_and_descriptions():
    assert outline(Bill.model_json_schema()).splitlines() == [
        "Bill: A supplier's bill.",
        "- due (date)",
        '- state (one of "open", "paid")',
        "- lines (list)",
        "  - item: What was bought",
        "  - count (whole number)",
        "- replaces: A supplier's bill.",
    ]


def test_references_cannot_make_it_endless():
    levels = {f"n{n}": {"properties": {key: {"$ref": f"#/$defs/n{n + 1}"} for key in "ab"}} for n in range(60)}
    assert len(outline({"$ref": "#/$defs/n0", "$defs": levels}).splitlines()) == 400


def test_a_schema_without_fields_has_one_line():
    assert (outline(True), outline({"enum": ["a", 1]})) == ("Record", 'Record (one of "a", 1)')
